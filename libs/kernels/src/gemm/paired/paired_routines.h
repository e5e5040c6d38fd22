#pragma once

#include <array>
#include <cstdint>

#include "gemm/own_terms.h"

namespace mi::kernels {

// Matrix products past the FMA peak, for CPUs whose vector adders work beside their multipliers.
//
// Winograd's inner product (1968) makes two multiply-adds from one and two additions:
//
//     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms belong to a row of A and a column of B, and are summed once for each. Four of
// a tile's seven rows go that way, which keeps both kinds of unit busy.
//
// The error then scales with |a| |b|, the norms of the row and the column, and not with the sum of
// |ak bk|. So both are first staged: copied with their norms scaled up to the same power of two.
// Staging also finds how full they are: the mean of their absolute values, clipped at the levels of
// own_terms.h, over those levels. A tile pairs only if that shows its results to be large enough.

inline constexpr int paired_rows = 7;
inline constexpr int paired_panels = 3;
/// Staged rows and columns are padded with zeros to a multiple of this length.
inline constexpr int paired_step = 4;
/// Their greatest length. They lie at fixed distances, so that the micro-kernel moves only two
/// pointers, and rows lie off a multiple of 1 KiB, so that they do not share a set of L1.
inline constexpr int64_t paired_depth = 256;
inline constexpr int64_t staged_row_size = paired_depth + 16;
inline constexpr int64_t staged_panel_size = paired_depth * 16;

/// The least that the fullness of a row and that of a column may add up to, for an error of 16
/// roundings of |a| |b|.
inline constexpr float least_fullness = 1 + 16 * size_per_rounding / (row_level * column_level);
/// In the place of a fullness, for a norm that is not finite, or too large to be scaled.
inline constexpr float unscaled = -2;

enum class Pairing {
  paired,
  unpaired,
  /// Unpaired, with the scales undone first, since a scaled side times another could overflow.
  restored
};

/// What undoes the staging of a row: sums lose `correction`, and are then multiplied by `scale`.
struct RowFactors {
  float correction;
  float scale;
};

struct ColumnFactors {
  std::array<float, 16> corrections;
  std::array<float, 16> scales;
};

/// A few staged rows times a few staged panels: `c = clamp(a b + bias + addend)`.
struct PairedTile {
  const float* a;
  const RowFactors* rows;
  const float* b;
  const ColumnFactors* columns;
  int64_t depth;

  // As in `Tile`. One address is prefetched for each pair.
  float* c;
  int64_t c_stride;
  int last_lanes;
  const float* bias;
  const float* addend;
  bool clamps;
  float low;
  float high;
  uintptr_t prefetch;
  int64_t prefetch_step;
};

/// For vectors of 16 floats.
struct PairedRoutines {
  /// Stages `depth` floats of each row, padded to whole vectors; they may be there already. Gives
  /// the fullness of the emptiest row that is not all zeros.
  float (*stage_rows)(const std::array<const float*, paired_rows>& rows, int64_t depth,
                      float* staged, RowFactors* factors);
  /// The same for the columns in `depth` rows of 16 floats.
  float (*stage_panel)(const float* b, int64_t row_step, int64_t depth, float* staged,
                       ColumnFactors& factors);
  /// By its `Pairing`, by its panels less one, and by whether it has all `paired_rows` or one less.
  void (*tiles[3][paired_panels][2])(const PairedTile&);
};

}  // namespace mi::kernels
