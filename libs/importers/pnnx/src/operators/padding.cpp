#include "operators/padding.h"

#include <algorithm>

#include "registry.h"

namespace mi::pnnx {

ValueId pad(Builder& builder, ValueId x, ValueId amounts, std::string_view mode, ValueId fill) {
  const int64_t rank = builder.rank(x);
  const int64_t count = builder.fixed_dim(amounts, 0);
  if (count % 2 != 0 || count > 2 * rank) {
    return builder.fail(invalid("a tensor of rank {} cannot take {} paddings", rank, count));
  }
  // ONNX wants every start, then every end. Axes that are not padded pick the zero that is added.
  Integers picks(2 * rank, count);
  for (int64_t pair = 0; pair < count / 2; ++pair) {
    picks[rank - 1 - pair] = 2 * pair;
    picks[2 * rank - 1 - pair] = 2 * pair + 1;
  }
  const ValueId choices = builder.concat({amounts, builder.list({0})}, 0);
  const ValueId pads = builder.add("Gather", {choices, builder.list(picks)});
  const std::string name(mode == "replicate" ? "edge" : mode == "circular" ? "wrap" : mode);
  const std::optional<Dims> known = builder.known_elements(amounts);
  const bool may_crop = !known || !std::ranges::all_of(*known, &Dim::is_provably_nonnegative);
  if (!may_crop || mode == "constant" || mode == "circular") {
    return builder.add("Pad", {x, pads, fill}, {{"mode", name}});
  }
  // PyTorch also copies from what a negative amount takes away, and ONNX only from what is left.
  const ValueId zero = builder.list({0});
  x = builder.add("Pad", {x, builder.add("Max", {pads, zero})}, {{"mode", name}});
  return builder.add("Pad", {x, builder.add("Min", {pads, zero})});
}

namespace {

Values pad_function(Layer& layer) {
  const ValueId x = layer.input();
  const ValueId fill = layer.weight("value", x);
  return {pad(layer, x, layer.sizes("pad"), layer.text("mode", "constant"), fill)};
}
MI_REGISTER_PNNX_OPERATOR("F.pad", pad_function);

Values pad_module(Layer& layer) {
  const ValueId x = layer.input();
  std::string_view mode = "constant";
  if (layer.function().starts_with("Reflection")) mode = "reflect";
  if (layer.function().starts_with("Replication")) mode = "replicate";
  if (layer.function().starts_with("Circular")) mode = "circular";
  const ValueId amounts = layer.list(layer.per_axis("padding", 2 * layer.spatial_rank()));
  return {pad(layer, x, amounts, mode, layer.weight("value", x))};
}
MI_REGISTER_PNNX_OPERATOR(
    "nn.ZeroPad*d nn.ConstantPad*d nn.ReflectionPad*d nn.ReplicationPad*d nn.CircularPad*d",
    pad_module);

}  // namespace
}  // namespace mi::pnnx
