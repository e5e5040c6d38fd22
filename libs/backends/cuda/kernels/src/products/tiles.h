#pragma once

// The table of tiles, and the job of the kernel that uses them.

#include "products/operands.h"

namespace mi::cuda {

/// A block's share of C. Each warp has 32 of its columns.
struct TileShape {
  /// A step of the main loop takes this many words from each row of A.
  static constexpr int step_words = 32;

  int rows;
  int columns;
  int warp_rows;
  /// Steps whose operands are in shared memory or on their way there.
  int stages;
  /// Blocks that share a multiprocessor's registers.
  int resident;
  /// Estimates from the counts of instructions, in cycles of one multiprocessor.
  int step_cycles;
  int finish_cycles;
  int cycles_to_add_part;

  constexpr int threads() const { return rows / warp_rows * columns / 32 * warp_size; }
  constexpr int stage_words() const { return (rows + columns) * step_words; }
  /// Of the sums, whose rows are padded against bank conflicts.
  constexpr int sums_pitch() const { return columns + 4; }
  constexpr int sums_words() const { return rows * sums_pitch(); }
  /// The stages, the places of the rows, and perhaps the totals.
  constexpr int shared_bytes(bool has_totals) const {
    return (stages * stage_words() + (has_totals ? rows * columns : 0)) * 4 + rows * sizeof(Place);
  }
};

inline constexpr TileShape tile_shapes[tile_count] = {
    {128, 128, 64, 3, 1, 1400, 4000, 1600},
    {64, 64, 32, 3, 3, 470, 800, 500},
    {32, 64, 16, 4, 4, 320, 500, 250},
};

/// How many terms of a sum a step takes.
MI_HOST_DEVICE constexpr int step_depth(Format format) {
  return TileShape::step_words * (format == Format::int8 ? 4 : 1);
}

/// A long float32 sum is moved to a total in shared memory after this many steps, again and again.
/// It then rounds no worse than the CPU's sums, which go by cache blocks.
inline constexpr int steps_per_total = 16;

constexpr bool needs_totals(Format format, int64_t steps) {
  return format == Format::float32 && steps > 2 * steps_per_total;
}

struct TiledJob : ProductJob {
  Divisor splits;
  Divisor column_tiles;
  Divisor row_tiles;
  int32_t steps;
  int32_t steps_per_split;
  bool has_totals;
  Meeting meeting;
};

void launch_tiled(const TiledJob& job, int tile, unsigned blocks, const Launcher& launcher);

}  // namespace mi::cuda
