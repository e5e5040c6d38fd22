#pragma once

#include "mi/kernels/convolution.h"
#include "mi/kernels/gemm.h"

namespace mi::kernels {

/// Where an element lies in the panels of a matrix of `rows` rows.
inline int64_t panel_index(int64_t rows, int64_t row, int64_t column) {
  return (column / panel_width * rows + row) * panel_width + column % panel_width;
}

/// How many floats' room one row of a panel takes.
inline int64_t panel_row_size(const Matrix& matrix) {
  return matrix.has_halves() ? panel_width / 2 : panel_width;
}

/// The float at which an element lies in a matrix of `rows` rows, in any layout.
inline int64_t element_index(const Matrix& matrix, int64_t rows, int64_t row, int64_t column) {
  if (matrix.layout == Layout::panels)
    return panel_index(rows, row, column) / (matrix.has_halves() ? 2 : 1);
  return matrix.layout == Layout::plain ? row * matrix.stride + column
                                        : column * matrix.stride + row;
}

/// Where a weight lies in a packed filter. `input` counts within the group.
inline int64_t filter_index(const Filter& filter, int64_t output, int64_t input, int64_t tap) {
  if (filter.is_depthwise()) return panel_index(filter.taps, tap, output);
  const int64_t rows = filter.taps * filter.group_inputs();
  const int64_t columns = filter.group_outputs();
  return output / columns * packed_size(rows, columns) +
         panel_index(rows, tap * filter.group_inputs() + input, output % columns);
}

}  // namespace mi::kernels
