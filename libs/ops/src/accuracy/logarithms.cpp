// A probability below 1e-38 is zero in float32, and yet its logarithm is an ordinary number.
#include <algorithm>
#include <map>

#include "accuracy/rewrites.h"
#include "mi/ops/infer.h"

namespace mi {
namespace {

bool may_replace(const Node& node) {
  return !node.preserved && node.runs_after.empty() && node.runs_before.empty() &&
         node.outputs.size() == 1;
}

/// Whether each element of the output is one of the first input, unchanged.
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
      if (!made_.contains(value)) {
        MI_ASSIGN(made_[value], add_logarithm(graph_.producer(value), above));
      }
      above = made_[value];
    }
    const Node former = graph_.node(log);
    MI_TRY(graph_.remove_node(log));
    MI_ASSIGN(const NodeId heir, graph_.add_node(former.name, "Identity", {above}, former.outputs));
    std::vector<std::string> absorbed;
    for (const ValueId id : path) {
      const Value& value = graph_.value(id);
      if (!value.uses.empty() || value.is_output || value.preserved) break;
      absorbed.push_back(graph_.producer(id).name);
      MI_TRY(graph_.remove_node(value.producer));
      MI_TRY(graph_.remove_value(id));
    }
    return graph_.set_absorbed(heir, std::move(absorbed));
  }

 private:
  /// The logarithm of a node's output, given that of its input unless it makes the probabilities.
  Result<ValueId> add_logarithm(const Node& node, ValueId of_input) {
    std::vector<ValueId> inputs = node.inputs;
    if (node.op == "Softmax") return add(node, "LogSoftmax", inputs, node.attributes);
    if (node.op == "Sigmoid") {
      for (const char* op : {"Neg", "Softplus", "Neg"}) {
        MI_ASSIGN(inputs[0], add(node, op, inputs, {}));
      }
      return inputs[0];
    }
    inputs[0] = of_input;
    return add(node, node.op, inputs, node.attributes);
  }

  Result<ValueId> add(const Node& source, const std::string& op, const std::vector<ValueId>& inputs,
                      const Attributes& attributes) {
    const ValueId output = graph_.add_value(source.name + "/" + op);
    MI_ASSIGN(const NodeId id,
              graph_.add_node(source.name + "/" + op, op, inputs, {output}, attributes));
    MI_TRY(infer_node(graph_, id));
    return output;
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
