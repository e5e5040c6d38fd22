#pragma once

#include "mi/kernels/reduced.h"
#include "routines.h"

namespace mi::kernels {

// The inner loops of reduced precision. Words are passed as floats, so that the blocking of float32
// serves them as it is; only the micro-kernel's arithmetic looks inside them.

/// Dense rows of `columns` floats, each of which becomes a whole number of words.
struct Encoding {
  const float* x;
  int64_t rows;
  int64_t columns;
  float* words;
};

/// The micro-kernels for one kind of word.
struct WordTiles {
  Tiles tiles;
  /// Makes two parts of each of `count` words of A, as the tiles may need and Winograd's method
  /// does. The words may lie in the second half of the result.
  void (*split)(const float* words, float* parts, int64_t count);
  WidenPanel widen;
  /// The time of a product of words, over that of the same product in parts.
  float cost;
  /// Gives `Tile::short_chain` for a row whose runs are multiples of the longest. Null if the tiles
  /// take none.
  uint8_t (*short_chain)(const float* row, std::span<const int64_t> runs, int64_t depth) = nullptr;
};

/// The last steps of an `Int8Layer`. A sum becomes `(sum - offset) * scale + bias`, in steps of the
/// rounding if there is one, and else of the output. A step of floats is 1.
struct Rescaling {
  int64_t rows;
  /// Of the output and the residual.
  int64_t stride;

  /// By column. The offsets are null if all are zero.
  const int32_t* offsets;
  const float* scales;
  const float* biases;
  /// Null, or a factor for the scales in each row, and one for the offsets: the zero point less
  /// `byte_offset`.
  const Quantization* inputs;
  int32_t byte_offset;

  /// Null unless the weights have zero points. By group and row, the sum of the input's bytes less
  /// their zero point.
  const int32_t* row_sums;
  int64_t group_columns;
  const int32_t* weight_zero_points;

  // From here on, all is in steps of the output.

  bool rounds;
  Quantization rounding;

  /// At least one is null.
  const float* residual_floats;
  const uint8_t* residual_bytes;
  float residual_step;
  float residual_of_byte_zero;

  /// For bytes, these are within what bytes can hold.
  float low;
  float high;
  /// Whether they rule out any byte.
  bool clamps_bytes;

  /// If both are null, floats take the place of the sums.
  float* output_floats;
  uint8_t* output_bytes;
  int32_t output_zero_point;
};

/// How many vectors of columns a `BlockwiseRow` has.
inline constexpr int blockwise_vectors = 4;

/// Some elements of A as multiples of a power of two, in three signed bytes each.
struct DigitGroup {
  static constexpr int size = 32;
  /// For the eight rows in a word of B, by digit: a word of the even rows and one of the odd ones.
  using Digits = std::array<std::array<float, 2>, 3>;

  std::array<Digits, size / 8> digits;
  /// Infinite if an element is not finite.
  float unit;
  /// Of the multiples.
  float sum;
};

/// One row of A times a few columns of a `BlockwiseMatrix`, straight from its words.
struct BlockwiseRow {
  /// Whole blocks. Each element is divided by the `field_value` of its place in a word.
  const float* a;
  /// The sum of each block of A, as it was before that.
  const float* block_sums;
  /// For `digit_row`, in the place of those two.
  const DigitGroup* digits;
  int64_t blocks;
  BlockwiseMatrix b;
  int64_t first_column;
  /// Of the whole matrix.
  int64_t panels;
  /// Takes `blockwise_vectors` whole vectors.
  float* sums;
};

/// What a 1 in a field of a word counts for as it is read. Fields are masked where they lie, which
/// saves a shift; only the last, which would be read as a sign, is moved down.
constexpr float field_value(int bits, int field) {
  return (field + 1) * bits == 32 ? 1.0F : static_cast<float>(1U << (field * bits));
}

struct Range {
  float low;
  float high;
};

struct ReducedRoutines {
  WordTiles bf16;
  WordTiles int8;
  /// For `Int8Weights::are_small`.
  WordTiles small_int8;
  /// The int8 tiles take this from each byte of A.
  int32_t byte_offset;
  /// For the parts of words of bytes.
  Tiles int16;
  WinogradMethod int16_winograd;

  void (*round_to_bf16)(const Encoding&);
  /// The same numbers, left as floats.
  void (*round_like_bf16)(const float*, float*, int64_t);
  void (*quantize_rows)(Quantization, const Encoding&);
  /// With zero in it. Both ends are NaN if any element is not finite.
  Range (*range)(const float* x, int64_t count);
  void (*rescale)(const Rescaling&, const Sums&);
  DepthwiseRoutines<ByteImages> depthwise;

  /// For 4 and 8 bits.
  std::array<void (*)(const BlockwiseRow&), 2> blockwise_row;
  /// For 4 bits in blocks of whole groups. Null where `blockwise_row` is as fast.
  void (*to_digits)(const float* a, std::span<DigitGroup>);
  void (*digit_row)(const BlockwiseRow&);
  /// Writes a block of a matrix of `k` rows as float panels.
  void (*expand)(const BlockwiseMatrix&, int64_t k, const BlockOfB&);

  // As in `ReducedKernels`.
  void (*quantize)(Quantization, const float*, uint8_t*, int64_t);
  void (*dequantize)(Quantization, const uint8_t*, float*, int64_t);
};

// Each may only be called on a CPU that has its instructions.
ReducedRoutines avx2_reduced_routines();
ReducedRoutines avx512_reduced_routines(bool has_vnni, bool has_bf16);
ReducedRoutines amx_reduced_routines();
ReducedRoutines neon_reduced_routines(bool has_dot_product);

}  // namespace mi::kernels
