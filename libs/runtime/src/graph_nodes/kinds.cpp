#include "graph_nodes/kinds.h"

#include <map>

namespace mi {

StepKind step_kind_of(std::string_view op) {
  static constexpr std::pair<std::string_view, StepKind> kinds[] = {
      {node_kinds::copy, StepKind::copy},         {node_kinds::copy_to, StepKind::copy},
      {node_kinds::copy_from, StepKind::copy},    {node_kinds::fill, StepKind::fill},
      {node_kinds::callback, StepKind::callback}, {node_kinds::record, StepKind::record},
      {node_kinds::wait, StepKind::wait},         {node_kinds::empty, StepKind::empty},
      {node_kinds::allocate, StepKind::allocate}, {node_kinds::free, StepKind::free},
      {node_kinds::child, StepKind::child},
  };
  for (const auto& [name, kind] : kinds) {
    if (name == op) return kind;
  }
  return StepKind::compute;
}

Status link_events(Graph& graph) {
  std::map<std::string_view, NodeId> recorders;
  std::vector<NodeId> waiters;
  for (const NodeId id : graph.nodes()) {
    const Node& node = graph.node(id);
    if (node.op == node_kinds::wait) waiters.push_back(id);
    if (node.op != node_kinds::record) continue;
    const auto [first, is_new] = recorders.emplace(node.attributes.text("event"), id);
    if (is_new) continue;
    return invalid("both \"{}\" and \"{}\" record the event \"{}\"; give each its own",
                   graph.node(first->second).name, node.name, first->first);
  }
  for (const NodeId id : waiters) {
    const auto recorder = recorders.find(graph.node(id).attributes.text("event"));
    if (recorder != recorders.end()) MI_TRY(graph.connect(recorder->second, id));
  }
  return {};
}

Status check_frees(const Graph& graph, std::span<const NodeId> order) {
  std::vector<bool> has_run(graph.node_index_limit());
  for (const NodeId id : order) {
    has_run[id.index] = true;
    const Node& node = graph.node(id);
    if (node.op != node_kinds::free) continue;
    const Value& buffer = graph.value(node.input(0));
    if (buffer.is_output) return invalid("\"{}\" frees the output \"{}\"", node.name, buffer.name);
    for (const Use& use : buffer.uses) {
      if (has_run[use.node.index]) continue;
      return invalid("\"{}\" uses \"{}\" after \"{}\" has freed it; order it before that node",
                     graph.node(use.node).name, buffer.name, node.name);
    }
  }
  return {};
}

}  // namespace mi
