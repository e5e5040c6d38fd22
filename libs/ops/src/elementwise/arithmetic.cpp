// Arithmetic on two or more tensors that broadcast.
#include <algorithm>
#include <cmath>

#include "elementwise/combine.h"
#include "elementwise/elementary.h"
#include "mi/core/convert.h"
#include "mi/ops/broadcasting.h"
#include "mi/ops/kernel_form.h"
#include "mi/ops/operator.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

using kernels::Binary;

/// Symbolic sizes are followed only in the types that can hold any real one without wrapping.
bool holds_sizes(DataType dtype) { return dtype == DataType::int64 || dtype == DataType::int32; }

template <Binary function>
Status infer_combination(Inference& node) {
  if (!holds_sizes(node.dtype(0))) return infer_broadcast(node);
  return infer_elementwise(node, [](const Dims& x) { return fold_symbols(function, x); });
}

Status check_divisor(const Tensor& divisor) {
  bool has_zero = false;
  with_elementwise_type(divisor.dtype(), [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const T* x = divisor.data<T>();
      has_zero = !vectorized_all(divisor.size(), [=](int64_t i) { return x[i] != 0; });
    }
  });
  return has_zero ? invalid("integer division by zero") : Status();
}

Status combine_inputs(Call& call, Binary function) {
  const size_t last = call.input_count() - 1;
  if (last == 0) return copy_first_input(call);
  if (function == Binary::divide) MI_TRY(check_divisor(call.input(1)));

  // The output may be the memory of a later input, so only the last step writes it.
  Tensor& output = call.output(0);
  const Tensor* so_far = &call.input(0);
  Tensor partial = last > 1 ? call.scratch_tensor(output.dtype(), output.shape()) : Tensor();
  for (size_t slot = 1; slot <= last; ++slot) {
    combine(call, function, *so_far, call.input(slot), slot == last ? output : partial);
    so_far = &partial;
  }
  return {};
}

template <Binary function>
constexpr KernelForm fold_form = {.fold = function};

template <Binary function>
constexpr Operator combination(std::string_view name, std::string_view signature) {
  return {.name = name,
          .signature = signature,
          .types = elementwise_types,
          .infer = infer_combination<function>,
          .forward = [](Call& call) { return combine_inputs(call, function); },
          .traits = {.elementwise = true, .kernel_form = &fold_form<function>}};
}

constexpr std::string_view of_two = "(a: T, b: T) -> (y: T)";
constexpr std::string_view of_many = "(first: T, others: T...) -> (y: T)";

MI_REGISTER_OPERATOR(combination<Binary::add>("Add", of_two));
MI_REGISTER_OPERATOR(combination<Binary::subtract>("Sub", of_two));
MI_REGISTER_OPERATOR(combination<Binary::multiply>("Mul", of_two));
MI_REGISTER_OPERATOR(combination<Binary::divide>("Div", of_two));
MI_REGISTER_OPERATOR(combination<Binary::add>("Sum", of_many));
MI_REGISTER_OPERATOR(combination<Binary::min>("Min", of_many));
MI_REGISTER_OPERATOR(combination<Binary::max>("Max", of_many));

Status forward_mean(Call& call) {
  MI_TRY(combine_inputs(call, Binary::add));
  divide_by(call, static_cast<int64_t>(call.input_count()), call.output(0));
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Mean",
    .signature = of_many,
    .types = "T: float32 float64",
    .infer = infer_broadcast,
    .forward = forward_mean,
    .traits = {.elementwise = true},
});

Status infer_mod(Inference& node) {
  if (!holds_sizes(node.dtype(0))) return infer_broadcast(node);
  const auto quotient = node.attributes().flag("fmod") ? truncated_quotient : floor_quotient;
  return infer_elementwise(node, [&](const Dims& x) { return x[0] - quotient(x[0], x[1]) * x[1]; });
}

/// The remainder that has the sign of the dividend.
template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    // The rounded quotient is at most one too large, and the remainder is exact.
    const T times = std::abs(a / b);
    if (!(times < 0x1p22F) || std::isinf(b)) return std::fmod(a, b);
    const T rest = std::fma(-static_cast<T>(static_cast<int32_t>(times)), std::abs(b), std::abs(a));
    return std::copysign(rest < 0 ? rest + std::abs(b) : rest, a);
  } else {
    return combined<Binary::subtract>(a, combined<Binary::multiply>(quotient(a, b), b));
  }
}

Status forward_mod(Call& call) {
  MI_TRY(check_divisor(call.input(1)));
  const bool like_divisor = !call.attributes().flag("fmod");
  with_elementwise_type(call.input(0).dtype(), [&]<class T>(T zero) {
    map_pairs<T>(call, [=](T a, T b) {
      const T rest = truncated_remainder(a, b);
      const bool crosses = like_divisor & (rest != zero) & ((rest < zero) != (b < zero));
      return blend(crosses, combined<Binary::add>(rest, b), rest);
    });
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Mod",
    .signature = of_two,
    .types = elementwise_types,
    .attributes = "fmod: int = 0",
    .infer = infer_mod,
    .forward = forward_mod,
    .traits = {.elementwise = true},
});

/// Exact, and wraps around. A negative power is a fraction, which truncates to 0.
int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = combined<Binary::multiply>(result, base);
    base = combined<Binary::multiply>(base, base);
  }
  return result;
}

template <class T, class Exponent>
T power(T base, Exponent exponent) {
  if constexpr (std::is_integral_v<T> && std::is_integral_v<Exponent>) {
    return integer_power(base, exponent);
  } else if constexpr (std::is_integral_v<T>) {
    const double result = std::pow(static_cast<double>(base), exponent);
    if (std::abs(result) < 0x1p63) return static_cast<T>(result);
    return element_as<T>(Tensor::view(DataType::float64, {}, &result));
  } else {
    const auto exact = static_cast<double>(exponent);
    const auto narrow = static_cast<T>(exponent);
    return narrow == exact ? std::pow(base, narrow) : static_cast<T>(std::pow(base, exact));
  }
}

/// The powers that normalisation layers and GELU are written with. False for any other.
bool raise_to_common_power(Call& call, double exponent) {
  const Tensor& x = call.input(0);
  if (exponent == 2) {
    combine(call, Binary::multiply, x, x, call.output(0));
  } else if (exponent == 3) {
    map_elements<float>(call, [](float value) { return value * value * value; });
  } else if (exponent == -1) {
    map_elements<float>(call, [](float value) { return 1 / value; });
  } else if (exponent == -0.5) {
    map_elements<float>(call, [](float value) { return 1 / std::sqrt(value); });
  } else if (exponent == 0.5) {
    for_each_run({&x}, call.output(0), call.pool(), [&](const Run& run) {
      call.kernels().unary({kernels::Unary::Kind::sqrt}, run.input<float>(0), run.output<float>(),
                           run.count);
    });
  } else {
    return false;
  }
  return true;
}

Status forward_pow(Call& call) {
  const Tensor& exponents = call.input(1);
  if (call.input(0).dtype() == DataType::float32 && exponents.size() == 1 &&
      raise_to_common_power(call, element_as<double>(exponents))) {
    return {};
  }
  if (call.input(0).dtype() == DataType::float32 && exponents.dtype() == DataType::float64) {
    for_each_run({&call.input(0), &exponents}, call.output(0), call.pool(), [](const Run& run) {
      raise(run.input<float>(0), run.input<double>(1), run.output<float>(), run.count);
    });
    return {};
  }
  return dispatch<float, double, int64_t>(call.input(0).dtype(), [&]<class T>(T) {
    return dispatch<double, int64_t>(exponents.dtype(), [&]<class Exponent>(Exponent) {
      map_pairs<T, Exponent>(call, [](T base, Exponent exponent) { return power(base, exponent); });
      return Status();
    });
  });
}

std::optional<BinaryForm> as_square(const Graph& graph, const Node& node) {
  const Tensor& exponent = graph.value(node.input(1)).data;
  if (!exponent.defined() || exponent.size() != 1 || element_as<double>(exponent) != 2)
    return std::nullopt;
  return BinaryForm{Binary::multiply};
}

constexpr KernelForm power_form = {.binary = as_square};

MI_REGISTER_OPERATOR({
    .name = "Pow",
    .signature = "(base: T, exponent: U) -> (y: T)",
    .types = "T: float32 float64 int64; U: float64 int64 +uint64",
    .infer = infer_broadcast,
    .forward = forward_pow,
    .traits = {.elementwise = true, .kernel_form = &power_form},
});

}  // namespace
}  // namespace mi
