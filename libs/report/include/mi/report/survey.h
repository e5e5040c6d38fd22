#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mi/graph/graph.h"

namespace mi::report {

/// What is not known depends on computed data, or on an operator that is not supported.
struct NodeCost {
  /// Those of its bodies included. A shared weight counts for each node that reads it.
  int64_t parameters = 0;
  /// A multiply-add is two.
  std::optional<int64_t> flops;
  /// The size of its inputs, weights and outputs.
  std::optional<int64_t> bytes;
};

/// A graph and what the reports say about it.
struct Survey {
  /// With every type inferred that can be, in bodies too.
  Graph graph;
  std::vector<NodeId> order;

  /// A clone of `graph` in which the inputs have their `sample_input_shapes`. Costs and plans are
  /// those of the sample. It is missing if the model does not accept those sizes.
  std::optional<Graph> sample;
  /// What the sample assumes, such as "batch=1".
  std::vector<std::string> assumptions;

  /// By the index of the node.
  std::vector<NodeCost> costs;
  /// A shared weight counts once, and padding not at all.
  int64_t parameters = 0;
  /// Of every constant, as it is stored.
  int64_t weight_bytes = 0;
  /// Of the nodes for which they are known.
  int64_t flops = 0;
  int64_t nodes_without_flops = 0;

  const NodeCost& cost(NodeId id) const { return costs[id.index]; }
};

/// Fails on a graph that is malformed, but not on one that is only unsupported. It reads no
/// weights.
Result<Survey> survey_graph(Graph graph);

/// "with batch=1, length=1", or nothing if the sample assumes nothing.
std::string describe_assumptions(const Survey& survey);

}  // namespace mi::report
