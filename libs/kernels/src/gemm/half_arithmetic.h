#pragma once

#include "gemm/micro_kernel.h"

namespace mi::kernels {

/// Float32 arithmetic on panels of halves.
template <class Isa, Element element>
struct HalfArithmetic : FloatArithmetic<Isa> {
  /// The vector that starts `column` halves into a panel's row.
  MI_INLINE static Vec<Isa> load_halves(const float* row, int column) {
    const uint16_t* const halves = reinterpret_cast<const uint16_t*>(row) + column;
    if constexpr (element == Element::float16) {
      return Isa::load_float16(halves);
    } else {
      return reinterpret_cast<Vec<Isa>>(Isa::load_halves(halves) << 16);
    }
  }

  [[gnu::flatten]] static void widen(const float* halves, int64_t rows, float* floats) {
    for (int64_t row = 0; row < rows; ++row, halves += panel_width / 2, floats += panel_width) {
      MI_UNROLL
      for (int column = 0; column < panel_width; column += Isa::lanes) {
        store<Isa>(floats + column, load_halves(halves, column));
      }
    }
  }
};

}  // namespace mi::kernels
