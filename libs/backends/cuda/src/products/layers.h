// The layers whose weights were packed at import, for the lowerings that run them.
#pragma once

#include <optional>

#include "lowering.h"
#include "mi/cuda/product.h"

namespace mi::cuda {

/// A layer's inputs.
namespace layer {
enum Slot : size_t { x, weight, bias, residual, scales, zero_points, sums };
}  // namespace layer

/// Nothing unless the node is such a layer.
std::optional<Product::Format> layer_format(const Node& node);

/// Everything but the addresses of A, B, C and the residual.
Result<Product> describe_layer(Step& step, const Node& node);

/// 2 for a transposition of images to channels-last and the convolution that alone reads it, or 0.
size_t match_channels_first(Row row);

/// Whether its input, residual and output are float32.
bool has_float_activations(const Node& node);

/// Whether it is an int8 layer whose float input need not be quantised, because the model leaves
/// the scale of that to us.
bool may_keep_float_input(const Node& node);

}  // namespace mi::cuda
