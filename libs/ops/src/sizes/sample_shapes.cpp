// Chooses the least sizes that meet a graph's conditions, by working those out on numbers.
#include <algorithm>
#include <map>

#include "mi/graph/input_sizes.h"
#include "mi/ops/implied_sizes.h"
#include "mi/ops/infer.h"
#include "sizes/conditions.h"

namespace mi {
namespace {

constexpr int64_t largest_size = 1 << 24;

bool has_axes(const Type& type) { return type.shape && !is_container(type.dtype); }

/// Gives a symbol to each free axis that has none. False if no axis is free.
bool name_free_axes(Graph& graph) {
  bool has_free_axis = false;
  for (const ValueId id : graph.inputs()) {
    Type type = graph.value(id).type;
    for (size_t axis = 0; has_axes(type) && axis < type.shape->size(); ++axis) {
      Dim& dim = (*type.shape)[axis];
      has_free_axis |= !dim.is_number();
      if (!dim.is_number() && !dim.symbol_name())
        dim = Dim::symbol(fmt::format("{}[{}]", graph.value(id).name, axis));
    }
    static_cast<void>(graph.set_fact(id, {std::move(type)}));
  }
  return has_free_axis;
}

class Sampler {
 public:
  Sampler(const Graph& graph, std::span<const Tensor> given) : graph_(graph) {
    std::map<std::string, int64_t> given_sizes;
    for_free_axes([&](size_t input, const Dims& shape, size_t axis) {
      if (given.empty() || !given[input].defined() || given[input].rank() != std::ssize(shape))
        return;
      const int64_t size = given[input].dim(static_cast<int64_t>(axis));
      axes_.insert({shape[axis], {size, true}});
      given_sizes.emplace(*shape[axis].symbol_name(), size);
    });
    std::map<std::string, int64_t> first_sizes;
    for_free_axes([&](size_t, const Dims& shape, size_t axis) {
      const std::string name = *shape[axis].symbol_name();
      const int64_t own = sample_size(shape, axis);
      const int64_t size = given_sizes.contains(name)
                               ? given_sizes[name]
                               : std::max(own, first_sizes.emplace(name, own).first->second);
      axes_.insert({shape[axis], {size, false, axis == 0 && shape.size() > 1}});
    });
  }

  /// Changes sizes to meet a condition, if that can be done without failing an earlier one.
  void meet(const Condition& condition) {
    met_.push_back(&condition);
    if (holds(condition)) return;
    for (const int64_t least : {1, 0}) {
      for (const Dims& group : groups_for(condition)) {
        const Axes before = axes_;
        search(group, condition, least);
        if (std::ranges::all_of(met_, [&](const Condition* met) { return holds(*met); })) return;
        axes_ = before;
      }
    }
    met_.pop_back();
  }

  /// For what no condition shows, such as the elements that a TopK needs.
  void grow_until_accepted() {
    if (is_accepted()) return;
    const Axes before = axes_;
    constexpr int most_doublings = 10;
    for (int doubling = 0; doubling < most_doublings; ++doubling) {
      for (auto& [symbol, axis] : axes_) {
        if (!axis.is_given && !axis.is_batch) axis.size *= 2;
      }
      if (is_accepted()) return;
    }
    axes_ = before;
  }

  Dim operator()(const Dim& symbol) const {
    const auto found = axes_.find(symbol);
    return found != axes_.end() ? found->second.size : symbol;
  }

 private:
  struct Axis {
    int64_t size;
    bool is_given;
    bool is_batch = false;
  };
  using Axes = std::map<Dim, Axis, SymbolOrder>;

  void for_free_axes(FunctionRef<void(size_t input, const Dims& shape, size_t axis)> visit) const {
    for (size_t input = 0; input < graph_.inputs().size(); ++input) {
      const Type& type = graph_.value(graph_.inputs()[input]).type;
      for (size_t axis = 0; has_axes(type) && axis < type.shape->size(); ++axis) {
        if (!(*type.shape)[axis].is_number()) visit(input, *type.shape, axis);
      }
    }
  }

  bool holds(const Condition& condition) const {
    const Dim excess = substituted(condition.excess, *this);
    return excess == 0 || (!condition.is_exact && excess.is_number() && excess.number() > 0);
  }

  /// The sets of symbols to try changing as one: all of the condition's, as the sides of an image
  /// are; all with one name; each alone.
  std::vector<Dims> groups_for(const Condition& condition) const {
    Dims free = symbols_in(condition.excess);
    std::erase_if(free,
                  [&](const Dim& dim) { return !axes_.contains(dim) || axes_.at(dim).is_given; });
    const auto namesakes_of = [&](const Dims& symbols) {
      Dims group;
      for (const auto& [symbol, axis] : axes_) {
        if (!axis.is_given && !axis.is_batch &&
            std::ranges::count(symbols, symbol.symbol_name(), &Dim::symbol_name) > 0)
          group.push_back(symbol);
      }
      return group;
    };
    std::vector<Dims> groups{namesakes_of(free)};
    for (const Dim& symbol : free) {
      groups.push_back(namesakes_of({symbol}));
    }
    for (const Dim& symbol : free) {
      groups.push_back({symbol});
    }
    return groups;
  }

  /// Gives a group the least size at which the excess reaches zero.
  void search(const Dims& group, const Condition& condition, int64_t least) {
    const auto excess_at = [&](int64_t size) {
      for (const Dim& symbol : group) {
        axes_.at(symbol).size = size;
      }
      const Dim excess = substituted(condition.excess, *this);
      return excess.is_number() ? excess.number() : -1;
    };
    const bool falls = condition.is_exact && excess_at(least) > 0;
    int64_t most = largest_size;
    while (least < most) {
      // Small sizes are the likely ones, and large ones may overflow.
      const int64_t size = std::min(2 * least, (least + most) / 2);
      if (falls ? excess_at(size) <= 0 : excess_at(size) >= 0) {
        most = size;
      } else {
        least = size + 1;
      }
    }
    excess_at(least);
  }

  bool is_accepted() const {
    Graph sample = graph_.clone();
    return substitute_input_sizes(sample, *this).ok() && infer_graph(sample).ok();
  }

  const Graph& graph_;
  Axes axes_;
  std::vector<const Condition*> met_;
};

}  // namespace

std::vector<std::optional<Dims>> sample_input_shapes(const Graph& graph,
                                                     std::span<const Tensor> given) {
  Graph sample = graph.clone();
  if (name_free_axes(sample)) {
    // A graph that does not infer still gets sizes, and whoever runs it reports why.
    const Result<std::vector<Condition>> conditions = find_conditions(sample);
    Sampler sampler(sample, given);
    if (conditions.ok()) {
      std::ranges::for_each(*conditions, [&](const Condition& each) { sampler.meet(each); });
      sampler.grow_until_accepted();
    }
    static_cast<void>(substitute_input_sizes(sample, sampler));
  }
  std::vector<std::optional<Dims>> shapes;
  for (const ValueId id : sample.inputs()) {
    const Type& type = sample.value(id).type;
    shapes.push_back(has_axes(type) ? type.shape : std::nullopt);
  }
  return shapes;
}

}  // namespace mi
