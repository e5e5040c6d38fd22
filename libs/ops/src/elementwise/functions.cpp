// The mathematical functions of one tensor that the kernel set does not have.
#include <cmath>

#include "elementwise/combine.h"
#include "elementwise/unary.h"
#include "mi/ops/kernel_form.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

template <class T>
using Function = T (*)(T);

/// One loop serves every function of the C library, since a call is all that it would inline.
Status apply(Call& call, Function<float> for_floats, Function<double> for_doubles) {
  if (call.input(0).dtype() == DataType::float32) {
    map_elements<float>(call, for_floats);
  } else {
    map_elements<double>(call, for_doubles);
  }
  return {};
}

template <Function<float> for_floats, Function<double> for_doubles>
constexpr Operator library_function(std::string_view name) {
  return unary_operator(name, [](Call& call) { return apply(call, for_floats, for_doubles); });
}

MI_REGISTER_OPERATOR(library_function<logf, log>("Log"));
MI_REGISTER_OPERATOR(library_function<sinf, sin>("Sin"));
MI_REGISTER_OPERATOR(library_function<cosf, cos>("Cos"));
MI_REGISTER_OPERATOR(library_function<tanf, tan>("Tan"));
MI_REGISTER_OPERATOR(library_function<asinf, asin>("Asin"));
MI_REGISTER_OPERATOR(library_function<acosf, acos>("Acos"));
MI_REGISTER_OPERATOR(library_function<atanf, atan>("Atan"));
MI_REGISTER_OPERATOR(library_function<sinhf, sinh>("Sinh"));
MI_REGISTER_OPERATOR(library_function<coshf, cosh>("Cosh"));
MI_REGISTER_OPERATOR(library_function<asinhf, asinh>("Asinh"));
MI_REGISTER_OPERATOR(library_function<acoshf, acosh>("Acosh"));
MI_REGISTER_OPERATOR(library_function<atanhf, atanh>("Atanh"));
MI_REGISTER_OPERATOR(library_function<floorf, floor>("Floor"));
MI_REGISTER_OPERATOR(library_function<ceilf, ceil>("Ceil"));
MI_REGISTER_OPERATOR(library_function<nearbyintf, nearbyint>("Round"));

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
  if (x > T{}) return 1;
  return x < T{} ? T(-1) : x;
}

/// The forward of a formula that is written for integers too.
template <class Formula>
Status map_numbers(Call& call, Formula formula) {
  with_arithmetic_type(call.input(0).dtype(), [&]<class T>(T) { map_elements<T>(call, formula); });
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

MI_REGISTER_OPERATOR(unary_operator("Neg", forward_neg, "", "T: float32 float64 int64", infer_neg,
                                    &neg_form));
MI_REGISTER_OPERATOR(unary_operator("Abs", forward_abs, "", arithmetic_types, infer_abs));
MI_REGISTER_OPERATOR(unary_operator("Sign", forward_sign, "", arithmetic_types));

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
  const bool negative = call.attributes().flag("detect_negative");
  const bool positive = call.attributes().flag("detect_positive");
  return classify(call, [=](auto x) { return std::isinf(x) && (x < 0 ? negative : positive); });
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
