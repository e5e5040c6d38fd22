#pragma once

#include "mi/graph/graph.h"

namespace mi {

/// A clone of `target` with the weights and attributes of `source`, bodies included. Fails, naming
/// the first difference, unless the two have the same operators and edges.
Result<Graph> transplant(const Graph& source, const Graph& target);

/// Gives a node these attributes. A body among them is transplanted into the one that it has.
Status transplant_attributes(const Attributes& attributes, Graph& graph, NodeId id);

}  // namespace mi
