// A half is a float16 or bfloat16 tensor, or a sequence or optional of such.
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

bool has_members(const Type& type) {
  return (type.dtype == DataType::sequence || type.dtype == DataType::optional) && type.member;
}

bool is_half(const Type& type) {
  if (has_members(type)) return is_half(*type.member);
  return type.dtype == DataType::float16 || type.dtype == DataType::bfloat16;
}

Type widened(Type type) {
  if (!has_members(type)) return {DataType::float32, type.shape};
  type.member = std::make_shared<Type>(widened(*type.member));
  return type;
}

/// The metadata of the branches of an If that only casts an optional.
constexpr const char* optional_cast_key = "casts_optional";

/// A Cast, or one for each member of a sequence or optional.
bool is_cast(const Node& node) {
  if (const Graph* branch = node.attributes.body("then_branch"))
    return branch->metadata().contains(optional_cast_key);
  const Graph* body = node.op == "SequenceMap" ? node.attributes.body("body") : nullptr;
  if (body == nullptr) return node.op == "Cast" || node.op == "CastLike";
  return node.inputs.size() == 1 && body->nodes().size() == 1 &&
         is_cast(body->node(body->nodes().front()));
}

Status add_cast(Graph& graph, ValueId from, ValueId to);

Status add_inferred(Graph& graph, const char* op, const std::vector<ValueId>& inputs,
                    ValueId output, Attributes attributes = {}) {
  const std::string name = graph.value(output).name + "/Cast";
  MI_ASSIGN(const NodeId id, graph.add_node(name, op, inputs, {output}, std::move(attributes)));
  return infer_node(graph, id);
}

/// The body that casts one member of a sequence.
Result<Body> member_cast(const Type& from, const Type& to) {
  Graph body;
  const ValueId member = body.add_input("member", {element_type_of(from)});
  const ValueId result = body.add_value("result", {element_type_of(to)});
  MI_TRY(add_cast(body, member, result));
  MI_TRY(body.add_output(result));
  return std::make_shared<const Graph>(std::move(body));
}

/// The branch that casts an optional which is set, or one which is not.
Result<Body> optional_cast(const Type& from, const Type& to, bool is_set) {
  Graph body;
  body.set_metadata(optional_cast_key, "1");
  const ValueId given = body.add_input("given", from);
  const ValueId result = body.add_value("result");
  if (is_set) {
    const ValueId member = body.add_value("member");
    const ValueId cast = body.add_value("cast", *to.member);
    MI_TRY(add_inferred(body, "OptionalGetElement", {given}, member));
    MI_TRY(add_cast(body, member, cast));
    MI_TRY(add_inferred(body, "Optional", {cast}, result));
  } else {
    MI_TRY(add_inferred(body, "Optional", {}, result,
                        {{"dtype", static_cast<int64_t>(element_type_of(to))},
                         {"sequence", to.member->dtype == DataType::sequence ? 1 : 0}}));
  }
  MI_TRY(body.add_output(result));
  return std::make_shared<const Graph>(std::move(body));
}

/// Makes `to` of `from`, with the element type that `to` has.
Status add_cast(Graph& graph, ValueId from, ValueId to) {
  const Type target = graph.value(to).type;
  if (!has_members(target))
    return add_inferred(graph, "Cast", {from}, to, {{"to", static_cast<int64_t>(target.dtype)}});
  const Type& source = graph.value(from).type;
  if (target.dtype == DataType::sequence) {
    MI_ASSIGN(const Body body, member_cast(source, target));
    return add_inferred(graph, "SequenceMap", {from}, to, {{"body", body}});
  }
  MI_ASSIGN(const Body set, optional_cast(source, target, true));
  MI_ASSIGN(const Body unset, optional_cast(source, target, false));
  const ValueId is_set = graph.add_value(graph.value(to).name + "/is_set");
  MI_TRY(add_inferred(graph, "OptionalHasElement", {from}, is_set));
  return add_inferred(graph, "If", {is_set, from}, to,
                      {{"then_branch", set}, {"else_branch", unset}, {"captures", 1}});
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
    if (node.op == "CastLike" && node.attributes.has("rounds")) return leave_unrounded(id);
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

  /// For the last node of an operator that was spelled out in float32.
  Status leave_unrounded(NodeId id) {
    const Node& node = graph_.node(id);
    const bool rounds = node.attributes.flag("rounds");
    MI_TRY(graph_.set_attributes(id, {}));
    const bool is_float = graph_.value(node.input(0)).type.dtype == DataType::float32;
    if (rounds || !is_float || !may_widen(node.output(0))) return {};
    MI_TRY(graph_.connect(node.input(0), id, 1));
    return compute_twin(node.output(0));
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
      const Node& cast = graph_.node(value.producer);
      const ValueId condition = cast.op == "If" ? cast.input(0) : ValueId();
      MI_TRY(graph_.remove_node(value.producer));
      if (condition) {
        MI_TRY(graph_.remove_node(graph_.value(condition).producer));
        MI_TRY(graph_.remove_value(condition));
      }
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
  const auto is_variable_half = [&](ValueId id) {
    return is_half(graph.value(id).type) && !graph.value(id).constant;
  };
  return std::ranges::any_of(graph.values(), is_variable_half) ? Widener(graph).run(false)
                                                               : Status();
}

}  // namespace mi
