#pragma once

#include <algorithm>
#include <utility>

#include "gemm/shallow_routines.h"
#include "gemm/tile_sums.h"
#include "mi/kernels/gemm.h"

namespace mi::kernels {

template <class Isa, int rows, int depth>
class ShallowKernel {
 public:
  [[gnu::flatten]] static void run(const ShallowRows& part) {
    for (int64_t repeat = 0; repeat < part.repeats; ++repeat) {
      ShallowKernel(*opaque(&part), repeat).run_along_rows(*opaque(&part));
    }
  }

 private:
  using V = Vec<Isa>;
  using Sums = TileSums<Isa, rows, 1>;

  MI_INLINE ShallowKernel(const ShallowRows& part, int64_t repeat)
      : b_(part.b), at_(repeat * rows * part.c_stride) {
    const float* row = part.a + repeat * rows * part.a_stride;
    MI_UNROLL
    for (int i = 0; i < rows; ++i) {
      if (i > 0) row = opaque(row + part.a_stride);
      MI_UNROLL
      for (int k = 0; k < depth; ++k) {
        factors_[i][k] = loaded_once(splat<Isa>(row[k]));
      }
    }
  }

  MI_INLINE void run_along_rows(const ShallowRows& described) {
    const ShallowRows part = described;  // A copy, which the stores cannot alias.
    for_each_vector<Isa>(
        part.columns, [&](int64_t column, auto lanes) __attribute__((always_inline)) {
          Sums sums;
          add_products(part, part.bias != nullptr ? lanes.load(part.bias + column) : V{}, lanes,
                       sums);
          sums.finish(part, at_ + column, lanes.size());
          b_ += Isa::lanes;
          if (Isa::lanes == panel_width || (column + Isa::lanes) % panel_width == 0)
            b_ += part.b_panel_step - panel_width;
        });
  }

  template <class Lanes>
  MI_INLINE void add_products(const ShallowRows& part, V bias, Lanes lanes, Sums& sums) const {
    const float* b = b_;
    MI_UNROLL
    for (int k = 0; k < depth; ++k) {
      if (k > 0) b = opaque(b + part.b_row_step);
      const V terms = loaded_once(lanes.load(b));
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        V& sum = sums.at[row][0];
        sum = Isa::fma(factors_[row][k], terms, k == 0 ? bias : sum);
      }
    }
  }

  V factors_[rows][depth];
  const float* b_;
  int64_t at_;
};

/// The registers hold the rows of A, a sum for each, and one vector of B.
template <class Isa, int depth>
constexpr ShallowKernels shallow_kernels_for() {
  constexpr int most_rows = std::min((Isa::registers - 1) / (depth + 1), most_shallow_rows);
  return []<int... rows>(std::integer_sequence<int, rows...>) {
    return ShallowKernels{most_rows, {ShallowKernel<Isa, rows + 1, depth>::run...}};
  }
  (std::make_integer_sequence<int, most_rows>());
}

template <class Isa>
constexpr ShallowRoutines shallow_routines_for() {
  return []<int... depth>(std::integer_sequence<int, depth...>) {
    return ShallowRoutines{shallow_kernels_for<Isa, depth + 1>()...};
  }
  (std::make_integer_sequence<int, most_shallow_depth>());
}

}  // namespace mi::kernels
