// Convolution and pooling.

#include "mi/core/arithmetic.h"
#include "operators/batch_axis.h"
#include "operators/padding.h"
#include "registry.h"

namespace mi::pnnx {
namespace {

Integers on_both_sides(const Integers& padding) {
  Integers pads = padding;
  pads.insert(pads.end(), padding.begin(), padding.end());
  return pads;
}

Attributes filter_attributes(Layer& layer, ValueId weight) {
  layer.ignore({"in_channels", "out_channels"});
  const int64_t rank = layer.spatial_rank();
  Integers kernel;
  for (const int64_t axis : range_of(-rank, 0)) {
    kernel.push_back(layer.fixed_dim(weight, axis));
  }
  return {{"kernel_shape", layer.has("kernel_size") ? layer.per_axis("kernel_size", rank) : kernel},
          {"strides", layer.per_axis("stride", rank, 1)},
          {"dilations", layer.per_axis("dilation", rank, 1)},
          {"group", layer.integer("groups", 1)}};
}

/// Every start, then every end. "same" puts the odd one at the end.
Integers convolution_pads(Layer& layer, const Attributes& filter) {
  const int64_t rank = layer.spatial_rank();
  const std::string_view name = layer.written("padding");
  if (name != "same" && name != "valid") return on_both_sides(layer.per_axis("padding", rank, 0));

  layer.ignore({"padding"});
  Integers pads(2 * rank);
  for (int64_t axis = 0; name == "same" && axis < rank; ++axis) {
    const Dim reach =
        Dim(filter.integers("kernel_shape")[axis] - 1) * filter.integers("dilations")[axis];
    if (!reach.is_number()) layer.fail(invalid("its window is too large"));
    pads[axis] = reach.number() / 2;
    pads[rank + axis] = reach.number() - pads[axis];
  }
  return pads;
}

ValueId convolution(Layer& layer, ValueId x) {
  const int64_t rank = layer.spatial_rank();
  const ValueId weight = layer.cast(layer.tensor("weight", 1), layer.dtype(x));
  Attributes attributes = filter_attributes(layer, weight);
  const Integers pads = convolution_pads(layer, attributes);
  if (const std::string_view mode = layer.text("padding_mode", "zeros"); mode == "zeros") {
    attributes.set("pads", pads);
  } else {
    Integers amounts;
    for (int64_t axis = rank - 1; axis >= 0; --axis) {
      amounts.insert(amounts.end(), {pads[axis], pads[rank + axis]});
    }
    x = pad(layer, x, layer.list(amounts), mode);
  }
  return layer.add("Conv", {x, weight, layer.bias(x)}, attributes);
}
MI_REGISTER_PNNX_OPERATOR("nn.Conv*d F.conv*d", with_batch<convolution>);

ValueId transposed_convolution(Layer& layer, ValueId x) {
  const int64_t rank = layer.spatial_rank();
  const ValueId weight = layer.cast(layer.tensor("weight", 1), layer.dtype(x));
  Attributes attributes = filter_attributes(layer, weight);
  attributes.set("pads", on_both_sides(layer.per_axis("padding", rank, 0)));
  attributes.set("output_padding", layer.per_axis("output_padding", rank, 0));
  return layer.add("ConvTranspose", {x, weight, layer.bias(x)}, attributes);
}
MI_REGISTER_PNNX_OPERATOR("nn.ConvTranspose*d F.conv_transpose*d",
                          with_batch<transposed_convolution>);

bool takes_maximum(Layer& layer) {
  const std::string_view name = layer.function();
  const bool found = name.find("Max") != name.npos || name.find("max") != name.npos;
  if (found) layer.ignore({"return_indices"});  // Reading the indices is what is refused.
  return found;
}

ValueId pool(Layer& layer, ValueId x) {
  const int64_t rank = layer.spatial_rank();
  const Integers kernel = layer.per_axis("kernel_size", rank);
  Attributes attributes = {
      {"kernel_shape", kernel},
      {"strides", layer.has("stride") ? layer.per_axis("stride", rank) : kernel},
      {"pads", on_both_sides(layer.per_axis("padding", rank, 0))},
      {"ceil_mode", layer.flag("ceil_mode", false) ? 1 : 0}};
  if (takes_maximum(layer)) {
    attributes.set("dilations", layer.per_axis("dilation", rank, 1));
    return layer.add("MaxPool", {x}, attributes);
  }
  if (layer.has("divisor_override")) layer.fail(unsupported("divisor_override is not supported"));
  attributes.set("count_include_pad", layer.flag("count_include_pad", true) ? 1 : 0);
  return layer.add("AveragePool", {x}, attributes);
}
MI_REGISTER_PNNX_OPERATOR("nn.MaxPool*d F.max_pool*d nn.AvgPool*d F.avg_pool*d", with_batch<pool>);

/// Windows of differing sizes, which overlap: each is reduced on its own.
ValueId pool_unevenly(Layer& layer, ValueId x, int64_t axis, int64_t count) {
  constexpr int64_t most_windows = 1024;
  if (count > most_windows) {
    return layer.fail(unsupported("more than {} uneven windows are not supported", most_windows));
  }
  const int64_t size = layer.fixed_dim(x, axis);
  Values windows;
  for (const int64_t index : range_of(0, count)) {
    const ValueId window =
        layer.slice(x, axis, index * size / count, ceil_div((index + 1) * size, count));
    windows.push_back(
        layer.add(takes_maximum(layer) ? "ReduceMax" : "ReduceMean", {window, layer.list({axis})}));
  }
  return layer.concat(windows, axis);
}

ValueId adaptive_pool(Layer& layer, ValueId x) {
  const int64_t rank = layer.spatial_rank();
  const Integers counts = layer.per_axis("output_size", rank);
  const bool maximum = takes_maximum(layer);
  if (counts == Integers(rank, 1))
    return layer.add(maximum ? "GlobalMaxPool" : "GlobalAveragePool", {x});

  Integers kernel(rank, 1);
  for (const int64_t index : range_of(0, rank)) {
    if (counts[index] <= 0) continue;  // pnnx's spelling of None, which keeps the size.
    const int64_t size = layer.fixed_dim(x, 2 + index);
    if (size % counts[index] == 0) {
      kernel[index] = size / counts[index];
    } else {
      x = pool_unevenly(layer, x, 2 + index, counts[index]);
    }
  }
  if (kernel == Integers(rank, 1)) return x;
  return layer.add(maximum ? "MaxPool" : "AveragePool", {x},
                   {{"kernel_shape", kernel}, {"strides", kernel}});
}
MI_REGISTER_PNNX_OPERATOR(
    "nn.AdaptiveAvgPool*d F.adaptive_avg_pool*d nn.AdaptiveMaxPool*d F.adaptive_max_pool*d",
    with_batch<adaptive_pool>);

}  // namespace
}  // namespace mi::pnnx
