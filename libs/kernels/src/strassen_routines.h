#pragma once

#include <array>
#include <cstdint>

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
// which belong to no result. Each of those is in M3, M5 or M6. So every row and column of a unit is
// weighed against these three, and one that is much smaller, or is not finite, is done again in the
// ordinary way.

inline constexpr int strassen_products = 7;
inline constexpr int64_t unit_columns = 2 * panel_width;
/// A tile has this many pairs of rows, or one less.
inline constexpr int tile_pairs = 6;
/// A unit has at most this many.
inline constexpr int64_t slab_pairs = 18 * tile_pairs;
/// A staged tile is [depth / staged_run][pair][staged_run].
inline constexpr int64_t staged_run = 8;

/// One block of the rows of a tile, of which the seven left factors are wanted.
struct RowStaging {
  std::array<const float*, 2 * tile_pairs> rows;
  int pairs;
  /// Of a half.
  int64_t depth;
  float* staged;
  int64_t product_step;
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

/// Which parts of a unit can be trusted.
struct Verdict {
  std::array<bool, slab_pairs> pairs;
  std::array<bool, unit_columns / staged_run> vectors;
};

/// The seven products of a unit, and where they go: `c = clamp(a b + bias + addend)`.
struct UnitSums {
  const float* sums;
  int64_t product_step;
  /// If they are odd, the last was staged as its own partner.
  int64_t rows;

  /// As in `Tile`, but the bias is not null.
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* addend;
  bool clamps;
  float low;
  float high;

  /// Takes a dense copy of the addend, which may be C.
  float* kept_addend;
  Verdict* verdict;
};

/// For vectors of 8 floats. The products themselves are in `Tiles`.
struct StrassenRoutines {
  void (*stage_rows)(const RowStaging&);
  void (*combine)(const UnitSums&);
};

}  // namespace mi::kernels
