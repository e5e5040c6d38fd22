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

    std::vector<Constant> results;
    const std::vector<ValueId> outputs = node.outputs;
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      const Value& output = graph_.value(outputs[slot]);
      if (is_container(output.type.dtype)) return {};
      if (output.data.defined()) {
        results.emplace_back(output.data);
      } else if (can_compute_later(node, output)) {
        MI_ASSIGN(const Constant result, lazy_result(node, slot));
        results.push_back(result);
      } else {
        return {};
      }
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
  bool can_compute_later(const Node& node, const Value& output) const {
    if (!output.type.is_concrete() || find_operator(node.op)->traits.impure ||
        has_bodies(node.attributes))
      return false;
    // The size of text does not show in its shape. Inference has already computed what is short.
    if (output.type.dtype == DataType::string) return false;
    int64_t input_elements = 0;
    for (const ValueId input : node.inputs) {
      if (input && !is_constant(graph_.value(input))) return false;
      input_elements += elements_of(input);
    }
    constexpr int64_t growth_allowed = 1 << 16;
    return product(*output.type.shape).number() <= input_elements + growth_allowed &&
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

  Result<Constant> lazy_result(const Node& node, size_t slot) {
    std::vector<std::optional<Constant>> inputs;
    int steps = 1;
    for (const ValueId input : node.inputs) {
      inputs.push_back(graph_.value(input).constant);
      if (input) steps += steps_to_load_[input.index];
    }
    const Type& type = graph_.value(node.outputs[slot]).type;
    Constant result(type.dtype, Shape(*numbers_of(*type.shape)),
                    [op = find_operator(node.op), attributes = node.attributes, inputs, slot,
                     count = node.outputs.size(), what = describe(node)]() -> Result<Tensor> {
                      std::vector<Tensor> tensors(inputs.size());
                      for (size_t i = 0; i < inputs.size(); ++i) {
                        if (!inputs[i]) continue;
                        MI_ASSIGN(tensors[i], inputs[i]->load());
                      }
                      MI_ASSIGN(const auto outputs,
                                evaluate(*op, attributes, tensors, count).context("{}", what));
                      return outputs[slot];
                    });

    // Loading repeats every step above it, so a long history is cut short by holding the result.
    constexpr int most_steps = 16;
    if (steps <= most_steps) {
      steps_to_load_[node.outputs[slot].index] = steps;
      return result;
    }
    MI_ASSIGN(const Tensor contents, result.load());
    return Constant(contents);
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
