// Concat and Split.
#include <algorithm>

#include "mi/ops/caches.h"
#include "mi/ops/operator.h"
#include "movement/region.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

Status infer_concat(Inference& node) {
  MI_ASSIGN(const int64_t axis, checked_axis(node.attributes().integer("axis"), node.rank(0)));
  Dims shape = node.shape(0);
  for (size_t input = 1; input < node.input_count(); ++input) {
    Dims part = node.shape(input);
    const Dim length = part.size() == shape.size() ? std::exchange(part[axis], shape[axis]) : 0;
    if (!may_equal(part, shape)) {
      return invalid("cannot join {} and {} along axis {}: the other sizes must match",
                     node.shape(0), node.shape(input), axis);
    }
    std::ranges::transform(shape, part, shape.begin(), better_known);
    shape[axis] = shape[axis] + length;
  }
  node.set_shape(0, std::move(shape));
  return {};
}

Status forward_concat(Call& call) {
  const int64_t axis = axis_of(call);
  Tensor* const cache = cache_storage(call, 0);  // It holds the first part already.
  Tensor& whole = cache != nullptr ? *cache : call.output(0);
  Walk to{around_axis(whole.shape(), axis).strides()};
  for (size_t slot = 0; slot < call.input_count(); ++slot) {
    const Shape part = around_axis(call.input(slot).shape(), axis);
    if (slot > 0 || cache == nullptr) {
      copy_region(call, part, call.input(slot), {part.strides()}, whole, to);
    }
    to.start += part[1] * part[2];
  }
  return {};
}

batching::Answer joined_batch_axis(const batching::Question& node) {
  return batching::answer_if(node.axis != node.own_axis(), node.axis);
}

MI_REGISTER_OPERATOR({
    .name = "Concat",
    .signature = "(first: T, others: T...) -> (y: T)",
    .types = "T: tensor",
    .attributes = "axis: int",
    .infer = infer_concat,
    .forward = forward_concat,
    .traits = {.rearranges = true,
               .batch = {.axis = joined_batch_axis, .keeps_bits = batching::always},
               .appends = {.count = 1}},
});

/// Equal parts, except that the last may be shorter.
Dims even_lengths(const Dim& total, int64_t count) {
  Dims lengths(count, as_size(floor_quotient(total + count - 1, count)));
  lengths.back() = total - lengths.front() * (count - 1);
  return lengths;
}

Result<Dims> split_lengths(Inference& node, const Dim& total) {
  const auto count = static_cast<int64_t>(node.output_count());
  const Attributes& attributes = node.attributes();
  if (attributes.has("num_outputs")) {
    if (node.has_input(1)) return invalid("\"split\" and \"num_outputs\" exclude each other");
    if (attributes.integer("num_outputs") != count) {
      return invalid("\"num_outputs\" is {}, but there are {} outputs",
                     attributes.integer("num_outputs"), count);
    }
  }
  if (!node.has_input(1)) return even_lengths(total, count);
  if (!may_equal(node.shape(1), Dims{count})) {
    return invalid("\"split\" has shape {}, but there are {} outputs", node.shape(1), count);
  }
  const std::optional<Dims> lengths = node.symbols(1);
  return lengths ? *lengths : unknown_sizes(count);
}

Status infer_split(Inference& node) {
  MI_ASSIGN(const int64_t axis, checked_axis(node.attributes().integer("axis"), node.rank(0)));
  const Dim& total = node.dim(0, axis);
  MI_ASSIGN(const Dims lengths, split_lengths(node, total));
  Dims shape = node.shape(0);
  Dim sum = 0;
  bool possible = true;
  for (size_t output = 0; output < lengths.size(); ++output) {
    const Dim& length = lengths[output];
    possible &= is_less(length, 0) != 1 && is_less(max_elements, length) != 1;
    sum = sum + length;
    shape[axis] = as_size(length);
    node.set_shape(output, shape);
  }
  if (possible && may_equal(sum, total)) return {};
  return invalid("cannot split axis {} of {} into the lengths {}", axis, node.shape(0), lengths);
}

Status forward_split(Call& call) {
  const int64_t axis = axis_of(call);
  Walk from{around_axis(call.input(0).shape(), axis).strides()};
  for (size_t slot = 0; slot < call.output_count(); ++slot) {
    const Shape part = around_axis(call.output(slot).shape(), axis);
    copy_region(call, part, call.input(0), from, call.output(slot));
    from.start += part[1] * part[2];
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Split",
    .signature = "(x: T, split: int64?) -> (first: T, others: T...)",
    .types = "T: tensor",
    .attributes = "axis: int = 0; num_outputs: int?",
    .infer = infer_split,
    .forward = forward_split,
    .traits = {.rearranges = true,
               .batch = {.axis = joined_batch_axis, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
