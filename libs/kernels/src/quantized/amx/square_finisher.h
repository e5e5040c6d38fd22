#pragma once

#include "gemm/micro_kernel.h"
#include "quantized/amx/amx_routines.h"

namespace mi::kernels {

/// Takes a square of sums from AMX to C, by the same steps as the micro-kernel takes its tiles.
template <class Isa, class Arithmetic>
class SquareFinisher {
 public:
  /// `tile` is the whole block's.
  MI_INLINE explicit SquareFinisher(const Tile& tile) : block_(tile), square_(tile) {
    square_.steps = {.row = 1};
  }

  /// Where the unit is to store a row of the next square's first or second panel. Rows before the
  /// first may be stored too, and are left out.
  MI_INLINE float* place(int panel, int64_t row) { return sums_[panel][amx_size + row]; }

  /// The square lies at these rows and columns of the block.
  MI_INLINE void start(int64_t row, int64_t rows, int64_t column, int64_t columns) {
    first_row_ = row;
    rows_ = rows;
    done_ = 0;
    const auto moved = [=](auto* data) { return data != nullptr ? data + column : nullptr; };
    square_.c = moved(block_.c);
    square_.bias = moved(block_.bias);
    square_.addend = moved(block_.addend);
    square_.column = block_.column + column;
    is_wide_ = columns > amx_size;
    square_.last_lanes = static_cast<int>(is_wide_ ? columns - amx_size : columns);
  }

  /// Finishes about this many more rows, if there are any.
  MI_INLINE void advance(int64_t rows) {
    if (done_ < rows_) finish_until(std::min(done_ + rows, rows_));
  }

 private:
  static constexpr int rows_at_once = 8;

  [[gnu::flatten, gnu::noinline]] void finish_until(int64_t end) {
    int64_t row = done_;
    for (; row < end && row + rows_at_once <= rows_; row += rows_at_once) {
      is_wide_ ? finish<rows_at_once, 2>(row) : finish<rows_at_once, 1>(row);
    }
    for (; row < end; ++row) {
      is_wide_ ? finish<1, 2>(row) : finish<1, 1>(row);
    }
    done_ = row;
  }

  template <int rows, int vectors>
  MI_INLINE void finish(int64_t first) {
    TileSums<Isa, rows, vectors> sums;
    MI_UNROLL
    for (int i = 0; i < rows * vectors; ++i) {
      sums.at[i / vectors][i % vectors] = load<Isa>(place(i % vectors, first + i / vectors));
    }
    if (Arithmetic::has_float_sums && square_.bias != nullptr) {
      MI_UNROLL
      for (int i = 0; i < rows * vectors; ++i) {
        sums.at[i / vectors][i % vectors] +=
            sums.load_column(square_.bias, i % vectors, square_.last_lanes);
      }
    }
    const int64_t row = first_row_ + first;
    finish_tile<Arithmetic>(sums, *opaque(&square_), row, row * square_.c_stride);
  }

  alignas(buffer_alignment) float sums_[2][amx_size + amx_square][amx_size];
  const Tile& block_;
  Tile square_;
  bool is_wide_ = false;
  int64_t first_row_ = 0;
  int64_t rows_ = 0;
  int64_t done_ = 0;
};

}  // namespace mi::kernels
