#pragma once

#include <utility>

#include "elementwise/rows.h"
#include "gemm/tile_sums.h"
#include "routines.h"

namespace mi::kernels {

// These are bound by memory. Each cuts B into a few long stretches and walks them side by side,
// with one load instruction for each, which is the pattern that hardware prefetchers follow best.

inline constexpr int stretches_of_b = 4;

/// Calls `visit<count>(first, step)` for groups of `count` items at a distance of `step`.
template <class Visit>
MI_INLINE void for_each_in_stretches(int64_t items, const Visit& visit) {
  const int64_t step = items / stretches_of_b;
  for (int64_t item = 0; item < step; ++item) {
    visit.template operator()<stretches_of_b>(item, step);
  }
  for (int64_t item = stretches_of_b * step; item < items; ++item) {
    visit.template operator()<1>(item, step);
  }
}

template <class Isa, int rows>
[[gnu::flatten]] void add_rows(const Gemm& part) {
  const int64_t n = part.n;
  const int64_t c_stride = part.c_stride;
  float* const c = part.c;
  for_each_in_stretches(part.k, [&]<int count>(int64_t first, int64_t step) {
    Vec<Isa> factors[rows][count];
    const float* b[count];
    MI_UNROLL
    for (int i = 0; i < count; ++i) {
      b[i] = part.b.data + (first + i * step) * part.b.stride;
      const float* a = part.a.data + first + i * step;
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        if (row > 0) a = opaque(a + part.a.stride);
        factors[row][i] = splat<Isa>(*a);
      }
    }
    for_each_vector<Isa>(
        n, [&](int64_t column, auto lanes) __attribute__((always_inline)) {
          Vec<Isa> terms[count];
          MI_UNROLL
          for (int i = 0; i < count; ++i) {
            terms[i] = lanes.load(b[i] + column);
            if constexpr (rows > 1) terms[i] = loaded_once(terms[i]);
          }
          MI_UNROLL
          for (int row = 0; row < rows; ++row) {
            Vec<Isa> sum = factors[row][0] * terms[0];
            MI_UNROLL
            for (int i = 1; i < count; ++i) {
              sum = Isa::fma(factors[row][i], terms[i], sum);
            }
            float* const y = c + row * c_stride + column;
            lanes.store(y, lanes.load(y) + sum);
          }
        });
  });
}

template <class Isa>
[[gnu::flatten]] void add_dots(const Gemm& part) {
  const float* const x = part.a.data;
  const Matrix b = part.b;
  for_each_in_stretches(part.n, [&]<int count>(int64_t first, int64_t step) {
    Vec<Isa> sums[count] = {};
    for_each_vector<Isa>(part.k, [&](int64_t i, auto lanes) {
      const Vec<Isa> factor = lanes.load(x + i);
      MI_UNROLL
      for (int row = 0; row < count; ++row) {
        sums[row] =
            Isa::fma(factor, lanes.load(b.data + (first + row * step) * b.stride + i), sums[row]);
      }
    });
    MI_UNROLL
    for (int row = 0; row < count; ++row) {
      part.c[first + row * step] +=
          fold_lanes<Isa>(sums[row], [](auto p, auto q) { return p + q; });
    }
  });
}

/// The registers hold a factor for each row and stretch, a vector from each stretch, and a sum.
template <class Isa>
constexpr FewRowRoutines few_row_routines_for() {
  constexpr int most_rows = (Isa::registers - stretches_of_b - 1) / stretches_of_b;
  return []<int... rows>(std::integer_sequence<int, rows...>) {
    return FewRowRoutines{most_rows, {add_rows<Isa, rows + 1>...}, add_dots<Isa>};
  }
  (std::make_integer_sequence<int, most_rows>());
}

}  // namespace mi::kernels
