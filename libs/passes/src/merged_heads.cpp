// Attention written with torch.bmm merges the batch and the heads into one axis, and parts them
// again to add its mask. Doing those steps on four axes removes the Reshapes that hide the pattern.
#include "mi/ops/inference.h"
#include "passes.h"
#include "permutation.h"

namespace mi::passes {
namespace {

/// Gives the forms with four axes of values that have the shape [batch * heads, rows, columns].
class HeadSeparator {
 public:
  HeadSeparator(Rewriter& rewriter, const Dims& shape)
      : rewriter_(rewriter), graph_(rewriter.graph()), batch_(shape[0]), heads_(shape[1]) {}

  /// Nothing unless the value is made, by a few nodes, only from values that had four axes.
  ValueId separated(ValueId id, int nodes_left = 6) {
    const Value& value = graph_.value(id);
    const Node node = graph_.producer(id);
    if (nodes_left == 0 || !is_merged(value) || !is_rewritable(graph_, node)) return {};
    if (node.op == "Reshape")
      return is_apart(graph_.value(node.input(0)), value) ? node.input(0) : ValueId();
    if (value.uses.size() != 1 || value.is_output) return {};

    const std::optional<Attributes> attributes = attributes_for_four_axes(node);
    if (!attributes) return {};
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) {
      const bool is_factor = node.op != "MatMul" && scalar_of(graph_.value(input));
      if (!is_factor) input = separated(input, nodes_left - 1);
      if (!input) return {};
    }
    return rewriter_.add(node.op, inputs, *attributes);
  }

  bool is_apart(const Value& apart, const Value& merged) const {
    return is_merged(merged) && apart.type.shape == Dims{batch_, heads_, merged.type.shape->at(1),
                                                         merged.type.shape->at(2)};
  }

 private:
  bool is_merged(const Value& value) const {
    return rank_of(value) == 3 && value.type.shape->front() == batch_ * heads_;
  }

  std::optional<Attributes> attributes_for_four_axes(const Node& node) const {
    if (node.op == "MatMul" || node.op == "Mul" || node.op == "Div") return Attributes();
    if (node.op == "Softmax" && positive_axis(node.attributes.integer("axis"), 3) == 2)
      return Attributes{{"axis", -1}};
    if (node.op == "Transpose" && permutation_of(graph_, node) == last_two_swapped(3))
      return Attributes{{"perm", last_two_swapped(4)}};
    return std::nullopt;
  }

  Rewriter& rewriter_;
  const Graph& graph_;
  Dim batch_;
  Dim heads_;
};

bool separate_heads(Rewriter& rewriter, const Match& match) {
  if (rank_of(match.result()) != 4) return false;
  HeadSeparator separator(rewriter, *match.result().type.shape);
  if (!separator.is_apart(match.result(), match["x"])) return false;
  const ValueId y = separator.separated(match.id("x"));
  return y && rewriter.replace("Identity", {y});
}

}  // namespace

Rules merged_head_rules() {
  static constexpr Rule rules[] = {{"Reshape(x:MatMul|Mul|Div(...), ...)", separate_heads}};
  return rules;
}

}  // namespace mi::passes
