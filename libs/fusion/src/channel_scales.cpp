// Squeeze-and-excite: conv(x * scales, w) is conv(x, scales * w), and on a large image there are
// far fewer weights than pixels to scale.
#include <algorithm>
#include <cmath>

#include "fusions.h"
#include "window_layer.h"

namespace mi {
namespace {

using kernels::panel_width;

/// Whether `scales` has one number for each channel of `x`, in each image or for all of them.
bool scales_channels(const Tensor& scales, const Tensor& x) {
  const int64_t channels = x.dim(-1);
  if (scales.rank() == 0 || scales.dim(-1) != channels) return false;
  return scales.size() == channels ||
         (scales.rank() == x.rank() && scales.size() == scales.dim(0) * channels);
}

/// Whether weights can take a scale without overflowing or vanishing, as they can a gate's.
bool is_gate(float scale) {
  return scale == 0 || (std::abs(scale) >= 0x1p-40F && std::abs(scale) <= 1);
}

/// `values` times `scales`, in scratch memory. Each scale serves `run` neighbours, round and round.
const float* scaled(Call& call, std::span<const float> values, std::span<const float> scales,
                    int64_t run) {
  const std::span<float> factors = call.scratch<float>(std::ssize(scales) * run);
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    std::fill_n(&factors[channel * run], run, scales[channel]);
  }
  float* const result = call.scratch<float>(std::ssize(values)).data();
  for (size_t first = 0; first < values.size(); first += factors.size()) {
    call.kernels().binary(kernels::Binary::multiply, {&values[first]}, {factors.data()},
                          result + first, std::ssize(factors));
  }
  return result;
}

struct ScaledConvolution {
  Status operator()(Call& call) const {
    const int64_t channels = layer.filter.input_channels;
    const int64_t x_size = x->size() / x->dim(0);
    const int64_t y_size = y->size() / x->dim(0);
    for (int64_t image = 0; image < x->dim(0); ++image) {
      const Workspace::Scope scope(call.workspace());
      const std::span own(scales->data<float>() + image * channels % scales->size(), channels);
      kernels::Convolution problem =
          layer.convolution(x->data<float>() + image * x_size,
                            y->mutable_data<float>() + image * y_size, image * y_size);
      if (std::ranges::all_of(own, is_gate)) {
        problem.weights = scaled(call, layer.weights->values<float>(), own, panel_width);
      } else {
        problem.input = scaled(call, x->values<float>().subspan(image * x_size, x_size), own, 1);
      }
      call.kernels().convolve(problem, call.resources());
    }
    return {};
  }

  WindowLayer layer;
  const Tensor* x;
  const Tensor* scales;
  Tensor* y;
};

}  // namespace

std::optional<Fusion> fuse_channel_scales(FusibleRow row) {
  const FusibleNode& product = row[0];
  if (kernel_form_of(*product.op).fold != kernels::Binary::multiply ||
      !product.working_types.empty() || !WindowLayer::kind_of(row[1]) ||
      !feeds_only(product, row[1]))
    return std::nullopt;
  const Tensor* x = product.input(0);
  const Tensor* scales = product.input(1);
  if (x->size() < scales->size()) std::swap(x, scales);
  const WindowLayer layer(row[1]);
  if (x->shape() != product.output()->shape() || !scales_channels(*scales, *x) ||
      !layer.is_pointwise() || layer.window.input_pixels() < 4 * layer.filter.output_channels)
    return std::nullopt;
  return Fusion{2,
                {layer.residual != x ? layer.residual : nullptr},
                ScaledConvolution{layer, x, scales, row[1].output()}};
}

}  // namespace mi
