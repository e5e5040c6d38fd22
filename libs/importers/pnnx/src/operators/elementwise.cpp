// Arithmetic outside expressions, selection, casts, and operators that make or pass on a tensor.

#include <cmath>

#include "arithmetic.h"
#include "mi/core/convert.h"
#include "registry.h"

namespace mi::pnnx {
namespace {

std::string_view function_of(const Layer& layer) {
  constexpr std::string_view bitwise = "bitwise_";
  return layer.function().substr(layer.function().starts_with(bitwise) ? bitwise.size() : 0);
}

Values unary(Layer& layer) { return {apply_function(layer, function_of(layer), {layer.input()})}; }
MI_REGISTER_PNNX_OPERATOR("torch.bitwise_not torch.logical_not", unary);

Values binary(Layer& layer) {
  return {apply_function(layer, function_of(layer), {layer.input(), layer.tensor("other", 1)})};
}
MI_REGISTER_PNNX_OPERATOR(
    "torch.eq torch.ne torch.lt torch.le torch.gt torch.ge torch.logical_and torch.logical_or "
    "torch.logical_xor torch.bitwise_and torch.bitwise_or torch.bitwise_xor",
    binary);

/// `input + value * first * second`, or the same with a quotient.
Values add_scaled(Layer& layer) {
  const std::string_view function = layer.line().type.ends_with("mul") ? "mul" : "div";
  const ValueId scaled = apply_function(layer, "mul", {layer.input(1), layer.input(3)});
  const ValueId term = apply_function(layer, function, {scaled, layer.input(2)});
  return {apply_function(layer, "add", {layer.input(0), term})};
}
MI_REGISTER_PNNX_OPERATOR("aten::addcmul aten::addcdiv", add_scaled);

Values clamp(Layer& layer) {
  ValueId x = layer.input();
  const ValueId low = layer.optional_tensor("min");
  const ValueId high = layer.optional_tensor("max");
  // Clip ignores a bound of NaN, which PyTorch spreads.
  const auto suits_clip = [&](ValueId bound) {
    const Tensor& known = layer.value(bound).data;
    return !bound || (is_floating(layer.dtype(x)) && known.defined() && known.rank() == 0 &&
                      is_numeric(known.dtype()) && !std::isnan(element_as<double>(known)));
  };
  if (suits_clip(low) && suits_clip(high)) {
    return {layer.add("Clip", {x, layer.weight("min", x), layer.weight("max", x)})};
  }
  if (low) x = apply_function(layer, "max", {x, low});
  return {high ? apply_function(layer, "min", {x, high}) : x};
}
MI_REGISTER_PNNX_OPERATOR("torch.clamp", clamp);

Values where(Layer& layer) {
  const ValueId condition = layer.cast(layer.input(), DataType::boolean);
  const Values choices = promote(layer, {layer.tensor("input", 1), layer.tensor("other", 2)});
  return {layer.add("Where", {condition, choices[0], choices[1]})};
}
MI_REGISTER_PNNX_OPERATOR("torch.where", where);

Values masked_fill(Layer& layer) {
  const ValueId x = layer.input();
  const ValueId mask = layer.cast(layer.tensor("mask", 1), DataType::boolean);
  return {layer.add("Where", {mask, layer.cast(layer.tensor("value", 2), layer.dtype(x)), x})};
}
MI_REGISTER_PNNX_OPERATOR("Tensor.masked_fill", masked_fill);

Values to(Layer& layer) {
  layer.ignore({"copy"});
  return {layer.cast(layer.input(), layer.element_type(layer.dtype(layer.input())))};
}
MI_REGISTER_PNNX_OPERATOR("Tensor.to", to);

Values type_as(Layer& layer) { return {layer.cast(layer.input(), layer.dtype(layer.input(1)))}; }
MI_REGISTER_PNNX_OPERATOR("Tensor.type_as", type_as);

Values identity(Layer& layer) {
  layer.ignore({"p"});
  if (layer.flag("training", false)) layer.fail(unsupported("it was traced in training mode"));
  return {layer.input()};
}
MI_REGISTER_PNNX_OPERATOR(
    "nn.Identity nn.Dropout nn.Dropout*d F.dropout F.dropout*d Tensor.contiguous Tensor.clone "
    "torch.clone",
    identity);

/// The weight is "data" in current files, and has the name of its attribute in old ones.
Values attribute(Layer& layer) {
  const ByName<Type>& weights = layer.line().weights;
  if (weights.size() != 1) return {layer.fail(invalid("it has {} weights, not 1", weights.size()))};
  return {layer.tensor(weights.begin()->first)};
}
MI_REGISTER_PNNX_OPERATOR("pnnx.Attribute", attribute);

Values filled(Layer& layer) {
  const std::string_view function = layer.function();
  const bool is_like = function.ends_with("_like");
  ValueId element = layer.scalar(function.find("ones") != function.npos ? 1 : 0, DataType::float32);
  if (function.starts_with("full")) element = layer.tensor("fill_value");
  const bool follows_input = is_like || function.starts_with("new_");
  const DataType dtype = layer.element_type(layer.dtype(follows_input ? layer.input() : element));
  const ValueId shape = is_like ? layer.shape_of(layer.input()) : layer.sizes("size");
  return {layer.add("Expand", {layer.cast(element, dtype), shape})};
}
MI_REGISTER_PNNX_OPERATOR(
    "torch.zeros torch.ones torch.full torch.zeros_like torch.ones_like torch.full_like "
    "Tensor.new_zeros Tensor.new_ones",
    filled);

Values arange(Layer& layer) {
  const ValueId start = layer.has("start") ? layer.tensor("start") : layer.literal("0");
  const ValueId step = layer.has("step") ? layer.tensor("step") : layer.literal("1");
  Values bounds = {start, layer.tensor("end"), step};
  const DataType given = layer.dtype(promote(layer, bounds)[0]);
  const DataType dtype = layer.element_type(given);
  if (is_floating(given) && !is_floating(dtype) && dtype != DataType::int64) {
    return {layer.fail(unsupported("a range of {} needs whole bounds", dtype))};
  }
  // PyTorch counts real steps in float64.
  const bool is_real = is_floating(given) && is_floating(dtype);
  for (ValueId& bound : bounds) {
    bound = layer.cast(bound, is_real ? DataType::float64 : DataType::int64);
  }
  return {layer.cast(layer.add("Range", bounds), dtype)};
}
MI_REGISTER_PNNX_OPERATOR("torch.arange", arange);

}  // namespace
}  // namespace mi::pnnx
