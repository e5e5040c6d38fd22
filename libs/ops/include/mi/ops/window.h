#pragma once

#include <span>

#include "mi/graph/attributes.h"
#include "mi/graph/dim.h"
#include "mi/kernels/convolution.h"

namespace mi {

// The geometry of convolution and pooling, from ONNX's attributes "strides", "dilations", "pads",
// "auto_pad" and "ceil_mode". Any of them may be absent. Sizes are those of the spatial axes only.

/// The output's sizes. Refuses attributes that do not fit the kernel, and more than three axes.
Result<Dims> window_output(const Attributes& attributes, std::span<const Dim> input,
                           std::span<const int64_t> kernel);

/// The same window with numbers, for a forward whose rule has called `window_output`.
kernels::Window window_of(const Attributes& attributes, std::span<const int64_t> input,
                          std::span<const int64_t> kernel, std::span<const int64_t> output);

/// The filter of a channels-last convolution, from "kernel_shape", "output_channels" and "group".
kernels::Filter filter_of(const Attributes& attributes, int64_t input_channels);

}  // namespace mi
