#pragma once

#include <map>
#include <vector>

#include "grouping.h"
#include "repeats.h"

// How the default picture of a large graph is made small.
namespace mi::report {

/// Inputs or outputs that share a box because every layer has its own. A cache has both.
struct Bundle {
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

/// The groups from `first` up to `end` are the first of `count` equal layers.
struct Frame {
  size_t first = 0;
  size_t end = 0;
  size_t count = 0;
};

/// Where a node of a repeated layer stands.
struct Copy {
  /// The node that is drawn for it: its like in the first layer.
  NodeId original;
  /// From 1 to `count`.
  size_t layer = 0;
  size_t count = 0;
};

/// What a picture shows of one graph or body.
struct Folding {
  /// Each is a box.
  std::vector<Group> groups;
  std::vector<Frame> frames;
  std::map<NodeId, Copy> copies;
  std::vector<Bundle> bundles;
};

/// Shows repeated layers once, a cache as one box, and the arithmetic on shapes and masks in and
/// before those layers as a few. A small graph keeps a box for each of `nodes`, which are all its
/// nodes in topological order.
Folding fold(const Graph& graph, const std::vector<NodeId>& nodes);

}  // namespace mi::report
