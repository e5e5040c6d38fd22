// CumSum and CumProd.
#include <algorithm>

#include "elementwise/combine.h"
#include "mi/core/vectorized.h"
#include "mi/ops/operator.h"
#include "movement/region.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

using kernels::Binary;

/// A shorter row does not pay for the call that chooses its vectors.
constexpr int64_t least_vectorized_columns = 64;

Status infer_cumulative(Inference& node) {
  MI_TRY(check_single(node, 1, "axis"));
  if (const std::optional<Dims> axis = known_contents(node.fact(1));
      axis && axis->at(0).is_number()) {
    MI_TRY(checked_axis(axis->at(0).number(), node.rank(0)));
  }
  node.set_flops(product(node.shape(0)));
  return infer_same_shape(node);
}

/// Accumulates `rows` rows of `columns` elements, each `step` after the one before.
template <Binary function, class T>
void accumulate(const T* x, T* y, int64_t rows, int64_t columns, int64_t step, bool exclusive) {
  if (exclusive) {
    std::fill_n(y, columns, function == Binary::add ? 0 : 1);
  } else {
    std::copy_n(x, columns, y);
  }
  const int64_t lag = exclusive ? step : 0;
  if (columns == 1) {
    T total = *y;
    for (int64_t at = step; at != rows * step; at += step) {
      y[at] = total = combined<function>(total, x[at - lag]);
    }
    return;
  }
  for (int64_t at = step; at != rows * step; at += step) {
    const auto add = [=](int64_t i) {
      y[at + i] = combined<function>(y[at + i - step], x[at + i - lag]);
    };
    if (columns >= least_vectorized_columns) {
      vectorized_for(columns, add);
      continue;
    }
    for (int64_t i = 0; i < columns; ++i) {
      add(i);
    }
  }
}

template <Binary function>
Status forward_cumulative(Call& call) {
  const Tensor& x = call.input(0);
  MI_ASSIGN(const int64_t axis, checked_axis(*call.input(1).data<int64_t>(), x.rank()));
  const Shape layout = around_axis(x.shape(), axis);
  const int64_t plane = layout[1] * layout[2];
  const bool reverse = call.attributes().flag("reverse");
  const bool exclusive = call.attributes().flag("exclusive");
  call.pool().for_ranges(layout[0], plane, [&](int64_t begin, int64_t end) {
    with_arithmetic_type(x.dtype(), [&]<class T>(T) {
      for (int64_t outer = begin; outer < end; ++outer) {
        const int64_t start = outer * plane + (reverse ? plane - layout[2] : 0);
        accumulate<function>(x.data<T>() + start, call.output(0).mutable_data<T>() + start,
                             layout[1], layout[2], reverse ? -layout[2] : layout[2], exclusive);
      }
    });
  });
  return {};
}

batching::Answer cumulative_batch_axis(const batching::Question& node) {
  const auto axis = node.numbers(1);
  return batching::answer_if(node.input == 0 && axis && !node.place_in(*axis), node.axis);
}

template <Binary function>
constexpr Operator cumulative(std::string_view name) {
  return {.name = name,
          .signature = "(x: T, axis: int64) -> (y: T)",
          .types = arithmetic_types,
          .attributes = "exclusive: int = 0; reverse: int = 0",
          .infer = infer_cumulative,
          .forward = forward_cumulative<function>,
          .traits = {.batch = {.axis = cumulative_batch_axis}}};
}

MI_REGISTER_OPERATOR(cumulative<Binary::add>("CumSum"));
MI_REGISTER_OPERATOR(cumulative<Binary::multiply>("CumProd"));

}  // namespace
}  // namespace mi
