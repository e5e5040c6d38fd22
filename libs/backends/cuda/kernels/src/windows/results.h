// What the kernels of windows share: their weights, and what follows their sums.
#pragma once

#include "activation.h"
#include "common/stored_floats.h"
#include "mi/cuda/windows.h"

namespace mi::cuda {

/// How many channels' weights lie side by side in a packed filter.
inline constexpr int filter_panel_width = 16;

template <int lanes>
MI_DEVICE Vector<float, lanes> weights_of(const WindowJob& job, int32_t channel, int32_t tap,
                                          int32_t taps) {
  const auto panel = static_cast<uint32_t>(channel) / filter_panel_width;
  const auto column = static_cast<uint32_t>(channel) % filter_panel_width;
  return load<lanes>(job.weights + (panel * taps * filter_panel_width + column) +
                     tap * filter_panel_width);
}

/// What a result is before its first term.
template <int lanes>
MI_DEVICE Vector<float, lanes> start_of(const WindowJob& job, int32_t channel) {
  if (job.bias != nullptr) return load<lanes>(job.bias + channel);
  Vector<float, lanes> start;
  MI_UNROLL
  for (float& x : start.at) {
    x = job.kind == WindowJob::Kind::max ? -INFINITY : 0;
  }
  return start;
}

MI_DEVICE_CALL float activate_by_call(kernels::Unary function, float x) {
  return activate(function, x);
}

/// Adds the residual and applies the activation.
template <int lanes, int pixels>
MI_DEVICE void finish_pixels(const WindowJob& job, Places places,
                             Vector<float, lanes> (&totals)[pixels]) {
  using Function = kernels::Unary::Kind;
  const auto update = [&](const auto& formula) {
    MI_UNROLL
    for (int i = 0; i < pixels * lanes; ++i) {
      float& total = totals[i / lanes].at[i % lanes];
      total = formula(total, i);
    }
  };
  if (job.residual.data != nullptr) {
    Vector<float, lanes> residuals[pixels];
    load_floats(job.residual, places, residuals);
    update([&](float x, int i) { return x + residuals[i / lanes].at[i % lanes]; });
  }
  const kernels::Unary function = job.activation;
  if (function.kind == Function::clip || function.kind == Function::relu) {
    const float low = function.kind == Function::clip ? function.alpha : 0;
    const float high = function.kind == Function::clip ? function.beta : INFINITY;
    update([&](float x, int) { return clip(x, low, high); });
  } else if (function.kind != Function::identity) {
    update([&](float x, int) { return activate_by_call(function, x); });
  }
}

/// False if no form of patch suits the job.
bool launch_patches(const WindowJob& job, const Launcher& launcher);

}  // namespace mi::cuda
