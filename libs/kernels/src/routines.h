#pragma once

#include <array>
#include <cstdint>

#include "conv/depthwise_routines.h"
#include "conv/winograd/winograd_routines.h"
#include "gemm/paired/paired_routines.h"
#include "gemm/shallow_routines.h"
#include "gemm/strassen/strassen_routines.h"
#include "mi/kernels/expression.h"
#include "mi/kernels/kernel_set.h"
#include "quantized/amx/amx_routines.h"
#include "tuning.h"

namespace mi::kernels {

// The inner loops are templates in headers, and isa/ compiles them once for each instruction set.
// The loops around them are portable, and call them through this table.

inline constexpr int max_tile_rows = 8;
/// Rounding errors grow with the length of a chain of additions, so longer sums go in parts.
inline constexpr int64_t longest_chain = 256;

/// Sums of 16 bits go in chains of this many rows of B, or of two or four times as many.
inline constexpr int64_t shortest_chain = 4;

/// Tiles of up to this many rows can leave out the zeros of A.
inline constexpr int most_listed_rows = 6;
/// The length of a stretch that is listed has to be a multiple of this.
inline constexpr int most_terms_at_once = 4;

/// The places in a stretch of A, of at most `longest_chain`, where some row of a tile is not zero.
struct Terms {
  int64_t count;
  /// With room for a whole vector's places at the end.
  std::array<uint8_t, longest_chain + 16> places;
};

struct Rescaling;

/// A few rows and vectors of a matrix product, summed in registers:
/// `c = clamp(a b + bias + addend)`.
struct Tile {
  /// Row i of A is `runs` stretches of `depth` floats, stretch r at `a[i] + run_offsets[r]`.
  std::array<const float*, max_tile_rows> a;
  const int64_t* run_offsets;
  int64_t runs;
  int64_t depth;

  /// Element (row, column) is at `row * b_row_step + column / 16 * b_panel_step + column % 16`.
  const float* b;
  int64_t b_row_step;
  int64_t b_panel_step;
  /// Whether B has only `last_lanes` of the last vector. Otherwise whole vectors are read.
  bool has_ragged_b;
  /// Whether a plain B is not in L2 yet. Wide tiles then fetch the columns that lie further on.
  bool fetches_b_ahead;
  /// Only for `CopyingTiles`.
  float* copy_of_b;

  float* c;
  int64_t c_stride;
  /// How many lanes of the last vector are columns of C.
  int last_lanes;
  /// Either may be null. The addend is laid out like C, and may be C. It is integers if C is.
  const float* bias;
  const float* addend;
  /// For integer sums, in the place of the bias. Without it they are stored as they are, in whole
  /// vectors. Bytes go where it says, and floats on to the addend and C.
  const Rescaling* rescaling;
  /// Of the first sum, in the layer that is rescaled.
  int64_t row;
  int64_t column;
  /// For bytes: how many rows of B may be summed in 16 bits (see `short_chain`), or 0.
  int64_t short_chain;
  /// If not null, the tile may keep to these. Each run has one for every `longest_chain` of its
  /// depth. B is in panels, and all repeats have the same rows.
  const Terms* terms;
  bool clamps;
  float low;
  float high;

  /// An address to pull into L2, and how many bytes it moves on for each row of B.
  uintptr_t prefetch;
  int64_t prefetch_step;
  /// The same for each of the `terms`.
  int64_t term_prefetch_step;
  /// Whether wide tiles may fetch only at every fourth row of B.
  bool prefetches_seldom;

  /// How many tiles of this shape to do, and how far each lies from the one before.
  int64_t repeats;
  struct Steps {
    int64_t a, b, c, bias, prefetch, row;
  } steps;
};

/// The dot products of some rows of A with a few columns of B. The fields are as in `Tile`.
struct Dots {
  /// So many rows are summed at once.
  static constexpr int tile_rows = 4;

  const float* a;
  int64_t a_step;
  int64_t rows;
  std::span<const int64_t> run_offsets;
  int64_t depth;
  /// Transposed.
  const float* b;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* addend;
};

/// For one number of columns.
struct DotRoutines {
  void (*multiply)(const Dots&) = nullptr;
  /// Copies each column of `depth` rows into a stretch, which has room for whole vectors.
  void (*transpose)(const float* b, int64_t b_stride, int64_t depth, float* columns,
                    int64_t stride) = nullptr;
};

/// As many as the registers hold.
constexpr int most_dot_columns(int lanes) { return lanes >= 16 ? 6 : 3; }

/// By columns, less one.
using DotKernels = std::array<DotRoutines, most_dot_columns(panel_width)>;

/// C += A B for a plain A, without an epilogue.
struct FewRowRoutines {
  int most_rows;
  /// For a plain B, by rows less one.
  std::array<void (*)(const Gemm&), max_tile_rows> add_rows;
  /// For one row and a transposed B.
  void (*add_dots)(const Gemm&);
};

/// Turns each of some rows of a panel of words into two rows of their parts.
using WidenPanel = void (*)(const float* words, int64_t rows, float* parts);

/// Micro-kernels by vectors and rows, each less one.
using TileTable = std::array<std::array<void (*)(const Tile&), max_tile_rows>, max_tile_vectors>;

/// The routines that read B, for one arithmetic.
struct Tiles {
  TileTable kernels;
  /// How many floats of A go with each row of B. `depth` counts the latter.
  int parts;
  /// For Strassen's method. Null unless A is floats and vectors have 8 lanes.
  void (*multiply_strip)(const StripProduct&) = nullptr;
  /// Lists a stretch of some rows. Null if the tiles take no `Terms`.
  void (*list_terms)(std::span<const float* const> rows, int64_t offset, int64_t length,
                     Terms&) = nullptr;
  /// Of some rows of panels. Null for integers.
  bool (*are_finite)(const float* words, int64_t rows) = nullptr;
  /// Whether a `Tile::rescaling` may have bytes for its output.
  bool give_bytes = false;
  /// If not null, these take the place of the kernels for all but the fewest rows.
  AmxRoutines amx;
};

/// For panels of one kind of half.
struct HalfPanelRoutines {
  Tiles tiles;
  /// Turns some rows of a panel into floats.
  void (*widen)(const float* halves, int64_t rows, float* floats);
};

/// Float32 micro-kernels, one panel wide, that pack B on the way: each repeat leaves a panel of
/// what it has read. By rows, less `least_copying_rows`.
inline constexpr int least_copying_rows = 4;
using CopyingTiles = std::array<void (*)(const Tile&), 3>;

/// The finished sums of a few rows, in memory that their reader may overwrite. Groups count their
/// columns through.
struct Sums {
  float* data;
  int64_t stride;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

/// A part of B that is wanted in panels.
struct BlockOfB {
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
  float* panels;
};

/// A softmax over keys that come in blocks. Every array has rows of `queries` floats, which are
/// whole vectors.
struct RunningSoftmax {
  int64_t queries;
  /// A row for each key of the block. Each score becomes exp(score - largest).
  float* scores;
  int64_t keys;
  /// One row each: the largest score so far, and the total of the weights so far.
  float* largest;
  float* totals;
  /// Whatever has been summed with the earlier weights. It shrinks with them as `largest` grows.
  float* sums;
  int64_t sum_rows;
};

struct Routines {
  template <class... Args>
  using Routine = void (*)(Args...);

  std::string_view name;
  Tuning tuning;

  Tiles tiles;
  /// Null where `pack` has to do.
  CopyingTiles copying_tiles;
  HalfPanelRoutines bfloat16_panels;
  HalfPanelRoutines float16_panels;
  DotKernels dots;
  ShallowRoutines shallow;
  FewRowRoutines few_rows;
  /// As `pack_panels`.
  Routine<const Matrix&, int64_t, int64_t, float*> pack;
  DepthwiseRoutines<FloatImages> depthwise;
  NarrowGroupRoutines narrow_groups;
  /// y += a * b
  Routine<const float*, const float*, float*, int64_t> multiply_add;
  /// Folds one or more rows of the same length, element by element.
  Routine<Binary, std::span<const float* const>, float*, int64_t> fold_rows;
  WinogradMethods winograd;
  LineWinogradMethod line_winograd;
  Routine<const RunningSoftmax&> advance_softmax;
  /// A unary function in place, on rows and columns at a stride.
  Routine<Unary, float*, int64_t, int64_t, int64_t> activate;
  ExpressionRoutine expression;

  // As in `KernelSet`.
  Routine<Unary, const float*, float*, int64_t> unary;
  Routine<Binary, Operand, Operand, float*, int64_t> binary;
  Routine<const float*, float*, int64_t> softmax;
  Routine<const float*, float*, int64_t> log_softmax;
  RowStatistics (*normalize)(const Normalization&, const float*, float*, int64_t);
  float (*reduce)(Binary, const float*, int64_t);
  Routine<int64_t, int64_t, const float*, int64_t, float*, int64_t> transpose;

  /// Only for a tuning that pairs.
  PairedRoutines paired;
  /// Only for tiles that have `multiply_strip`.
  StrassenRoutines strassen;
};

// Each may only be used on a CPU that has its instructions.
extern const Routines avx2_routines;
extern const Routines avx512_routines;
extern const Routines sapphire_rapids_routines;
extern const Routines zen4_routines;
extern const Routines zen5_routines;
extern const Routines neon_routines;

}  // namespace mi::kernels
