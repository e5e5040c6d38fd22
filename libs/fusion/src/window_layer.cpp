#include "window_layer.h"

#include <algorithm>

#include "fusions.h"
#include "mi/ops/activation.h"
#include "mi/ops/window.h"

namespace mi {

WindowLayer::WindowLayer(const FusibleNode& node)
    : kind(*kind_of(node)), weights(node.input(1)), bias(node.input(2)), residual(node.input(3)) {
  const Attributes& attributes = *node.operands.attributes;
  const Shape& x = node.input(0)->shape();
  const Shape& y = node.output()->shape();
  const std::span<const int64_t> kernel = attributes.integers("kernel_shape");
  if (kind == Kind::transposition) {
    window.axes[1] = {y[1], y[1]};
    window.axes[2] = {y[2], y[2]};
  } else {
    window = window_of(attributes, x.dims().subspan(1, kernel.size()), kernel,
                       y.dims().subspan(1, kernel.size()));
  }
  filter = kind == Kind::convolution ? filter_of(attributes, x[-1])
                                     : kernels::Filter{y[-1], y[-1], y[-1], window.taps()};
  activation = fused_activation(attributes);
}

std::optional<WindowLayer::Kind> WindowLayer::kind_of(const FusibleNode& node) {
  constexpr int64_t to_channels_last[] = {0, 2, 3, 1};
  if (!node.working_types.empty() || node.input(0)->size() == 0) return std::nullopt;
  const std::optional<Kind> kind = kernel_form_of(*node.op).window;
  if (kind == Kind::transposition &&
      !std::ranges::equal(node.operands.attributes->integers("perm"), to_channels_last))
    return std::nullopt;
  return kind;
}

kernels::Convolution WindowLayer::convolution(const float* x, float* y, int64_t offset) const {
  return {
      .window = window,
      .filter = filter,
      .input = x,
      .weights = weights->data<float>(),
      .output = y,
      .epilogue = {bias != nullptr ? bias->data<float>() : nullptr,
                   residual != nullptr ? residual->data<float>() + offset : nullptr, activation}};
}

}  // namespace mi
