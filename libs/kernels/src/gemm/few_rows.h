#pragma once

#include "routines.h"

namespace mi::kernels {

/// Whether the product is one for `multiply_few_rows`.
bool has_few_rows(const Routines& routines, const Gemm& problem);

void multiply_few_rows(const Routines& routines, const Gemm& problem, const Resources& resources);

}  // namespace mi::kernels
