// What the passes make of rotary position embedding that an exporter has spelled out. Of the last
// axis of x, the first "size" elements turn in pairs (a, b), to (a cos - b sin, b cos + a sin). The
// tables have a column for each of those elements, or one for each pair. Along the other axes, the
// tables and x broadcast.
#include <algorithm>
#include <array>

#include "mi/ops/broadcasting.h"
#include "mi/ops/operator.h"
#include "nn/checks.h"

namespace mi {
namespace {

Status infer_fused_rotation(Inference& node) {
  MI_TRY(expect_rank(node, 0, "the input", 1, max_rank));
  MI_TRY(expect_rank(node, 1, "the cosines", 1, node.rank(0)));
  MI_TRY(expect_rank(node, 2, "the sines", 1, node.rank(0)));
  const int64_t size = node.attributes().integer("size");
  const Dim& width = node.dim(0, -1);
  if (size <= 0 || size % 2 != 0 || (width.is_number() && width.number() < size)) {
    return invalid("{} elements of {} cannot turn in pairs", size, width);
  }
  const Dim& columns = node.dim(1, -1);
  if (!may_equal(columns, node.dim(2, -1)) ||
      (!may_equal(columns, size) && !may_equal(columns, size / 2))) {
    return invalid("tables of shapes {} and {} cannot turn {} elements", node.shape(1),
                   node.shape(2), size);
  }
  Dims shape = node.shape(0);
  for (const size_t input : {1, 2}) {
    Dims rows = node.shape(input);
    rows.back() = 1;
    MI_ASSIGN(shape, broadcast(shape, rows));
  }
  node.set_flops(product(shape) * 3);
  node.set_shape(0, std::move(shape));
  return {};
}

/// Pair i is at `i * step` and `apart` further on.
struct Pairs {
  int64_t step;
  int64_t apart;
};

/// With constant steps, the compiler vectorises it.
template <int64_t step>
void turn(int64_t count, const float* x, int64_t apart, const float* cosines, const float* sines,
          Pairs table, float* __restrict y) {
  for (int64_t pair = 0; pair < count; ++pair) {
    const float a = x[pair * step];
    const float b = x[pair * step + apart];
    const int64_t column = pair * (step == 1 ? 1 : table.step);
    y[pair * step] = a * cosines[column] - b * sines[column];
    y[pair * step + apart] = b * cosines[column + table.apart] + a * sines[column + table.apart];
  }
}

Status forward_fused_rotation(Call& call) {
  const Tensor& x = call.input(0);
  const int64_t width = x.dim(-1);
  const int64_t size = call.attributes().integer("size");
  const bool interleaved = call.attributes().flag("interleaved");
  const Pairs pairs = interleaved ? Pairs{2, 1} : Pairs{1, size / 2};
  const Pairs table = call.input(1).dim(-1) == size ? pairs : Pairs{1, 0};
  Tensor& y = call.output(0);
  std::array<Shape, 3> strides;
  for (size_t input = 0; input < 3; ++input) {
    strides[input] = broadcast_strides(call.input(input).shape(), y.rank());
  }
  const auto turn_row = interleaved ? turn<2> : turn<1>;
  call.pool().for_ranges(y.size() / width, width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      std::array rows{x.data<float>(), call.input(1).data<float>(), call.input(2).data<float>()};
      for (int64_t axis = y.rank() - 2, rest = row; axis >= 0; rest /= y.dim(axis--)) {
        for (size_t input = 0; input < 3; ++input) {
          rows[input] += rest % y.dim(axis) * strides[input][axis];
        }
      }
      const auto [from, cosines, sines] = rows;
      float* to = y.mutable_data<float>() + row * width;
      turn_row(size / 2, from, pairs.apart, cosines, sines, table, to);
      std::copy(from + size, from + width, to + size);
    }
  });
  return {};
}

batching::Answer fused_rotation_batch_axis(const batching::Question& node) {
  return node.axis < node.rank() - 1 ? batching::by_broadcasting(node) : batching::Answer();
}

MI_REGISTER_OPERATOR({
    .name = "FusedRotation",
    .signature = "(x: T, cos: T, sin: T) -> (y: T)",
    .types = "T: float32",
    .attributes = "size: int; interleaved: int = 0",
    .infer = infer_fused_rotation,
    .forward = forward_fused_rotation,
    .traits = {.internal = true, .batch = {.axis = fused_rotation_batch_axis}},
});

}  // namespace
}  // namespace mi
