#pragma once

#include <string>
#include <vector>

#include "mi/graph/graph.h"

// Which nodes a picture shows, and which of them share a box.
namespace mi::report {

/// The nodes within `hops` edges of the node or tensor `name`, as a mask by index. Of more than
/// Graphviz can lay out quickly, it keeps the nearest.
Result<std::vector<bool>> neighbourhood(const Graph& graph, const std::string& name, int hops);

struct Group {
  /// What the names of its nodes start with, such as "encoder/layer.0".
  std::string scope;
  std::vector<NodeId> nodes;
};

std::vector<Group> one_group_each(const std::vector<NodeId>& nodes);

/// Gathers `nodes`, which are in topological order, by the first `depth` scopes of their names. A
/// scope is split where one box for it would make a cycle.
std::vector<Group> group_by_scope(const Graph& graph, const std::vector<NodeId>& nodes, int depth);

/// Gathers those of `nodes` that compute only sizes, indices and masks, where there are several.
/// Each of the others is a group of its own.
std::vector<Group> group_shape_arithmetic(const Graph& graph, const std::vector<NodeId>& nodes);

/// "past.*.key" for "past.11.key".
std::string without_numbers(std::string_view name);

}  // namespace mi::report
