#pragma once

#include "mi/ops/arithmetic.h"

namespace mi {

/// A float32 product made like those of 64-bit elements. It is slower than the kernels' on large
/// operands, but a row's bits do not depend on the other rows. B is not in panels.
void multiply_in_order(const GemmOf<float>& product, ThreadPool& pool);

}  // namespace mi
