#include <algorithm>
#include <cmath>

#include "graph_nodes/kinds.h"
#include "mi/kernels/strided_copy.h"
#include "mi/ops/operator.h"

namespace mi {
namespace {

/// Refuses a region that reaches outside a tensor of this shape.
Status check_bounds(const Shape& region, int64_t offset, std::span<const int64_t> strides,
                    const Dims& shape) {
  if (std::ssize(strides) != region.rank()) {
    return invalid("a region of {} needs {} strides, not {}", region, region.rank(),
                   strides.size());
  }
  if (region.element_count() == 0) return {};
  // No sum overflows a double, and each one that is inside a tensor is exact.
  double lowest = offset;
  double highest = offset;
  for (int axis = 0; axis < region.rank(); ++axis) {
    if (std::abs(static_cast<double>(strides[axis])) > max_elements)
      return invalid("a stride is too large");
    (strides[axis] < 0 ? lowest : highest) +=
        static_cast<double>(strides[axis]) * (region[axis] - 1);
  }
  const Dim size = product(shape);
  if (lowest >= 0 && (!size.is_number() || highest < size.number())) return {};
  return invalid("a region from element {} to {} is outside a tensor of {}", lowest, highest,
                 shape);
}

/// Whether each axis steps over all that the axes with smaller strides cover.
bool writes_each_once(const Shape& region, std::span<const int64_t> strides) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < region.rank(); ++axis) {
    if (region[axis] > 1) axes.emplace_back(strides[axis], region[axis]);
  }
  std::ranges::sort(axes);
  double covered = 1;
  for (const auto& [stride, size] : axes) {
    if (stride < covered) return false;
    covered += static_cast<double>(stride) * (size - 1);
  }
  return true;
}

Status infer_destination(Inference& node) {
  const Attributes& attributes = node.attributes();
  if (!is_numeric(node.dtype(0))) return unsupported("it needs numbers, not {}", node.dtype(0));
  node.set_shape(0, node.shape(0));
  if (!attributes.has("region")) return {};
  MI_ASSIGN(const Shape region, Shape::checked(attributes.integers("region")));
  const std::span<const int64_t> strides = attributes.integers("strides");
  MI_TRY(check_bounds(region, attributes.integer("offset"), strides, node.shape(0))
             .context("destination"));
  if (region.element_count() == 0 || writes_each_once(region, strides)) return {};
  return invalid("the destination's strides {} are negative or overlap", Shape(strides));
}

/// Makes output 0 a version of input 0 in which the region, or else everything, is from `source`.
Status write_region(Call& call, const Tensor& source, int64_t source_offset,
                    const Shape* source_strides) {
  Tensor& output = call.output(0);
  const Attributes& attributes = call.attributes();
  const bool is_whole = !attributes.has("region");
  if (!is_whole && output.data() != call.input(0).data()) MI_TRY(copy_first_input(call));
  const Shape region = is_whole ? Shape{output.size()} : Shape(attributes.integers("region"));
  if (region.element_count() == 0) return {};
  const int64_t size = size_of(output.dtype());
  kernels::copy({region, size, source.data() + source_offset * size,
                 source_strides != nullptr ? *source_strides : Shape::filled(region.rank(), 0),
                 output.mutable_data() + (is_whole ? 0 : attributes.integer("offset") * size),
                 is_whole ? Shape{1} : Shape(attributes.integers("strides"))},
                call.kernels(), call.pool());
  return {};
}

Status infer_copy(Inference& node) {
  MI_TRY(infer_destination(node));
  const Attributes& attributes = node.attributes();
  return check_bounds(Shape(attributes.integers("region")), attributes.integer("source_offset"),
                      attributes.integers("source_strides"), node.shape(1))
      .context("source");
}

Status forward_copy(Call& call) {
  const Shape strides(call.attributes().integers("source_strides"));
  return write_region(call, call.input(1), call.attributes().integer("source_offset"), &strides);
}

MI_REGISTER_OPERATOR({
    .name = node_kinds::copy,
    .signature = "(destination: T, source: T) -> (result: T)",
    .types = "T: tensor",
    .attributes =
        "region: ints; offset: int; strides: ints; source_offset: int; source_strides: ints",
    .infer = infer_copy,
    .forward = forward_copy,
    .traits = {.overwrites = 0, .internal = true},
});

Status infer_fill(Inference& node) {
  const Tensor& value = *node.attributes().tensor("value");
  if (value.defined() && value.size() == 1 && value.dtype() == node.dtype(0))
    return infer_destination(node);
  return invalid("its value must be one {}, but is {}", node.dtype(0), describe(value));
}

MI_REGISTER_OPERATOR({
    .name = node_kinds::fill,
    .signature = "(destination: T) -> (result: T)",
    .types = "T: tensor",
    .attributes = "value: tensor; region: ints?; offset: int = 0; strides: ints?",
    .infer = infer_fill,
    .forward =
        [](Call& call) {
          return write_region(call, *call.attributes().tensor("value"), 0, nullptr);
        },
    .traits = {.overwrites = 0, .internal = true},
});

}  // namespace
}  // namespace mi
