#include "layer_order.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "edges.h"
#include "mi/graph/bodies.h"
#include "mi/graph/order.h"
#include "mi/io/json_writer.h"

namespace mi::report {
namespace {

/// Quantisation derives these from each layer's own weights and activations.
bool is_calibrated(std::string_view attribute) {
  return attribute.ends_with("_scale") || attribute.ends_with("_zero_point") ||
         attribute == "small_weights";
}

std::string signature_of(const Graph& graph, const Node& node) {
  if (!bodies_of(node).empty() || !node.runs_after.empty()) return "only " + node.name;
  std::string text = node.op;
  for (const auto& [name, attribute] : node.attributes) {
    if (!is_calibrated(name)) text += fmt::format(" {}={}", name, describe(attribute));
  }
  for (const ValueId id : node.inputs) {
    const Value& input = graph.value(id);
    text += (input.constant ? " weight " : " input ") + outline_of(input.type);
    // Such a constant is a setting: axes, a shape or an index.
    if (input.constant && input.type.dtype == DataType::int64 && input.data.defined()) {
      append_json(text, input.data);
    }
  }
  for (const ValueId id : node.outputs) {
    if (id) text += " output " + outline_of(graph.value(id).type);
  }
  return text;
}

/// The longest path to each node, by index, without the edges that leave an `ignored` node.
std::vector<size_t> depths_of(const Graph& graph, const std::vector<NodeId>& nodes,
                              const std::set<NodeId>& ignored) {
  std::vector<size_t> depths(graph.node_index_limit());
  for (const NodeId id : nodes) {
    for (const NodeId earlier : predecessors(graph, id)) {
      if (ignored.contains(earlier)) continue;
      depths[id.index] = std::max(depths[id.index], depths[earlier.index] + 1);
    }
  }
  return depths;
}

/// The longest path from each node, by index.
std::vector<size_t> heights_of(const Graph& graph, const std::vector<NodeId>& nodes) {
  std::vector<size_t> heights(graph.node_index_limit());
  for (const NodeId id : std::vector(nodes.rbegin(), nodes.rend())) {
    for (const NodeId later : successors(graph, id)) {
      heights[id.index] = std::max(heights[id.index], heights[later.index] + 1);
    }
  }
  return heights;
}

/// The nodes with an output that equal nodes of different layers read in the same way. Such readers
/// lie at several depths. If each only prepares a mask for its layer, they lie at one depth, but
/// their heights span much of the graph.
std::set<NodeId> shared_by_layers(const Graph& graph, const std::vector<NodeId>& nodes,
                                  const std::vector<size_t>& signatures) {
  struct Readers {
    std::set<size_t> depths;
    std::set<size_t> heights;
  };
  const std::vector<size_t> depths = depths_of(graph, nodes, {});
  const std::vector<size_t> heights = heights_of(graph, nodes);
  const size_t wide_span = std::ranges::max(heights) / 3;
  std::set<NodeId> shared;
  for (const NodeId id : nodes) {
    for (const ValueId output : graph.node(id).outputs) {
      std::map<std::pair<size_t, size_t>, Readers> by_signature_and_slot;
      for (const Use& use : graph.value(output).uses) {
        Readers& readers = by_signature_and_slot[{signatures[use.node.index], use.slot}];
        readers.depths.insert(depths[use.node.index]);
        readers.heights.insert(heights[use.node.index]);
        const size_t span = *readers.heights.rbegin() - *readers.heights.begin();
        if (readers.depths.size() > 2 || span > wide_span) shared.insert(id);
      }
    }
  }
  return shared;
}

/// A depth-first walk from results to what they need. It takes the longest path first, which leads
/// to the layer before, so that all of that layer precedes all of this one.
class Walk {
 public:
  Walk(const Graph& graph, const std::vector<size_t>& depths)
      : graph_(graph), depths_(depths), places_(graph.node_index_limit()) {}

  void append(NodeId result) {
    for (const NodeId id : newly_needed(result)) {
      place(id, order_.size() + 1);
    }
  }

  /// Puts what only `result` needs right after the last node that any of it reads.
  void attach(NodeId result) {
    const std::vector<NodeId> branch = newly_needed(result);
    size_t last = 0;
    for (const NodeId id : branch) {
      for (const NodeId earlier : predecessors(graph_, id)) {
        last = std::max(last, *places_[earlier.index]);
      }
    }
    for (const NodeId id : branch) {
      place(id, last);
    }
  }

  std::vector<NodeId> order() const {
    std::vector<NodeId> nodes;
    nodes.reserve(order_.size());
    for (const auto& [position, id] : order_) {
      nodes.push_back(id);
    }
    return nodes;
  }

 private:
  void place(NodeId id, size_t position) {
    places_[id.index] = position;
    order_.emplace(position, id);
  }

  /// `result` and its ancestors, less those that were reached before, each after all that it reads.
  std::vector<NodeId> newly_needed(NodeId result) {
    std::vector<NodeId> found;
    std::vector<std::pair<NodeId, bool>> stack = {{result, false}};
    while (!stack.empty()) {
      const auto [id, is_ready] = stack.back();
      stack.pop_back();
      if (is_ready) found.push_back(id);
      if (places_[id.index]) continue;
      places_[id.index] = 0;
      stack.emplace_back(id, true);
      std::multimap<size_t, NodeId, std::greater<>> deepest_first;
      for (const NodeId earlier : predecessors(graph_, id)) {
        deepest_first.emplace(depths_[earlier.index], earlier);
      }
      const auto top = std::ssize(stack);
      for (const auto& [depth, earlier] : deepest_first) {
        stack.emplace_back(earlier, false);
      }
      std::reverse(stack.begin() + top, stack.end());
    }
    return found;
  }

  const Graph& graph_;
  const std::vector<size_t>& depths_;
  /// By the index of the node: nothing until the walk reaches it, and 0 until it is placed.
  std::vector<std::optional<size_t>> places_;
  /// Nodes of one position stay in the order in which they were placed.
  std::multimap<size_t, NodeId> order_;
};

}  // namespace

std::string outline_of(const Type& type) {
  std::string text(to_string(type.dtype));
  if (!type.shape) return text;
  for (const Dim& size : *type.shape) {
    text += size.is_number() ? fmt::format(",{}", size.number()) : ",?";
  }
  return text;
}

std::vector<size_t> node_signatures(const Graph& graph) {
  std::unordered_map<std::string, size_t> numbers;
  std::vector<size_t> signatures(graph.node_index_limit());
  for (const NodeId id : graph.nodes()) {
    signatures[id.index] =
        numbers.emplace(signature_of(graph, graph.node(id)), numbers.size()).first->second;
  }
  return signatures;
}

std::vector<NodeId> layer_order(const Graph& graph, const std::vector<NodeId>& nodes,
                                const std::vector<size_t>& signatures) {
  if (nodes.empty()) return {};
  const std::set<NodeId> shared = shared_by_layers(graph, nodes, signatures);
  const std::vector<size_t> depths = depths_of(graph, nodes, shared);
  Walk walk(graph, depths);
  std::vector<NodeId> leaves;
  for (const NodeId id : nodes) {
    if (shared.contains(id)) walk.append(id);
    if (is_leaf(graph, id)) leaves.push_back(id);
  }
  walk.append(std::ranges::max(leaves, {}, [&](NodeId id) { return depths[id.index]; }));
  for (const NodeId id : leaves) {
    walk.attach(id);
  }
  return walk.order();
}

}  // namespace mi::report
