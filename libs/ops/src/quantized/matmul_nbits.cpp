// A product with weights of a few bits, packed into bytes from the low end, with a scale and a zero
// point for each block of neighbours. They stay packed in memory, and are expanded a little at a
// time.

#include <algorithm>
#include <array>

#include "mi/core/arithmetic.h"
#include "mi/kernels/kernel_set.h"
#include "quantized/parameters.h"

namespace mi {
namespace {

constexpr size_t zero_point_slot = 3;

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

  int bits;
  int64_t row_bytes;
  int64_t block_bytes;
  int64_t blocks;
  const uint8_t* data;
  const float* scales;
  const Tensor& zero_points;
};

Status check_packing(const Attributes& attributes) {
  const int64_t bits = attributes.integer("bits");
  const int64_t block = attributes.integer("block_size");
  if (bits != 2 && bits != 4 && bits != 8)
    return unsupported("bits must be 2, 4 or 8, not {}", bits);
  if (block < 8 || block % 8 != 0 || block > max_elements) {
    return invalid("block_size must be a multiple of 8, not {}", block);
  }
  return {};
}

Status check_count(const Inference& node, size_t slot, std::string_view name, const Dim& count) {
  if (!node.has_input(slot) || may_equal(product(node.shape(slot)), count)) return {};
  return invalid("{} must have {} elements, but has shape {}", name, count, node.shape(slot));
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
  if (node.has_input(4)) return unsupported("g_idx is not supported; quantise without reordering");
  if (attributes.flag("weight_prepacked")) {
    return unsupported("weights packed for a device are not supported; use weight_prepacked=0");
  }
  const int64_t k = attributes.integer("K");
  const int64_t n = attributes.integer("N");
  MI_TRY(Shape::checked(std::array{n, k}).context("N and K"));
  Dims shape = node.shape(0);
  if (shape.empty() || !may_equal(shape.back(), k)) {
    return invalid("K is {}, but the input has shape {}", k, shape);
  }
  MI_TRY(check_count(node, 1, "the packed weights", Dim(n) * weight_row_bytes(attributes)));
  MI_TRY(check_block_parameters(node, n, ceil_div(k, attributes.integer("block_size"))));
  MI_TRY(check_count(node, 5, "bias", n));
  shape.back() = n;
  node.set_flops(product(shape) * k * 2);
  node.set_shape(0, std::move(shape));
  return {};
}

/// A few rows of A use each weight too seldom to pay for a matrix product's packing.
void multiply_few_rows(Call& call, const PackedRows& weights, int64_t m, int64_t n, int64_t k) {
  constexpr int64_t task_columns = 32;
  const kernels::KernelSet& kernels = call.kernels();
  const auto* a = call.input(0).data<float>();
  const auto* bias = call.input(5).data<float>();
  auto* y = call.output(0).mutable_data<float>();
  const int64_t size = round_up(weights.row_size(), 16);
  float* buffers = call.scratch<float>(call.pool().size() * 2 * size).data();
  call.pool().for_each(ceil_div(n, task_columns), [&](int64_t task, int worker) {
    float* column = buffers + worker * 2 * size;
    float* products = column + size;
    for (int64_t j = task * task_columns; j < std::min(n, (task + 1) * task_columns); ++j) {
      weights.expand(j, column);
      for (int64_t i = 0; i < m; ++i) {
        kernels.binary(kernels::Binary::multiply, {a + i * k}, {column}, products, k);
        const float sum = kernels.reduce(kernels::Binary::add, products, k);
        y[i * n + j] = bias != nullptr ? sum + bias[j] : sum;
      }
    }
  });
}

void multiply_many_rows(Call& call, const PackedRows& weights, int64_t m, int64_t n, int64_t k) {
  constexpr int64_t slab_columns = 256;
  const auto* bias = call.input(5).data<float>();
  const int64_t size = weights.row_size();
  float* slab = call.scratch<float>(std::min(n, slab_columns) * size).data();
  for (int64_t first = 0; first < n; first += slab_columns) {
    const int64_t count = std::min(slab_columns, n - first);
    call.pool().for_ranges(count, size, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        weights.expand(first + j, slab + j * size);
      }
    });
    const Workspace::Scope scope(call.resources().workspace);
    call.kernels().gemm({.m = m,
                         .n = count,
                         .k = k,
                         .a = {call.input(0).data<float>(), k},
                         .b = {slab, size, kernels::Layout::transposed},
                         .c = call.output(0).mutable_data<float>() + first,
                         .c_stride = n,
                         .epilogue = {.bias = bias != nullptr ? bias + first : nullptr}},
                        call.resources());
  }
}

Status matmul(Call& call) {
  const PackedRows weights(call);
  const int64_t n = call.attributes().integer("N");
  const int64_t m = call.output(0).size() / n;
  const auto multiply = m <= 4 ? multiply_few_rows : multiply_many_rows;
  multiply(call, weights, m, n, call.input(0).dim(-1));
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
