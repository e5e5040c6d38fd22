#include "mi/runtime/state_link.h"

#include <algorithm>
#include <utility>

#include "mi/ops/caches.h"

namespace mi {

Status add_state_link(const Graph& graph, StateLink link, std::vector<StateLink>& links) {
  const Value& output = graph.value(graph.outputs()[link.output]);
  const Value& input = graph.value(graph.inputs()[link.input]);
  const Type& from = output.type;
  const Type& to = input.type;
  const bool are_known = from.dtype != DataType::undefined && to.dtype != DataType::undefined;
  if ((are_known && from.dtype != to.dtype) ||
      (from.shape && to.shape && from.shape->size() != to.shape->size())) {
    return invalid("the output \"{}\" is {}, but the input \"{}\" expects {}", output.name, from,
                   input.name, to);
  }
  if (std::ranges::count(links, link.input, &StateLink::input) > 0) {
    return usage_error("another output already feeds the input \"{}\"", input.name);
  }
  links.push_back(link);
  return {};
}

std::optional<size_t> Growth::likeliest_axis() const {
  if (!shown.empty()) return shown.front();
  if (!open.empty() && open.back() > 0) return open.back();
  return std::nullopt;
}

Growth growth_of(const Graph& graph, StateLink link) {
  const ValueId past = graph.inputs()[link.input];
  const ValueId present = graph.outputs()[link.output];
  const std::optional<Dims>& before = graph.value(past).type.shape;
  const std::optional<Dims>& after = graph.value(present).type.shape;
  const std::optional<int64_t> appended = cache_axis(graph, past, present);
  Growth growth;
  for (size_t axis = 0; before && axis < before->size(); ++axis) {
    const Dim& size = (*before)[axis];
    const Dim next = after ? (*after)[axis] : Dim::unknown();
    const Dim gain = next - size;
    if (size.is_number() || next.is_number() || gain == 0) continue;
    const bool grows =
        (appended && std::cmp_equal(*appended, axis)) || gain.is_provably_nonnegative();
    (grows ? growth.shown : growth.open).push_back(axis);
  }
  return growth;
}

}  // namespace mi
