// Gather from a table with a scale and a zero point for each block of neighbours along one axis.
// Only what is gathered is dequantised.
//
// A table of bytes holds fields of "bits" bits along its last axis, from the low end of each byte,
// and so may its zero points. onnxruntime has only uint8 ones; the importer packs int4 into int8.

#include <algorithm>

#include "mi/core/arithmetic.h"
#include "mi/core/convert.h"
#include "mi/ops/broadcasting.h"
#include "nn/checks.h"
#include "quantized/parameters.h"
#include "quantized/rounding.h"

namespace mi {
namespace {

constexpr size_t scales_input = 2;
constexpr size_t zero_points_input = 3;

/// How many numbers each element of a table, or of its zero points, holds.
int64_t fields_in(DataType dtype, const Attributes& attributes) {
  return dtype == DataType::uint8 || dtype == DataType::int8 ? 8 / attributes.integer("bits") : 1;
}

/// Reads the numbers from `first` on, counted as if they were not packed.
void unpack(const Tensor& tensor, int64_t fields, int64_t first, std::span<float> numbers) {
  if (fields == 1) return to_floats(tensor, first, numbers);
  const auto bits = static_cast<int>(8 / fields);
  const int sign = is_signed(tensor.dtype()) ? 1 << (bits - 1) : 0;
  for (float& number : numbers) {
    number = static_cast<float>((field_at(tensor.data<uint8_t>(), first++, bits) ^ sign) - sign);
  }
}

class Table {
 public:
  explicit Table(const Call& call)
      : data_(call.input(0)),
        scales_(call.input(scales_input)),
        zero_points_(call.input(zero_points_input)),
        fields_(fields_in(data_.dtype(), call.attributes())),
        zero_point_fields_(fields_in(zero_points_.dtype(), call.attributes())),
        shape_(data_.shape()),
        axis_(positive_axis(call.attributes().integer("quantize_axis"), data_.rank())),
        scale_strides_(broadcast_strides(scales_.shape(), data_.rank())) {
    shape_[-1] *= fields_;
    const int64_t stated = call.attributes().integer("block_size");
    block_ = stated != 0 ? stated : shape_[axis_];
  }

  /// As if it were not packed.
  const Shape& shape() const { return shape_; }

  void dequantize(int64_t first, std::span<float> values) const {
    unpack(data_, fields_, first, values);
    while (!values.empty()) {
      // Only neighbours along the last axis can share a block.
      const int64_t column = first % shape_[-1];
      const int64_t end = axis_ + 1 < shape_.rank() ? column + 1 : round_up(column + 1, block_);
      const int64_t count = std::min(std::min(end, shape_[-1]) - column, std::ssize(values));
      const int64_t block = block_of(first);
      const float zero = zero_point(block);
      const auto scale = element_as<float>(scales_, block);
      for (float& value : values.first(count)) {
        value = (value - zero) * scale;
      }
      values = values.subspan(count);
      first += count;
    }
  }

 private:
  int64_t block_of(int64_t element) const {
    int64_t block = 0;
    for (int64_t axis = shape_.rank() - 1; axis >= 0; element /= shape_[axis--]) {
      block += element % shape_[axis] / (axis == axis_ ? block_ : 1) * scale_strides_[axis];
    }
    return block;
  }

  float zero_point(int64_t block) const {
    if (!zero_points_.defined()) {
      return data_.dtype() == DataType::uint8 ? static_cast<float>(1 << (8 / fields_ - 1)) : 0;
    }
    // Each row of them starts at a byte.
    const int64_t row = scales_.dim(-1);
    float number = 0;
    unpack(zero_points_, zero_point_fields_,
           block / row * round_up(row, zero_point_fields_) + block % row, {&number, 1});
    return number;
  }

  const Tensor& data_;
  const Tensor& scales_;
  const Tensor& zero_points_;
  int64_t fields_;
  int64_t zero_point_fields_;
  Shape shape_;
  int64_t axis_;
  Shape scale_strides_;
  int64_t block_;
};

/// An index that is out of range gives zeros, as the operator's text says.
Status gather(Call& call) {
  const Table table(call);
  const Shape& shape = table.shape();
  const std::span<const int64_t> indices = call.input(1).values<int64_t>();
  const int64_t axis = positive_axis(call.attributes().integer("gather_axis"), shape.rank());
  const int64_t length = shape[axis];
  const int64_t inner = shape.product(axis + 1, shape.rank());
  const std::span<float> y = call.output(0).mutable_values<float>();
  call.pool().for_ranges(std::ssize(y) / inner, inner, [&](int64_t begin, int64_t end) {
    for (int64_t slice = begin; slice < end; ++slice) {
      const int64_t outer = slice / std::ssize(indices);
      const int64_t index = indices[slice % std::ssize(indices)];
      const std::span<float> values = y.subspan(slice * inner, inner);
      if (index < -length || index >= length) {
        std::ranges::fill(values, 0.0F);
      } else {
        table.dequantize((outer * length + positive_axis(index, length)) * inner, values);
      }
    }
  });
  return {};
}

Status check_blocks(const Inference& node, Dims blocks) {
  const Attributes& attributes = node.attributes();
  MI_ASSIGN(const int64_t axis, checked_axis(attributes.integer("quantize_axis"), node.rank(0)));
  const int64_t size = attributes.integer("block_size");
  if (size < 0 || size > max_elements) return invalid("block_size cannot be {}", size);
  blocks[axis] = size == 0 ? 1 : ceil_div(blocks[axis], Dim(size));
  MI_TRY(expect_rank(node, scales_input, "scales", node.rank(0)));
  for (int64_t other = 0; other < node.rank(0); ++other) {
    if (other != axis && node.dim(scales_input, other) == 1) blocks[other] = 1;
  }
  MI_TRY(expect_shape(node, scales_input, "scales", blocks));
  if (!node.has_input(zero_points_input)) return {};
  blocks = node.shape(scales_input);
  blocks.back() =
      ceil_div(blocks.back(), Dim(fields_in(node.dtype(zero_points_input), attributes)));
  return expect_shape(node, zero_points_input, "zero_points", blocks);
}

Status infer_gather(Inference& node) {
  const Attributes& attributes = node.attributes();
  MI_TRY(check_numeric_inputs(node));
  MI_TRY(check_field_bits(attributes.integer("bits")));
  if (!is_floating(node.dtype(scales_input))) {
    return invalid("scales must be floats, not {}", node.dtype(scales_input));
  }
  MI_ASSIGN(const int64_t axis, checked_axis(attributes.integer("gather_axis"), node.rank(0)));
  Dims shape = node.shape(0);
  shape.back() = shape.back() * fields_in(node.dtype(0), attributes);
  MI_TRY(check_blocks(node, shape));
  const Dims& indices = node.shape(1);
  shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());
  node.set_flops(product(shape) * 2);
  node.set_type(0, {node.dtype(scales_input), shape});
  return {};
}

batching::Answer gather_blocks_batch_axis(const batching::Question& node) {
  const int64_t axis = positive_axis(node.attributes.integer("gather_axis"), node.rank(0));
  return batching::answer_if(node.input == 1, axis + node.axis);
}

// The scales are taken as they are, since converting them would cost as much as the table is long.
MI_REGISTER_OPERATOR({
    .name = "com.microsoft.GatherBlockQuantized",
    .signature = "(data: tensor, indices: int64, scales: tensor, zero_points: tensor?) -> (y: T)",
    .types = "T: float32",
    .attributes = "bits: int = 4; block_size: int = 128; gather_axis: int = 0; "
                  "quantize_axis: int = 1",
    .infer = infer_gather,
    .forward = gather,
    .traits = {.batch = {.axis = gather_blocks_batch_axis, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
