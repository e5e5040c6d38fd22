#pragma once

#include "mi/core/tensor.h"
#include "mi/kernels/reduced.h"

namespace mi {

/// Where the rows or columns of a matrix lie in an int8 or uint8 tensor, in elements.
struct Lines {
  int64_t first = 0;
  int64_t count = 0;
  int64_t depth = 0;
  /// False for rows. True for columns: neighbouring lines, not values, are next to each other.
  bool interleaved = false;
};

/// Writes each line less its zero point, padded to `kernels::padded_depth`.
void center_lines(const Tensor& source, const Lines& lines, const float* zero_points,
                  int16_t* centered);

}  // namespace mi
