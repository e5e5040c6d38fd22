// The mathematical functions of one tensor that the kernel set does not have.
#include <cmath>
#include <limits>

#include "elementwise/combine.h"
#include "elementwise/elementary.h"
#include "elementwise/unary.h"
#include "mi/ops/kernel_form.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

Status map_elementary(Call& call, Elementary function) {
  return dispatch<float, double>(call.input(0).dtype(), [&]<class T>(T) {
    for_each_run({&call.input(0)}, call.output(0), call.pool(), [&](const Run& run) {
      apply(function, run.input<T>(0), run.output<T>(), run.count);
    });
    return Status();
  });
}

template <Elementary function>
constexpr Operator elementary(std::string_view name) {
  return unary_operator(name, [](Call& call) { return map_elementary(call, function); });
}

MI_REGISTER_OPERATOR(elementary<Elementary::log>("Log"));
MI_REGISTER_OPERATOR(elementary<Elementary::sin>("Sin"));
MI_REGISTER_OPERATOR(elementary<Elementary::cos>("Cos"));
MI_REGISTER_OPERATOR(elementary<Elementary::tan>("Tan"));
MI_REGISTER_OPERATOR(elementary<Elementary::asin>("Asin"));
MI_REGISTER_OPERATOR(elementary<Elementary::acos>("Acos"));
MI_REGISTER_OPERATOR(elementary<Elementary::atan>("Atan"));
MI_REGISTER_OPERATOR(elementary<Elementary::sinh>("Sinh"));
MI_REGISTER_OPERATOR(elementary<Elementary::cosh>("Cosh"));
MI_REGISTER_OPERATOR(elementary<Elementary::asinh>("Asinh"));
MI_REGISTER_OPERATOR(elementary<Elementary::acosh>("Acosh"));
MI_REGISTER_OPERATOR(elementary<Elementary::atanh>("Atanh"));

/// Ties go to even. Unlike the C library's roundings, it vectorises with every compiler and CPU.
template <class T>
T rounded(T x) {
  constexpr T least_without_fraction = 1 / std::numeric_limits<T>::epsilon();
  const T size = std::abs(x);
  const T whole = size + least_without_fraction - least_without_fraction;
  return std::copysign(blend(size < least_without_fraction, whole, size), x);
}

template <class T>
T rounded_down(T x) {
  return rounded(x) - blend<T>(rounded(x) > x, 1, 0);
}

Status forward_round(Call& call) {
  return map_reals(call, [](auto x) { return rounded(x); });
}

Status forward_floor(Call& call) {
  return map_reals(call, [](auto x) { return rounded_down(x); });
}

Status forward_ceil(Call& call) {
  return map_reals(call, [](auto x) { return -rounded_down(-x); });
}

MI_REGISTER_OPERATOR(unary_operator("Round", forward_round));
MI_REGISTER_OPERATOR(unary_operator("Floor", forward_floor));
MI_REGISTER_OPERATOR(unary_operator("Ceil", forward_ceil));

Status forward_reciprocal(Call& call) {
  return map_reals(call, [](auto x) { return 1 / x; });
}

std::optional<BinaryForm> as_quotient(const Graph& /*graph*/, const Node& /*node*/) {
  static const Tensor one = Tensor::scalar<float>(1);
  return BinaryForm{.function = kernels::Binary::divide, .a = &one};
}

constexpr KernelForm reciprocal_form = {.binary = as_quotient};

MI_REGISTER_OPERATOR(unary_operator("Reciprocal", forward_reciprocal, "", "T: float32 float64",
                                    infer_same_shape, &reciprocal_form));

/// Zero and NaN stay as they are.
template <class T>
T sign(T x) {
  return blend<T>(x > T{}, 1, blend(x < T{}, T(-1), x));
}

/// The forward of a formula that is written for integers too.
template <class Formula>
Status map_numbers(Call& call, Formula formula) {
  with_elementwise_type(call.input(0).dtype(), [&]<class T>(T) { map_elements<T>(call, formula); });
  return {};
}

Status forward_neg(Call& call) {
  return map_numbers(call, [](auto x) { return negated(x); });
}

Status forward_abs(Call& call) {
  return map_numbers(call, [](auto x) { return magnitude(x); });
}

Status forward_sign(Call& call) {
  return map_numbers(call, [](auto x) { return sign(x); });
}

Status infer_neg(Inference& node) {
  return infer_elementwise(node, [](const Dims& x) { return x[0] * -1; });
}

Status infer_abs(Inference& node) {
  return infer_elementwise(node, [](const Dims& x) { return as_size(larger(x[0], x[0] * -1)); });
}

std::optional<BinaryForm> as_product(const Graph& /*graph*/, const Node& /*node*/) {
  static const Tensor minus_one = Tensor::scalar<float>(-1);
  return BinaryForm{.function = kernels::Binary::multiply, .b = &minus_one};
}

constexpr KernelForm neg_form = {.binary = as_product};

MI_REGISTER_OPERATOR(unary_operator("Neg", forward_neg, "", "T: float32 float64 int32 int64",
                                    infer_neg, &neg_form));
MI_REGISTER_OPERATOR(unary_operator("Abs", forward_abs, "", elementwise_types, infer_abs));
MI_REGISTER_OPERATOR(unary_operator("Sign", forward_sign, "", elementwise_types));

template <class Predicate>
Status classify(Call& call, Predicate predicate) {
  return dispatch<float, double>(call.input(0).dtype(), [&]<class T>(T) {
    map_elements<T, uint8_t>(call, predicate);
    return Status();
  });
}

Status forward_is_nan(Call& call) {
  return classify(call, [](auto x) { return std::isnan(x); });
}

Status forward_is_inf(Call& call) {
  // NaN equals nothing.
  const auto sought = [&](std::string_view flag, float infinity) {
    return call.attributes().flag(flag) ? infinity : std::numeric_limits<float>::quiet_NaN();
  };
  const float low = sought("detect_negative", -std::numeric_limits<float>::infinity());
  const float high = sought("detect_positive", std::numeric_limits<float>::infinity());
  return classify(call, [=](auto x) { return (x == low) | (x == high); });
}

MI_REGISTER_OPERATOR({
    .name = "IsNaN",
    .signature = "(x: T) -> (y: bool)",
    .types = "T: float32 float64",
    .infer = infer_same_shape,
    .forward = forward_is_nan,
    .traits = {.elementwise = true, .finds_nan = true},
});

MI_REGISTER_OPERATOR({
    .name = "IsInf",
    .signature = "(x: T) -> (y: bool)",
    .types = "T: float32 float64",
    .attributes = "detect_negative: int = 1; detect_positive: int = 1",
    .infer = infer_same_shape,
    .forward = forward_is_inf,
    .traits = {.elementwise = true},
});

}  // namespace
}  // namespace mi
