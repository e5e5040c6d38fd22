#pragma once

#include <array>
#include <cstdint>

namespace mi::kernels {

// A tile of the micro-kernel that has only a few terms spends its time on starting and finishing.
// The shallow kernel keeps a few rows of A in registers instead, and runs along the rows of B and
// C.

inline constexpr int most_shallow_depth = 7;
/// More would be more streams of stores than the caches follow well.
inline constexpr int most_shallow_rows = 4;

/// `c = clamp(a b + bias + addend)`, with the bits that a `Tile` gives.
struct ShallowRows {
  const float* a;
  int64_t a_stride;
  int64_t columns;

  // As in `Tile`.
  const float* b;
  int64_t b_row_step;
  int64_t b_panel_step;
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* addend;
  bool clamps;
  float low;
  float high;

  /// How many such groups of rows lie below each other.
  int64_t repeats;
};

/// For one depth.
struct ShallowKernels {
  /// As many as the registers hold.
  int most_rows;
  /// By rows, less one.
  std::array<void (*)(const ShallowRows&), most_shallow_rows> by_rows;
};

/// By depth, less one.
using ShallowRoutines = std::array<ShallowKernels, most_shallow_depth>;

}  // namespace mi::kernels
