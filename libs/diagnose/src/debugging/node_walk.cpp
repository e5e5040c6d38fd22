#include "debugging/node_walk.h"

#include <algorithm>

#include "mi/graph/order.h"
#include "mi/runtime/session.h"

namespace mi {
namespace {

/// A graph of `node` alone. Its inputs are the values in `fed`, to which it adds.
Result<Graph> isolate(const Graph& graph, const Node& node, std::vector<ValueId>& fed) {
  Graph single;
  std::vector<ValueId> inputs;
  for (const ValueId id : node.inputs) {
    const Value& value = graph.value(id);
    ValueId copy = id ? single.find_value(value.name) : ValueId();
    if (id && !copy && value.constant) copy = single.add_constant(value.name, *value.constant);
    if (id && !copy) {
      // Sizes that the whole graph relates to each other are free here.
      Type type = value.type;
      if (type.shape) std::ranges::generate(*type.shape, Dim::unknown);
      copy = single.add_input(value.name, value.type.is_concrete() ? value.type : type);
      fed.push_back(id);
    }
    inputs.push_back(copy);
  }
  std::vector<ValueId> outputs;
  for (const ValueId id : node.outputs) {
    outputs.push_back(id ? single.add_value(graph.value(id).name) : ValueId());
    if (id) MI_TRY(single.add_output(outputs.back()));
  }
  MI_TRY(single.add_node(node.name, node.op, inputs, outputs, node.attributes));
  return single;
}

}  // namespace

NodeWalk::NodeWalk(const Graph& graph, EngineOptions options, std::span<const Tensor> inputs)
    : graph_(graph), options_(std::move(options)), values_(graph.value_index_limit()) {
  for (size_t i = 0; i < inputs.size() && i < graph.inputs().size(); ++i) {
    values_[graph.inputs()[i].index] = inputs[i];
  }
}

Result<Tensor> NodeWalk::value(ValueId id) const {
  const std::optional<Constant>& constant = graph_.value(id).constant;
  return constant ? constant->load() : values_[id.index];
}

Result<NodeWalk::Outputs> NodeWalk::run(const Node& node,
                                        const std::shared_ptr<const Backend>& backend) const {
  std::vector<ValueId> fed;
  MI_ASSIGN(Graph single, isolate(graph_, node, fed));
  std::vector<Tensor> inputs;
  inputs.reserve(fed.size());
  for (const ValueId id : fed) {
    inputs.push_back(values_[id.index]);
  }
  EngineOptions options = options_;
  std::erase_if(options.disabled, [&](const std::string& name) { return name != node.name; });
  MI_ASSIGN(const Engine engine, Engine::compile(std::move(single), backend, options));
  Session session(engine);
  MI_ASSIGN(const std::span<const Tensor> results, session.run(inputs));

  Outputs outputs(node.outputs.size());
  for (size_t slot = 0, next = 0; slot < outputs.size(); ++slot) {
    if (!node.outputs[slot]) continue;
    MI_ASSIGN(outputs[slot], results[next++].clone());
  }
  return outputs;
}

Result<Finding> NodeWalk::walk(const std::shared_ptr<const Backend>& backend,
                               FunctionRef<Result<Finding>(const Node&, const Outputs&)> inspect) {
  MI_ASSIGN(const std::vector<NodeId> order, topological_order(graph_));
  std::vector<size_t> reads(values_.size());
  for (const NodeId id : order) {
    const Node& node = graph_.node(id);
    MI_ASSIGN(const Outputs outputs, run(node, backend));
    MI_ASSIGN(Finding finding, inspect(node, outputs));
    if (finding) return finding;

    for (const ValueId input : node.inputs) {
      if (input && ++reads[input.index] == graph_.value(input).uses.size()) {
        values_[input.index] = Tensor();
      }
    }
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      const ValueId output = node.outputs[slot];
      if (!graph_.value(output).uses.empty()) values_[output.index] = outputs[slot];
    }
  }
  return Finding();
}

}  // namespace mi
