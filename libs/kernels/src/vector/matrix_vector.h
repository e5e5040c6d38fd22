#pragma once

#include <algorithm>

#include "vector/rows.h"

namespace mi::kernels {

// These are bound by memory. Each cuts B into a few long stretches and walks them side by side,
// with one load instruction for each, which is the pattern that hardware prefetchers follow best.

/// Calls `visit<count>(first, step)` for groups of `count` items at a distance of `step`.
template <class Visit>
MI_INLINE void for_each_in_streams(int64_t items, const Visit& visit) {
  constexpr int streams = 4;
  const int64_t step = items / streams;
  for (int64_t item = 0; item < step; ++item) {
    visit.template operator()<streams>(item, step);
  }
  for (int64_t item = streams * step; item < items; ++item) {
    visit.template operator()<1>(item, step);
  }
}

template <class Isa>
[[gnu::flatten]] void add_rows(const float* x, const Matrix& b, int64_t k, int64_t n, float* y) {
  for_each_in_streams(k, [&]<int count>(int64_t first, int64_t step) {
    Vec<Isa> factors[count];
    const float* rows[count];
    MI_UNROLL
    for (int row = 0; row < count; ++row) {
      factors[row] = splat<Isa>(x[first + row * step]);
      rows[row] = b.data + (first + row * step) * b.stride;
    }
    for_each_vector<Isa>(n, [&](int64_t i, auto lanes) {
      Vec<Isa> sum = lanes.load(y + i);
      MI_UNROLL
      for (int row = 0; row < count; ++row) {
        sum = Isa::fma(factors[row], lanes.load(rows[row] + i), sum);
      }
      lanes.store(y + i, sum);
    });
  });
}

template <class Isa>
[[gnu::flatten]] void add_dots(const float* x, const Matrix& b, int64_t k, int64_t n, float* y) {
  for_each_in_streams(n, [&]<int count>(int64_t first, int64_t step) {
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
[[gnu::flatten]] void add_panels(const float* x, const Matrix& b, int64_t k, int64_t n, float* y) {
  constexpr int vectors = panel_width / Isa::lanes;
  const int64_t panels = (n + panel_width - 1) / panel_width;
  for_each_in_streams(panels, [&]<int count>(int64_t first, int64_t step) {
    const auto column_of = [&](int i) { return (first + i / vectors * step) * panel_width; };
    for (int64_t start = 0; start < k; start += longest_chain) {
      Vec<Isa> sums[count * vectors];
      MI_UNROLL
      for (Vec<Isa>& sum : sums) {
        sum = Vec<Isa>{};
      }
      for (int64_t row = start; row < std::min(k, start + longest_chain); ++row) {
        const Vec<Isa> factor = broadcast<Isa>(x + row);
        MI_UNROLL
        for (int i = 0; i < count * vectors; ++i) {
          const float* const line = b.data + column_of(i) * k + row * panel_width;
          sums[i] = Isa::fma(factor, load<Isa>(line + i % vectors * Isa::lanes), sums[i]);
        }
      }
      MI_UNROLL
      for (int i = 0; i < count * vectors; ++i) {
        const int64_t column = column_of(i) + i % vectors * Isa::lanes;
        for_each_vector<Isa>(std::clamp<int64_t>(n - column, 0, Isa::lanes),
                             [&](int64_t, auto lanes) {
                               lanes.store(y + column, lanes.load(y + column) + sums[i]);
                             });
      }
    }
  });
}

template <class Isa>
void add_vector_product(const float* x, const Matrix& b, int64_t k, int64_t n, float* y) {
  switch (b.layout) {
    case Layout::plain: return add_rows<Isa>(x, b, k, n, y);
    case Layout::transposed: return add_dots<Isa>(x, b, k, n, y);
    case Layout::panels: return add_panels<Isa>(x, b, k, n, y);
  }
}

}  // namespace mi::kernels
