#pragma once

#include "mi/kernels/kernel_set.h"

namespace mi::kernels {

/// y[column][row] = x[row][column]. Strides count elements.
struct Transposition {
  int64_t rows;
  int64_t columns;
  int64_t element_size;
  const std::byte* x;
  int64_t x_stride;
  std::byte* y;
  int64_t y_stride;
};

/// Does nothing, and says false, if there is no vector code for these sizes.
bool transpose_in_vectors(const Transposition& problem, const KernelSet& kernels);

}  // namespace mi::kernels
