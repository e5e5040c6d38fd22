#pragma once

#include <vector>

#include "mi/graph/graph.h"

namespace mi::report {

/// Equal layers, each of which reads the one before. They are a stretch of a list of nodes.
struct Repeat {
  size_t start = 0;
  /// The nodes in one layer.
  size_t length = 0;
  size_t count = 1;

  size_t end() const { return start + length * count; }
  /// How many nodes a picture saves by showing only the first layer.
  size_t saving() const { return length * (count - 1); }
};

struct Layers {
  /// A topological order, in which the repeats follow each other and do not overlap.
  std::vector<NodeId> order;
  std::vector<Repeat> repeats;
};

/// Goes by operators, attributes, types and edges, and never by names. `nodes` are all those of the
/// graph, in topological order.
Layers find_repeats(const Graph& graph, const std::vector<NodeId>& nodes);

}  // namespace mi::report
