#pragma once

#include <array>
#include <cstdint>

#include "gemm/own_terms.h"
#include "mi/kernels/gemm.h"

namespace mi::kernels {

// Matrix products past the FMA peak, by one level of Strassen's method (1969), which makes the
// four quarters of C from seven products of quarters instead of eight:
//
//     M0 = (A21 + A22) B11            M4 = A22 (B21 - B11)            C11 = M6 + M4 + M1 + M5
//     M1 = (A11 + A12) B22            M5 = (A12 - A22) (B21 - B22)    C12 = M1 - M2
//     M2 = A11 (B22 - B12)            M6 = (A11 + A22) (B11 - B22)    C21 = M0 + M4
//     M3 = (A21 - A11) (B11 - B12)                                    C22 = M0 - M6 - M2 - M3
//
// The signs are chosen so that B is only ever subtracted. The halves are neighbours: even and odd
// rows, the two panels of a unit of 32 columns, and the two halves of a block of depth.
//
// A result takes on the rounding errors of its three partners' terms, and of A11 B22 and A22 B11,
// which belong to no result. So each is checked as own_terms.h describes.

inline constexpr int strassen_products = 7;
inline constexpr int64_t unit_columns = 2 * panel_width;
/// A tile has this many pairs of rows, or one less.
inline constexpr int tile_pairs = 6;
/// A unit has at most this many.
inline constexpr int64_t slab_pairs = 18 * tile_pairs;
/// A staged tile is [depth / staged_run][pair][staged_run].
inline constexpr int64_t staged_run = 8;

/// A row or column that is this much smaller than its partner is summed in the ordinary way. Scales
/// that differ are common, and would otherwise cost a digit of accuracy.
inline constexpr float most_unevenness = 5;

/// A row of A, and what own_terms.h needs to know of it. Sizes are shown from half of the terms:
/// those of A11 B11 and A21 B11 on the left, and those of A12 B22 and A22 B22 on the right.
struct MeasuredRow {
  const float* data;
  /// Zero only for a row of zeros.
  float norm;
  float level;
  /// Over the first and the second halves of the blocks.
  std::array<float, 2> clipped;
};

/// The same for the columns of a unit's left or right panel. They are measured in the factors of
/// M0 and M4, or of M1 and M2, while those are in L1.
struct MeasuredPanel {
  using Columns = std::array<float, panel_width>;

  Columns peaks;
  Columns levels;
  Columns shortfalls;
};

/// One block of the rows of a tile, of which the seven left factors are wanted.
struct RowStaging {
  std::array<const float*, 2 * tile_pairs> rows;
  int pairs;
  /// Of a half.
  int64_t depth;
  float* staged;
  int64_t product_step;
  /// For each row. The block is added to their `clipped`.
  MeasuredRow* measured;
};

/// Rows of B that are one panel wide.
struct Strip {
  const float* data;
  int64_t row_step;
};

inline constexpr int fetched_rows = 3;

/// A stack of staged tiles times the difference of two strips. The first tile subtracts as it goes,
/// and leaves the difference in L1 for the others.
struct StripProduct {
  const float* a;
  int64_t tiles;
  /// How many of them, which come first, have all `tile_pairs`.
  int64_t tall_tiles;
  int64_t depth;
  std::array<Strip, 2> terms;
  /// If null, the first term is dense floats and is all there is.
  float* difference;
  /// [pair][panel_width]
  float* sums;
  bool adds_to_sums;
  /// Strips to fetch meanwhile.
  std::array<Strip, 2> next;
  /// Rows of the unit in C, of which each tile fetches `fetched_rows`, or null.
  Strip output;
};

/// The seven products of a unit, and where they go: `c = clamp(a b + bias + addend)`.
struct UnitSums {
  const float* sums;
  int64_t product_step;
  /// If they are odd, the last was staged as its own partner.
  int64_t rows;

  /// The operands, of which `depth` floats of A have gone into the products.
  const MeasuredRow* a;
  int64_t depth;
  std::array<Strip, 2> b;
  int parts;
  const MeasuredPanel* panels;
  /// The vectors of columns that are to be taken from `plain_sums`, which is [row][unit_columns].
  std::array<bool, unit_columns / staged_run> is_plain;
  const float* plain_sums;

  /// As in `Tile`, but the bias is not null.
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* addend;
  bool clamps;
  float low;
  float high;
};

/// For vectors of 8 floats. The products themselves are in `Tiles`.
struct StrassenRoutines {
  /// All but `clipped`.
  MeasuredRow (*measure_row)(const float* row, int64_t depth);
  /// Chooses the levels from the first rows of B11 or B22, before any factor is measured.
  void (*start_panel)(const float* quarter, MeasuredPanel&);
  /// These take in a dense factor: B11 or B22, or a difference.
  void (*measure_quarter)(const float* quarter, int64_t depth, MeasuredPanel&);
  void (*measure_difference)(const float* difference, int64_t depth, MeasuredPanel&);
  void (*stage_rows)(const RowStaging&);
  void (*combine)(const UnitSums&);
};

}  // namespace mi::kernels
