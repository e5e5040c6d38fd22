#include "mi/ops/caches.h"

#include <algorithm>

#include "mi/ops/operator.h"

namespace mi {
namespace {

/// The slot in which the producer of `present` takes `past`, if it appends to that input.
std::optional<size_t> appended_slot(const Graph& graph, ValueId past, ValueId present) {
  const Node& node = graph.producer(present);
  const Appending& appends = traits_of(node.op).appends;
  for (size_t i = 0; i < appends.count; ++i) {
    const size_t slot = appends.first_input + i;
    if (node.input(slot) == past && node.output(appends.first_output + i) == present) return slot;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> appended_axis(const Graph& graph, ValueId past, ValueId present) {
  const std::optional<Dims>& shape = graph.value(past).type.shape;
  if (!shape || !appended_slot(graph, past, present)) return std::nullopt;
  const Node& node = graph.producer(present);
  const std::optional<int64_t> axis = traits_of(node.op).appends.axis;
  return axis ? *axis : positive_axis(node.attributes.integer("axis"), std::ssize(*shape));
}

std::optional<int64_t> cache_axis(const Graph& graph, ValueId past, ValueId present) {
  const Value& before = graph.value(past);
  const Value& after = graph.value(present);
  const std::optional<int64_t> axis = appended_axis(graph, past, present);
  if (!axis || before.is_output) return std::nullopt;
  // Any other type would be converted on its way into attention.
  if (before.type.dtype != DataType::float32) return std::nullopt;

  const int64_t rank = std::ssize(*before.type.shape);
  const auto may_read_past = [&](const Use& use) {
    return (use.node == after.producer && use.slot == appended_slot(graph, past, present)) ||
           traits_of(graph.node(use.node).op).measures;
  };
  const auto may_read_present = [&](const Use& use) {
    const Traits& reader = traits_of(graph.node(use.node).op);
    return reader.measures ||
           (rank == 4 && (use.slot == 1 || use.slot == 2) && reader.reads_caches);
  };
  if (!std::ranges::all_of(before.uses, may_read_past) ||
      !std::ranges::all_of(after.uses, may_read_present))
    return std::nullopt;
  return axis;
}

}  // namespace mi
