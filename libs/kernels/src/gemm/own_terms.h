// Every sum of products has to be within 1e-4 of its size: the sum of the absolute values of its
// own terms, bias and addend. The methods that save multiplications round a result together with
// its neighbours' terms, so each of them bounds its error, and shows that the size is large enough
// for that. There are three ways to show it, the cheapest first.
//
// 1. From a row of A and a column of B apart. Clip |a| at any level p and |b| at any level q. Then
//    a b >= a q - p (q - b), so the size is at least `clipped * q - p * shortfall`, where `clipped`
//    sums the row's a, and `shortfall` the column's q - b. That is positive for dense operands.
// 2. From the result, whose absolute value is at most the size.
// 3. By adding up terms until there are enough. If they run out, that has made the ordinary sum.
#pragma once

#include <cstdint>
#include <span>

namespace mi::kernels {

/// The size that a result needs if it may be off by one rounding of 1.
inline constexpr float size_per_rounding = 0x1p-24F / 1e-4F;

/// The levels of clipping, as shares of the root mean square of the row and of the column.
inline constexpr float row_level = 0.5F;
inline constexpr float column_level = 0.25F;

/// The terms of one vector of results.
struct OwnTerms {
  /// The row of A, in runs of `depth` floats.
  std::span<const float* const> a;
  int64_t depth;
  /// A vector from each row of B. The rows of one run follow those of the run before.
  const float* b;
  int64_t b_row_step;
  /// 1 for floats, and 2 for words of two bfloat16.
  int parts;
};

}  // namespace mi::kernels
