#include <algorithm>

#include "mi/ops/inference.h"
#include "passes.h"

namespace mi::passes {
namespace {

bool to_gelu(Rewriter& rewriter, const Match& match) {
  return rewriter.replace("Gelu", {match.id("x")});
}

bool to_tanh_gelu(Rewriter& rewriter, const Match& match) {
  return rewriter.replace("Gelu", {match.id("x")}, {{"approximate", "tanh"}});
}

bool to_swish(Rewriter& rewriter, const Match& match) {
  return rewriter.replace("Swish", {match.id("x")});
}

bool to_hard_swish(Rewriter& rewriter, const Match& match) {
  const Attributes& gate = match.node("gate").attributes;
  if (match.id("gate") &&
      (std::abs(gate.real("alpha") * 6 - 1) > 1e-6F || gate.real("beta") != 0.5F))
    return false;
  return rewriter.replace("HardSwish", {match.id("x")});
}

/// Powers by multiplication, so that the patterns below need only one spelling.
bool to_square(Rewriter& rewriter, const Match& match) {
  return rewriter.replace("Mul", {match.id("x"), match.id("x")});
}

bool to_cube(Rewriter& rewriter, const Match& match) {
  return is_float32(match["x"]) &&
         rewriter.replace("Mul",
                          {rewriter.add("Mul", {match.id("x"), match.id("x")}), match.id("x")});
}

bool is_mean_of_last_axis(const Graph& graph, const Node& mean) {
  const int64_t rank = rank_of(graph.value(mean.input(0)));
  const std::optional<Ints> axes = integers_of(graph.value(mean.input(1)));
  return axes && axes->size() == 1 && positive_axis(axes->front(), rank) == rank - 1 &&
         mean.attributes.flag("keepdims");
}

/// With a scale of ones, which `fold_norm_scale` replaces if one follows.
bool to_normalization(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const Value& x = match["x"];
  const std::optional<double> epsilon = scalar_of(match["epsilon"]);
  if (!epsilon || !is_float32(x) || rank_of(x) < 1 || !x.type.shape->back().is_number())
    return false;
  // The ones go into the file, which a declared size alone must not make huge.
  constexpr int64_t widest = 1 << 16;
  if (x.type.shape->back().number() > widest) return false;
  const bool is_centered = static_cast<bool>(match.id("mean"));
  if (!is_mean_of_last_axis(graph, match.node("variance"))) return false;
  if (is_centered && !is_mean_of_last_axis(graph, match.node("mean"))) return false;
  const ValueId ones =
      rewriter.constant(Tensor::vector(std::vector<float>(x.type.shape->back().number(), 1)));
  return rewriter.replace(is_centered ? "LayerNormalization" : "RMSNormalization",
                          {match.id("x"), ones},
                          {{"axis", -1}, {"epsilon", static_cast<float>(*epsilon)}});
}

bool is_filled_with(const Value& constant, float number) {
  if (!is_float32(constant)) return false;
  const Result<Tensor> tensor = constant.constant->load();
  return tensor.ok() && std::ranges::count(tensor->values<float>(), number) == tensor->size();
}

/// PyTorch's form of it: InstanceNormalization of [batch, groups, rest], and a scale and a bias.
bool to_group_normalization(Rewriter& rewriter, const Match& match) {
  const Value& x = match["x"];
  if (rank_of(x) < 2 || rank_of(match["grouped"]) != 3 || !same_shape(x, match["restored"]) ||
      !is_filled_with(match["ones"], 1) || !is_filled_with(match["zeros"], 0))
    return false;
  const Dims& grouped = *match["grouped"].type.shape;
  const Dim& channels = x.type.shape->at(1);
  if (grouped[0] != x.type.shape->front() || !grouped[1].is_number() || !channels.is_number())
    return false;
  std::vector inputs = {match.id("x")};
  for (const std::string_view name : {"scale", "bias"}) {
    const Shape& shape = match[name].constant->shape();
    if (shape.rank() < rank_of(x) - 1 || shape.rank() > rank_of(x) ||
        channels != shape[1 - rank_of(x)] || channels != shape.element_count())
      return false;
    inputs.push_back(rewriter.add("Reshape", {match.id(name), rewriter.constant(Ints{-1})}));
  }
  const Node& norm = match.node("norm");
  rewriter.continue_from(norm);
  return rewriter.replace(
      "GroupNormalization", inputs,
      {{"num_groups", grouped[1].number()}, {"epsilon", norm.attributes.real("epsilon")}});
}

bool fold_norm_scale(Rewriter& rewriter, const Match& match) {
  const Node& norm = match.node("norm");
  if (!same_shape(match["scale"], match["factor"]) || !is_filled_with(match["scale"], 1))
    return false;
  rewriter.continue_from(norm);
  return rewriter.replace(norm.op, {match.id("x"), match.id("factor")}, norm.attributes);
}

bool fold_norm_bias(Rewriter& rewriter, const Match& match) {
  if (!same_shape(match["scale"], match["bias"])) return false;
  const Node& norm = match.node("norm");
  rewriter.continue_from(norm);
  return rewriter.replace(norm.op, {match.id("x"), match.id("scale"), match.id("bias")},
                          norm.attributes);
}

// The three orders in which exporters multiply x, a half and the gate.
#define MI_GELU_RULES(gate, replacement)                              \
  Rule{"Mul(Mul(x, Add(" gate ", 1)), 0.5)", replacement},            \
      Rule{"Mul(Mul(x, 0.5), Add(" gate ", 1))", replacement}, Rule { \
    "Mul(x, Mul(Add(" gate ", 1), 0.5))", replacement                 \
  }
#define MI_DEVIATION(of) "Sqrt(Add(variance:ReduceMean(Mul(" of ", " of "), ...), #epsilon))"
#define MI_CENTERED "centered:Sub(x, mean:ReduceMean(x, ...))"

}  // namespace

Rules function_rules() {
  static constexpr Rule rules[] = {
      {"Pow(x, 2)", to_square},
      {"Pow(x, 3)", to_cube},
      MI_GELU_RULES("Erf(Div(x, 1.41421356))", to_gelu),
      MI_GELU_RULES("Erf(Mul(x, 0.70710678))", to_gelu),
      MI_GELU_RULES("Tanh(Mul(Add(x, Mul(Mul(Mul(x, x), x), 0.044715)), 0.79788456))",
                    to_tanh_gelu),
      MI_GELU_RULES("Tanh(Mul(Mul(x, 0.79788456), Add(Mul(Mul(x, 0.044715), x), 1)))",
                    to_tanh_gelu),
      {"Mul(x, Sigmoid(x))", to_swish},
      {"Mul(x, gate:HardSigmoid(x))", to_hard_swish},
      {"Div(Mul(x, Clip(Add(x, 3), 0, 6)), 6)", to_hard_swish},
      {"Mul(x, Div(Clip(Add(x, 3), 0, 6), 6))", to_hard_swish},
      {"Div(" MI_CENTERED ", " MI_DEVIATION("centered") ")", to_normalization},
      {"Mul(" MI_CENTERED ", Reciprocal(" MI_DEVIATION("centered") "))", to_normalization},
      {"Mul(" MI_CENTERED ", Div(1, " MI_DEVIATION("centered") "))", to_normalization},
      {"Mul(norm:LayerNormalization|RMSNormalization(x, #scale), factor)", fold_norm_scale},
      {"Add(norm:LayerNormalization(x, scale), bias)", fold_norm_bias},
      {"Add(Mul(restored:Reshape(norm:InstanceNormalization(grouped:Reshape(x, ...), #ones, "
       "#zeros), "
       "...), #scale), #bias)",
       to_group_normalization},
      {"Div(x, " MI_DEVIATION("x") ")", to_normalization},
      {"Mul(x, Reciprocal(" MI_DEVIATION("x") "))", to_normalization},
      {"Mul(x, Div(1, " MI_DEVIATION("x") "))", to_normalization},
  };
  return rules;
}

}  // namespace mi::passes
