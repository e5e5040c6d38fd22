#include "repeats.h"

#include <algorithm>
#include <map>

#include "layer_order.h"

namespace mi::report {
namespace {

/// In nodes. The search takes this many steps for each node that is in no repeat.
constexpr size_t longest_layer = 2000;
constexpr size_t least_saving = 3;

class Search {
 public:
  Search(const Graph& graph, const std::vector<NodeId>& order,
         const std::vector<size_t>& signatures)
      : graph_(graph), order_(order), positions_(graph.node_index_limit()) {
    for (size_t position = 0; position < order.size(); ++position) {
      positions_[order[position].index] = position;
      signatures_.push_back(signatures[order[position].index]);
    }
  }

  /// The repeat that saves most of those that begin at `start`.
  Repeat best_at(size_t start) const {
    Repeat best;
    const size_t remaining = order_.size() - start;
    for (size_t length = 1; length <= std::min(longest_layer, remaining / 2); ++length) {
      if (remaining - length <= best.saving()) break;
      if (signatures_[start] != signatures_[start + length]) continue;
      const Repeat repeat = measure(start, length);
      if (repeat.saving() > best.saving()) best = repeat;
    }
    return best;
  }

  /// Layers can often be cut at several places, as before or after a normalisation. This moves the
  /// cut to where the fewest tensors cross it, which is where the model's author would have it.
  Repeat with_narrowest_cut(const Repeat& earliest) const {
    Repeat best = earliest;
    for (size_t start = earliest.start + 1; start < earliest.start + earliest.length; ++start) {
      const Repeat moved = measure(start, earliest.length);
      if (moved.count >= best.count && carried(moved).size() <= carried(best).size()) {
        best = moved;
      }
    }
    return best;
  }

 private:
  const Node& node_at(size_t position) const { return graph_.node(order_[position]); }

  bool is_made_in(ValueId id, size_t start, size_t length) const {
    const NodeId producer = graph_.value(id).producer;
    return producer && positions_[producer.index] >= start &&
           positions_[producer.index] < start + length;
  }

  size_t output_slot(ValueId id) const {
    const std::vector<ValueId>& outputs = graph_.producer(id).outputs;
    return std::ranges::find(outputs, id) - outputs.begin();
  }

  /// Whether `next` is to a layer what `value`, which the node at `position` reads, is to the one
  /// before it.
  bool correspond(size_t position, ValueId value, ValueId next, const Repeat& repeat) const {
    const NodeId producer = graph_.value(value).producer;
    const bool is_from_outside = !is_made_in(value, repeat.start, order_.size());
    if (value == next) return is_from_outside;
    if (!graph_.value(next).producer) return !producer;
    // The first layer reads from outside what the second reads from the first.
    if (is_from_outside) {
      return position < repeat.start + repeat.length &&
             is_made_in(next, repeat.start, repeat.length);
    }
    return is_made_in(next, positions_[producer.index] + repeat.length, 1) &&
           output_slot(value) == output_slot(next);
  }

  bool recurs(size_t position, const Repeat& repeat) const {
    const size_t next = position + repeat.length;
    return next < order_.size() && signatures_[position] == signatures_[next] &&
           std::ranges::equal(
               node_at(position).inputs, node_at(next).inputs,
               [&](ValueId a, ValueId b) { return correspond(position, a, b, repeat); });
  }

  Repeat measure(size_t start, size_t length) const {
    Repeat repeat = {start, length};
    const auto is_from_first = [&](ValueId id) { return is_made_in(id, start, length); };
    if (!recurs(start, repeat) ||
        std::ranges::none_of(node_at(start + length).inputs, is_from_first)) {
      return repeat;
    }
    size_t matched = 1;
    while (recurs(start + matched, repeat))
      ++matched;
    if (matched >= length && !carried(repeat).empty()) repeat.count += matched / length;
    return repeat;
  }

  /// For each tensor that the second layer reads from the first, what the first reads in its place.
  /// Nothing if that is not always the same tensor.
  std::map<ValueId, ValueId> carried(const Repeat& repeat) const {
    std::map<ValueId, ValueId> entering;
    for (size_t position = repeat.start; position < repeat.start + repeat.length; ++position) {
      const std::vector<ValueId>& first = node_at(position).inputs;
      const std::vector<ValueId>& second = node_at(position + repeat.length).inputs;
      for (size_t slot = 0; slot < first.size(); ++slot) {
        if (!is_made_in(second[slot], repeat.start, repeat.length)) continue;
        if (entering.emplace(second[slot], first[slot]).first->second != first[slot]) return {};
      }
    }
    return entering;
  }

  const Graph& graph_;
  const std::vector<NodeId>& order_;
  /// By the index of the node.
  std::vector<size_t> positions_;
  /// By position.
  std::vector<size_t> signatures_;
};

}  // namespace

Layers find_repeats(const Graph& graph, const std::vector<NodeId>& nodes) {
  const std::vector<size_t> signatures = node_signatures(graph);
  Layers layers = {layer_order(graph, nodes, signatures)};
  const Search search(graph, layers.order, signatures);
  for (size_t start = 0; start < layers.order.size();) {
    const Repeat repeat = search.best_at(start);
    if (repeat.saving() < least_saving) {
      ++start;
      continue;
    }
    start = layers.repeats.emplace_back(search.with_narrowest_cut(repeat)).end();
  }
  return layers;
}

}  // namespace mi::report
