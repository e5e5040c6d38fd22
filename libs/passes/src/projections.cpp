// Queries, keys and values that come from one input become one product, which prepares that input
// once and gives the threads more columns to share.
#include <algorithm>
#include <numeric>

#include "passes.h"

namespace mi::passes {
namespace {

/// Their first three inputs are the query, the key and the value.
constexpr std::string_view attentions[] = {"FusedAttention", "Attention",
                                           "com.microsoft.MultiHeadAttention",
                                           "com.microsoft.GroupQueryAttention"};

bool is_bare_linear(const Graph& graph, const Node& node) {
  const Value& weight = graph.value(node.input(1));
  return is_rewritable(graph, node) && node.attributes.text("layout") == "plain" &&
         node.attributes.text("activation") == "identity" && !node.input(3) &&
         is_constant(weight) && is_float32(weight) &&
         (!node.input(2) || is_constant(graph.value(node.input(2))));
}

/// The Linear a few nodes above a value, past such things as a rotation, a norm and a cache.
NodeId projection_above(const Graph& graph, ValueId value) {
  constexpr int most_nodes = 12;
  for (int step = 0; step < most_nodes && graph.value(value).producer; ++step) {
    const Node& node = graph.producer(value);
    if (node.op == "Linear")
      return is_bare_linear(graph, node) ? graph.value(value).producer : NodeId();
    value = node.op == "Concat" ? node.inputs.back() : node.input(0);
  }
  return {};
}

/// Those projections of an attention that share their input, if there are several.
std::vector<NodeId> siblings_above(const Graph& graph, const Node& attention) {
  std::vector<NodeId> projections;
  for (size_t slot = 0; slot < 3; ++slot) {
    const NodeId id = projection_above(graph, attention.input(slot));
    if (id && std::ranges::count(projections, id) == 0) projections.push_back(id);
  }
  const auto input_of = [&](NodeId id) { return graph.node(id).input(0); };
  std::vector<NodeId> siblings;
  std::ranges::copy_if(projections, std::back_inserter(siblings), [&](NodeId id) {
    return std::ranges::count(projections, input_of(id), input_of) > 1;
  });
  return siblings;
}

/// For `fold_constants` to make a constant of.
Result<ValueId> side_by_side(Graph& graph, const std::string& name,
                             const std::vector<ValueId>& constants) {
  const ValueId joined = graph.add_value(name);
  MI_TRY(add_inferred(graph, name, "Concat", constants, {joined}, {{"axis", -1}}));
  return joined;
}

/// One Linear and a Split take the place of the siblings.
Status join(Graph& graph, const std::vector<NodeId>& siblings) {
  const Node first = graph.node(siblings.front());
  const bool has_bias =
      std::ranges::any_of(siblings, [&](NodeId id) { return bool{graph.node(id).input(2)}; });
  std::vector<ValueId> weights;
  std::vector<ValueId> biases;
  std::vector<ValueId> outputs;
  std::vector<std::string> absorbed;
  Ints widths;
  for (const NodeId id : siblings) {
    const Node node = graph.node(id);
    widths.push_back(node.attributes.integer("features"));
    weights.push_back(node.input(1));
    biases.push_back(node.input(2) || !has_bias
                         ? node.input(2)
                         : graph.add_constant(node.name + "/bias",
                                              Tensor::vector(std::vector<float>(widths.back()))));
    outputs.push_back(node.output(0));
    if (id != siblings.front()) absorbed.push_back(node.name);
    absorbed.insert(absorbed.end(), node.absorbed.begin(), node.absorbed.end());
    MI_TRY(graph.remove_node(id));
  }

  std::vector<ValueId> inputs{first.input(0), {}, {}};
  MI_ASSIGN(inputs[1], side_by_side(graph, first.name + "/weights", weights));
  if (has_bias) {
    MI_ASSIGN(inputs[2], side_by_side(graph, first.name + "/biases", biases));
  }
  const ValueId joined = graph.add_value(first.name + "/joined");
  const int64_t features = std::reduce(widths.begin(), widths.end());
  MI_ASSIGN(const NodeId linear,
            add_inferred(graph, first.name, "Linear", inputs, {joined}, {{"features", features}}));
  MI_TRY(graph.set_absorbed(linear, std::move(absorbed)));
  const ValueId lengths = graph.add_constant(first.name + "/widths", Tensor::vector(widths));
  MI_TRY(add_inferred(graph, first.name + "/Split", "Split", {joined, lengths}, outputs,
                      {{"axis", -1}}));
  return {};
}

}  // namespace

Status join_projections(Graph& graph) {
  bool has_joined = false;
  for (const NodeId id : graph.nodes()) {
    if (!graph.contains(id) || std::ranges::count(attentions, graph.node(id).op) == 0) continue;
    const std::vector<NodeId> siblings = siblings_above(graph, graph.node(id));
    if (siblings.empty()) continue;
    MI_TRY(join(graph, siblings));
    has_joined = true;
  }
  if (!has_joined) return {};
  MI_TRY(merge_twins(graph));  // Layers that shared their weights still do.
  return fold_constants(graph);
}

}  // namespace mi::passes
