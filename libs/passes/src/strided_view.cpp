#include "strided_view.h"

#include <algorithm>
#include <ranges>

#include "mi/ops/inference.h"
#include "permutation.h"

namespace mi::passes {
namespace {

using Axis = StridedView::Axis;

constexpr std::string_view reshapes[] = {"Reshape", "Flatten", "Squeeze", "Unsqueeze"};
constexpr std::string_view movers[] = {"Transpose", "Split", "Slice", "Gather"};

StridedView whole(const Graph& graph, ValueId id) {
  const Dims& shape = *graph.value(id).type.shape;
  StridedView view{.source = id, .axes = std::vector<Axis>(shape.size())};
  Dim stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride = stride * shape[axis]) {
    if (shape[axis] != 1) view.axes[axis] = {{shape[axis], stride}};
  }
  return view;
}

Axis flattened(const std::vector<Axis>& axes) {
  Axis runs;
  for (const StridedView::Run& run : axes | std::views::join) {
    if (!runs.empty() && runs.back().stride == run.size * run.stride) {
      runs.back() = {runs.back().size * run.size, run.stride};
    } else {
      runs.push_back(run);
    }
  }
  return runs;
}

/// Deals the runs out again, from the innermost.
bool reshape(StridedView& view, const Dims& shape) {
  Axis runs = flattened(view.axes);
  view.axes.assign(shape.size(), {});
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (Dim wanted = shape[axis]; wanted != 1;) {
      if (runs.empty()) return false;
      StridedView::Run taken = runs.back();
      if (const std::optional<Dim> rest = exact_quotient(wanted, taken.size)) {
        runs.pop_back();
        wanted = *rest;
      } else if (const std::optional<Dim> left = exact_quotient(taken.size, wanted)) {
        runs.back() = {*left, taken.stride * wanted};
        taken.size = std::exchange(wanted, 1);
      } else {
        return false;
      }
      view.axes[axis].insert(view.axes[axis].begin(), taken);
    }
  }
  return runs.empty();
}

/// A negative start counts from the end.
bool narrow(StridedView& view, int64_t axis, const Dim& start, const Dim& length) {
  Axis& runs = view.axes[axis];
  if (runs.size() != 1) return false;
  const auto [size, stride] = runs.front();
  if (!size.is_number() || !start.is_number() || !length.is_number()) return false;
  const int64_t first = start.number() + (start.number() < 0 ? size.number() : 0);
  if (first < 0 || length.number() < 1 || first > size.number() - length.number()) return false;
  view.offset = view.offset + stride * first;
  runs = length == 1 ? Axis() : Axis{{length, stride}};
  return true;
}

bool slice(StridedView& view, const Graph& graph, const Node& node, const Dims& shape) {
  const auto only_entry = [&](size_t slot, int64_t otherwise) -> std::optional<int64_t> {
    if (!node.input(slot)) return otherwise;
    const std::optional<Ints> entries = integers_of(graph.value(node.input(slot)));
    return entries && entries->size() == 1 ? std::optional(entries->front()) : std::nullopt;
  };
  const std::optional<int64_t> start = only_entry(1, 0);
  const std::optional<int64_t> given_axis = only_entry(3, 0);
  if (!start || !given_axis || only_entry(4, 1) != 1) return false;
  const int64_t axis = positive_axis(*given_axis, std::ssize(shape));
  return narrow(view, axis, *start, shape[axis]);
}

/// Makes the view of a node's first input into that of its output `id`.
bool follow(StridedView& view, const Graph& graph, ValueId id) {
  const Node& node = graph.producer(id);
  const Dims& shape = *graph.value(id).type.shape;
  if (std::ranges::count(reshapes, node.op) > 0) return reshape(view, shape);
  view.is_copied = true;
  if (node.op == "Transpose") {
    view.axes = permuted(view.axes, permutation_of(graph, node));
    return true;
  }
  if (node.op == "Slice") return slice(view, graph, node, shape);
  const int64_t axis = positive_axis(node.attributes.integer("axis"), std::ssize(view.axes));
  if (node.op == "Gather") {
    const std::optional<Ints> index = integers_of(graph.value(node.input(1)));
    return index && index->size() == 1 && narrow(view, axis, index->front(), 1) &&
           reshape(view, shape);
  }
  Dim start = 0;
  for (auto part = node.outputs.begin(); *part != id; ++part) {
    if (rank_of(graph.value(*part)) != std::ssize(shape)) return false;
    start = start + graph.value(*part).type.shape->at(axis);
  }
  return narrow(view, axis, start, shape[axis]);
}

bool can_follow(const Graph& graph, const Node& node) {
  return (std::ranges::count(reshapes, node.op) > 0 || std::ranges::count(movers, node.op) > 0) &&
         is_rewritable(graph, node) && rank_of(graph.value(node.input(0))) > 0;
}

}  // namespace

std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  if (a == 0 || b == 0) return std::nullopt;
  const Dim quotient = floor_div(a, b);
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

StridedView trace_view(const Graph& graph, ValueId id) {
  constexpr size_t longest_path = 16;
  std::vector<ValueId> path{id};
  while (path.size() < longest_path && can_follow(graph, graph.producer(path.back()))) {
    path.push_back(graph.producer(path.back()).input(0));
  }
  while (true) {
    StridedView view = whole(graph, path.back());
    path.pop_back();
    if (std::all_of(path.rbegin(), path.rend(),
                    [&](ValueId next) { return follow(view, graph, next); }))
      return view;
  }
}

}  // namespace mi::passes
