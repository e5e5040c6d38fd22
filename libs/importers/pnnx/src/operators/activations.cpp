#include <algorithm>

#include "registry.h"

namespace mi::pnnx {
namespace {

/// An activation that ONNX has too, with at most one parameter.
struct Plain {
  std::string_view module;
  std::string_view function;
  std::string_view op;
  std::string_view parameter = {};
  std::string_view attribute = {};
  double fallback = 0;
};

constexpr Plain plain_activations[] = {
    {"CELU", "celu", "Celu", "alpha", "alpha", 1},
    {"ELU", "elu", "Elu", "alpha", "alpha", 1},
    {"Hardswish", "hardswish", "HardSwish"},
    {"LeakyReLU", "leaky_relu", "LeakyRelu", "negative_slope", "alpha", 0.01},
    {"Mish", "mish", "Mish"},
    {"ReLU", "relu", "Relu"},
    {"SELU", "selu", "Selu"},
    {"Sigmoid", "sigmoid", "Sigmoid"},
    {"Softsign", "softsign", "Softsign"},
    {"Tanh", "tanh", "Tanh"},
};

Values plain(Layer& layer) {
  const Plain& activation = *std::ranges::find_if(plain_activations, [&](const Plain& each) {
    return layer.function() == each.module || layer.function() == each.function;
  });
  Attributes attributes;
  if (!activation.parameter.empty()) {
    const float number = layer.real(activation.parameter, activation.fallback);
    attributes.set(std::string(activation.attribute), number);
  }
  return {layer.add(activation.op, {layer.input()}, attributes)};
}
MI_REGISTER_PNNX_OPERATOR(
    "nn.CELU F.celu nn.ELU F.elu nn.Hardswish F.hardswish "
    "nn.LeakyReLU F.leaky_relu nn.Mish F.mish nn.ReLU F.relu nn.SELU F.selu nn.Sigmoid F.sigmoid "
    "nn.Softsign F.softsign nn.Tanh F.tanh",
    plain);

Values hardtanh(Layer& layer) {
  const ValueId x = layer.input();
  const bool is_relu6 = layer.function().ends_with('6');
  const double low = is_relu6 ? 0 : layer.real("min_val", -1);
  const double high = is_relu6 ? 6 : layer.real("max_val", 1);
  return {layer.add("Clip", {x, layer.scalar_like(low, x), layer.scalar_like(high, x)})};
}
MI_REGISTER_PNNX_OPERATOR("nn.Hardtanh F.hardtanh nn.ReLU6 F.relu6", hardtanh);

Values hardsigmoid(Layer& layer) {
  return {layer.add("HardSigmoid", {layer.input()}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}})};
}
MI_REGISTER_PNNX_OPERATOR("nn.Hardsigmoid F.hardsigmoid", hardsigmoid);

Values silu(Layer& layer) {
  const ValueId x = layer.input();
  return {layer.add("Mul", {x, layer.add("Sigmoid", {x})})};
}
MI_REGISTER_PNNX_OPERATOR("nn.SiLU F.silu", silu);

Values gelu(Layer& layer) {
  const std::string approximate(layer.text("approximate", "none"));
  return {layer.add("Gelu", {layer.input()}, {{"approximate", approximate}})};
}
MI_REGISTER_PNNX_OPERATOR("nn.GELU F.gelu", gelu);

Values glu(Layer& layer) {
  const Values halves = layer.add_with_outputs(
      2, "Split", {layer.input()}, {{"axis", layer.integer("dim", -1)}, {"num_outputs", 2}});
  return {layer.add("Mul", {halves[0], layer.add("Sigmoid", {halves[1]})})};
}
MI_REGISTER_PNNX_OPERATOR("nn.GLU F.glu", glu);

Values prelu(Layer& layer) {
  layer.ignore({"num_parameters"});
  const ValueId x = layer.input();
  Integers per_channel(std::max<int64_t>(layer.rank(x) - 1, 1), 1);
  per_channel[0] = -1;
  const ValueId slopes = layer.cast(layer.tensor("weight", 1), layer.dtype(x));
  return {layer.add("PRelu", {x, layer.reshape(slopes, per_channel)})};
}
MI_REGISTER_PNNX_OPERATOR("nn.PReLU F.prelu", prelu);

Values softplus(Layer& layer) {
  const ValueId x = layer.input();
  const double beta = layer.real("beta", 1);
  const double threshold = layer.real("threshold", 20);
  // From here on, softplus and its argument are the same float32.
  constexpr double linear_from = 17;
  if (beta == 1 && threshold >= linear_from) return {layer.add("Softplus", {x})};

  const ValueId scaled = layer.add("Mul", {x, layer.scalar_like(beta, x)});
  const ValueId curve =
      layer.add("Div", {layer.add("Softplus", {scaled}), layer.scalar_like(beta, x)});
  const ValueId is_linear = layer.add("Greater", {scaled, layer.scalar_like(threshold, x)});
  return {layer.add("Where", {is_linear, x, curve})};
}
MI_REGISTER_PNNX_OPERATOR("nn.Softplus F.softplus", softplus);

Values log_sigmoid(Layer& layer) {
  return {layer.add("Neg", {layer.add("Softplus", {layer.add("Neg", {layer.input()})})})};
}
MI_REGISTER_PNNX_OPERATOR("nn.LogSigmoid F.logsigmoid", log_sigmoid);

// ONNX's Shrink would make zero of a NaN.

Values hardshrink(Layer& layer) {
  const ValueId x = layer.input();
  const ValueId width = layer.scalar_like(layer.real("lambd", 0.5), x);
  const ValueId is_small = layer.add("LessOrEqual", {layer.add("Abs", {x}), width});
  return {layer.add("Where", {is_small, layer.scalar_like(0, x), x})};
}
MI_REGISTER_PNNX_OPERATOR("nn.Hardshrink F.hardshrink", hardshrink);

Values softshrink(Layer& layer) {
  const ValueId x = layer.input();
  const double width = layer.real("lambd", 0.5);
  const Values clipped = {x, layer.scalar_like(-width, x), layer.scalar_like(width, x)};
  return {layer.add("Sub", {x, layer.add("Clip", clipped)})};
}
MI_REGISTER_PNNX_OPERATOR("nn.Softshrink F.softshrink", softshrink);

Values tanhshrink(Layer& layer) {
  return {layer.add("Sub", {layer.input(), layer.add("Tanh", {layer.input()})})};
}
MI_REGISTER_PNNX_OPERATOR("nn.Tanhshrink F.tanhshrink", tanhshrink);

Values threshold(Layer& layer) {
  const ValueId x = layer.input();
  const ValueId is_low =
      layer.add("LessOrEqual", {x, layer.scalar_like(layer.real("threshold"), x)});
  return {layer.add("Where", {is_low, layer.scalar_like(layer.real("value"), x), x})};
}
MI_REGISTER_PNNX_OPERATOR("nn.Threshold F.threshold", threshold);

Values softmax(Layer& layer) {
  const std::string_view function = layer.function();
  ValueId x = layer.cast(layer.input(), layer.element_type(layer.dtype(layer.input())));
  if (function.ends_with("min")) x = layer.add("Neg", {x});
  const bool is_log = function == "LogSoftmax" || function == "log_softmax";
  const int64_t axis = function == "Softmax2d" ? -3 : layer.integer("dim");
  return {layer.add(is_log ? "LogSoftmax" : "Softmax", {x}, {{"axis", axis}})};
}
MI_REGISTER_PNNX_OPERATOR(
    "nn.Softmax F.softmax nn.Softmax2d nn.Softmin F.softmin nn.LogSoftmax F.log_softmax", softmax);

}  // namespace
}  // namespace mi::pnnx
