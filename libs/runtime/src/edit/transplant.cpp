#include "edit/transplant.h"

#include <algorithm>

#include "graph_nodes/kinds.h"
#include "mi/graph/bodies.h"
#include "mi/graph/order.h"
#include "mi/graph/provenance.h"
#include "mi/ops/infer.h"

namespace mi {
namespace {

Status differs(std::string_view where) {
  return invalid("the topology differs {}; compile a new engine for this graph", where);
}

/// Pairs the nodes and values of two graphs one to one, and copies from the first to the second.
class Transplant {
 public:
  Transplant(const Graph& source, Graph& target)
      : source_(source),
        target_(target),
        node_for_(source.node_index_limit()),
        value_for_(source.value_index_limit()),
        is_paired_(target.value_index_limit()) {}

  Status run() {
    MI_ASSIGN(const std::vector<NodeId> from, topological_order(source_));
    MI_ASSIGN(const std::vector<NodeId> to, topological_order(target_));
    if (from.size() != to.size())
      return differs(fmt::format("in its size: {} nodes, not {}", from.size(), to.size()));
    if (!pair_all(source_.inputs(), target_.inputs())) return differs("in its inputs");
    for (size_t i = 0; i < from.size(); ++i) {
      const Node& node = source_.node(from[i]);
      if (!pair(node, target_.node(to[i]))) return differs("at " + describe(node));
      node_for_[from[i].index] = to[i];
      MI_TRY(transplant_attributes(node.attributes, target_, to[i]).context("{}", describe(node)));
    }
    if (!pair_all(source_.outputs(), target_.outputs())) return differs("in its outputs");

    for (const ValueId id : source_.values()) {
      const std::optional<Constant>& constant = source_.value(id).constant;
      if (constant && value_for_[id.index])
        MI_TRY(target_.set_constant(value_for_[id.index], *constant));
    }
    return {};
  }

 private:
  bool pair(const Node& from, const Node& to) {
    std::vector<NodeId> expected = to.runs_after;
    std::vector<NodeId> found;
    found.reserve(from.runs_after.size());
    for (const NodeId earlier : from.runs_after) {
      found.push_back(node_for_[earlier.index]);
    }
    std::ranges::sort(expected);
    std::ranges::sort(found);
    return from.op == to.op && found == expected && pair_all(from.inputs, to.inputs) &&
           pair_all(from.outputs, to.outputs);
  }

  bool pair_all(const std::vector<ValueId>& from, const std::vector<ValueId>& to) {
    return std::ranges::equal(from, to, [&](ValueId a, ValueId b) { return pair(a, b); });
  }

  bool pair(ValueId from, ValueId to) {
    if (!from || !to) return !from && !to;
    if (value_for_[from.index]) return value_for_[from.index] == to;
    const Value& a = source_.value(from);
    const Value& b = target_.value(to);
    if (is_paired_[to.index] || a.constant.has_value() != b.constant.has_value()) return false;
    if (a.is_input && to_string(a.type) != to_string(b.type)) return false;
    value_for_[from.index] = to;
    is_paired_[to.index] = true;
    return true;
  }

  const Graph& source_;
  Graph& target_;
  /// By index in the source.
  std::vector<NodeId> node_for_;
  std::vector<ValueId> value_for_;
  /// By index in the target.
  std::vector<bool> is_paired_;
};

}  // namespace

Result<Graph> transplant(const Graph& source, const Graph& target) {
  Graph from = source.clone();
  Graph to = target.clone();
  MI_TRY(link_events(from));
  MI_TRY(link_events(to));
  MI_TRY(validate(from));
  MI_TRY(Transplant(from, to).run());
  if (is_rewritten(from)) mark_as_rewritten(to);
  return to;
}

Status transplant_attributes(const Attributes& attributes, Graph& graph, NodeId id) {
  const std::vector<NamedBody> bodies = bodies_of(graph.node(id));
  const auto is_body = [](const Attributes::Entry& entry) {
    return std::holds_alternative<Body>(entry.second);
  };
  if (std::ranges::count_if(attributes, is_body) != std::ssize(bodies))
    return differs("in its bodies");
  Attributes result = attributes;
  for (const auto& [name, body] : bodies) {
    const Graph* source = attributes.body(name);
    if (source == nullptr) return differs("in its bodies");
    MI_ASSIGN(Graph updated, transplant(*source, *body).context("{}", name));
    result.set(name, std::make_shared<const Graph>(std::move(updated)));
  }
  return graph.set_attributes(id, std::move(result));
}

}  // namespace mi
