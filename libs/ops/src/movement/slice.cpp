#include <algorithm>
#include <limits>

#include "mi/core/arithmetic.h"
#include "mi/ops/operator.h"
#include "movement/region.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

enum Input : size_t { data, starts, ends, axes, steps };

/// A longer step takes one element all the same, and would overflow.
int64_t bounded(int64_t step) { return std::clamp(step, -max_elements, max_elements); }

struct Selection {
  int64_t first;
  int64_t length;
};

Selection select(int64_t size, int64_t start, int64_t end, int64_t step) {
  if (size == 0) return {0, 0};
  const int64_t last = step > 0 ? size : size - 1;
  const int64_t first = std::clamp<int64_t>(positive_axis(start, size), 0, last);
  const int64_t stop = std::clamp<int64_t>(positive_axis(end, size), step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? stop - first : first - stop;
  return {first, ceil_div(std::max<int64_t>(distance, 0), std::abs(step))};
}

/// ONNX writes "to the end" as the largest integer, of 32 bits or of 64.
constexpr int64_t far = std::numeric_limits<int32_t>::max();

/// A bound of a forward slice as a position in the axis, clamped.
Dim position_of(const Dim& bound, const Dim& size) {
  if (bound.is_number() && !size.is_number() && bound.number() >= far) return size;
  if (bound.is_number() && !size.is_number() && bound.number() <= -far) return 0;
  if (bound == size || bound == 0) return bound;
  if (is_less(bound, 0) == 0) return smaller(bound, size);
  if (is_less(bound, 0) == 1) return size - smaller(bound * -1, size);
  return any_integer();
}

Dim forward_distance(const Dim& size, const Dim& start, const Dim& end) {
  const Dim first = position_of(start, size);
  const Dim stop = position_of(end, size);
  // Clamping keeps the order of two bounds that count from the same side.
  const bool same_side = is_less(start, 0).is_number() && is_less(start, 0) == is_less(end, 0);
  const bool ordered = first == 0 || stop == size || (same_side && is_less(end, start) == 0);
  return ordered ? stop - first : larger(stop - first, 0);
}

Dim sliced_size(const Dim& size, const Dim& start, const Dim& end, const Dim& stride) {
  if (!stride.is_number()) return Dim::unknown();
  const int64_t step = bounded(stride.number());
  if (size.is_number() && start.is_number() && end.is_number()) {
    return select(size.number(), start.number(), end.number(), step).length;
  }
  const bool reverses_all = (start == -1 || position_of(start, size) == size) && end.is_number() &&
                            end.number() <= -far && !size.is_number();
  if (step < 0 && !reverses_all) return Dim::unknown();
  const Dim distance = step < 0 ? size : forward_distance(size, start, end);
  return as_size(floor_quotient(distance + std::abs(step) - 1, std::abs(step)));
}

/// One of the lists of bounds, which must have `count` entries.
Result<Dims> bounds_input(Inference& node, Input input, std::string_view name, size_t count) {
  if (!node.has_input(input)) return Dims(count, 1);
  MI_ASSIGN(std::optional<Dims> list, list_input(node, input, name));
  if (!list) std::ranges::generate(list.emplace(count), any_integer);
  if (list->size() == count) return *std::move(list);
  return invalid("\"{}\" has {} entries for {} axes", name, list->size(), count);
}

Status infer_slice(Inference& node) {
  MI_ASSIGN(const std::optional<Dims> entries, node.has_input(axes)
                                                   ? list_input(node, axes, "axes")
                                                   : list_input(node, starts, "starts"));
  std::optional<std::vector<int64_t>> listed;
  if (entries) listed = node.has_input(axes) ? numbers_of(*entries) : first_axes(entries->size());
  if (!listed) {
    for (const Input input : {starts, ends, steps}) {
      node.data(input);  // Asks for all the bounds at once.
    }
    node.set_shape(0, unknown_sizes(node.rank(data)));
    return {};
  }

  MI_ASSIGN(const auto sliced, checked_axes(*listed, node.rank(data)));
  MI_ASSIGN(const Dims start, bounds_input(node, starts, "starts", sliced.size()));
  MI_ASSIGN(const Dims end, bounds_input(node, ends, "ends", sliced.size()));
  MI_ASSIGN(const Dims step, bounds_input(node, steps, "steps", sliced.size()));
  Dims shape = node.shape(data);
  for (size_t i = 0; i < sliced.size(); ++i) {
    if (step[i] == 0) return invalid("the step along axis {} is zero", sliced[i]);
    shape[sliced[i]] = sliced_size(shape[sliced[i]], start[i], end[i], step[i]);
  }
  node.set_shape(0, std::move(shape));
  return {};
}

Status forward_slice(Call& call) {
  const Tensor& x = call.input(data);
  Tensor& y = call.output(0);
  const auto entry = [&](Input input, int64_t i, int64_t fallback = 0) {
    return call.has_input(input) ? call.input(input).data<int64_t>()[i] : fallback;
  };
  Walk from{x.shape().strides()};
  for (int64_t i = 0; i < call.input(starts).size(); ++i) {
    const int64_t axis = entry(axes, i, i);
    const int64_t step = bounded(entry(steps, i, 1));
    const Selection selection = select(x.dim(axis), entry(starts, i), entry(ends, i), step);
    from.start += selection.first * from.strides[axis];
    if (selection.length > 1) from.strides[axis] *= step;
  }
  copy_region(call, y.shape(), x, from, y);
  return {};
}

/// A slice that keeps the size of an axis leaves it alone, unless it steps backwards.
batching::Answer slice_batch_axis(const batching::Question& node) {
  const auto axes = node.numbers(3);
  const auto steps = node.numbers(4);
  if (node.input != 0 || !axes || !steps) return {};
  const std::optional<size_t> place = node.place_in(*axes);
  return batching::answer_if(!place || *place >= steps->size() || (*steps)[*place] > 0, node.axis);
}

MI_REGISTER_OPERATOR({
    .name = "Slice",
    .signature = "(x: T, starts: int64, ends: int64, axes: int64?, steps: int64?) -> (y: T)",
    .types = "T: tensor",
    .infer = infer_slice,
    .forward = forward_slice,
    .traits = {.rearranges = true,
               .batch = {.axis = slice_batch_axis,
                         .keeps_bits = batching::always,
                         .sizes_input = 2}},
});

}  // namespace
}  // namespace mi
