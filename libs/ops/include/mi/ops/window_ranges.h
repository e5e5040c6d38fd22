#pragma once

#include <algorithm>

#include "mi/core/arithmetic.h"
#include "mi/kernels/convolution.h"

namespace mi {

/// The numbers from `begin` up to, not including, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// The `i` within `limits` for which `start + i * step` lies in `target`. `step` is positive.
inline Range steps_inside(int64_t start, int64_t step, Range limits, Range target) {
  const int64_t begin = std::max(limits.begin, -floor_div(start - target.begin, step));
  const int64_t end = std::min(limits.end, floor_div(target.end - 1 - start, step) + 1);
  return {begin, std::max(begin, end)};
}

/// The taps that read the input, not the padding, for the output at `position`.
inline Range taps_inside(const kernels::WindowAxis& axis, int64_t position) {
  return steps_inside(axis.source(position, 0), axis.dilation, {0, axis.kernel}, {0, axis.input});
}

/// Depth, height and width.
using Position = std::array<int64_t, 3>;

/// Where the output pixel with this row-major number is.
inline Position output_position(const kernels::Window& window, int64_t pixel) {
  const int64_t row = pixel / window.axes[2].output;
  return {row / window.axes[1].output, row % window.axes[1].output, pixel % window.axes[2].output};
}

/// Where the tap with this row-major number is in the kernel.
inline Position tap_position(const kernels::Window& window, int64_t tap) {
  const int64_t row = tap / window.axes[2].kernel;
  return {row / window.axes[1].kernel, row % window.axes[1].kernel, tap % window.axes[2].kernel};
}

}  // namespace mi
