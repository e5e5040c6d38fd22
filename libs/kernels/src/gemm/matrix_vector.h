#pragma once

#include "elementwise/rows.h"

namespace mi::kernels {

// These are bound by memory. Each cuts B into a few long stretches and walks them side by side,
// with one load instruction for each, which is the pattern that hardware prefetchers follow best.

/// Calls `visit<count>(first, step)` for groups of `count` items at a distance of `step`.
template <class Visit>
MI_INLINE void for_each_in_stretches(int64_t items, const Visit& visit) {
  constexpr int stretches = 4;
  const int64_t step = items / stretches;
  for (int64_t item = 0; item < step; ++item) {
    visit.template operator()<stretches>(item, step);
  }
  for (int64_t item = stretches * step; item < items; ++item) {
    visit.template operator()<1>(item, step);
  }
}

template <class Isa>
[[gnu::flatten]] void add_rows(const float* x, const Matrix& b, int64_t k, int64_t n, float* y) {
  for_each_in_stretches(k, [&]<int count>(int64_t first, int64_t step) {
    Vec<Isa> factors[count];
    const float* rows[count];
    MI_UNROLL
    for (int row = 0; row < count; ++row) {
      factors[row] = splat<Isa>(x[first + row * step]);
      rows[row] = b.data + (first + row * step) * b.stride;
    }
    for_each_vector<Isa>(n, [&](int64_t i, auto lanes) {
      Vec<Isa> sum = factors[0] * lanes.load(rows[0] + i);
      MI_UNROLL
      for (int row = 1; row < count; ++row) {
        sum = Isa::fma(factors[row], lanes.load(rows[row] + i), sum);
      }
      lanes.store(y + i, lanes.load(y + i) + sum);
    });
  });
}

template <class Isa>
[[gnu::flatten]] void add_dots(const float* x, const Matrix& b, int64_t k, int64_t n, float* y) {
  for_each_in_stretches(n, [&]<int count>(int64_t first, int64_t step) {
    Vec<Isa> sums[count] = {};
    for_each_vector<Isa>(k, [&](int64_t i, auto lanes) {
      const Vec<Isa> factor = lanes.load(x + i);
      MI_UNROLL
      for (int row = 0; row < count; ++row) {
        sums[row] =
            Isa::fma(factor, lanes.load(b.data + (first + row * step) * b.stride + i), sums[row]);
      }
    });
    MI_UNROLL
    for (int row = 0; row < count; ++row) {
      y[first + row * step] += fold_lanes<Isa>(sums[row], [](auto p, auto q) { return p + q; });
    }
  });
}

template <class Isa>
void add_vector_product(const float* x, const Matrix& b, int64_t k, int64_t n, float* y) {
  b.layout == Layout::plain ? add_rows<Isa>(x, b, k, n, y) : add_dots<Isa>(x, b, k, n, y);
}

}  // namespace mi::kernels
