#include <algorithm>

#include "mi/graph/order.h"
#include "mi/ops/infer.h"
#include "precision/precision_passes.h"

namespace mi::passes {
namespace {

bool is_half(const Value& value) { return value.type.dtype == DataType::float16; }

bool multiplies_halves(const Graph& graph, const Node& node) {
  static constexpr std::string_view products[] = {"MatMul", "Gemm", "Conv", "ConvTranspose",
                                                  "com.microsoft.MatMulNBits"};
  return std::ranges::count(products, node.op) > 0 && is_half(graph.value(node.input(0)));
}

/// Gives each float16 value a float32 twin, and casts it back for whoever still wants the original.
/// The casts that nobody reads go as dead code.
class Widener {
 public:
  explicit Widener(Graph& graph) : graph_(graph) {}

  Status visit(NodeId id) {
    const Node node = graph_.node(id);
    if (!is_rewritable(graph_, node) || has_bodies(node.attributes) || node.op == "BitCast")
      return {};
    if (node.op == "Cast") return visit_cast(id, node);
    if (!wants_floats(node) || !means_the_same_in_floats(node)) return {};

    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) {
      if (!is_half(graph_.value(input))) continue;
      MI_ASSIGN(input, twin_of(input));
    }
    std::vector<ValueId> outputs = node.outputs;
    for (ValueId& output : outputs) {
      if (!is_half(graph_.value(output))) continue;
      output = computed_[output] = graph_.add_value(graph_.value(output).name + "/float32");
    }
    MI_TRY(graph_.remove_node(id));
    MI_TRY(add_inferred(graph_, node.name, node.op, inputs, outputs, node.attributes));
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      if (outputs[slot] == node.outputs[slot]) continue;
      MI_TRY(add_cast(outputs[slot], node.outputs[slot], DataType::float16));
    }
    return {};
  }

 private:
  /// A cast to float16 and straight back is meant to round, and stays.
  Status visit_cast(NodeId id, const Node& cast) {
    const ValueId source = cast.input(0);
    if (is_half(graph_.value(cast.output(0))) && is_float32(graph_.value(source))) {
      narrowed_[cast.output(0)] = source;
    }
    return computed_.contains(source) ? graph_.connect(computed_[source], id, 0) : Status();
  }

  /// What only moves halves about, such as the rows of an embedding table, is best left narrow.
  bool wants_floats(const Node& node) const {
    const Traits& traits = find_operator(node.op)->traits;
    const bool only_moves = traits.rearranges || traits.view || node.op == "Shape";
    return std::ranges::any_of(node.inputs, [&](ValueId input) {
      return only_moves ? computed_.contains(input) || narrowed_.contains(input)
                        : is_half(graph_.value(input));
    });
  }

  /// Whether the outputs follow the inputs from float16 to float32, and change in no other way.
  bool means_the_same_in_floats(const Node& node) const {
    std::vector<Fact> facts;
    facts.reserve(node.inputs.size());
    std::vector<const Fact*> inputs;
    for (const ValueId id : node.inputs) {
      const Value& value = graph_.value(id);
      facts.push_back(is_half(value) ? Fact{{DataType::float32, value.type.shape}} : Fact(value));
      inputs.push_back(id ? &facts.back() : nullptr);
    }
    const auto has_output = std::make_unique<bool[]>(node.outputs.size());
    std::ranges::transform(node.outputs, has_output.get(), [](ValueId id) { return bool{id}; });
    const Result<Inferred> inferred = infer(*find_operator(node.op), node.attributes, inputs,
                                            std::span(has_output.get(), node.outputs.size()));
    for (size_t slot = 0; inferred.ok() && slot < node.outputs.size(); ++slot) {
      const Value& output = graph_.value(node.outputs[slot]);
      const DataType expected = is_half(output) ? DataType::float32 : output.type.dtype;
      if (!has_output[slot]) continue;
      if (expected != inferred->outputs[slot].type.dtype || !is_numeric(expected)) return false;
    }
    return inferred.ok();
  }

  Result<ValueId> twin_of(ValueId half) {
    if (computed_.contains(half)) return computed_[half];
    if (narrowed_.contains(half)) return narrowed_[half];
    ValueId& twin = widened_[half];
    if (twin) return twin;
    twin = graph_.add_value(graph_.value(half).name + "/float32");
    MI_TRY(add_cast(half, twin, DataType::float32));
    return twin;
  }

  Status add_cast(ValueId from, ValueId to, DataType dtype) {
    MI_TRY(add_inferred(graph_, graph_.value(to).name + "/Cast", "Cast", {from}, {to},
                        {{"to", static_cast<int64_t>(dtype)}}));
    return {};
  }

  Graph& graph_;
  /// The twins that are computed in float32, that the halves were cast from, and that are cast from
  /// the halves.
  std::map<ValueId, ValueId> computed_;
  std::map<ValueId, ValueId> narrowed_;
  std::map<ValueId, ValueId> widened_;
};

}  // namespace

Status widen_float16(Graph& graph) {
  const auto multiplies = [&](NodeId id) { return multiplies_halves(graph, graph.node(id)); };
  if (std::ranges::none_of(graph.nodes(), multiplies)) return {};
  MI_ASSIGN(const std::vector<NodeId> order, topological_order(graph));
  Widener widener(graph);
  for (const NodeId id : order) {
    MI_TRY(widener.visit(id));
  }
  return {};
}

}  // namespace mi::passes
