#include <algorithm>
#include <unordered_map>

#include "mi/graph/order.h"
#include "mi/ops/execute.h"
#include "mi/ops/infer.h"
#include "passes.h"

namespace mi::passes {
namespace {

int64_t constant_elements(const Graph& graph) {
  int64_t elements = 0;
  for (const ValueId id : graph.values()) {
    const Value& value = graph.value(id);
    if (value.constant && (!value.uses.empty() || value.is_output))
      elements += value.constant->shape().element_count();
  }
  return elements;
}

class Folder {
 public:
  Folder(Graph& graph, int64_t limit) : graph_(graph), room_(limit - constant_elements(graph)) {}

  Status visit(NodeId id) {
    // What its inputs have become may say more about a node than was known before.
    MI_TRY(infer_node(graph_, id));
    const Node& node = graph_.node(id);
    if (depends_on_preserved(node)) return {};

    const std::vector<ValueId> outputs = node.outputs;
    const auto is_known = [&](ValueId output) { return graph_.value(output).data.defined(); };
    const auto is_container = [&](ValueId output) {
      return mi::is_container(graph_.value(output).type.dtype);
    };
    if (std::ranges::any_of(outputs, is_container)) return {};
    std::vector<Constant> results;
    if (std::ranges::all_of(outputs, is_known)) {
      for (const ValueId output : outputs) {
        results.emplace_back(graph_.value(output).data);
      }
    } else {
      if (!can_compute_later(node)) return {};
      MI_ASSIGN(results, lazy_results(node));
    }
    room_ -= growth_of(node);
    MI_TRY(graph_.remove_node(id));
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      MI_TRY(graph_.set_constant(outputs[slot], results[slot]));
    }
    return {};
  }

 private:
  /// A value whose contents are known, and which yet is no constant by now, was held back too.
  bool depends_on_preserved(const Node& node) {
    const auto is_held = [&](ValueId id) {
      const Value& value = graph_.value(id);
      return value.constant ? value.preserved : value.data.defined();
    };
    return !is_rewritable(graph_, node) || std::ranges::any_of(node.inputs, is_held);
  }

  /// Whether the node is a pure function of constants that would not swell the file.
  bool can_compute_later(const Node& node) const {
    if (find_operator(node.op)->traits.impure || has_bodies(node.attributes)) return false;
    int64_t input_elements = 0;
    for (const ValueId input : node.inputs) {
      if (input && !is_constant(graph_.value(input))) return false;
      input_elements += elements_of(input);
    }
    const auto is_modest = [&](ValueId output) {
      constexpr int64_t growth_allowed = 1 << 16;
      const Type& type = graph_.value(output).type;
      // The size of text does not show in its shape. Inference has already computed what is short.
      return type.is_concrete() && type.dtype != DataType::string &&
             elements_of(output) <= input_elements + growth_allowed;
    };
    return std::ranges::all_of(node.outputs, is_modest) &&
           growth_of(node) <= std::max<int64_t>(room_, 0);
  }

  int64_t elements_of(ValueId id) const {
    const Type& type = graph_.value(id).type;
    return type.is_concrete() ? product(*type.shape).number() : 0;
  }

  /// How many elements folding a node adds to the file. A constant that others read stays in it.
  int64_t growth_of(const Node& node) const {
    int64_t growth = 0;
    for (const ValueId output : node.outputs) {
      growth += elements_of(output);
    }
    for (const ValueId input : node.inputs) {
      const Value& value = graph_.value(input);
      if (value.constant && value.uses.size() == 1 && !value.is_output)
        growth -= elements_of(input);
    }
    return growth;
  }

  Result<std::vector<Constant>> lazy_results(const Node& node) {
    std::vector<std::optional<Constant>> inputs;
    int steps = 1;
    for (const ValueId input : node.inputs) {
      inputs.push_back(graph_.value(input).constant);
      if (input) steps += steps_to_load_[input.index];
    }
    const auto compute = [op = find_operator(node.op), attributes = node.attributes, inputs,
                          count = node.outputs.size(),
                          what = describe(node)]() -> Result<std::vector<Tensor>> {
      std::vector<Tensor> tensors(inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (!inputs[i]) continue;
        MI_ASSIGN(tensors[i], inputs[i]->load());
      }
      return evaluate(*op, attributes, tensors, count).context("{}", what);
    };

    // Loading each output repeats every step above it, so where that would be many the results are
    // held instead.
    constexpr int64_t most_steps = 16;
    if (steps * std::ssize(node.outputs) > most_steps) {
      MI_ASSIGN(const std::vector<Tensor> contents, compute());
      return std::vector<Constant>(contents.begin(), contents.end());
    }
    std::vector<Constant> results;
    for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
      const Type& type = graph_.value(node.outputs[slot]).type;
      results.emplace_back(type.dtype, Shape(*numbers_of(*type.shape)),
                           [compute, slot]() -> Result<Tensor> {
                             MI_ASSIGN(const std::vector<Tensor> contents, compute());
                             return contents[slot];
                           });
      steps_to_load_[node.outputs[slot].index] = steps;
    }
    return results;
  }

  Graph& graph_;
  /// How many elements folding may still add, so that many nodes cannot each add a copy of a
  /// weight, nor a chain of them double one at each step.
  int64_t room_;
  /// By value index.
  std::unordered_map<uint32_t, int> steps_to_load_;
};

}  // namespace

int64_t folding_limit(const Graph& graph, int64_t allowance) {
  return 2 * constant_elements(graph) + allowance;
}

Status fold_constants(Graph& graph, std::string_view except, std::optional<int64_t> limit) {
  MI_ASSIGN(const std::vector<NodeId> order, topological_order(graph));
  Folder folder(graph, limit ? *limit : folding_limit(graph, 0));
  for (const NodeId id : order) {
    if (graph.node(id).op != except) MI_TRY(folder.visit(id));
  }
  return {};
}

}  // namespace mi::passes
