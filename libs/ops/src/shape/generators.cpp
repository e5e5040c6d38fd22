// Operators that make a tensor from a description of it.
#include <algorithm>
#include <cmath>

#include "elementwise/combine.h"
#include "mi/core/convert.h"
#include "mi/ops/operator.h"
#include "movement/region.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

Status infer_constant_of_shape(Inference& node) {
  const Tensor* value = node.attributes().tensor("value");
  if (value != nullptr && (value->size() != 1 || !is_numeric(value->dtype()))) {
    return invalid("\"value\" must be one number, but is {}", describe(*value));
  }
  node.set_dtype(0, value != nullptr ? value->dtype() : DataType::float32);
  MI_ASSIGN(std::optional<Dims> shape, list_input(node, 0, "shape"));
  if (!shape) return {};
  std::ranges::transform(*shape, shape->begin(), as_size);
  node.set_shape(0, *std::move(shape));
  return {};
}

Status forward_constant_of_shape(Call& call) {
  const Tensor* value = call.attributes().tensor("value");
  fill(call, value != nullptr ? *value : Tensor(), call.output(0));
  return {};
}

/// Its input holds only sizes.
batching::Answer no_batch_axis(const batching::Question& /*node*/) { return {}; }

MI_REGISTER_OPERATOR({
    .name = "ConstantOfShape",
    .signature = "(shape: int64) -> (y: tensor)",
    .attributes = "value: tensor?",
    .infer = infer_constant_of_shape,
    .forward = forward_constant_of_shape,
    .traits = {.accepts_unknown = true,
               .batch = {.axis = no_batch_axis, .sizes_input = 0, .repeats = true}},
});

/// The division is done in `T`, as the operator's definition has it.
template <class T>
Result<Dim> real_range_length(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  const T length = std::ceil((element_as<T>(limit) - element_as<T>(start)) / element_as<T>(delta));
  if (element_as<T>(delta) != 0 && length <= static_cast<T>(max_elements)) {
    return Dim(static_cast<int64_t>(std::max<T>(length, 0)));
  }
  return invalid("the range from {} to {} in steps of {} does not end", element_as<T>(start),
                 element_as<T>(limit), element_as<T>(delta));
}

Result<Dim> integer_range_length(const Dim& start, const Dim& limit, const Dim& delta) {
  if (!delta.is_number()) return Dim::unknown();
  if (delta == 0) return invalid("\"delta\" must not be zero");
  const bool rises = delta.number() > 0;
  const Dim& low = rises ? start : limit;
  const Dim& high = rises ? limit : start;
  if (!low.is_number() || !high.is_number()) {
    const Dim step = rises ? delta : delta * -1;
    return as_size(larger(floor_quotient(high - low + step - 1, step), 0));
  }
  if (high.number() <= low.number()) return Dim(0);
  // The distance between two int64s may fit only in an unsigned one.
  const uint64_t distance = static_cast<uint64_t>(high.number()) - low.number();
  const auto step = static_cast<uint64_t>(delta.number());
  const uint64_t steps = (distance - 1) / (rises ? step : -step);
  if (steps >= max_elements) return invalid("the range from {} to {} is too long", start, limit);
  return Dim(static_cast<int64_t>(steps) + 1);
}

Status infer_real_range(Inference& node) {
  const std::array bounds = {node.data(0), node.data(1), node.data(2)};
  if (std::ranges::count(bounds, nullptr) > 0) return {};
  const auto length_of =
      node.dtype(0) == DataType::float64 ? real_range_length<double> : real_range_length<float>;
  MI_ASSIGN(const Dim length, length_of(*bounds[0], *bounds[1], *bounds[2]));
  node.set_shape(0, {length});
  return {};
}

Status infer_range(Inference& node) {
  MI_TRY(check_single(node, 0, "start"));
  MI_TRY(check_single(node, 1, "limit"));
  MI_TRY(check_single(node, 2, "delta"));
  node.set_shape(0, {Dim::unknown()});
  if (is_floating(node.dtype(0))) return infer_real_range(node);

  const std::optional<Dims> start = node.symbols(0);
  const std::optional<Dims> limit = node.symbols(1);
  const std::optional<Dims> delta = node.symbols(2);
  if (!start || !limit || !delta) return {};
  MI_ASSIGN(const Dim length, integer_range_length(start->at(0), limit->at(0), delta->at(0)));
  node.set_shape(0, {length});
  if (!start->at(0).is_number() && length.is_number() && length.number() <= max_rank) {
    Dims contents;
    for (int64_t i = 0; i < length.number(); ++i) {
      contents.push_back(start->at(0) + delta->at(0) * i);
    }
    node.set_symbols(0, std::move(contents));
  }
  return {};
}

Status forward_range(Call& call) {
  return dispatch<float, double, int64_t>(call.output(0).dtype(), [&]<class T>(T) {
    using kernels::Binary;
    const T start = *call.input(0).data<T>();
    const T delta = *call.input(2).data<T>();
    T* const y = call.output(0).mutable_data<T>();
    vectorized_for(call.output(0).size(), [=](int64_t i) {
      y[i] = combined<Binary::add>(start, combined<Binary::multiply>(static_cast<T>(i), delta));
    });
    return Status();
  });
}

// Each element is computed afresh in at least float32, which is all that "stash_type" asks for.
MI_REGISTER_OPERATOR({
    .name = "Range",
    .signature = "(start: T, limit: T, delta: T) -> (y: T)",
    .types = "T: float32 float64 int64",
    .attributes = "stash_type: int = 1",
    .infer = infer_range,
    .forward = forward_range,
});

Status infer_eye_like(Inference& node) {
  if (node.rank(0) != 2) return invalid("the input must be a matrix, not {}", node.shape(0));
  const DataType dtype =
      data_type_numbered(node.attributes().integer("dtype")).value_or(node.dtype(0));
  if (!is_numeric(dtype)) return invalid("an identity matrix cannot be of {}", dtype);
  node.set_type(0, {dtype, node.shape(0)});
  return {};
}

Status forward_eye_like(Call& call) {
  Tensor& y = call.output(0);
  const int64_t rows = y.dim(0);
  const int64_t columns = y.dim(1);
  const int64_t diagonal = std::clamp(call.attributes().integer("k"), -rows, columns);
  const int64_t row = std::max<int64_t>(-diagonal, 0);
  const int64_t column = std::max<int64_t>(diagonal, 0);

  constexpr bool truth = true;
  Tensor one = call.scratch_tensor(y.dtype(), {});
  convert(DataType::boolean, &truth, one.dtype(), one.mutable_data(), 1);
  fill(call, Tensor(), y);
  fill_region(call, {std::min(rows - row, columns - column)}, one, y,
              {{columns + 1}, row * columns + column});
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "EyeLike",
    .signature = "(x: tensor) -> (y: tensor)",
    .attributes = "dtype: type?; k: int = 0",
    .infer = infer_eye_like,
    .forward = forward_eye_like,
});

}  // namespace
}  // namespace mi
