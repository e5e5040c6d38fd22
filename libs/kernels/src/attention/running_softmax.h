#pragma once

#include "elementwise/maths.h"
#include "routines.h"

namespace mi::kernels {

/// Each lane is a query, so nothing is folded across lanes.
template <class Isa>
[[gnu::flatten]] void advance_softmax(const RunningSoftmax& described) {
  using V = Vec<Isa>;
  const RunningSoftmax block = described;  // A copy, which the stores cannot alias.
  for (int64_t query = 0; query < block.queries; query += Isa::lanes) {
    float* const scores = block.scores + query;
    const int64_t end = block.keys * block.queries;

    // This maximum may miss a NaN, but the total will not.
    const V largest_before = load<Isa>(block.largest + query);
    // From both ends, so that each maximum need not wait for the one before.
    V from_first = largest_before;
    V from_last = largest_before;
    for (int64_t low = 0, high = end - block.queries; low <= high;
         low += block.queries, high -= block.queries) {
      from_first = Isa::max(load<Isa>(scores + low), from_first);
      from_last = Isa::max(load<Isa>(scores + high), from_last);
    }
    const V largest = Isa::max(from_first, from_last);
    store<Isa>(block.largest + query, largest);

    V total{};
    _Pragma("GCC unroll 2") for (int64_t at = 0; at < end; at += block.queries) {
      const V weight = Maths<Isa>::exp_nonpositive(load<Isa>(scores + at) - largest);
      store<Isa>(scores + at, weight);
      total += weight;
    }

    const V shrink = Maths<Isa>::exp_nonpositive(largest_before - largest);
    store<Isa>(block.totals + query, Isa::fma(load<Isa>(block.totals + query), shrink, total));
    float* const sums = block.sums + query;
    for (int64_t at = 0; at < block.sum_rows * block.queries; at += block.queries) {
      store<Isa>(sums + at, load<Isa>(sums + at) * shrink);
    }
  }
}

}  // namespace mi::kernels
