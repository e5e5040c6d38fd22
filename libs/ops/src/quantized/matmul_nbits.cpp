// A product with weights of a few bits, packed into bytes from the low end, with a scale and a zero
// point for each block of neighbours.

#include "mi/core/arithmetic.h"
#include "quantized/packed_product.h"
#include "quantized/packed_rows.h"
#include "quantized/parameters.h"

namespace mi {
namespace {

constexpr size_t zero_point_slot = 3;
constexpr size_t groups_slot = 4;

int64_t weight_row_bytes(const Attributes& attributes) {
  return round_up(attributes.integer("K"), attributes.integer("block_size")) *
         attributes.integer("bits") / 8;
}

Status check_packing(const Attributes& attributes) {
  MI_TRY(check_field_bits(attributes.integer("bits")));
  const int64_t block = attributes.integer("block_size");
  if (block < 8 || block % 8 != 0 || block > max_elements) {
    return invalid("block_size must be a multiple of 8, not {}", block);
  }
  return {};
}

Status check_block_parameters(const Inference& node, const Dim& rows, const Dim& blocks) {
  MI_TRY(check_count(node, 2, "scales", rows * blocks));
  if (!node.has_input(zero_point_slot)) return {};
  const DataType dtype = node.dtype(zero_point_slot);
  if (dtype != DataType::uint8 && !is_floating(dtype)) {
    return unsupported("zero points of type {} are not supported", dtype);
  }
  const Dim packed = ceil_div(blocks * node.attributes().integer("bits"), Dim(8));
  return check_count(node, zero_point_slot, "zero_points",
                     rows * (dtype == DataType::uint8 ? packed : blocks));
}

Status infer_matmul_nbits(Inference& node) {
  const Attributes& attributes = node.attributes();
  MI_TRY(check_packing(attributes));
  if (attributes.flag("weight_prepacked")) {
    return unsupported("weights packed for a device are not supported; use weight_prepacked=0");
  }
  const int64_t k = attributes.integer("K");
  const int64_t n = attributes.integer("N");
  MI_TRY(infer_packed_product(node, k, n));
  MI_TRY(check_count(node, 1, "the packed weights", Dim(n) * weight_row_bytes(attributes)));
  MI_TRY(check_block_parameters(node, n, ceil_div(k, attributes.integer("block_size"))));
  MI_TRY(check_count(node, groups_slot, "g_idx", k));
  return check_count(node, 5, "bias", n);
}

Status matmul_nbits(Call& call) {
  const std::span<const int32_t> groups = call.input(groups_slot).values<int32_t>();
  const Attributes& attributes = call.attributes();
  const int64_t block_size = attributes.integer("block_size");
  const int64_t blocks = ceil_div(attributes.integer("K"), block_size);
  // There is a row of them for each column of the product.
  const PackedRows weights(call.input(1), call.input(2), call.input(zero_point_slot),
                           static_cast<int>(attributes.integer("bits")), block_size, blocks);
  for (const int32_t group : groups) {
    if (group >= 0 && group < blocks) continue;
    return invalid("g_idx has {}, but there are {} blocks", group, blocks);
  }
  const auto expand = [&](int64_t row, float* values) {
    groups.empty() ? weights.expand(row, values) : weights.expand_by_groups(row, groups, values);
  };
  multiply_packed(call, product_of(call, call.input(5)), {expand, weights.row_size()});
  return {};
}

// accuracy_level only permits a coarser product, so float32 meets every level. The optimiser
// takes up the permission.
MI_REGISTER_OPERATOR({
    .name = "com.microsoft.MatMulNBits",
    .signature = "(a: T, b: uint8, scales: T, zero_points: Z?, g_idx: int32?, bias: T?) -> (y: T)",
    .types = "T: float32; Z: tensor",
    .attributes = "K: int; N: int; block_size: int; bits: int = 4; accuracy_level: int = 0; "
                  "weight_prepacked: int = 0",
    .infer = infer_matmul_nbits,
    .forward = matmul_nbits,
    .traits = {.batch = {.axis = batching::before_last_axis}},
});

}  // namespace
}  // namespace mi
