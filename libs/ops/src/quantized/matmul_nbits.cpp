// A product with weights of a few bits, packed into bytes from the low end, with a scale and a zero
// point for each block of neighbours.

#include "mi/core/arithmetic.h"
#include "quantized/packed_product.h"
#include "quantized/parameters.h"

namespace mi {
namespace {

constexpr size_t zero_point_slot = 3;
constexpr size_t groups_slot = 4;

template <int Bits>
void expand_bytes(const uint8_t* bytes, int64_t count, float zero_point, float scale,
                  float* values) {
  constexpr int per_byte = 8 / Bits;
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (int field = 0; field < per_byte; ++field) {
      const int quantized = (bytes[i] >> (field * Bits)) & ((1 << Bits) - 1);
      values[i * per_byte + field] = (static_cast<float>(quantized) - zero_point) * scale;
    }
  }
}

int64_t weight_row_bytes(const Attributes& attributes) {
  return round_up(attributes.integer("K"), attributes.integer("block_size")) *
         attributes.integer("bits") / 8;
}

/// The weights, with a row for each column of the product.
struct PackedRows {
  explicit PackedRows(const Call& call)
      : bits(static_cast<int>(call.attributes().integer("bits"))),
        row_bytes(weight_row_bytes(call.attributes())),
        block_bytes(call.attributes().integer("block_size") * bits / 8),
        blocks(ceil_div(row_bytes, block_bytes)),
        data(call.input(1).data<uint8_t>()),
        scales(call.input(2).data<float>()),
        zero_points(call.input(zero_point_slot)) {}

  int64_t row_size() const { return row_bytes * 8 / bits; }

  float zero_point(int64_t row, int64_t block) const {
    if (!zero_points.defined()) return static_cast<float>(1 << (bits - 1));
    if (zero_points.dtype() != DataType::uint8)
      return parameter_value(zero_points, row * blocks + block);
    const uint8_t* packed = zero_points.data<uint8_t>() + row * ceil_div(blocks * bits, 8);
    return static_cast<float>(field_at(packed, block, bits));
  }

  void expand(int64_t row, float* values) const {
    const auto expand_block = bits == 4   ? expand_bytes<4>
                              : bits == 8 ? expand_bytes<8>
                                          : expand_bytes<2>;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = block * block_bytes;
      expand_block(data + row * row_bytes + first, block_bytes, zero_point(row, block),
                   scales[row * blocks + block], values + first * 8 / bits);
    }
  }

  /// For weights that GPTQ has reordered: `groups` says in which block each of them counts.
  void expand_by_groups(int64_t row, std::span<const int32_t> groups, float* values) const {
    for (int64_t i = 0; i < std::ssize(groups); ++i) {
      const auto quantized = static_cast<float>(field_at(data + row * row_bytes, i, bits));
      values[i] = (quantized - zero_point(row, groups[i])) * scales[row * blocks + groups[i]];
    }
  }

  int bits;
  int64_t row_bytes;
  int64_t block_bytes;
  int64_t blocks;
  const uint8_t* data;
  const float* scales;
  const Tensor& zero_points;
};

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

Status infer_matmul(Inference& node) {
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

Status matmul(Call& call) {
  const std::span<const int32_t> groups = call.input(groups_slot).values<int32_t>();
  const PackedRows weights(call);
  for (const int32_t group : groups) {
    if (group >= 0 && group < weights.blocks) continue;
    return invalid("g_idx has {}, but there are {} blocks", group, weights.blocks);
  }
  const auto expand = [&](int64_t row, float* values) {
    groups.empty() ? weights.expand(row, values) : weights.expand_by_groups(row, groups, values);
  };
  multiply_packed(call, {expand, weights.row_size()}, call.input(5).data<float>());
  return {};
}

// accuracy_level only permits a coarser product, so float32 meets every level.
MI_REGISTER_OPERATOR({
    .name = "com.microsoft.MatMulNBits",
    .signature = "(a: T, b: uint8, scales: T, zero_points: Z?, g_idx: int32?, bias: T?) -> (y: T)",
    .types = "T: float32; Z: tensor",
    .attributes = "K: int; N: int; block_size: int; bits: int = 4; accuracy_level: int = 0; "
                  "weight_prepacked: int = 0",
    .infer = infer_matmul,
    .forward = matmul,
});

}  // namespace
}  // namespace mi
