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

/// The length of `present`, if it is `past` with more appended along one axis.
std::optional<Dim> extended_length(const Dims& past, const Dims& present) {
  for (size_t axis = 1; past.size() == present.size() && axis < past.size(); ++axis) {
    // Numbers differ along other axes for other reasons, as embeddings and logits do in width.
    if (past[axis].is_number() && axis + 2 != past.size()) continue;
    const Dim growth = present[axis] - past[axis];
    Dims extended = past;
    extended[axis] = present[axis];
    if (growth != 0 && growth.is_provably_nonnegative() && may_equal(extended, present))
      return present[axis];
  }
  return std::nullopt;
}

/// How many entries a key-value cache has after the run.
std::optional<Dim> find_cache_length(const Graph& graph) {
  const auto shape_of = [&](ValueId id) { return graph.value(id).type.shape.value_or(Dims()); };
  for (const ValueId output : graph.outputs()) {
    const Node& node = graph.producer(output);
    if (shape_of(output).size() < 3) continue;
    // Its past may also be a buffer with room to spare, so its shapes show no growth.
    if (node.op == "com.microsoft.GroupQueryAttention" && shape_of(node.input(3)).size() == 4)
      return shape_of(node.input(3))[2] + shape_of(node.input(0)).at(1);
    for (const ValueId input : graph.inputs()) {
      if (graph.value(input).type.dtype != graph.value(output).type.dtype) continue;
      if (auto length = extended_length(shape_of(input), shape_of(output))) return length;
    }
  }
  return std::nullopt;
}

bool is_mask(const Value& input) { return input.name.find("mask") != std::string::npos; }

class Finder {
 public:
  explicit Finder(const Graph& graph)
      : has_masks_(std::ranges::any_of(graph.inputs(),
                                       [&](ValueId id) { return is_mask(graph.value(id)); })) {}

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
    if (has_masks_ && !cache_length_) cache_length_ = find_cache_length(graph);
    return {};
  }

  /// Nothing in a shape need show that a mask covers the cache: some models only index it. One that
  /// is as long as an input of floats belongs to that, such as an encoder's states.
  void add_masks(const Graph& graph) {
    std::vector<ValueId> masks;
    std::vector<ValueId> floats;
    for (const ValueId id : graph.inputs()) {
      const Value& input = graph.value(id);
      if (is_mask(input)) {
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

  bool has_masks_;
  int depth_ = 0;
  std::optional<Dim> cache_length_;
};

}  // namespace

Result<std::vector<Condition>> find_conditions(Graph& graph) {
  Finder finder(graph);
  MI_TRY(finder.visit(graph));
  finder.add_masks(graph);
  return std::move(finder.conditions);
}

}  // namespace mi
