#include <limits>

#include "operators/batch_axis.h"
#include "registry.h"

namespace mi::pnnx {
namespace {

Attributes epsilon_of(Layer& layer, double fallback = 1e-5) {
  return {{"epsilon", static_cast<float>(layer.real("eps", fallback))}};
}

/// The scale, which ONNX requires: ones of this shape if the layer has none.
ValueId scale_of(Layer& layer, ValueId x, ValueId shape) {
  const bool is_affine = layer.flag("affine", false) || layer.flag("elementwise_affine", false);
  if (is_affine || layer.has("weight")) return layer.cast(layer.tensor("weight"), layer.dtype(x));
  return layer.add("Expand", {layer.scalar_like(1, x), shape});
}

/// `x`, then a scale and a shift for each of its channels.
Values with_channel_affine(Layer& layer, ValueId x) {
  layer.ignore({"num_features", "num_channels"});
  const ValueId channels = layer.list({layer.fixed_dim(x, 1)});
  ValueId shift = layer.bias(x);
  if (!shift) shift = layer.add("Expand", {layer.scalar_like(0, x), channels});
  return {x, scale_of(layer, x, channels), shift};
}

/// Both use running statistics where they have them, but otherwise a batch norm would mix samples.
ValueId normalize_channels(Layer& layer, ValueId x) {
  layer.ignore({"track_running_stats"});
  Values inputs = with_channel_affine(layer, x);
  const bool is_instance = layer.function().find("nstance") != std::string_view::npos;
  const bool has_variance = layer.has("running_var");
  if (is_instance && !layer.has("running_mean") && !has_variance) {
    return layer.add("InstanceNormalization", inputs, epsilon_of(layer));
  }
  if (layer.function() == "instance_norm") {
    return layer.fail(unsupported(
        "pnnx does not record use_input_stats, so it is unknown whether the running statistics "
        "count; call F.batch_norm to use them, or leave them out"));
  }
  for (const std::string_view key : {"running_mean", "running_var"}) {
    inputs.push_back(layer.cast(layer.tensor(key), layer.dtype(inputs[0])));
  }
  return layer.add("BatchNormalization", inputs, epsilon_of(layer));
}

MI_REGISTER_PNNX_OPERATOR("nn.InstanceNorm*d", with_batch<normalize_channels>);

Values batch_or_instance_norm(Layer& layer) { return {normalize_channels(layer, layer.input())}; }
MI_REGISTER_PNNX_OPERATOR("nn.BatchNorm*d F.batch_norm F.instance_norm", batch_or_instance_norm);

Values group_norm(Layer& layer) {
  Attributes attributes = epsilon_of(layer);
  attributes.set("num_groups", layer.integer("num_groups"));
  return {layer.add("GroupNormalization", with_channel_affine(layer, layer.input()), attributes)};
}
MI_REGISTER_PNNX_OPERATOR("nn.GroupNorm F.group_norm", group_norm);

Values layer_or_rms_norm(Layer& layer) {
  const ValueId x = layer.input();
  const bool is_rms = layer.function() == "RMSNorm" || layer.function() == "rms_norm";
  const ValueId shape = layer.sizes("normalized_shape");
  const double precision = layer.dtype(x) == DataType::float64
                               ? std::numeric_limits<double>::epsilon()
                               : std::numeric_limits<float>::epsilon();
  Attributes attributes = epsilon_of(layer, is_rms ? precision : 1e-5);
  attributes.set("axis", -layer.fixed_dim(shape, 0));
  const ValueId scale = scale_of(layer, x, shape);
  if (is_rms) return {layer.add("RMSNormalization", {x, scale}, attributes)};
  return {layer.add("LayerNormalization", {x, scale, layer.bias(x)}, attributes)};
}
MI_REGISTER_PNNX_OPERATOR("nn.LayerNorm F.layer_norm nn.RMSNorm F.rms_norm", layer_or_rms_norm);

Values local_response_norm(Layer& layer) {
  const int64_t size = layer.integer("size");
  // PyTorch puts the extra channel of an even window before the centre, and ONNX after it.
  if (size % 2 == 0) layer.fail(unsupported("an even size is not supported"));
  return {layer.add("LRN", {layer.input()},
                    {{"size", size},
                     {"alpha", static_cast<float>(layer.real("alpha", 1e-4))},
                     {"beta", static_cast<float>(layer.real("beta", 0.75))},
                     {"bias", static_cast<float>(layer.real("k", 1))}})};
}
MI_REGISTER_PNNX_OPERATOR("nn.LocalResponseNorm F.local_response_norm", local_response_norm);

}  // namespace
}  // namespace mi::pnnx
