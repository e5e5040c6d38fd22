// Expand and Tile.
#include <algorithm>

#include "mi/ops/broadcasting.h"
#include "mi/ops/operator.h"
#include "movement/region.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

/// A list of sizes or counts, none of which may be negative.
Result<std::optional<Dims>> sizes_input(Inference& node, std::string_view name) {
  MI_ASSIGN(std::optional<Dims> sizes, list_input(node, 1, name));
  if (!sizes) return sizes;
  if (std::ranges::any_of(*sizes, [](const Dim& size) { return is_less(size, 0) == 1; })) {
    return invalid("\"{}\" is {}, but must not be negative", name, *sizes);
  }
  std::ranges::transform(*sizes, sizes->begin(), as_size);
  return sizes;
}

Status infer_expand(Inference& node) {
  MI_ASSIGN(const std::optional<Dims> target, sizes_input(node, "shape"));
  if (!target) return {};
  MI_ASSIGN(Dims shape, broadcast(node.shape(0), *target));
  node.set_shape(0, std::move(shape));
  return {};
}

Status forward_expand(Call& call) {
  Tensor& y = call.output(0);
  const Walk from{broadcast_strides(call.input(0).shape(), y.rank())};
  copy_region(call, y.shape(), call.input(0), from, y);
  return {};
}

batching::Answer expand_batch_axis(const batching::Question& node) {
  return node.input == 0 ? batching::by_broadcasting(node) : batching::Answer();
}

MI_REGISTER_OPERATOR({
    .name = "Expand",
    .signature = "(x: T, shape: int64) -> (y: T)",
    .types = "T: tensor",
    .infer = infer_expand,
    .forward = forward_expand,
    .traits = {.rearranges = true,
               .batch = {.axis = expand_batch_axis,
                         .keeps_bits = batching::always,
                         .sizes_input = 1,
                         .repeats = true}},
});

Status infer_tile(Inference& node) {
  MI_ASSIGN(const std::optional<Dims> repeats, sizes_input(node, "repeats"));
  Dims shape = repeats ? *repeats : unknown_sizes(node.rank(0));
  if (std::ssize(shape) != node.rank(0)) {
    return invalid("\"repeats\" is {}, but the input is {}", shape, node.shape(0));
  }
  for (int64_t axis = 0; axis < node.rank(0); ++axis) {
    shape[axis] = shape[axis] * node.dim(0, axis);
  }
  node.set_shape(0, std::move(shape));
  return {};
}

Status forward_tile(Call& call) {
  const Tensor& x = call.input(0);
  const Shape strides = x.shape().strides();
  Shape shape;
  Walk from;
  const auto add_axis = [&](int64_t size, int64_t stride) {
    if (size == 1) return;
    shape.push_back(size);
    from.strides.push_back(stride);
  };
  for (int axis = 0; axis < x.rank(); ++axis) {
    add_axis(call.output(0).dim(axis) / x.dim(axis), 0);
    add_axis(x.dim(axis), strides[axis]);
  }
  copy_region(call, shape, x, from, call.output(0));
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Tile",
    .signature = "(x: T, repeats: int64) -> (y: T)",
    .types = "T: tensor",
    .infer = infer_tile,
    .forward = forward_tile,
    .traits = {.rearranges = true,
               .batch = {.axis = batching::any_axis,
                         .keeps_bits = batching::always,
                         .sizes_input = 1,
                         .repeats = true}},
});

}  // namespace
}  // namespace mi
