#pragma once

#include "epilogue.h"
#include "mi/kernels/kernel_set.h"

#define MI_WINDOW_ATTRIBUTES                                                               \
  "auto_pad: string = NOTSET|SAME_UPPER|SAME_LOWER|VALID; dilations: ints?; pads: ints?; " \
  "strides: ints?; group: int = 1; "

namespace mi {

// For the convolutions of channels-last images, with "kernel_shape" and "output_channels".

/// The output's shape. Refuses windows and groups that do not fit input 0.
Result<Dims> channels_last_output(const Inference& node);
kernels::Window channels_last_window(Call& call);

}  // namespace mi
