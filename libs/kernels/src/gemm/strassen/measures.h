// Measures the operands of Strassen's method, so that its results can be checked.
#pragma once

#include <cmath>

#include "elementwise/rows.h"
#include "gemm/settling.h"
#include "gemm/strassen/strassen_routines.h"

namespace mi::kernels {

template <class Isa>
[[gnu::flatten]] MeasuredRow measure_row(const float* row, int64_t depth) {
  const auto squares = static_cast<float>(sum_row<Isa>(
      depth, [&](int64_t k, auto lanes) { return lanes.load(row + k) * lanes.load(row + k); }));
  const float norm = norm_from<Isa>(splat<Isa>(squares), depth)[0];
  const bool is_zero = squares == 0 && sum_row<Isa>(depth, [&](int64_t k, auto lanes) {
                                         return Maths<Isa>::abs(lanes.load(row + k));
                                       }) == 0;
  if (is_zero) return {row};
  return {row, norm, row_level * norm / std::sqrt(static_cast<float>(depth))};
}

template <class Isa>
MI_INLINE void add_clipped_halves(const float* block, int64_t half_depth, MeasuredRow& row) {
  using V = Vec<Isa>;
  const V level = splat<Isa>(row.level);
  V sums[2] = {};
  for (int64_t k = 0; k < half_depth; k += Isa::lanes) {
    MI_UNROLL
    for (int half = 0; half < 2; ++half) {
      sums[half] += Isa::min(level, Maths<Isa>::abs(load<Isa>(block + half * half_depth + k)));
    }
  }
  MI_UNROLL
  for (int half = 0; half < 2; ++half) {
    row.clipped[half] += fold_lanes<Isa>(sums[half], [](V a, V b) { return a + b; });
  }
}

template <class Isa, bool is_quarter>
[[gnu::flatten]] void measure_factor(const float* factor, int64_t depth, MeasuredPanel& panel) {
  using V = Vec<Isa>;
  // Two rows at a time, so that each vector of a row has two chains.
  constexpr int vectors = panel_width / Isa::lanes;
  V levels[vectors];
  V peaks[2 * vectors] = {};
  V clipped[2 * vectors] = {};
  MI_UNROLL
  for (int v = 0; v < vectors; ++v) {
    levels[v] = load<Isa>(&panel.levels[v * Isa::lanes]);
  }
  for (int64_t row = 0; row < depth; row += 4) {
    MI_UNROLL
    for (int i = 0; i < 4 * vectors; ++i) {
      const V size = Maths<Isa>::abs(load<Isa>(factor + row * panel_width + i * Isa::lanes));
      const int chain = i % (2 * vectors);
      peaks[chain] = larger_size<Isa>(peaks[chain], size);
      if (is_quarter) clipped[chain] += Isa::min(levels[i % vectors], size);
    }
  }
  MI_UNROLL
  for (int v = 0; v < vectors; ++v) {
    float* const largest = &panel.peaks[v * Isa::lanes];
    store<Isa>(largest, larger_size<Isa>(load<Isa>(largest),
                                         larger_size<Isa>(peaks[v], peaks[vectors + v])));
    float* const shortfalls = &panel.shortfalls[v * Isa::lanes];
    const V shortfall = fma<Isa>(depth, levels[v], -(clipped[v] + clipped[vectors + v]));
    if (is_quarter) store<Isa>(shortfalls, load<Isa>(shortfalls) + shortfall);
  }
}

/// Any level gives a true bound. The largest of 16 elements is about twice their usual size.
template <class Isa>
void start_panel(const float* quarter, MeasuredPanel& panel) {
  panel = {};
  measure_factor<Isa, false>(quarter, 16, panel);
  for (int column = 0; column < panel_width; column += Isa::lanes) {
    store<Isa>(&panel.levels[column], load<Isa>(&panel.peaks[column]) * (column_level / 2));
  }
}

}  // namespace mi::kernels
