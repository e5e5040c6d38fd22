#pragma once

#include "gemm/half_arithmetic.h"
#include "gemm/micro_kernel.h"
#include "gemm/strassen/strip_kernel.h"

namespace mi::kernels {

/// The registers hold the sums, one row of B and one element of A. A lone row need not keep B. It
/// is bound by memory, which wants four panels at a time: for narrow vectors, more than four of
/// them.
template <class Isa>
constexpr int rows_that_fit(int vectors) {
  if (vectors > 4) return Isa::registers <= 16 ? 1 : 0;
  return std::min(max_tile_rows, (Isa::registers - vectors - 1) / vectors);
}

template <class Isa, class Arithmetic, int vectors, int... rows>
constexpr TileTable::value_type tiles_of_width(std::integer_sequence<int, rows...> /*rows*/) {
  return {MicroKernel<Isa, Arithmetic, rows + 1, vectors>::run...};
}

template <class Isa, class Arithmetic, int... vectors>
constexpr TileTable tiles_of_widths(std::integer_sequence<int, vectors...> /*vectors*/) {
  return {tiles_of_width<Isa, Arithmetic, vectors + 1>(
      std::make_integer_sequence<int, rows_that_fit<Isa>(vectors + 1)>())...};
}

template <class Isa>
constexpr std::array<int, max_tile_vectors> tile_rows_for() {
  std::array<int, max_tile_vectors> rows{};
  for (int i = 0; i < max_tile_vectors; ++i) {
    rows[i] = rows_that_fit<Isa>(i + 1);
  }
  return rows;
}

template <class Isa, class Arithmetic>
constexpr Tiles tiles_for() {
  Tiles tiles{tiles_of_widths<Isa, Arithmetic>(std::make_integer_sequence<int, max_tile_vectors>()),
              Arithmetic::parts};
  constexpr bool multiplies_floats = std::is_same_v<Arithmetic, FloatArithmetic<Isa>> ||
                                     (Arithmetic::has_float_sums && Arithmetic::parts > 1);
  if constexpr (has_strassen<Isa> && multiplies_floats)
    tiles.multiply_strip = StripKernel<Isa, Arithmetic>::run;
  if constexpr (takes_terms<Isa, Arithmetic>) {
    tiles.list_terms = list_terms<Isa>;
    if constexpr (Arithmetic::has_float_sums) tiles.are_finite = are_finite<Isa, Arithmetic>;
  }
  tiles.give_bytes = is_rescaled<Arithmetic> && tiles_give_bytes<Isa>;
  return tiles;
}

template <class Isa, Element element>
constexpr HalfPanelRoutines half_panel_routines_for() {
  return {tiles_for<Isa, HalfArithmetic<Isa, element>>(), HalfArithmetic<Isa, element>::widen};
}

template <class Isa>
constexpr CopyingTiles copying_tiles_for() {
  constexpr int vectors = panel_width / Isa::lanes;
  if constexpr (Isa::registers <= 16) {
    using Floats = FloatArithmetic<Isa>;
    return {MicroKernel<Isa, Floats, 4, vectors, Chore::copy_b>::run,
            MicroKernel<Isa, Floats, 5, vectors, Chore::copy_b>::run,
            MicroKernel<Isa, Floats, 6, vectors, Chore::copy_b>::run};
  }
  return {};
}

}  // namespace mi::kernels
