// onnxruntime's mixture of experts. A router picks `k` experts for each token, and each expert is
// two linear layers around an activation. MoE has float weights, and QMoE packed integers.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "mi/core/arithmetic.h"
#include "mi/ops/arithmetic.h"
#include "nn/checks.h"
#include "quantized/packed_product.h"
#include "quantized/packed_rows.h"
#include "quantized/parameters.h"

namespace mi {
namespace {

constexpr size_t absent = 99;

/// Where one of the two layers has its inputs. The weights are [experts, outputs, inputs].
struct Layer {
  size_t weights;
  size_t bias;
  size_t scales = absent;
  size_t zero_points = absent;
  /// The attribute that may give it another width than "expert_weight_bits".
  std::string_view own_bits;

  bool is_quantized() const { return scales != absent; }
  int64_t bits(const Attributes& attributes) const {
    return attributes.integer(attributes.has(own_bits) ? own_bits : "expert_weight_bits");
  }
};

using Layers = std::array<Layer, 2>;

constexpr Layers float_layers = {{{.weights = 2, .bias = 3}, {.weights = 4, .bias = 5}}};
constexpr Layers quantized_layers = {
    {{2, 4, 3, 11, "fc1_expert_weight_bits"}, {5, 7, 6, 12, "fc2_expert_weight_bits"}}};

/// One token's use of one expert.
struct Route {
  int64_t expert;
  int64_t token;
  float weight;
};

/// In order of expert. The weights are a softmax over all experts, or over the chosen ones.
std::span<Route> route(Call& call) {
  const Tensor& scores = call.input(1);
  const int64_t experts = scores.dim(1);
  const int64_t k = call.attributes().integer("k");
  const std::span<Route> routes = call.scratch<Route>(scores.dim(0) * k);
  const std::span<float> weights = call.scratch<float>(experts);
  const std::span<int64_t> order = call.scratch<int64_t>(experts);
  for (int64_t token = 0; token < scores.dim(0); ++token) {
    // A NaN among the scores makes every weight NaN, so they still have an order.
    call.kernels().softmax(scores.data<float>() + token * experts, weights.data(), experts);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + k, [&](int64_t a, int64_t b) {
      return weights[a] > weights[b] || (!(weights[a] < weights[b]) && a < b);
    });
    float total = 0;
    for (const int64_t expert : order.first(k)) {
      total += weights[expert];
    }
    if (!call.attributes().flag("normalize_routing_weights")) total = 1;
    for (int64_t i = 0; i < k; ++i) {
      routes[token * k + i] = {order[i], token, weights[order[i]] / total};
    }
  }
  std::ranges::sort(routes, {},
                    [](const Route& each) { return std::pair(each.expert, each.token); });
  return routes;
}

/// Gives `rows` rows of outputs, in scratch memory.
std::span<float> apply(Call& call, const Layer& layer, int64_t expert, std::span<const float> x,
                       int64_t rows) {
  const Tensor& weights = call.input(layer.weights);
  const int64_t n = weights.dim(1);
  const int64_t k = std::ssize(x) / rows;
  const std::span<float> y = call.scratch<float>(rows * n);
  const float* bias =
      call.has_input(layer.bias) ? call.input(layer.bias).data<float>() + expert * n : nullptr;
  GemmOf<float> product = {rows, n, k, {x.data(), k}, {}, y.data(), n, bias};
  if (!layer.is_quantized()) {
    product.b = {weights.data<float>() + expert * n * k, k, kernels::Layout::transposed};
    Arithmetic(call).multiply(product);
    return y;
  }
  const Tensor& scales = call.input(layer.scales);
  const int64_t blocks = scales.rank() == 3 ? scales.dim(2) : 1;
  const PackedRows packed(weights, scales, call.input(layer.zero_points),
                          static_cast<int>(layer.bits(call.attributes())), k / blocks, blocks);
  const auto expand = [&](int64_t row, float* values) { packed.expand(expert * n + row, values); };
  multiply_packed(call, product, {expand, k});
  return y;
}

/// SwiGLU's gates and linear parts alternate, and its result is half as long.
std::span<float> activate(Call& call, std::span<float> x) {
  using Kind = kernels::Unary::Kind;
  const Attributes& attributes = call.attributes();
  const std::string_view name = attributes.text("activation_type");
  if (name == "identity") return x;
  if (name != "swiglu") {
    const Kind kind = name == "relu" ? Kind::relu : name == "silu" ? Kind::silu : Kind::gelu_tanh;
    call.kernels().unary({kind}, x.data(), x.data(), std::ssize(x));
    return x;
  }
  const float limit = attributes.has("swiglu_limit") ? attributes.real("swiglu_limit") : INFINITY;
  const float alpha = attributes.real("activation_alpha");
  const float beta = attributes.real("activation_beta");
  for (size_t i = 0; i < x.size() / 2; ++i) {
    const float gate = std::min(x[2 * i], limit);
    const float linear = std::max(std::min(x[2 * i + 1], limit), -limit);
    x[i] = gate / (1 + std::exp(-alpha * gate)) * (linear + beta);
  }
  return x.first(x.size() / 2);
}

Status mix_experts(Call& call, const Layers& layers) {
  const int64_t width = call.input(0).dim(-1);
  const std::span<float> y = call.output(0).mutable_values<float>();
  std::ranges::fill(y, 0.0F);
  for (std::span<const Route> rest = route(call); !rest.empty();) {
    const Workspace::Scope scope(call.workspace());
    const int64_t expert = rest.front().expert;
    const int64_t rows = std::ranges::upper_bound(rest, expert, {}, &Route::expert) - rest.begin();
    const std::span<float> x = call.scratch<float>(rows * width);
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(call.input(0).data<float>() + rest[row].token * width, width, &x[row * width]);
    }
    const std::span<float> inner = activate(call, apply(call, layers[0], expert, x, rows));
    const std::span<float> results = apply(call, layers[1], expert, inner, rows);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < width; ++i) {
        y[rest[row].token * width + i] += rest[row].weight * results[row * width + i];
      }
    }
    rest = rest.subspan(rows);
  }
  return {};
}

Status check_layer(const Inference& node, const Layer& layer, const Dim& experts,
                   const Dim& outputs, const Dim& inputs) {
  MI_TRY(expect_shape(node, layer.bias, "a bias", {experts, outputs}));
  if (!layer.is_quantized()) {
    return expect_shape(node, layer.weights, "the weights", {experts, outputs, inputs});
  }
  const int64_t bits = layer.bits(node.attributes());
  MI_TRY(check_field_bits(bits));
  MI_TRY(expect_rank(node, layer.scales, "the scales", 2, 3));
  const Dim blocks = node.rank(layer.scales) == 3 ? node.dim(layer.scales, 2) : 1;
  const Dim block_bytes = floor_div(inputs * bits, blocks * 8);
  if (blocks == 0 || !may_equal(block_bytes * blocks * 8, inputs * bits)) {
    return invalid("{} inputs of {} bits do not make {} blocks of whole bytes", inputs, bits,
                   blocks);
  }
  if (node.has_input(layer.zero_points) && node.rank(layer.zero_points) != 3) {
    return unsupported("zero points without blocks are not supported");
  }
  MI_TRY(check_count(node, layer.scales, "the scales", experts * outputs * blocks));
  MI_TRY(expect_shape(node, layer.zero_points, "the zero points",
                      {experts, outputs, ceil_div(blocks * bits, Dim(8))}));
  return expect_shape(node, layer.weights, "the weights", {experts, outputs, block_bytes * blocks});
}

Status check_options(const Inference& node, const Layers& layers) {
  const Attributes& attributes = node.attributes();
  const auto is_known = [&](size_t slot) {
    return std::ranges::any_of(layers, [&](const Layer& layer) {
      return slot == layer.weights || slot == layer.bias || slot == layer.scales ||
             slot == layer.zero_points;
    });
  };
  for (size_t slot = 2; slot < node.input_count(); ++slot) {
    if (!node.has_input(slot) || is_known(slot)) continue;
    return unsupported("input {} is not supported, only those of fc1 and fc2", slot);
  }
  if (attributes.flag("use_sparse_mixer") || attributes.integer("weights_prepacked") > 0) {
    return unsupported("use_sparse_mixer and weights_prepacked are not supported");
  }
  if (layers[0].is_quantized() && attributes.text("quant_type") != "int") {
    return unsupported("quant_type {} is not supported, only int", attributes.text("quant_type"));
  }
  if (attributes.text("activation_type") == "swiglu" && attributes.integer("swiglu_fusion") != 1) {
    return unsupported("SwiGLU is supported only with swiglu_fusion=1");
  }
  return {};
}

Status infer_mixture(Inference& node, const Layers& layers) {
  MI_TRY(check_options(node, layers));
  MI_TRY(expect_rank(node, 0, "the input", 2, 3));
  MI_TRY(expect_rank(node, layers[0].weights, "the weights", 3));
  const Dim& width = node.dim(0, -1);
  const Dim tokens = product(std::span(node.shape(0)).first(node.rank(0) - 1));
  const Dim& experts = node.dim(layers[0].weights, 0);
  MI_TRY(expect_shape(node, 1, "router_probs", {tokens, experts}));
  const int64_t k = node.attributes().integer("k");
  if (k < 1 || (experts.is_number() && k > experts.number())) {
    return invalid("k must be from 1 to the {} experts, not {}", experts, k);
  }
  const int64_t parts = node.attributes().text("activation_type") == "swiglu" ? 2 : 1;
  const Dim inner = floor_div(node.dim(layers[0].weights, 1), parts);
  MI_TRY(expect_shape(node, layers[0].weights, "the weights",
                      {experts, inner * parts, node.dim(layers[0].weights, 2)}));
  MI_TRY(check_layer(node, layers[0], experts, inner * parts, width));
  MI_TRY(check_layer(node, layers[1], experts, width, inner));
  node.set_flops(tokens * k * width * inner * (parts + 1) * 2);
  return infer_same_shape(node);
}

#define MI_MIXTURE_ATTRIBUTES                                                          \
  "activation_alpha: float = 1; activation_beta: float = 0; "                          \
  "activation_type: string = relu|gelu|silu|swiglu|identity; k: int = 1; "             \
  "normalize_routing_weights: int = 0; swiglu_fusion: int = 0; swiglu_limit: float?; " \
  "use_sparse_mixer: int = 0"

MI_REGISTER_OPERATOR({
    .name = "com.microsoft.MoE",
    .signature = "(x: T, router_probs: T, fc1_weights: T, fc1_bias: T?, fc2_weights: T, "
                 "fc2_bias: T?, others: any...?) -> (y: T)",
    .types = "T: float32",
    .attributes = MI_MIXTURE_ATTRIBUTES,
    .infer = [](Inference& node) { return infer_mixture(node, float_layers); },
    .forward = [](Call& call) { return mix_experts(call, float_layers); },
});

// The shapes of the scales say what "block_size" does.
MI_REGISTER_OPERATOR({
    .name = "com.microsoft.QMoE",
    .signature = "(x: T, router_probs: T, fc1_weights: uint8, fc1_scales: float32, fc1_bias: T?, "
                 "fc2_weights: uint8, fc2_scales: float32, fc2_bias: T?, fc3_weights: any?, "
                 "fc3_scales: any?, fc3_bias: any?, fc1_zero_points: uint8?, "
                 "fc2_zero_points: uint8?, others: any...?) -> (y: T)",
    .types = "T: float32",
    .attributes = MI_MIXTURE_ATTRIBUTES
    "; accuracy_level: int = 0; block_size: int?; expert_weight_bits: int = 4; "
    "fc1_expert_weight_bits: int?; fc2_expert_weight_bits: int?; fc3_expert_weight_bits: int?; "
    "quant_type: string = int; weights_prepacked: int = 0",
    .infer = [](Inference& node) { return infer_mixture(node, quantized_layers); },
    .forward = [](Call& call) { return mix_experts(call, quantized_layers); },
});

}  // namespace
}  // namespace mi
