// An embedding table that is tied to a Linear or a LinearBF16: each index picks a column of that
// layer's packed weight. mi(5) has the layouts.

#include <algorithm>
#include <array>

#include "indexing/positions.h"
#include "mi/core/arithmetic.h"
#include "mi/core/convert.h"
#include "mi/kernels/reduced.h"
#include "mi/ops/operator.h"
#include "nn/checks.h"

namespace mi {
namespace {

using kernels::panel_width;

Status infer_gather_panels(Inference& node) {
  const Attributes& attributes = node.attributes();
  MI_ASSIGN(const Shape matrix, Shape::checked(std::array{attributes.integer("input_channels"),
                                                          attributes.integer("output_channels")}));
  if (matrix.element_count() == 0) return invalid("the table is empty");
  const Shape packed = node.dtype(0) == DataType::bfloat16 && node.rank(0) > 3
                           ? kernels::word_panels_shape({matrix[0], matrix[1]}, 2)
                           : Shape{ceil_div(matrix[1], panel_width), matrix[0], panel_width};
  MI_TRY(expect_shape(node, 0, "the weight", to_dims(packed.dims())));
  Dims shape = node.shape(1);
  shape.emplace_back(matrix[0]);
  node.set_shape(0, std::move(shape));
  return {};
}

void copy_column(const Tensor& weight, int64_t column, std::span<float> y) {
  const int64_t lane = column % panel_width;
  const int64_t first_word = (column - lane) * weight.dim(1) + lane;
  if (weight.dtype() == DataType::float32) {
    const float* const words = weight.data<float>() + first_word;
    for (size_t row = 0; row < y.size(); ++row) {
      y[row] = words[row * panel_width];
    }
    return;
  }
  // A LinearBF16 keeps two rows side by side.
  const int64_t pair = weight.rank() > 3 ? 2 : 1;
  const uint16_t* const halves = weight.data<uint16_t>() + pair * first_word;
  std::array<uint16_t, 256> gathered{};
  for (int64_t first = 0; first < std::ssize(y); first += std::ssize(gathered)) {
    const int64_t count = std::min(std::ssize(gathered), std::ssize(y) - first);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t within_pair = i & (pair - 1);
      gathered[i] = halves[(first + i - within_pair) * panel_width + within_pair];
    }
    convert(weight.dtype(), gathered.data(), DataType::float32, &y[first], count);
  }
}

Status forward_gather_panels(Call& call) {
  MI_ASSIGN(const Positions columns,
            axis_positions(call, call.input(1), call.attributes().integer("output_channels")));
  const std::span<float> y = call.output(0).mutable_values<float>();
  const int64_t size = call.output(0).dim(-1);
  call.pool().for_ranges(std::ssize(columns), panel_width * size, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      copy_column(call.input(0), columns[i], y.subspan(i * size, size));
    }
  });
  return {};
}

batching::Answer gather_panels_batch_axis(const batching::Question& node) {
  return batching::answer_if(node.input == 1, node.axis);
}

MI_REGISTER_OPERATOR({
    .name = "GatherPanels",
    .signature = "(weight: W, indices: int64) -> (y: float32)",
    .types = "W: float32 float16 bfloat16",
    .attributes = "input_channels: int; output_channels: int",
    .infer = infer_gather_panels,
    .forward = forward_gather_panels,
    .traits = {.internal = true,
               .batch = {.axis = gather_panels_batch_axis, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
