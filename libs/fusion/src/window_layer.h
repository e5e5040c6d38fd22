#pragma once

#include "mi/fusion/fusion.h"
#include "mi/kernels/kernel_set.h"
#include "mi/ops/kernel_form.h"

namespace mi {

/// What a ConvNHWC, a MaxPoolNHWC or a Transpose to channels-last computes, for fusions that run it
/// on parts of its image.
struct WindowLayer {
  using Kind = WindowKind;

  explicit WindowLayer(const FusibleNode& node);

  /// Nothing for any other node.
  static std::optional<Kind> kind_of(const FusibleNode& node);

  bool is_pointwise() const {
    return kind == Kind::convolution && filter.groups == 1 && filter.taps == 1;
  }
  const kernels::WindowAxis& height() const { return window.axes[1]; }

  /// How many floats a line has.
  int64_t input_line() const { return window.axes[2].input * filter.input_channels; }
  int64_t output_line() const { return window.axes[2].output * filter.output_channels; }

  /// The convolution of one image, whose results lie `offset` floats into the node's output but go
  /// to `y`.
  kernels::Convolution convolution(const float* x, float* y, int64_t offset) const;

  Kind kind;
  kernels::Window window;
  kernels::Filter filter;
  kernels::Unary activation;
  /// Null where the node has none.
  const Tensor* weights;
  const Tensor* bias;
  const Tensor* residual;
};

}  // namespace mi
