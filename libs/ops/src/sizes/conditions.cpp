#include "sizes/conditions.h"

#include <algorithm>

#include "mi/graph/order.h"
#include "mi/ops/implied_sizes.h"
#include "mi/ops/infer.h"

namespace mi {
namespace {

Dims sizes_of(const Graph& graph, std::span<const ValueId> ids) {
  Dims sizes;
  for (const ValueId id : ids) {
    const std::optional<Dims>& shape = graph.value(id).type.shape;
    if (shape) sizes.insert(sizes.end(), shape->begin(), shape->end());
  }
  return sizes;
}

/// The length of an output that is an input of heads with more appended: a key-value cache.
std::optional<Dim> find_cache_length(const Graph& graph) {
  for (const ValueId output : graph.outputs()) {
    const Dims present = graph.value(output).type.shape.value_or(Dims());
    for (size_t axis = 1; present.size() > 2 && axis < present.size(); ++axis) {
      if (present[axis].is_number() || present[axis].symbol_name()) continue;
      const auto is_past = [&](ValueId input) {
        const std::optional<Dims>& past = graph.value(input).type.shape;
        if (!past || past->size() != present.size() || !(*past)[axis].symbol_name()) return false;
        const Dim growth = present[axis] - (*past)[axis];
        return growth.is_provably_nonnegative() &&
               std::ranges::count(symbols_in(growth), (*past)[axis]) == 0;
      };
      if (std::ranges::any_of(graph.inputs(), is_past)) return present[axis];
    }
  }
  return std::nullopt;
}

class Finder {
 public:
  Status visit(Graph& graph) {
    const Dims declared = sizes_of(graph, graph.inputs());
    MI_ASSIGN(const std::vector<Equation> equations, settle_input_sizes(graph));
    const Dims settled = sizes_of(graph, graph.inputs());
    // What a body has settled, the graph around it has yet to hear of.
    for (size_t i = 0; depth_ > 0 && i < declared.size(); ++i) {
      add({declared[i] - settled[i]});
    }
    MI_ASSIGN(const std::vector<NodeId> order, topological_order(graph));
    for (const NodeId id : order) {
      visit(graph, graph.node(id));
    }
    for (const auto& [left, right] : equations) {
      add({left - right});
    }
    if (!cache_length_) cache_length_ = find_cache_length(graph);
    return {};
  }

  /// Nothing in a shape need show that a mask covers the cache: some models only index it. One that
  /// is as long as an input of floats belongs to that, such as an encoder's states.
  void add_masks(const Graph& graph) {
    std::vector<ValueId> masks;
    std::vector<ValueId> floats;
    for (const ValueId id : graph.inputs()) {
      const Value& input = graph.value(id);
      if (input.name.find("mask") != std::string::npos) {
        masks.push_back(id);
      } else if (is_floating(input.type.dtype)) {
        floats.push_back(id);
      }
    }
    const Dims taken = sizes_of(graph, floats);
    for (const ValueId mask : masks) {
      const Dims shape = graph.value(mask).type.shape.value_or(Dims());
      if (cache_length_ && shape.size() > 1 &&
          std::ranges::count(taken, shape.back().symbol_name(), &Dim::symbol_name) == 0)
        add({shape.back() - *cache_length_});
    }
  }

  std::vector<Condition> conditions;

 private:
  void visit(const Graph& graph, const Node& node) {
    if (const Graph* branch = node.attributes.body("then_branch")) {
      Graph body = branch->clone();
      for (size_t i = 0; i < body.inputs().size(); ++i) {
        static_cast<void>(body.set_fact(body.inputs()[i], graph.value(node.input(i + 1))));
      }
      ++depth_;
      static_cast<void>(visit(body));  // A branch that fails asks for nothing.
      --depth_;
    }
    // A slice may well be empty, but a window has to fit at least once.
    if (find_operator(node.op)->traits.rearranges) return;
    const Dims known = sizes_of(graph, node.inputs);
    for (const Dim& size : sizes_of(graph, node.outputs)) {
      if (!size.is_number() && std::ranges::count(known, size) == 0) add({size - 1, false});
    }
  }

  /// Layers repeat their conditions, so a deep model has few that differ.
  void add(Condition condition) {
    constexpr size_t most_conditions = 512;
    const auto is_same = [&](const Condition& other) {
      return other.is_exact == condition.is_exact && other.excess == condition.excess;
    };
    if (!condition.excess.is_number() && conditions.size() < most_conditions &&
        std::ranges::none_of(conditions, is_same))
      conditions.push_back(std::move(condition));
  }

  int depth_ = 0;
  std::optional<Dim> cache_length_;
};

}  // namespace

Result<std::vector<Condition>> find_conditions(Graph& graph) {
  Finder finder;
  MI_TRY(finder.visit(graph));
  finder.add_masks(graph);
  return std::move(finder.conditions);
}

}  // namespace mi
