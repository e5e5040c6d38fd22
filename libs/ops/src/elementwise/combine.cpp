#include "elementwise/combine.h"

#include <limits>

#include "mi/core/convert.h"
#include "mi/ops/broadcasting.h"
#include "reduction/lane_fold.h"

namespace mi {
namespace {

using kernels::Binary;

template <class T>
T identity_of(Binary function) {
  using Limits = std::numeric_limits<T>;
  switch (function) {
    case Binary::multiply: return 1;
    case Binary::min: return Limits::has_infinity ? Limits::infinity() : Limits::max();
    case Binary::max: return Limits::has_infinity ? -Limits::infinity() : Limits::min();
    default: return 0;
  }
}

/// Calls `body(T{}, formula)`.
template <class Body>
void with_formula(Binary function, DataType dtype, const Body& body) {
  with_elementwise_type(dtype, [&]<class T>(T zero) {
    using enum Binary;
    switch (function) {
      case add: return body(zero, [](T a, T b) { return combined<add>(a, b); });
      case subtract: return body(zero, [](T a, T b) { return combined<subtract>(a, b); });
      case multiply: return body(zero, [](T a, T b) { return combined<multiply>(a, b); });
      case divide: return body(zero, [](T a, T b) { return combined<divide>(a, b); });
      case min: return body(zero, [](T a, T b) { return combined<min>(a, b); });
      case max: return body(zero, [](T a, T b) { return combined<max>(a, b); });
    }
  });
}

}  // namespace

Tensor widened(Call& call, const Tensor& tensor) {
  const DataType dtype = tensor.dtype();
  if (dtype == DataType::float32 || dtype == DataType::int32 || size_of(dtype) == 8) return tensor;
  Tensor wide =
      call.scratch_tensor(is_floating(dtype) ? DataType::float32 : DataType::int64, tensor.shape());
  convert(dtype, tensor.data(), wide.dtype(), wide.mutable_data(), tensor.size());
  return wide;
}

void Combiner::combine(const void* a, const void* b, void* y, int64_t count) const {
  if (dtype == DataType::float32) {
    return kernels.binary(function, {static_cast<const float*>(a)}, {static_cast<const float*>(b)},
                          static_cast<float*>(y), count);
  }
  with_formula(function, dtype, [=]<class T>(T, auto formula) {
    if constexpr (!std::is_same_v<T, float>) {
      vectorized_for(count, [=](int64_t i) {
        static_cast<T*>(y)[i] = formula(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
      });
    }
  });
}

void Combiner::combine_at(std::span<const int64_t> positions, const void* updates, void* y) const {
  with_formula(function, dtype, [=]<class T>(T, auto formula) {
    const auto* update = static_cast<const T*>(updates);
    for (const int64_t position : positions) {
      T& total = static_cast<T*>(y)[position];
      total = formula(total, *update++);
    }
  });
}

void Combiner::fold(const void* x, int64_t count, void* y) const {
  if (dtype == DataType::float32) {
    *static_cast<float*>(y) = kernels.reduce(function, static_cast<const float*>(x), count);
    return;
  }
  with_formula(function, dtype, [&]<class T>(T, auto formula) {
    if constexpr (!std::is_same_v<T, float>) {
      const T identity = identity_of<T>(function);
      *static_cast<T*>(y) = vectorized([=] {
        return fold_in_lanes(count, identity, formula,
                             [=](int64_t i) { return static_cast<const T*>(x)[i]; });
      });
    }
  });
}

void combine(Call& call, Binary function, const Tensor& a, const Tensor& b, Tensor& y) {
  const Combiner combiner{call.kernels(), function, y.dtype()};
  if (y.dtype() != DataType::float32) {
    return for_each_run({&a, &b}, y, call.pool(), [&](const Run& run) {
      combiner.combine(run.inputs[0], run.inputs[1], run.destination, run.count);
    });
  }
  const auto combine_floats = [&](const Run& run) {
    call.kernels().binary(function, {run.input<float>(0), run.repeating == 0},
                          {run.input<float>(1), run.repeating == 1}, run.output<float>(),
                          run.count);
  };
  for_each_run({&a, &b}, y, call.pool(), combine_floats, Repeats::kept);
}

void divide_by(Call& call, int64_t count, Tensor& y) {
  Tensor divisor = call.scratch_tensor(y.dtype(), {});
  convert(DataType::int64, &count, y.dtype(), divisor.mutable_data(), 1);
  combine(call, Binary::divide, y, divisor, y);
}

}  // namespace mi
