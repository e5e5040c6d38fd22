#pragma once

#include "gemm/product.h"

namespace mi::kernels {

/// Of half a block. A strip then fills half of L1.
inline constexpr int64_t strip_depth = longest_chain;
inline constexpr int64_t task_units = 2;
/// A staged slab has to stay in L3. It may be this deep at half the usual height.
inline constexpr int64_t deepest_slab = 12288;

/// The left factors of a slab of rows are staged for all of k. A task multiplies them by a few
/// units. For each block of depth and each product, a strip of B stays in L1 while the slab moves
/// past it. Nothing that changes the rounding depends on the number of threads.
struct StrassenBlocking {
  StrassenBlocking(const Product& product, int64_t k, int threads)
      : k(k),
        tiles(ceil_div(product.m, 2), tile_pairs),
        slabs(tiles.count(), slab_pairs / tile_pairs / (2 * k > deepest_slab ? 2 : 1)),
        blocks(k / (2 * staged_run), strip_depth / staged_run),
        ranges(product.n / unit_columns,
               threads == 1 || product.n / unit_columns >= 16 * threads ? task_units : 1),
        slabs_at_once(
            threads == 1 ? 1 : std::min(slabs.count(), ceil_div(8 * threads, ranges.count()))),
        // Off a multiple of 4 KiB, so that the seven do not share a set of L1.
        factor_size(round_up(first_pair(1) * k / 2, 1024) + 144) {}

  int64_t first_pair(int64_t slab) const { return tiles.first(slabs.first(slab)); }
  int64_t pairs(int64_t slab) const { return first_pair(slab + 1) - first_pair(slab); }
  int64_t first_k(int64_t block) const { return blocks.first(block) * 2 * staged_run; }
  int64_t half_depth(int64_t block) const { return blocks.size(block) * staged_run; }

  /// The depth that goes by Strassen's method. The few terms after it go in the ordinary way.
  int64_t whole_depth() const { return first_k(blocks.count()); }

  /// Where a slab's first row is among those that are measured.
  int64_t measured_offset(int64_t slab) const { return slab % slabs_at_once * 2 * slab_pairs; }

  /// Where a block of a slab's first factor is staged.
  int64_t staged_offset(int64_t slab, int64_t block) const {
    return slab % slabs_at_once * strassen_products * factor_size +
           first_k(block) / 2 * pairs(slab);
  }

  int64_t k;
  /// Pairs of rows in tiles, tiles in slabs, pairs of runs in blocks, and units in ranges.
  EvenParts tiles;
  EvenParts slabs;
  EvenParts blocks;
  EvenParts ranges;
  int64_t slabs_at_once;
  int64_t factor_size;
};

/// The slabs that are staged at once.
struct StagedSlabs {
  float* factors;
  MeasuredRow* rows;
};

/// A worker's own.
struct StrassenMemory {
  using StripMemory = std::array<float, strip_depth * panel_width>;
  /// One row more than a slab has, so that the seven do not share a set of L1.
  using Sums = std::array<float, (slab_pairs + 1) * panel_width>;

  alignas(buffer_alignment) StripMemory difference;
  std::array<std::array<Sums, strassen_products>, task_units> sums;
  std::array<std::array<MeasuredPanel, 2>, task_units> measured;
  std::array<float, 2 * slab_pairs * unit_columns> plain_sums;
  /// The rows of a plain B lie too far apart to stay in cache. The first two products leave copies
  /// of B11 and B22, which the others then read instead.
  alignas(buffer_alignment) std::array<std::array<StripMemory, 2>, task_units> copies;
  /// Room for all of k of a task's units, if `needs_panels`.
  float* panels;
};

/// Whether a task first has to copy its columns of B into panels.
inline bool needs_panels(const Product& product) {
  return product.make_b || product.b.layout == Layout::transposed;
}

/// Multiplies one slab, which has been staged, by one range of units.
void run_strassen_task(const Routines& routines, const Product& product,
                       const StrassenBlocking& blocking, int64_t slab, int64_t range,
                       const StagedSlabs& staged, StrassenMemory& memory);

}  // namespace mi::kernels
