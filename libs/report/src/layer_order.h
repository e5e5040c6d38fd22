#pragma once

#include <string>
#include <vector>

#include "mi/graph/graph.h"

// Lines a graph's nodes up so that equal layers read as equal stretches, whatever the order and the
// names that the exporter gave them.
namespace mi::report {

/// The element type and the sizes that are numbers. Formulas are left out, since inference may
/// spell one size in two ways.
std::string outline_of(const Type& type);

/// A number for each node, by index. Two nodes have the same one if they differ only in their
/// names, in what they are connected to, and in the values of their weights.
std::vector<size_t> node_signatures(const Graph& graph);

/// Another topological order of `nodes`. What all layers share, such as a mask, comes before the
/// first of them, and a side branch lies next to the layer that it belongs to.
std::vector<NodeId> layer_order(const Graph& graph, const std::vector<NodeId>& nodes,
                                const std::vector<size_t>& signatures);

}  // namespace mi::report
