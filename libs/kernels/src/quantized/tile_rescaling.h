#pragma once

#include "gemm/tile_sums.h"
#include "quantized/quantization.h"

namespace mi::kernels {

/// Whether tiles can turn their sums into bytes.
template <class Isa>
concept tiles_give_bytes = saturates<Isa>;

/// The commonest cases of a `Rescaling`, done while a tile's integer sums are in registers. The
/// results are those of rescaling.h, which has all cases.
template <class Isa, int rows, int vectors>
class TileRescaler {
 public:
  MI_INLINE TileRescaler(const Tile& tile, int64_t repeat, TileSums<Isa, rows, vectors>& sums)
      : r_(*tile.rescaling),
        row_(tile.row + repeat * tile.steps.row),
        column_(tile.column + repeat * tile.steps.bias),
        last_lanes_(tile.last_lanes),
        sums_(sums) {}

  /// Leaves floats in the place of the sums.
  MI_INLINE void scale() {
    if (r_.inputs == nullptr) {
      if (r_.offsets != nullptr) subtract_offsets([](int) { return 1; });
      return scale_by([](int) { return 1.0F; });
    }
    const Quantization* const inputs = r_.inputs + row_;
    subtract_offsets([&](int row) { return inputs[row].zero_point - r_.byte_offset; });
    scale_by([&](int row) { return inputs[row].scale; });
  }

  /// After `scale`, for whole vectors of numbers that 32-bit integers can hold.
  MI_INLINE void store_as_bytes() {
    if (r_.rounds) round();
    if (r_.residual_bytes != nullptr) {
      add_residual();
    } else if (r_.rounds) {
      take([&](V y, int, int) { return y * r_.rounding.scale; });
    }
    if (r_.clamps_bytes) take([&](V y, int, int) { return clamp<Isa>(y, r_.low, r_.high); });
    const int32_t zero_point = r_.output_zero_point;
    const int64_t stride = r_.stride;
    uint8_t* output = r_.output_bytes + row_ * stride + column_;
    MI_UNROLL
    for (int row = 0; row < rows; ++row) {
      if (row > 0) output = opaque(output + stride);
      MI_UNROLL
      for (int first = 0; first < vectors; first += 4) {
        const auto at = [&](int v) { return sums_.at[row][std::min(first + v, vectors - 1)]; };
        const V bytes = Isa::saturated({at(0), at(1), at(2), at(3)}, zero_point);
        std::memcpy(output + first * Isa::lanes, &bytes, std::min(vectors - first, 4) * Isa::lanes);
      }
    }
  }

 private:
  using V = Vec<Isa>;

  /// Sets each sum to `step(sum, its row, its vector)`.
  template <class Step>
  MI_INLINE void take(const Step& step) {
    MI_UNROLL
    for (int i = 0; i < rows * vectors; ++i) {
      V& sum = sums_.at[i / vectors][i % vectors];
      sum = step(sum, i / vectors, i % vectors);
    }
  }

  MI_INLINE V of_columns(const void* values, int v) const {
    return sums_.load_column(static_cast<const float*>(values) + column_, v, last_lanes_);
  }

  template <class Factor>
  MI_INLINE void subtract_offsets(const Factor& factor_of_row) {
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const auto offsets = as<Bits<Isa>>(of_columns(r_.offsets, v));
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        V& sum = sums_.at[row][v];
        sum = as<V>(as<Bits<Isa>>(sum) - offsets * static_cast<uint32_t>(factor_of_row(row)));
      }
    }
  }

  template <class Factor>
  MI_INLINE void scale_by(const Factor& factor_of_row) {
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const V scales = of_columns(r_.scales, v);
      const V biases = of_columns(r_.biases, v);
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        V& sum = sums_.at[row][v];
        sum = Isa::fma(to_floats<Isa>(as<Ints<Isa>>(sum)), scales * factor_of_row(row), biases);
      }
    }
  }

  /// Clamps integers, because clamping floats would take turns in the units that multiply.
  MI_INLINE void round() {
    const Ints<Isa> least = Ints<Isa>{} - r_.rounding.zero_point;
    const Ints<Isa> most = least + 255;
    take([&](V y, int, int) {
      const Ints<Isa> whole = Isa::nearest(y);
      const Ints<Isa> raised = whole > least ? whole : least;
      return as<V>(raised < most ? raised : most);
    });
    take([&](V y, int, int) { return to_floats<Isa>(as<Ints<Isa>>(y)); });
  }

  MI_INLINE void add_residual() {
    const V step = splat<Isa>(r_.rounding.scale);
    const V residual_step = splat<Isa>(r_.residual_step);
    const V of_byte_zero = splat<Isa>(r_.residual_of_byte_zero);
    const int64_t stride = r_.stride;
    const uint8_t* bytes = r_.residual_bytes + row_ * stride + column_;
    take([&](V y, int row, int v) {
      if (row > 0 && v == 0) bytes = opaque(bytes + stride);
      const V residual = to_floats<Isa>(Isa::load_bytes(bytes + v * Isa::lanes));
      return Isa::fma(y, step, Isa::fma(residual, residual_step, of_byte_zero));
    });
  }

  const Rescaling& r_;
  int64_t row_;
  int64_t column_;
  int last_lanes_;
  TileSums<Isa, rows, vectors>& sums_;
};

}  // namespace mi::kernels
