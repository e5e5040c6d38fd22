#pragma once

#include "mi/kernels/reduced.h"

namespace mi::kernels {

/// Plain C++, one output at a time.
const ReducedKernels& reduced_reference_kernels();

/// Converts the whole image to floats and back, around `floats.convolve`.
void convolve_through_floats(const ReducedKernels& bytes, const KernelSet& floats,
                             const ByteDepthwise& layer, const Resources& resources);

}  // namespace mi::kernels
