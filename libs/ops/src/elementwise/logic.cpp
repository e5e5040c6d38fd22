// Comparisons, logical and bitwise operators, and Where.
//
// Booleans are read as bytes, so that a file which holds one other than 0 or 1 means true.
#include <functional>

#include "elementwise/combine.h"
#include "mi/kernels/strided_loop.h"
#include "mi/ops/broadcasting.h"
#include "mi/ops/operator.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

constexpr Operator elementwise(std::string_view name, std::string_view signature,
                               std::string_view types, Status (*infer)(Inference&),
                               Status (*forward)(Call&), std::string_view attributes = "") {
  return {name, signature, types, attributes, infer, forward, nullptr, {.elementwise = true}};
}

/// The rule of an operator whose two inputs give `formula(a, b)`.
template <Dim (*formula)(const Dim&, const Dim&)>
Status infer_pairs(Inference& node) {
  return infer_elementwise(node, [](const Dims& x) { return formula(x[0], x[1]); });
}

Dim is_greater(const Dim& a, const Dim& b) { return is_less(b, a); }
Dim is_at_most(const Dim& a, const Dim& b) { return is_zero(is_less(b, a)); }
Dim is_at_least(const Dim& a, const Dim& b) { return is_zero(is_less(a, b)); }
Dim both(const Dim& a, const Dim& b) { return a * b; }
Dim either(const Dim& a, const Dim& b) { return is_less(0, a + b); }
Dim differ(const Dim& a, const Dim& b) { return is_zero(is_equal(a, b)); }

template <class Relation>
Status compare(Call& call) {
  with_elementwise_type(call.input(0).dtype(),
                        [&]<class T>(T) { map_pairs<T, T, uint8_t>(call, Relation()); });
  return {};
}

template <class Relation>
Status relate_booleans(Call& call) {
  map_pairs<uint8_t>(call, [](uint8_t a, uint8_t b) { return Relation()(a != 0, b != 0); });
  return {};
}

Status forward_equal(Call& call) {
  if (call.input(0).dtype() == DataType::boolean) return relate_booleans<std::equal_to<>>(call);
  if (call.input(0).dtype() != DataType::string) return compare<std::equal_to<>>(call);
  map_pairs<std::string_view, std::string_view, uint8_t>(call, std::equal_to<>());
  return {};
}

constexpr std::string_view comparison = "(a: T, b: T) -> (y: bool)";

MI_REGISTER_OPERATOR(elementwise("Equal", comparison,
                                 "T: float32 float64 uint8 int32 int64 uint64 bool string",
                                 infer_pairs<is_equal>, forward_equal));
MI_REGISTER_OPERATOR(elementwise("Less", comparison, elementwise_types, infer_pairs<is_less>,
                                 compare<std::less<>>));
MI_REGISTER_OPERATOR(elementwise("Greater", comparison, elementwise_types, infer_pairs<is_greater>,
                                 compare<std::greater<>>));
MI_REGISTER_OPERATOR(elementwise("LessOrEqual", comparison, elementwise_types,
                                 infer_pairs<is_at_most>, compare<std::less_equal<>>));
MI_REGISTER_OPERATOR(elementwise("GreaterOrEqual", comparison, elementwise_types,
                                 infer_pairs<is_at_least>, compare<std::greater_equal<>>));

MI_REGISTER_OPERATOR(elementwise("And", comparison, "T: bool", infer_pairs<both>,
                                 relate_booleans<std::bit_and<>>));
MI_REGISTER_OPERATOR(elementwise("Or", comparison, "T: bool", infer_pairs<either>,
                                 relate_booleans<std::bit_or<>>));
MI_REGISTER_OPERATOR(elementwise("Xor", comparison, "T: bool", infer_pairs<differ>,
                                 relate_booleans<std::bit_xor<>>));

Status infer_not(Inference& node) {
  return infer_elementwise(node, [](const Dims& x) { return is_zero(x[0]); });
}

Status forward_not(Call& call) {
  map_elements<uint8_t>(call, [](uint8_t x) { return x == 0; });
  return {};
}

MI_REGISTER_OPERATOR(elementwise("Not", "(x: bool) -> (y: bool)", "", infer_not, forward_not));

// Widening an integer and narrowing the result keeps its bits, and the sign makes no difference.
constexpr std::string_view integers = "T: uint8 int32 int64 uint64";
constexpr std::string_view on_bits = "(a: T, b: T) -> (y: T)";

/// Calls `body` with a zero of the unsigned type that is as large as one of `integers`.
template <class Body>
Status with_bits(const Call& call, const Body& body) {
  switch (size_of(call.input(0).dtype())) {
    case 1: body(uint8_t{}); break;
    case 4: body(uint32_t{}); break;
    default: body(uint64_t{});
  }
  return {};
}

template <class Function>
Status combine_bits(Call& call) {
  return with_bits(call, [&]<class T>(T) { map_pairs<T>(call, Function()); });
}

Status invert_bits(Call& call) {
  return with_bits(call, [&]<class T>(T) { map_elements<T>(call, std::bit_not<>()); });
}

template <bool left, class T>
T shifted(T x, T places) {
  if constexpr (sizeof(T) > 1) {
    return left ? x << places : x >> places;
  } else {
    // Vectors shift bytes only by a constant.
#pragma GCC unroll 3
    for (int step = 1; step < 8; step *= 2) {
      x = blend<T>((places & step) != 0, left ? x << step : x >> step, x);
    }
    return x;
  }
}

template <bool left>
Status shift_all(Call& call) {
  return with_bits(call, [&]<class T>(T) {
    map_pairs<T>(call, [](T x, T distance) {
      const T places = distance % (8 * sizeof(T));
      return blend(distance == places, shifted<left>(x, places), 0);
    });
  });
}

Status shift_bits(Call& call) {
  return call.attributes().text("direction") == "LEFT" ? shift_all<true>(call)
                                                       : shift_all<false>(call);
}

MI_REGISTER_OPERATOR(elementwise("BitwiseAnd", on_bits, integers, infer_broadcast,
                                 combine_bits<std::bit_and<>>));
MI_REGISTER_OPERATOR(elementwise("BitwiseOr", on_bits, integers, infer_broadcast,
                                 combine_bits<std::bit_or<>>));
MI_REGISTER_OPERATOR(elementwise("BitwiseXor", on_bits, integers, infer_broadcast,
                                 combine_bits<std::bit_xor<>>));
MI_REGISTER_OPERATOR(elementwise("BitwiseNot", "(x: T) -> (y: T)", integers, infer_same_shape,
                                 invert_bits));
MI_REGISTER_OPERATOR(elementwise("BitShift", on_bits, "T: uint8 uint32 uint64", infer_broadcast,
                                 shift_bits, "direction: string in LEFT|RIGHT"));

Status infer_where(Inference& node) {
  return infer_elementwise(node, [](const Dims& x) {
    if (x[0].is_number()) return x[0] == 0 ? x[2] : x[1];
    if (x[1] == x[2]) return x[1];
    const bool is_size = x[1].is_provably_nonnegative() && x[2].is_provably_nonnegative();
    return is_size ? Dim::unknown() : any_integer();
  });
}

template <class Element>
void select(const Run& run) {
  const auto* condition = run.input<uint8_t>(0);
  const auto* if_true = run.input<Element>(1);
  const auto* if_false = run.input<Element>(2);
  auto* y = run.output<Element>();
  vectorized_for(run.count, [=](int64_t i) {
    // Reading both makes the choice a vector blend and not a branch.
    const Element a = if_true[i];
    const Element b = if_false[i];
    y[i] = condition[i] != 0 ? a : b;
  });
}

Status forward_where(Call& call) {
  kernels::with_element_of_size(size_of(call.output(0).dtype()), [&]<class Element>(Element) {
    for_each_run({&call.input(0), &call.input(1), &call.input(2)}, call.output(0), call.pool(),
                 [](const Run& run) { select<Element>(run); });
  });
  return {};
}

MI_REGISTER_OPERATOR(elementwise("Where", "(condition: bool, x: T, y: T) -> (output: T)",
                                 "T: tensor", infer_where, forward_where));

}  // namespace
}  // namespace mi
