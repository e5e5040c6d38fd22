// A probability below 1e-38 is zero in float32, and yet its logarithm is an ordinary number.
#include <algorithm>
#include <map>

#include "accuracy/rewrites.h"
#include "mi/ops/infer.h"

namespace mi {
namespace {

bool may_replace(const Node& node) {
  return !node.preserved && node.runs_after.empty() && node.runs_before.empty();
}

/// Whether each element of the outputs is one of the first input, unchanged.
bool selects_elements(const Graph& graph, const Node& node) {
  const DataType dtype = graph.value(node.input(0)).type.dtype;
  if (node.op == "Cast") return widens_to(dtype, graph.value(node.output(0)).type.dtype);
  const auto is_data = [&](ValueId input) { return graph.value(input).type.dtype == dtype; };
  const Operator* op = find_operator(node.op);
  return op != nullptr && op->traits.rearranges && node.op != "Pad" &&
         std::ranges::count_if(node.inputs, is_data) == 1;
}

/// The values from a Log's input up to the output of a Softmax or Sigmoid, or none.
std::vector<ValueId> path_to_probabilities(const Graph& graph, ValueId value) {
  constexpr size_t longest_path = 8;
  std::vector<ValueId> path;
  while (path.size() < longest_path && may_replace(graph.producer(value))) {
    path.push_back(value);
    const Node& node = graph.producer(value);
    if (node.op == "Softmax" || node.op == "Sigmoid") return path;
    if (!selects_elements(graph, node)) break;
    value = node.input(0);
  }
  return {};
}

class Logarithms {
 public:
  explicit Logarithms(Graph& graph) : graph_(graph) {}

  /// The Log becomes an Identity, which keeps its name and output.
  Status replace(NodeId log, std::span<const ValueId> path) {
    ValueId above;
    for (size_t step = path.size(); step-- > 0;) {
      const ValueId value = path[step];
      if (!made_.contains(value)) MI_TRY(add_logarithms(graph_.producer(value), above));
      above = made_[value];
    }
    const Node former = graph_.node(log);
    MI_TRY(graph_.remove_node(log));
    MI_ASSIGN(const NodeId heir, graph_.add_node(former.name, "Identity", {above}, former.outputs));
    std::vector<std::string> absorbed;
    for (const ValueId id : path) {
      const std::vector<ValueId> outputs = graph_.producer(id).outputs;
      if (std::ranges::any_of(outputs, [&](ValueId output) { return is_needed(output); })) break;
      absorbed.push_back(graph_.producer(id).name);
      MI_TRY(graph_.remove_node(graph_.value(id).producer));
      for (const ValueId output : outputs) {
        MI_TRY(graph_.remove_value(output));
      }
    }
    return graph_.set_absorbed(heir, std::move(absorbed));
  }

 private:
  bool is_needed(ValueId id) const {
    const Value& value = graph_.value(id);
    return !value.uses.empty() || value.is_output || value.preserved;
  }

  /// Makes the logarithm of each of a node's outputs, given that of its input unless the node
  /// makes the probabilities.
  Status add_logarithms(const Node& node, ValueId of_input) {
    std::vector<ValueId> values = node.inputs;
    if (node.op == "Softmax") {
      MI_ASSIGN(values, add(node, "LogSoftmax", values, node.attributes));
    } else if (node.op == "Sigmoid") {
      for (const char* op : {"Neg", "Softplus", "Neg"}) {
        MI_ASSIGN(values, add(node, op, values, {}));
      }
    } else {
      values[0] = of_input;
      MI_ASSIGN(values, add(node, node.op, values, node.attributes));
    }
    for (size_t slot = 0; slot < values.size(); ++slot) {
      made_[node.outputs[slot]] = values[slot];
    }
    return {};
  }

  /// Adds a node with as many outputs as `source` has, and gives them.
  Result<std::vector<ValueId>> add(const Node& source, const std::string& op,
                                   const std::vector<ValueId>& inputs,
                                   const Attributes& attributes) {
    const std::string name = source.name + "/" + op;
    std::vector<ValueId> outputs(source.outputs.size());
    std::ranges::generate(outputs, [&] { return graph_.add_value(name); });
    MI_ASSIGN(const NodeId id, graph_.add_node(name, op, inputs, outputs, attributes));
    MI_TRY(infer_node(graph_, id));
    return outputs;
  }

  Graph& graph_;
  /// By the value that each is the logarithm of.
  std::map<ValueId, ValueId> made_;
};

}  // namespace

Status take_logarithms_early(Graph& graph) {
  Logarithms logarithms(graph);
  bool has_changed = false;
  for (const NodeId id : graph.nodes()) {
    const Node& node = graph.node(id);
    if (node.op != "Log" || !may_replace(node)) continue;
    const std::vector<ValueId> path = path_to_probabilities(graph, node.input(0));
    if (path.empty()) continue;
    MI_TRY(logarithms.replace(id, path));
    has_changed = true;
  }
  return has_changed ? infer_graph(graph) : Status();
}

}  // namespace mi
