// A half is a float16 or bfloat16 tensor, or a sequence of such.
#include <algorithm>
#include <map>
#include <set>

#include "accuracy/rewrites.h"
#include "mi/graph/bodies.h"
#include "mi/graph/order.h"
#include "mi/ops/infer.h"
#include "mi/ops/slot_mask.h"

namespace mi {
namespace {

DataType element_type_of(const Type& type) {
  return is_container(type.dtype) && type.member ? element_type_of(*type.member) : type.dtype;
}

bool is_half(const Type& type) {
  const DataType dtype =
      type.dtype == DataType::sequence && type.member ? type.member->dtype : type.dtype;
  return dtype == DataType::float16 || dtype == DataType::bfloat16;
}

Type widened(Type type) {
  if (type.dtype != DataType::sequence) return {DataType::float32, type.shape};
  type.member = std::make_shared<Type>(widened(*type.member));
  return type;
}

/// A Cast, or one for each member of a sequence.
bool is_cast(const Node& node) {
  const Graph* body = node.op == "SequenceMap" ? node.attributes.body("body") : nullptr;
  if (body == nullptr) return node.op == "Cast" || node.op == "CastLike";
  return node.inputs.size() == 1 && body->nodes().size() == 1 &&
         is_cast(body->node(body->nodes().front()));
}

/// Makes `to` of `from`, with the element type that `to` has.
Status add_cast(Graph& graph, ValueId from, ValueId to) {
  const Value& target = graph.value(to);
  const bool is_sequence = target.type.dtype == DataType::sequence;
  Attributes attributes{{"to", static_cast<int64_t>(target.type.dtype)}};
  if (is_sequence) {
    Graph body;
    const ValueId member = body.add_input("member", {element_type_of(graph.value(from).type)});
    const ValueId result = body.add_value("result", {element_type_of(target.type)});
    MI_TRY(add_cast(body, member, result));
    MI_TRY(body.add_output(result));
    attributes = {{"body", std::make_shared<const Graph>(std::move(body))}};
  }
  MI_ASSIGN(const NodeId cast,
            graph.add_node(target.name + "/Cast", is_sequence ? "SequenceMap" : "Cast", {from},
                           {to}, std::move(attributes)));
  return infer_node(graph, cast);
}

/// Gives each half a float32 twin, and casts that back for whoever still wants the half. The nodes
/// keep their handles, names and ordering edges.
class Widener {
 public:
  explicit Widener(Graph& graph) : graph_(graph) {
    for (const NodeId id : graph.nodes()) {
      const Node& node = graph.node(id);
      if (node.outputs.empty()) used_for_effect_.insert(node.inputs.begin(), node.inputs.end());
    }
  }

  /// With `widens_ports`, the graph also takes and gives float32, as the body of a node does whose
  /// own halves are widened.
  Status run(bool widens_ports) {
    MI_ASSIGN(const std::vector<NodeId> order, topological_order(graph_));
    if (widens_ports) MI_TRY(widen_inputs());
    for (const NodeId id : order) {
      MI_TRY(visit(id));
    }
    if (widens_ports) {
      MI_ASSIGN(std::vector<ValueId> outputs, twins_of(graph_.outputs()));
      MI_TRY(graph_.set_outputs(std::move(outputs)));
    }
    MI_TRY(remove_unused_halves());
    return infer_graph(graph_);
  }

 private:
  /// A node such as one that frees a buffer is about that very value, and so pins it.
  bool may_widen(ValueId id) const {
    return is_half(graph_.value(id).type) && !used_for_effect_.contains(id);
  }

  ValueId add_twin(ValueId half) {
    return graph_.add_value(graph_.value(half).name + "/float32", widened(graph_.value(half).type));
  }

  Status widen_inputs() {
    std::vector<ValueId> inputs = graph_.inputs();
    for (ValueId& input : inputs) {
      if (!may_widen(input)) continue;
      const ValueId half = std::exchange(input, add_twin(input));
      computed_[half] = input;
    }
    MI_TRY(graph_.set_inputs(std::move(inputs)));
    for (const auto& [half, twin] : computed_) {
      MI_TRY(add_cast(graph_, twin, half));
    }
    return {};
  }

  Status visit(NodeId id) {
    const Node& node = graph_.node(id);
    if (is_cast(node)) {
      const auto twin = computed_.find(node.input(0));
      return twin != computed_.end() ? graph_.connect(twin->second, id, 0) : Status();
    }
    if (!wants_floats(id)) return {};
    const std::optional<Attributes> attributes = with_widened_bodies(node);
    const std::optional<Inferred> inferred =
        attributes ? infer_in_floats(node, *attributes) : std::nullopt;
    if (!inferred) return {};

    MI_TRY(graph_.set_attributes(id, *attributes));
    MI_ASSIGN(const std::vector<ValueId> inputs, twins_of(node.inputs));
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      MI_TRY(graph_.connect(inputs[slot], id, slot));
    }
    for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
      const ValueId half = node.outputs[slot];
      if (is_half(graph_.value(half).type) && !is_half(inferred->outputs[slot].type))
        MI_TRY(compute_twin(half));
    }
    return {};
  }

  /// What only moves halves about, such as the rows of an embedding table, is best left narrow.
  /// So is what draws halves, or has an effect on them.
  bool wants_floats(NodeId id) const {
    const Node& node = graph_.node(id);
    const auto may_widen = [&](ValueId value) { return this->may_widen(value); };
    const auto is_computed = [&](ValueId value) { return computed_.contains(value); };
    const auto holds_members = [&](ValueId value) {
      return is_container(graph_.value(value).type.dtype);
    };
    const Traits& traits = find_operator(node.op)->traits;
    const bool only_moves = traits.rearranges || std::ranges::any_of(node.inputs, holds_members) ||
                            std::ranges::any_of(node.outputs, holds_members);
    const bool computes =
        has_bodies(node.attributes) || (!only_moves && std::ranges::any_of(node.inputs, may_widen));
    if (std::ranges::none_of(node.inputs, is_computed) &&
        !(computes && std::ranges::any_of(node.outputs, may_widen)))
      return false;
    if (!traits.impure) return node.op != "BitCast";
    const Result<Inferred> inferred = infer(graph_, id);
    return inferred.ok() && !inferred->working_types.empty();
  }

  static std::optional<Attributes> with_widened_bodies(const Node& node) {
    Attributes attributes = node.attributes;
    for (const auto& [name, body] : bodies_of(node)) {
      Graph copy = body->clone();
      if (!infer_graph(copy).ok() || !Widener(copy).run(true).ok()) return std::nullopt;
      attributes.set(name, std::make_shared<const Graph>(std::move(copy)));
    }
    return attributes;
  }

  /// Nothing unless the outputs keep their types, or follow the inputs from halves to float32.
  std::optional<Inferred> infer_in_floats(const Node& node, const Attributes& attributes) const {
    std::vector<Fact> facts;
    facts.reserve(node.inputs.size());
    std::vector<const Fact*> inputs;
    for (const ValueId id : node.inputs) {
      const Value& value = graph_.value(id);
      facts.push_back(may_widen(id) ? Fact{widened(value.type)} : Fact(value));
      inputs.push_back(id ? &facts.back() : nullptr);
    }
    Result<Inferred> inferred =
        infer(*find_operator(node.op), attributes, inputs, SlotMask(node.outputs));
    if (!inferred.ok()) return std::nullopt;
    for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
      const Type& before = graph_.value(node.outputs[slot]).type;
      const DataType after = element_type_of(inferred->outputs[slot].type);
      if (after != element_type_of(before) &&
          (!may_widen(node.outputs[slot]) || after != DataType::float32))
        return std::nullopt;
    }
    return *std::move(inferred);
  }

  /// Makes the node that computes a half compute its twin instead.
  Status compute_twin(ValueId half) {
    const ValueId twin = computed_[half] = add_twin(half);
    MI_ASSIGN(const NodeId placeholder, graph_.add_node("", "Identity", {}, {twin}));
    MI_TRY(graph_.swap_producers(half, twin));
    MI_TRY(graph_.remove_node(placeholder));
    return add_cast(graph_, twin, half);
  }

  Result<std::vector<ValueId>> twins_of(std::vector<ValueId> ids) {
    for (ValueId& id : ids) {
      if (!may_widen(id)) continue;
      ValueId& twin = computed_.contains(id) ? computed_[id] : converted_[id];
      if (!twin) {
        twin = add_twin(id);
        MI_TRY(add_cast(graph_, id, twin));
      }
      id = twin;
    }
    return ids;
  }

  /// Their twins take their names.
  Status remove_unused_halves() {
    for (const auto& [half, twin] : computed_) {
      const Value& value = graph_.value(half);
      if (!value.uses.empty() || value.is_output || value.preserved) continue;
      const std::string name = value.name;
      MI_TRY(graph_.remove_node(value.producer));
      MI_TRY(graph_.remove_value(half));
      MI_TRY(graph_.rename(twin, name));
    }
    return {};
  }

  Graph& graph_;
  std::set<ValueId> used_for_effect_;
  /// The twins that the halves are cast from, and those that are cast from the halves.
  std::map<ValueId, ValueId> computed_;
  std::map<ValueId, ValueId> converted_;
};

}  // namespace

Status widen_halves(Graph& graph) {
  const auto is_a_half = [&](ValueId id) { return is_half(graph.value(id).type); };
  return std::ranges::any_of(graph.values(), is_a_half) ? Widener(graph).run(false) : Status();
}

}  // namespace mi
