#include "mi/runtime/edits.h"

#include <algorithm>

#include "mi/core/names.h"
#include "mi/graph/bodies.h"
#include "mi/graph/provenance.h"
#include "mi/ops/infer.h"

namespace mi {
namespace {

std::string how_to_preserve(std::string_view name) {
  return fmt::format("import the model again with mi-import --preserve {}", name);
}

Status not_found(const Graph& graph, std::string_view kind, std::string_view name,
                 const std::vector<std::string>& known) {
  Status unknown = unknown_name(kind, name, known);
  if (!is_rewritten(graph)) return unknown;
  return usage_error("{}. If a rewrite merged it away, {}", unknown.message(),
                     how_to_preserve(name));
}

Status not_preserved(std::string_view kind, std::string_view name) {
  return usage_error("rewrites may have changed {} \"{}\" or merged it with others; {}", kind, name,
                     how_to_preserve(name));
}

Status relied_on(std::string_view kind, std::string_view name) {
  return usage_error(
      "rewrites have relied on the contents of {} \"{}\"; import the model again with mi-import "
      "-O0",
      kind, name);
}

Status missing_node(const Graph& graph, std::string_view name) {
  std::vector<std::string> known;
  for (const NodeId id : graph.nodes()) {
    const Node& node = graph.node(id);
    known.push_back(node.name);
    if (std::ranges::count(node.absorbed, name) > 0) {
      return usage_error("a rewrite has merged node \"{}\" into \"{}\"; {}", name, node.name,
                         how_to_preserve(name));
    }
    for (const auto& [attribute, body] : bodies_of(node)) {
      if (!body->find_node(name)) continue;
      return usage_error("node \"{}\" is inside {}; only that node as a whole can be edited", name,
                         describe(node));
    }
  }
  return not_found(graph, "node", name, known);
}

/// Shapes can follow from a small weight, and rewrites from those shapes.
Status replace_after_rewrites(Graph& graph, ValueId id, const Constant& contents) {
  const Value& weight = graph.value(id);
  if (!weight.data.defined()) return graph.set_constant(id, contents);
  const bool may_be_sizes =
      contents.dtype() == DataType::int64 || contents.dtype() == DataType::int32;
  if (may_be_sizes) return relied_on("weight", weight.name);

  MI_TRY(infer_graph(graph));
  Graph edited = graph.clone();
  MI_TRY(edited.set_constant(edited.counterpart(id), contents));
  if (!infer_graph(edited).ok() || !check_same_types(graph, edited).ok())
    return relied_on("weight", weight.name);
  return graph.set_constant(id, contents);
}

struct WeightSearch {
  bool is_found = false;
  bool is_read = false;
};

Status replace_in_scope(Graph& graph, std::string_view name, const Constant& contents,
                        WeightSearch& search) {
  const ValueId id = graph.find_value(name);
  if (const Value& weight = graph.value(id); weight.constant) {
    search.is_found = true;
    search.is_read |= !weight.uses.empty() || weight.is_output;
    if (is_rewritten(graph) && !weight.preserved) return not_preserved("weight", name);
    if (weight.constant->dtype() != contents.dtype() ||
        weight.constant->shape() != contents.shape()) {
      return invalid("weight \"{}\" is {}, but its replacement is {} {}", name, weight.type,
                     contents.dtype(), contents.shape());
    }
    MI_TRY(is_rewritten(graph) ? replace_after_rewrites(graph, id, contents)
                               : graph.set_constant(id, contents));
  }
  for (const NodeId node : graph.nodes()) {
    for (const auto& [attribute, body] : bodies_of(graph.node(node))) {
      Graph copy = body->clone();
      MI_TRY(replace_in_scope(copy, name, contents, search));
      MI_TRY(set_body(graph, node, attribute, std::move(copy)));
    }
  }
  return {};
}

}  // namespace

Status replace_weight(Graph& graph, std::string_view name, const Tensor& contents) {
  if (!contents.defined()) return invalid("the replacement of \"{}\" has no value", name);
  MI_ASSIGN(const Tensor copy, contents.clone());
  WeightSearch search;
  MI_TRY(replace_in_scope(graph, name, copy, search));
  if (search.is_read) return {};
  if (search.is_found) {
    return is_rewritten(graph)
               ? relied_on("weight", name)
               : usage_error("no node reads weight \"{}\", so replacing it has no effect", name);
  }
  std::vector<std::string> known;
  for (const ValueId id : graph.values()) {
    if (graph.value(id).constant) known.push_back(graph.value(id).name);
  }
  return not_found(graph, "weight", name, known);
}

Result<NodeId> find_node_to_edit(const Graph& graph, std::string_view name) {
  const NodeId id = graph.find_node(name);
  if (!id) return missing_node(graph, name);
  if (!is_rewritten(graph)) return id;
  if (!graph.node(id).preserved) return not_preserved("node", name);
  if (has_known_result(graph, graph.node(id))) return relied_on("the output of", name);
  return id;
}

Result<NodeId> find_node_to_disable(const Graph& graph, std::string_view name) {
  MI_ASSIGN(const NodeId id, find_node_to_edit(graph, name));
  for (const ValueId output : graph.node(id).outputs) {
    const DataType dtype = graph.value(output).type.dtype;
    if (!is_container(dtype)) continue;
    return unsupported("{} cannot be disabled: there is no {} of zeros", describe(graph.node(id)),
                       dtype);
  }
  return id;
}

bool has_known_result(const Graph& graph, const Node& node) {
  return std::ranges::any_of(node.outputs, [&](ValueId output) {
    return graph.value(output).data.defined() || graph.value(output).symbols;
  });
}

Status check_same_types(const Graph& graph, const Graph& edited) {
  for (const ValueId id : graph.values()) {
    const Value& before = graph.value(id);
    const Type& after = edited.value(edited.counterpart(id)).type;
    if (before.type.dtype == after.dtype && before.type.shape == after.shape) continue;
    // Each inference makes its own unknown sizes, which are all written alike.
    if (to_string(before.type) == to_string(after)) continue;
    return invalid("the edit would change \"{}\" from {} to {}; compile a new engine for that",
                   before.name, before.type, after);
  }
  return {};
}

}  // namespace mi
