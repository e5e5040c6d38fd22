#pragma once

#include <cstdint>

#include "mi/core/arithmetic.h"
#include "mi/kernels/gemm.h"

namespace mi::kernels {

// The integer matrix product behind the exact quantised operators. Its operands are 8-bit values
// less their zero points, held in 16 bits: instructions that multiply pairs of those cannot
// saturate, as the ones for pairs of bytes do.

/// How long a line of `depth` values is, with the zero that fills its last pair.
constexpr int64_t padded_depth(int64_t depth) { return round_up(depth, 2); }

/// c[row][column] = the dot product of line `row` of `a` and line `column` of `b`. Sums wrap.
struct IntegerGemm {
  int64_t m = 0;
  int64_t n = 0;
  /// A result of `padded_depth`.
  int64_t depth = 0;
  const int16_t* a = nullptr;
  const int16_t* b = nullptr;
  int32_t* c = nullptr;
  int64_t c_stride = 0;
  /// Whether `b` is as `pack_lines` leaves it, which saves each product that work.
  bool b_is_packed = false;
};

/// How many values `pack_lines` writes.
inline int64_t packed_lines_size(int64_t count, int64_t depth) {
  return 2 * packed_size(depth / 2, count);
}

/// Makes panels of lines of a `padded_depth`, with a pair of values in the place of each float.
void pack_lines(const int16_t* lines, int64_t count, int64_t depth, int16_t* panels);

}  // namespace mi::kernels
