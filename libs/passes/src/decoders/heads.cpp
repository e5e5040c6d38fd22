// Attention that was written with torch.bmm works on [batch * heads, length, size], and so reads
// its KV cache through a Reshape, which keeps the cache from growing in place.
#include "mi/ops/inference.h"
#include "mi/ops/operator.h"
#include "mi/passes/decoder_rewrites.h"
#include "passes.h"
#include "permutation.h"

namespace mi {
namespace {

using namespace passes;

/// From the end of an attention to its keys, with a scale, a bias and two casts on the way.
constexpr int most_steps_up = 8;

/// Of the two sides of a Reshape: whether `flat` is `whole`, which is [batch, heads, rows,
/// columns], with the first two joined.
bool has_joined_heads(const Value& flat, const Value& whole) {
  if (rank_of(flat) != 3 || rank_of(whole) != 4) return false;
  const Dims& from = *whole.type.shape;
  const Dims& to = *flat.type.shape;
  // The number of elements settles the size that is left.
  return from[1].is_number() && from[1] != 0 && to[0] == from[0] * from[1] &&
         (to[1] == from[2] || to[2] == from[3]);
}

/// The attributes with which a node does to four axes what it does to three, if it keeps the first
/// apart.
std::optional<Attributes> attributes_for_four_axes(const Graph& graph, const Node& node) {
  if (!is_rewritable(graph, node)) return std::nullopt;
  if (node.op == "Softmax" && positive_axis(node.attributes.integer("axis"), 3) == 2) {
    return Attributes{{"axis", int64_t{-1}}};
  }
  if (node.op == "Transpose" && permutation_of(graph, node) == last_two_swapped(3)) {
    return Attributes{{"perm", last_two_swapped(4)}};
  }
  const bool is_plain = node.op == "MatMul" || traits_of(node.op).elementwise;
  return is_plain && node.outputs.size() == 1 ? std::optional(node.attributes) : std::nullopt;
}

/// Computes values again with the first two axes of `model`.
class HeadSeparator {
 public:
  HeadSeparator(Rewriter& rewriter, const Dims& model)
      : rewriter_(rewriter), graph_(rewriter.graph()), batch_(model[0]), heads_(model[1]) {}

  bool has_met_product() const { return has_met_product_; }
  bool has_failed() const { return has_failed_; }

  ValueId separated(ValueId id, int steps_left) {
    const Value& value = graph_.value(id);
    const int64_t rank = rank_of(value);
    if (!id || rank == 0 || rank == 2 || (rank > 0 && value.type.shape->front() == 1)) return id;
    if (rank != 3 || value.type.shape->front() != batch_ * heads_) {
      has_failed_ = true;
      return id;
    }
    const Node& node = graph_.producer(id);
    const Value& source = graph_.value(node.input(0));
    if (node.op == "Reshape" && has_joined_heads(value, source) &&
        source.type.shape->at(1) == heads_) {
      return node.input(0);
    }
    const std::optional<Attributes> attributes =
        value.producer && steps_left > 0 ? attributes_for_four_axes(graph_, node) : std::nullopt;
    if (!attributes) {
      const ValueId spread = rewriter_.add("Unsqueeze", {id, rewriter_.constant(Ints{1})});
      return rewriter_.add("Reshape",
                           {spread, rewriter_.constant(Ints{-1, heads_.number(), 0, 0})});
    }
    has_met_product_ = has_met_product_ || node.op == "MatMul";
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) {
      input = separated(input, steps_left - 1);
    }
    return rewriter_.add(node.op, inputs, *attributes);
  }

 private:
  Rewriter& rewriter_;
  const Graph& graph_;
  Dim batch_;
  Dim heads_;
  bool has_met_product_ = false;
  bool has_failed_ = false;
};

bool separate_heads(Rewriter& rewriter, const Match& match) {
  if (!has_joined_heads(match["flat"], match.result())) return false;
  HeadSeparator separator(rewriter, *match.result().type.shape);
  const ValueId whole = separator.separated(match.id("flat"), most_steps_up);
  return separator.has_met_product() && !separator.has_failed() && rewriter.replace_with(whole);
}

bool measure_separate_heads(Rewriter& rewriter, const Match& match) {
  const Attributes& bounds = match.root().attributes;
  if (!has_joined_heads(match["flat"], match["x"]) || bounds.flag("start") || bounds.has("end")) {
    return false;
  }
  const ValueId sizes = rewriter.add(
      "Gather", {rewriter.add("Shape", {match.id("x")}), rewriter.constant(Ints{0, 2, 3})});
  const int64_t heads = match["x"].type.shape->at(1).number();
  return rewriter.replace("Mul", {sizes, rewriter.constant(Ints{heads, 1, 1})});
}

/// FusedAttention takes one addend, and ALiBi adds a second.
bool join_addends(Rewriter& rewriter, const Match& match) {
  const ValueId both = rewriter.add("Add", {match.id("bias"), match.id("mask")});
  return rewriter.replace("Softmax", {rewriter.add("Add", {match.id("scores"), both})},
                          match.root().attributes);
}

}  // namespace

Status separate_joined_heads(Graph& graph) {
  static constexpr Rule rules[] = {
      {"Reshape(flat, ...)", separate_heads},
      {"Shape(flat:&Reshape(x, ...))", measure_separate_heads},
      {"Softmax(Add(Add(scores:Mul|Div(MatMul(q, kt), #factor), bias), mask))", join_addends},
  };
  return apply_rules(graph, {rules});
}

}  // namespace mi
