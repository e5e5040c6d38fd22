#include <array>
#include <cmath>

#include "mi/ops/inference.h"
#include "passes.h"
#include "permutation.h"

namespace mi::passes {
namespace {

/// `value`, transposed and scaled, is a query, key or value as [batch, heads, length, size].
struct Operand {
  ValueId value;
  Ints permutation;
  double scale = 1;
};

bool is_moderate(double factor) { return std::abs(factor) > 1e-4 && std::abs(factor) < 1e4; }

/// What a product or quotient with a constant multiplies by, and the other input. An extreme factor
/// stays where it is: elsewhere it could overflow, or lose what it scales.
std::optional<std::pair<double, ValueId>> scaling_of(const Graph& graph, const Node& node) {
  if (node.op != "Mul" && node.op != "Div") return std::nullopt;
  for (size_t slot = node.op == "Div" ? 1 : 0; slot < 2; ++slot) {
    const std::optional<double> factor = scalar_of(graph.value(node.input(slot)));
    const ValueId other = node.input(1 - slot);
    if (factor && is_moderate(*factor) &&
        same_shape(graph.value(other), graph.value(node.output(0)))) {
      return std::pair(node.op == "Div" ? 1 / *factor : *factor, other);
    }
  }
  return std::nullopt;
}

/// Goes up through the Transposes above an operand, and through its scalings if `takes_scale`.
Operand traced(const Graph& graph, Operand operand, bool takes_scale) {
  while (true) {
    const Node& node = graph.producer(operand.value);
    if (!is_rewritable(graph, node)) return operand;
    if (node.op == "Transpose") {
      operand.permutation = permuted(permutation_of(graph, node), operand.permutation);
      operand.value = node.input(0);
    } else if (const auto scaling = takes_scale ? scaling_of(graph, node) : std::nullopt) {
      operand.scale *= scaling->first;
      operand.value = scaling->second;
    } else {
      return operand;
    }
  }
}

/// Whether the masks add no heads, and the keys and values have one head or all of them, so that
/// none could be taken for a group's. FusedAttention broadcasts the other axes as these nodes do.
bool has_plain_shapes(const Match& match) {
  const int64_t rank = rank_of(match["q"]);
  const auto has_rank = [&](const char* name) { return rank_of(match[name]) == rank; };
  if (!is_float32(match["q"]) || rank < 3 || rank > 4 ||
      !std::ranges::all_of(std::array{"kt", "v", "weights"}, has_rank))
    return false;
  const auto heads = [&](const char* name) { return match[name].type.shape->at(rank - 3); };
  const Dim all = match.result().type.shape->at(rank - 3);
  return broadcast(heads("q"), heads("kt")) == heads("weights") &&
         (heads("kt") == all || heads("v") == all || (heads("kt") == 1 && heads("v") == 1)) &&
         positive_axis(match.node("weights").attributes.integer("axis"), rank) == rank - 1;
}

bool fuse_attention(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  if (!has_plain_shapes(match)) return false;
  double scale = 1;
  if (match.id("scaled")) {
    const auto scaling = scaling_of(graph, match.node("scaled"));
    if (!scaling) return false;
    scale = scaling->first;
  }

  // Without an axis for the batch, the one that is there counts heads.
  const int64_t rank = rank_of(match["q"]);
  const Ints heads_after_length{0, 2, 1, 3};
  std::vector<ValueId> inputs;
  Ints interleaved;
  for (const std::string_view name : {"q", "kt", "v"}) {
    const Ints permutation = name == "kt" ? last_two_swapped(rank) : identity_permutation(rank);
    Operand operand = traced(graph, {match.id(name), permutation}, name != "v");
    scale *= operand.scale;
    interleaved.push_back(operand.permutation == heads_after_length ? 1 : 0);
    if (interleaved.back() == 0 && !std::ranges::is_sorted(operand.permutation)) {
      operand.value = rewriter.add("Transpose", {operand.value}, {{"perm", operand.permutation}});
    }
    inputs.push_back(rank == 4
                         ? operand.value
                         : rewriter.add("Unsqueeze", {operand.value, rewriter.constant(Ints{0})}));
  }
  if (!is_moderate(scale)) return false;
  // MPNet adds a bias for the positions before its mask. All its layers can share their sum.
  inputs.push_back(match.id("bias") ? rewriter.add("Add", {match.id("bias"), match.id("mask")})
                                    : match.id("mask"));

  Attributes attributes{{"scale", static_cast<float>(scale)},
                        {"interleaved", interleaved},
                        {"zero_nan", match.id("is_nan") ? 1 : 0}};
  if (match.id("fill")) {
    const std::optional<double> fill = scalar_of(match["fill"]);
    if (!fill) return false;
    attributes.set("fill", static_cast<float>(*fill));
    inputs.push_back(match.id("hidden") ? rewriter.add("Not", {match.id("hidden")})
                                        : match.id("visible"));
  }

  rewriter.continue_from(match.node("weights"));
  const ValueId fused = rewriter.add("FusedAttention", inputs, attributes);
  if (rank == 4) return rewriter.replace("Transpose", {fused}, {{"perm", heads_after_length}});
  const ValueId squeezed = rewriter.add("Squeeze", {fused, rewriter.constant(Ints{0})});
  return rewriter.replace("Transpose", {squeezed}, {{"perm", Ints{1, 0, 2}}});
}

/// Keys or values with each head `times` over, so that there are as many as the queries have.
struct Repetition {
  /// It has an axis of size 1 after the heads, unless there is only one of those.
  ValueId source;
  int64_t axis = 0;
  int64_t times = 1;

  ValueId add_distinct_heads(Rewriter& rewriter) const {
    if (rank_of(rewriter.graph().value(source)) == 4) return source;
    return rewriter.add("Squeeze", {source, rewriter.constant(Ints{axis + 1})});
  }
};

std::optional<Repetition> repetition_of(const Graph& graph, ValueId id, int64_t axis) {
  const Node& last = graph.producer(id);
  const bool is_grouped = last.op == "Reshape" && is_rewritable(graph, last);
  const Node& repeat = is_grouped ? graph.producer(last.input(0)) : last;
  if ((repeat.op != "Expand" && repeat.op != "Tile") || !is_rewritable(graph, repeat))
    return std::nullopt;
  const Value& source = graph.value(repeat.input(0));
  const Value& repeated = graph.value(repeat.output(0));
  const int64_t rank = is_grouped ? 5 : 4;
  if (rank_of(source) != rank || rank_of(repeated) != rank) return std::nullopt;

  const int64_t inner = is_grouped ? axis + 1 : axis;
  Dims shape = *repeated.type.shape;
  const Dim times = std::exchange(shape[inner], 1);
  if (!times.is_number() || times.number() < 1 || shape != source.type.shape) return std::nullopt;
  shape[axis] = shape[axis] * times;
  if (is_grouped) shape.erase(shape.begin() + inner);
  if (shape != graph.value(id).type.shape) return std::nullopt;
  return Repetition{repeat.input(0), axis, times.number()};
}

/// Neighbouring queries can share a head, and so read it once.
bool share_repeated_heads(Rewriter& rewriter, const Match& match) {
  const Attributes& attributes = match.root().attributes;
  const auto repetition = [&](size_t slot) {
    const int64_t axis = attributes.integers("interleaved")[slot] != 0 ? 2 : 1;
    return repetition_of(rewriter.graph(), match.root().input(slot), axis);
  };
  const std::optional<Repetition> keys = repetition(1);
  const std::optional<Repetition> values = repetition(2);
  if (!keys || !values || keys->times != values->times) return false;
  std::vector<ValueId> inputs = match.root().inputs;
  inputs[1] = keys->add_distinct_heads(rewriter);
  inputs[2] = values->add_distinct_heads(rewriter);
  return rewriter.replace("FusedAttention", inputs, attributes);
}

/// A mask that is cut to the length of the repeated keys must not keep the repetition alive.
bool measure_distinct_heads(Rewriter& rewriter, const Match& match) {
  std::optional<Repetition> repetition = repetition_of(rewriter.graph(), match.id("x"), 1);
  if (!repetition) repetition = repetition_of(rewriter.graph(), match.id("x"), 2);
  if (!repetition) return false;
  Ints factors(4, 1);
  factors[repetition->axis] = repetition->times;
  const ValueId distinct = rewriter.add("Shape", {repetition->add_distinct_heads(rewriter)});
  const ValueId sizes = rewriter.add("Mul", {distinct, rewriter.constant(factors)});
  const Attributes& bounds = match.root().attributes;
  return rewriter.replace("Slice",
                          {sizes, rewriter.constant(Ints{bounds.integer("start")}),
                           rewriter.constant(Ints{bounds.has("end") ? bounds.integer("end") : 4})});
}

/// Where broadcasts its condition anyway, and the scores must have no other reader.
bool drop_expansion(Rewriter& rewriter, const Match& match) {
  const Attributes& bounds = match.node("shape").attributes;
  return bounds.integer("start") == 0 && !bounds.has("end") &&
         rewriter.replace("Where", {match.id("hidden"), match.id("fill"), match.id("scores")});
}

#define MI_PRODUCT "MatMul(q, kt)"
#define MI_SCALED "scaled:Mul|Div(" MI_PRODUCT ", #factor)"
// With and without the guard that PyTorch puts around rows that are masked throughout.
#define MI_ATTENTION_RULES(scores)                                                            \
  Rule{"MatMul(weights:Softmax(" scores "), v)", fuse_attention}, Rule {                      \
    "MatMul(Where(is_nan:IsNaN(weights:Softmax(" scores ")), 0, weights), v)", fuse_attention \
  }
#define MI_WITH_AND_WITHOUT_MASK(scores) \
  MI_ATTENTION_RULES(scores), MI_ATTENTION_RULES("Add(" scores ", mask)")
#define MI_WITH_AND_WITHOUT_FILL(scores)                                                           \
  MI_WITH_AND_WITHOUT_MASK(scores), MI_WITH_AND_WITHOUT_MASK("Where(visible, " scores ", #fill)"), \
      MI_WITH_AND_WITHOUT_MASK("Where(hidden, #fill, " scores ")")

}  // namespace

Rules attention_rules() {
  static constexpr Rule rules[] = {
      MI_WITH_AND_WITHOUT_FILL(MI_PRODUCT),
      MI_WITH_AND_WITHOUT_FILL(MI_SCALED),
      MI_ATTENTION_RULES("Add(Add(" MI_PRODUCT ", bias), mask)"),
      MI_ATTENTION_RULES("Add(Add(" MI_SCALED ", bias), mask)"),
      {"Where(Expand(hidden, shape:Shape(scores)), fill, scores)", drop_expansion},
      {"FusedAttention(...)", share_repeated_heads},
      {"Shape(x)", measure_distinct_heads},
  };
  return rules;
}

}  // namespace mi::passes
