#pragma once

#include "mi/kernels/convolution.h"
#include "mi/ops/call.h"

namespace mi {

/// MaxPool of float32 or float64 planes, with the indices if the node has that output. The first
/// NaN of a window wins, or else its first maximum.
void find_maxima(Call& call, const kernels::Window& window);

}  // namespace mi
