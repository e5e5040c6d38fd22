// The functions of one tensor that the kernel set has, and that a matrix product can apply.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "elementwise/combine.h"
#include "elementwise/elementary.h"
#include "mi/core/convert.h"
#include "mi/kernels/kernel_set.h"
#include "mi/kernels/scalar_formulas.h"
#include "mi/ops/activation.h"
#include "mi/ops/broadcasting.h"
#include "mi/ops/kernel_form.h"
#include "mi/ops/operator.h"

namespace mi {
namespace {

using kernels::Unary;
using Kind = Unary::Kind;

constexpr float infinity = std::numeric_limits<float>::infinity();

/// In the order of `Unary::Kind`.
constexpr std::array<std::string_view, 14> activation_names = {
    "identity",   "relu", "clip",      "leaky_relu", "sigmoid", "hard_sigmoid", "silu",
    "hard_swish", "gelu", "gelu_tanh", "tanh",       "erf",     "exp",          "sqrt"};

void apply_to_doubles(Call& call, Unary function) {
  const auto map = [&](Elementary elementary) {
    for_each_run({&call.input(0)}, call.output(0), call.pool(), [&](const Run& run) {
      apply(elementary, run.input<double>(0), run.output<double>(), run.count);
    });
  };
  switch (function.kind) {
    case Kind::exp: return map(Elementary::exp);
    case Kind::tanh: return map(Elementary::tanh);
    case Kind::sigmoid: return map(Elementary::sigmoid);
    case Kind::sqrt: return map_elements<double>(call, [](double x) { return std::sqrt(x); });
    default:
      return map_elements<double>(call, [=](double x) { return kernels::apply(function, x); });
  }
}

Status apply(Call& call, Unary function) {
  if (call.input(0).dtype() == DataType::float64) {
    apply_to_doubles(call, function);
    return {};
  }
  const auto* x = call.input(0).data<float>();
  auto* y = call.output(0).mutable_data<float>();
  call.pool().for_ranges(call.input(0).size(), 1, [&](int64_t begin, int64_t end) {
    call.kernels().unary(function, x + begin, y + begin, end - begin);
  });
  return {};
}

Unary with_attributes(Kind kind, const Attributes& attributes) {
  if (attributes.text("approximate") == "tanh") kind = Kind::gelu_tanh;
  return {kind, attributes.real("alpha"), attributes.real("beta")};
}

template <Kind kind>
Status forward(Call& call) {
  return apply(call, with_attributes(kind, call.attributes()));
}

Status forward_relu(Call& call) {
  if (call.input(0).dtype() == DataType::float32) return apply(call, {Kind::relu});
  return dispatch<double, int32_t, int64_t>(call.input(0).dtype(), [&]<class T>(T) {
    map_elements<T>(call, [](T x) { return std::max<T>(x, 0); });
    return Status();
  });
}

Status forward_swish(Call& call) {
  const double alpha = call.attributes().real("alpha");
  if (alpha == 1) return apply(call, {Kind::silu});
  return dispatch<float, double>(call.input(0).dtype(), [&]<class T>(T) {
    map_elements<T>(call, [=](double x) { return x / (1 + std::exp(-alpha * x)); });
    return Status();
  });
}

Status infer_clip(Inference& node) {
  for (const size_t bound : {1, 2}) {
    if (node.has_input(bound) && !may_equal(product(node.shape(bound)), 1)) {
      return invalid("a bound must be one number, but has shape {}", node.shape(bound));
    }
  }
  return infer_same_shape(node);
}

template <class T>
T bound_or(const Tensor& bound, T fallback) {
  return bound.defined() ? element_as<T>(bound) : fallback;
}

Unary clip_between(const Tensor& low, const Tensor& high) {
  return {Kind::clip, bound_or(low, -infinity), bound_or(high, infinity)};
}

Status forward_clip(Call& call) {
  const DataType dtype = call.input(0).dtype();
  if (dtype == DataType::float32) return apply(call, clip_between(call.input(1), call.input(2)));
  return dispatch<double, uint8_t, int32_t, int64_t, uint64_t>(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const T low =
        bound_or<T>(call.input(1), Limits::has_infinity ? -Limits::infinity() : Limits::min());
    const T high =
        bound_or<T>(call.input(2), Limits::has_infinity ? Limits::infinity() : Limits::max());
    map_elements<T>(call, [=](T x) { return std::min(std::max(x, low), high); });
    return Status();
  });
}

template <Kind kind>
std::optional<Unary> as_unary(const Graph& /*graph*/, const Node& node) {
  // The kernels have Swish only with a factor of 1.
  if (kind != Kind::silu) return with_attributes(kind, node.attributes);
  return node.attributes.real("alpha") == 1 ? std::optional(Unary{kind}) : std::nullopt;
}

template <Kind kind>
constexpr KernelForm activation_form = {.unary = as_unary<kind>};

template <Kind kind>
constexpr Operator activation(std::string_view name, std::string_view attributes = "",
                              Status (*own_forward)(Call&) = forward<kind>,
                              std::string_view types = "T: float32 float64") {
  return {.name = name,
          .signature = "(x: T) -> (y: T)",
          .types = types,
          .attributes = attributes,
          .infer = infer_same_shape,
          .forward = own_forward,
          .traits = {.elementwise = true, .kernel_form = &activation_form<kind>}};
}

MI_REGISTER_OPERATOR(activation<Kind::relu>("Relu", "", forward_relu,
                                            "T: float32 float64 int32 int64"));
MI_REGISTER_OPERATOR(activation<Kind::leaky_relu>("LeakyRelu", "alpha: float = 0.01"));
MI_REGISTER_OPERATOR(activation<Kind::sigmoid>("Sigmoid"));
MI_REGISTER_OPERATOR(activation<Kind::hard_sigmoid>("HardSigmoid",
                                                    "alpha: float = 0.2; beta: float = 0.5"));
MI_REGISTER_OPERATOR(activation<Kind::silu>("Swish", "alpha: float = 1", forward_swish));
MI_REGISTER_OPERATOR(activation<Kind::hard_swish>("HardSwish"));
MI_REGISTER_OPERATOR(activation<Kind::gelu>("Gelu", "approximate: string = none|tanh"));
MI_REGISTER_OPERATOR(activation<Kind::tanh>("Tanh"));
MI_REGISTER_OPERATOR(activation<Kind::erf>("Erf"));
MI_REGISTER_OPERATOR(activation<Kind::exp>("Exp"));
MI_REGISTER_OPERATOR(activation<Kind::sqrt>("Sqrt"));

std::optional<Unary> as_clip(const Graph& graph, const Node& node) {
  for (const size_t slot : {1, 2}) {
    const Value& bound = graph.value(node.input(slot));
    if (node.input(slot) && (!bound.data.defined() || bound.preserved)) return std::nullopt;
  }
  return clip_between(graph.value(node.input(1)).data, graph.value(node.input(2)).data);
}

constexpr KernelForm clip_form = {.unary = as_clip};

MI_REGISTER_OPERATOR({
    .name = "Clip",
    .signature = "(x: T, min: T?, max: T?) -> (y: T)",
    .types = elementwise_types,
    .infer = infer_clip,
    .forward = forward_clip,
    .traits = {.elementwise = true, .kernel_form = &clip_form},
});

}  // namespace

Unary fused_activation(const Attributes& attributes) {
  const auto* name = std::ranges::find(activation_names, attributes.text("activation"));
  if (name == activation_names.end()) return {};
  return with_attributes(static_cast<Kind>(name - activation_names.begin()), attributes);
}

void set_fused_activation(Attributes& attributes, Unary activation) {
  attributes.set("activation", std::string(activation_names[static_cast<int>(activation.kind)]));
  attributes.set("alpha", activation.alpha);
  attributes.set("beta", activation.beta);
}

std::optional<Unary> activation_of(const Graph& graph, const Node& node) {
  if (graph.value(node.input(0)).type.dtype != DataType::float32) return std::nullopt;
  const KernelForm* form = traits_of(node.op).kernel_form;
  return form != nullptr && form->unary != nullptr ? form->unary(graph, node) : std::nullopt;
}

}  // namespace mi
