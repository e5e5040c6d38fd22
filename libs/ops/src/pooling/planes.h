#pragma once

#include "mi/ops/arithmetic.h"
#include "mi/ops/window_ranges.h"

namespace mi {

/// Pools float32 images that have their channels first, unlike those of `KernelSet::pool`.
void pool_planes(const Arithmetic& math, const kernels::Pooling& problem);

/// How many taps along one axis an average counts. What `ceil_mode` adds past the padding never
/// does.
inline int64_t counted_taps(const kernels::WindowAxis& axis, int64_t position,
                            kernels::Pooling::Kind kind) {
  if (kind == kernels::Pooling::Kind::average) return taps_inside(axis, position).size();
  const Range padded = {-axis.pad_begin, axis.input + axis.pad_end};
  return steps_inside(axis.source(position, 0), axis.dilation, {0, axis.kernel}, padded).size();
}

}  // namespace mi
