#pragma once

#include "mi/core/arithmetic.h"
#include "quantized/amx/amx_routines.h"
#include "quantized/amx/square_finisher.h"

// For these routines, an `Isa` with vectors of 16 floats comes with a `Unit`. Its registers are
// numbered from 0 to 7, and have rows of 16 words:
//   Unit(height)                 registers 0 to 5 have this many rows, and 6 and 7 have 16
//   zero<r>(), store<r>(p)       rows are stored side by side
//   load<r>(p, stride, keeps)    `keeps` says whether the rows are worth keeping in L1
//   dot_bf16<sums, a, b>(), dot_bytes<sums, a, b>()    as in word_arithmetic.h, for matrices

namespace mi::kernels {

/// Multiplies square by square. While the unit sums one, the vector units finish the one before it,
/// a few rows at each step.
template <class Isa, class Unit, class Arithmetic>
class AmxKernel {
 public:
  [[gnu::flatten]] static void run(const AmxBlock& block, const Tile& tile) {
    Finisher finisher(tile);
    AmxKernel kernel(block, finisher);
    for (int64_t row = 0; row < block.rows; row += 2 * kernel.height_) {
      block.rows - row > kernel.height_ ? kernel.sum_squares<true>(row)
                                        : kernel.sum_squares<false>(row);
    }
    finisher.advance(amx_square);
  }

 private:
  using Finisher = SquareFinisher<Isa, Arithmetic>;
  static_assert(Isa::lanes == amx_size && panel_width == amx_size);
  /// Two registers' rows of A that have this many steps fill L1.
  static constexpr int64_t most_kept_steps = 24;

  MI_INLINE AmxKernel(const AmxBlock& block, Finisher& finisher)
      : block_(block),
        finisher_(finisher),
        height_(ceil_div(block.rows, ceil_div(block.rows, amx_size))),
        unit_(static_cast<int>(height_)),
        steps_(block.whole_steps + (block.ends_of_b != nullptr ? 1 : 0)),
        keeps_a_(steps_ <= most_kept_steps),
        rows_in_step_(ceil_div(amx_square, steps_)),
        prefetch_step_(block.prefetch.bytes / (steps_ * ceil_div(block.rows, 2 * height_) *
                                               ceil_div(block.columns, amx_square))) {}

  template <bool is_tall>
  MI_INLINE void sum_squares(int64_t row) {
    for (int64_t column = 0; column < block_.columns; column += amx_square) {
      block_.columns - column > amx_size ? sum_square<is_tall, true>(row, column)
                                         : sum_square<is_tall, false>(row, column);
    }
  }

  /// The last register of rows ends with the block, and so may repeat some of those before it.
  template <bool is_tall, bool is_wide>
  MI_INLINE void sum_square(int64_t row, int64_t column) {
    const int64_t rows = std::min(2 * height_, block_.rows - row);
    const int64_t last = rows - height_;
    const int64_t stride = block_.a_stride;
    const float* a = block_.a + (is_tall ? row : row + last) * stride;
    const float* b = block_.b + column / panel_width * block_.b_panel_step;
    int64_t panel_step = block_.b_panel_step;
    unit_.template zero<0>();
    if constexpr (is_wide) unit_.template zero<1>();
    if constexpr (is_tall) unit_.template zero<2>();
    if constexpr (is_tall && is_wide) unit_.template zero<3>();
    for (int64_t step = 0; step < steps_; ++step, a += amx_size, b += amx_register) {
      if (step == block_.whole_steps) {
        b = block_.ends_of_b + column / panel_width * amx_register;
        panel_step = amx_register;
      }
      unit_.template load<4>(a, stride, keeps_a_);
      unit_.template load<6>(b, amx_size, false);
      dot<0, 4, 6>();
      if constexpr (is_wide) {
        unit_.template load<7>(b + panel_step, amx_size, false);
        dot<1, 4, 7>();
      }
      if constexpr (is_tall) {
        unit_.template load<5>(a + last * stride, stride, keeps_a_);
        dot<2, 5, 6>();
        if constexpr (is_wide) dot<3, 5, 7>();
      }
      prefetch();
      finisher_.advance(rows_in_step_);
    }
    unit_.template store<0>(finisher_.place(0, is_tall ? 0 : last));
    if constexpr (is_wide) unit_.template store<1>(finisher_.place(1, is_tall ? 0 : last));
    if constexpr (is_tall) unit_.template store<2>(finisher_.place(0, last));
    if constexpr (is_tall && is_wide) unit_.template store<3>(finisher_.place(1, last));
    finisher_.start(row, rows, column, std::min(amx_square, block_.columns - column));
  }

  template <int sums, int a, int b>
  MI_INLINE void dot() {
    if constexpr (Arithmetic::has_float_sums) {
      unit_.template dot_bf16<sums, a, b>();
    } else {
      unit_.template dot_bytes<sums, a, b>();
    }
  }

  MI_INLINE void prefetch() {
    for (due_ += prefetch_step_; fetched_ < due_; fetched_ += buffer_alignment) {
      prefetch_to_l2(fetched_);
    }
  }

  const AmxBlock block_;
  Finisher& finisher_;
  /// Of a register.
  const int64_t height_;
  Unit unit_;
  const int64_t steps_;
  const bool keeps_a_;
  const int64_t rows_in_step_;
  const int64_t prefetch_step_;
  uintptr_t due_ = block_.prefetch.address;
  uintptr_t fetched_ = due_;
};

template <class Isa>
[[gnu::flatten]] void stage_for_amx(const AmxStaging& described) {
  const AmxStaging rows = described;  // A copy, which the stores cannot alias.
  const int64_t last_step = (std::ssize(rows.runs) * rows.depth - 1) / amx_size * amx_size;
  for (int64_t row = 0; row < rows.count; ++row) {
    float* staged = rows.staged + row * rows.staged_stride;
    store<Isa>(staged + last_step, Vec<Isa>{});
    for (const int64_t run : rows.runs) {
      const float* const words = rows.first + row * rows.stride + run;
      for_each_vector<Isa>(rows.depth, [&](int64_t i, auto lanes) {
        lanes.store(staged + i, lanes.load(words + i));
      });
      staged += rows.depth;
    }
  }
}

/// Moves the products of routines with dot products to the unit.
template <class Isa, class Unit>
constexpr ReducedRoutines with_amx(ReducedRoutines routines) {
  routines.bf16.tiles.amx = {AmxKernel<Isa, Unit, Bf16Dot<Isa>>::run, stage_for_amx<Isa>, 2};
  routines.int8.tiles.amx = {AmxKernel<Isa, Unit, Int8Dot<Isa>>::run, stage_for_amx<Isa>, 5};
  routines.bf16.cost = routines.int8.cost = 1.0F / 16;
  routines.small_int8 = routines.int8;
  return routines;
}

}  // namespace mi::kernels
