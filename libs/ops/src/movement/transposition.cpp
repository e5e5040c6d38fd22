// The operators that put axes in another order.
#include <algorithm>

#include "mi/ops/kernel_form.h"
#include "mi/ops/operator.h"
#include "movement/region.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

/// Sees input 0 as `shape`, and writes it to output 0 with its axes in `order`.
Status permute(Call& call, const Shape& shape, const Shape& order) {
  const Shape strides = shape.strides();
  Shape permuted;
  Walk from;
  for (const int64_t axis : order) {
    permuted.push_back(shape[axis]);
    from.strides.push_back(strides[axis]);
  }
  copy_region(call, permuted, call.input(0), from, call.output(0));
  return {};
}

Status infer_transpose(Inference& node) {
  Dims shape(node.shape(0).rbegin(), node.shape(0).rend());
  if (node.attributes().has("perm")) {
    const std::span<const int64_t> listed = node.attributes().integers("perm");
    if (listed.size() != shape.size()) {
      return invalid("\"perm\" lists {} axes, but the input is {}", listed.size(), node.shape(0));
    }
    MI_ASSIGN(const auto order, checked_axes(listed, node.rank(0)));
    std::ranges::transform(order, shape.begin(), [&](int64_t axis) { return node.dim(0, axis); });
  }
  node.set_shape(0, std::move(shape));
  return {};
}

Status forward_transpose(Call& call) {
  const Shape& shape = call.input(0).shape();
  Shape order(call.attributes().integers("perm"));
  while (order.rank() < shape.rank()) {
    order.push_back(shape.rank() - 1 - order.rank());
  }
  return permute(call, shape, order);
}

constexpr KernelForm transpose_form = {.window = WindowKind::transposition};

batching::Answer transpose_batch_axis(const batching::Question& node) {
  const std::span<const int64_t> order = node.attributes.integers("perm");
  if (order.empty()) return node.rank() - 1 - node.axis;
  return node.place_in(std::vector<double>(order.begin(), order.end()));
}

MI_REGISTER_OPERATOR({
    .name = "Transpose",
    .signature = "(x: T) -> (y: T)",
    .types = "T: tensor",
    .attributes = "perm: ints?",
    .infer = infer_transpose,
    .forward = forward_transpose,
    .traits = {.rearranges = true,
               .batch = {.axis = transpose_batch_axis, .keeps_bits = batching::always},
               .kernel_form = &transpose_form},
});

Result<int64_t> checked_block_size(const Inference& node) {
  constexpr int64_t largest = int64_t{1} << 20;  // Its square is `max_elements`.
  const int64_t block = node.attributes().integer("blocksize");
  if (node.rank(0) != 4) return invalid("the input must be [N,C,H,W], not {}", node.shape(0));
  if (block < 1 || block > largest) return invalid("\"blocksize\" cannot be {}", block);
  return block;
}

Result<Dim> divided(const Inference& node, int64_t axis, int64_t divisor) {
  const Dim& size = node.dim(0, axis);
  if (size.is_number() && size.number() % divisor != 0) {
    return invalid("axis {} of {} is not a multiple of {}", axis, node.shape(0), divisor);
  }
  return as_size(floor_quotient(size, divisor));
}

Status infer_depth_to_space(Inference& node) {
  MI_ASSIGN(const int64_t block, checked_block_size(node));
  MI_ASSIGN(const Dim channels, divided(node, 1, block * block));
  node.set_shape(0, {node.dim(0, 0), channels, node.dim(0, 2) * block, node.dim(0, 3) * block});
  return {};
}

Status forward_depth_to_space(Call& call) {
  const Shape& x = call.input(0).shape();
  const int64_t block = call.attributes().integer("blocksize");
  const int64_t channels = call.output(0).dim(1);
  if (call.attributes().text("mode") == "DCR") {
    return permute(call, {x[0], block, block, channels, x[2], x[3]}, {0, 3, 4, 1, 5, 2});
  }
  return permute(call, {x[0], channels, block, block, x[2], x[3]}, {0, 1, 4, 2, 5, 3});
}

MI_REGISTER_OPERATOR({
    .name = "DepthToSpace",
    .signature = "(x: T) -> (y: T)",
    .types = "T: tensor",
    .attributes = "blocksize: int; mode: string = DCR|CRD",
    .infer = infer_depth_to_space,
    .forward = forward_depth_to_space,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

Status infer_space_to_depth(Inference& node) {
  MI_ASSIGN(const int64_t block, checked_block_size(node));
  MI_ASSIGN(const Dim height, divided(node, 2, block));
  MI_ASSIGN(const Dim width, divided(node, 3, block));
  node.set_shape(0, {node.dim(0, 0), node.dim(0, 1) * block * block, height, width});
  return {};
}

Status forward_space_to_depth(Call& call) {
  const Shape& x = call.input(0).shape();
  const int64_t block = call.attributes().integer("blocksize");
  return permute(call, {x[0], x[1], x[2] / block, block, x[3] / block, block}, {0, 3, 5, 1, 2, 4});
}

MI_REGISTER_OPERATOR({
    .name = "SpaceToDepth",
    .signature = "(x: T) -> (y: T)",
    .types = "T: tensor",
    .attributes = "blocksize: int",
    .infer = infer_space_to_depth,
    .forward = forward_space_to_depth,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

}  // namespace
}  // namespace mi
