// The operators on a matrix of 4-bit or 8-bit weights in blocks. mi(5) has its layout.

#include <algorithm>
#include <array>

#include "indexing/positions.h"
#include "mi/core/arithmetic.h"
#include "mi/kernels/int8_blockwise.h"
#include "mi/ops/blockwise_layer.h"
#include "mi/ops/kernel_form.h"
#include "nn/batch_rules.h"
#include "nn/checks.h"
#include "nn/epilogue.h"

namespace mi {
namespace {

using kernels::panel_width;

// After x, weight, bias and residual.
constexpr size_t block_scales_slot = 4;
constexpr size_t block_zero_points_slot = 5;

const Tensor* input_of(const Operands& node, size_t slot) {
  static const Tensor left_out;
  return slot < node.inputs.size() && node.inputs[slot] != nullptr ? node.inputs[slot] : &left_out;
}

kernels::BlockwiseMatrix blockwise_matrix(int64_t bits, int64_t block_size, const Tensor& weight,
                                          const Tensor& scales, const Tensor& zero_points) {
  const bool is_narrow = scales.dtype() == DataType::bfloat16;
  return {.bits = static_cast<int>(bits),
          .block_size = block_size,
          .words = weight.data<uint32_t>(),
          .scales = is_narrow ? nullptr : scales.data<float>(),
          .zero_points = zero_points.data<uint8_t>(),
          .bfloat16_scales = is_narrow ? scales.data<uint16_t>() : nullptr};
}

/// The weight and its parameters, in these three slots.
Status check_blockwise_matrix(const Inference& node, size_t weight, size_t scales,
                              size_t zero_points) {
  const Attributes& attributes = node.attributes();
  const int64_t bits = attributes.integer("bits");
  const int64_t block = attributes.integer("block_size");
  if (bits != 4 && bits != 8) return unsupported("bits must be 4 or 8, not {}", bits);
  if (block < 8 || block % 8 != 0 || block > max_elements) {
    return invalid("block_size must be a multiple of 8, not {}", block);
  }
  MI_ASSIGN(const Shape matrix, Shape::checked(std::array{attributes.integer("input_channels"),
                                                          attributes.integer("output_channels")}));
  if (matrix.element_count() == 0) return invalid("the layer has no weights");
  const int64_t panels = ceil_div(matrix[1], panel_width);
  const int64_t blocks = ceil_div(matrix[0], block);
  MI_TRY(
      expect_shape(node, weight, "the weight", {panels, blocks * block * bits / 32, panel_width}));
  MI_TRY(expect_shape(node, scales, "scales", {panels, blocks, panel_width}));
  return expect_shape(node, zero_points, "zero points", {panels, blocks, panel_width});
}

Status infer_blockwise(Inference& node) {
  MI_TRY(check_blockwise_matrix(node, 1, block_scales_slot, block_zero_points_slot));
  const int64_t k = node.attributes().integer("input_channels");
  Dims shape = node.shape(0);
  if (shape.empty() || !may_equal(shape.back(), k)) {
    return invalid("an input of {} does not have {} channels", shape, k);
  }
  shape.back() = node.attributes().integer("output_channels");
  node.set_flops(product(shape) * k * 2);
  return set_epilogue_shape(node, std::move(shape));
}

Status forward_blockwise(Call& call) {
  const BlockwiseLayer layer(call.operands());
  const kernels::BlockwiseProduct product = layer.product(call.input(0), call.output(0));
  if (layer.has_int8_activations) {
    multiply(kernels::Int8BlockwiseProduct{product}, call.kernels(), call.resources());
  } else {
    reduced_kernels(call.kernels()).run(product, call.resources());
  }
  return {};
}

#define MI_BLOCKWISE_ATTRIBUTES \
  "bits: int; block_size: int; input_channels: int; output_channels: int; "

constexpr KernelForm blockwise_form = {.row = RowKind::blockwise_product};

MI_REGISTER_OPERATOR({
    .name = "LinearBlockwise",
    .signature = "(x: T, weight: uint32, bias: T?, residual: T?, scales: S, zero_points: uint8?) "
                 "-> (y: T)",
    .types = "T: float32; S: float32 bfloat16",
    .attributes = MI_BLOCKWISE_ATTRIBUTES "int8_activations: int = 0; " MI_ACTIVATION_ATTRIBUTES,
    .infer = infer_blockwise,
    .forward = forward_blockwise,
    .traits = {.overwrites = 3,
               .internal = true,
               .batch = {.axis = batching::linear},
               .kernel_form = &blockwise_form},
});

Status infer_gather_blockwise(Inference& node) {
  MI_TRY(check_blockwise_matrix(node, 0, 2, 3));
  Dims shape = node.shape(1);
  shape.emplace_back(node.attributes().integer("input_channels"));
  node.set_flops(product(shape) * 2);
  node.set_shape(0, std::move(shape));
  return {};
}

void dequantize_column(const kernels::BlockwiseMatrix& matrix, int64_t column, std::span<float> y) {
  const int64_t blocks = ceil_div(std::ssize(y), matrix.block_size);
  const int64_t lane = column % panel_width;
  const int64_t first_block = (column - lane) * blocks;
  const uint32_t* const words = matrix.words + first_block * matrix.block_size * matrix.bits / 32;
  for (int64_t block = 0, row = 0; block < blocks; ++block) {
    const float scale = matrix.scale(first_block + block * panel_width + lane);
    const int zero_point = matrix.zero_point(first_block + block * panel_width + lane);
    for (; row < std::min(std::ssize(y), (block + 1) * matrix.block_size); ++row) {
      const uint32_t word = words[row * matrix.bits / 32 * panel_width + lane];
      const auto field =
          static_cast<int>(word >> row * matrix.bits % 32 & ((1U << matrix.bits) - 1));
      y[row] = static_cast<float>(field - zero_point) * scale;
    }
  }
}

Status forward_gather_blockwise(Call& call) {
  const Attributes& attributes = call.attributes();
  const kernels::BlockwiseMatrix matrix =
      blockwise_matrix(attributes.integer("bits"), attributes.integer("block_size"), call.input(0),
                       call.input(2), call.input(3));
  const int64_t columns = attributes.integer("output_channels");
  if (!attributes.flag("zeros_outside")) MI_TRY(axis_positions(call, call.input(1), columns));
  const std::span<const int64_t> indices = call.input(1).values<int64_t>();
  const int64_t size = call.output(0).dim(-1);
  call.pool().for_ranges(std::ssize(indices), 4 * size, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const std::span<float> y = call.output(0).mutable_values<float>().subspan(i * size, size);
      if (indices[i] < -columns || indices[i] >= columns) {
        std::ranges::fill(y, 0.0F);
      } else {
        dequantize_column(matrix, positive_axis(indices[i], columns), y);
      }
    }
  });
  return {};
}

batching::Answer gather_blockwise_batch_axis(const batching::Question& node) {
  return batching::answer_if(node.input == 1, node.axis);
}

// An embedding table that is tied to a LinearBlockwise: each index picks a column of its matrix.
MI_REGISTER_OPERATOR({
    .name = "GatherBlockwise",
    .signature = "(weight: uint32, indices: int64, scales: S, zero_points: uint8?) -> (y: float32)",
    .types = "S: float32 bfloat16",
    .attributes = MI_BLOCKWISE_ATTRIBUTES "zeros_outside: int = 0",
    .infer = infer_gather_blockwise,
    .forward = forward_gather_blockwise,
    .traits = {.internal = true,
               .batch = {.axis = gather_blockwise_batch_axis, .keeps_bits = batching::always}},
});

}  // namespace

BlockwiseLayer::BlockwiseLayer(const Operands& node)
    : bits(node.attributes->integer("bits")),
      block_size(node.attributes->integer("block_size")),
      has_int8_activations(node.attributes->flag("int8_activations")),
      activation(fused_activation(*node.attributes)),
      weight(input_of(node, 1)),
      bias(input_of(node, 2)),
      residual(input_of(node, 3)),
      scales(input_of(node, block_scales_slot)),
      zero_points(input_of(node, block_zero_points_slot)) {}

kernels::BlockwiseProduct BlockwiseLayer::product(const Tensor& x, Tensor& y) const {
  return {.m = y.size() / y.dim(-1),
          .n = y.dim(-1),
          .k = x.dim(-1),
          .a = x.data<float>(),
          .b = blockwise_matrix(bits, block_size, *weight, *scales, *zero_points),
          .c = y.mutable_data<float>(),
          .epilogue = {bias->data<float>(), residual->data<float>(), activation}};
}

}  // namespace mi
