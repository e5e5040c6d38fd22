#include "arithmetic.h"

#include <algorithm>
#include <numbers>
#include <tuple>

#include "mi/core/convert.h"
#include "param_file.h"

namespace mi::pnnx {
namespace {

/// What a function does with the type that its arguments are promoted to.
enum class Domain { same, floating, boolean };

struct Function {
  std::string_view name;
  size_t arity;
  Domain domain;
  /// The operator that computes it, or else how to spell it.
  std::string_view op;
  ValueId (*spell)(Builder& builder, ValueId a, ValueId b) = nullptr;
  /// Whether a scalar beside a 16-bit float counts as a float32, rather than being rounded first.
  bool keeps_scalars = false;
};

bool is_size(Builder& builder, ValueId x) {
  const std::optional<Dims> sizes = builder.known_elements(x);
  return sizes && std::ranges::all_of(*sizes, &Dim::is_provably_nonnegative);
}

ValueId truncate(Builder& builder, ValueId x, ValueId /*unused*/) {
  if (!is_floating(builder.dtype(x))) return x;
  const ValueId is_negative = builder.add("Less", {x, builder.scalar_like(0, x)});
  return builder.add("Where", {is_negative, builder.add("Ceil", {x}), builder.add("Floor", {x})});
}

/// Takes the sign of the dividend.
ValueId truncated_remainder(Builder& builder, ValueId a, ValueId b) {
  return builder.add("Mod", {a, b}, {{"fmod", 1}});
}

/// As in Python, the quotient that goes with the remainder: 1 // 0.1 is 9, though 1 / 0.1 is 10.
ValueId floor_divide_reals(Builder& builder, ValueId a, ValueId b) {
  const auto plus_one_where = [&](ValueId x, ValueId condition) {
    return builder.add("Add", {x, builder.cast(condition, builder.dtype(x))});
  };
  const ValueId rest = truncated_remainder(builder, a, b);
  const ValueId truncated = builder.add("Div", {builder.add("Sub", {a, rest}), b});
  const ValueId is_floor = builder.add("Equal", {rest, builder.add("Mod", {a, b})});
  const ValueId below = builder.add("Sub", {truncated, builder.scalar_like(1, a)});
  const ValueId quotient = builder.add("Where", {is_floor, truncated, below});
  // The division may have missed a whole number by a rounding error.
  const ValueId floor = builder.add("Floor", {quotient});
  const ValueId excess = builder.add("Sub", {quotient, floor});
  const ValueId whole =
      plus_one_where(floor, builder.add("Greater", {excess, builder.scalar_like(0.5, a)}));
  const ValueId is_by_zero = builder.add("Equal", {b, builder.scalar_like(0, b)});
  return builder.add("Where", {is_by_zero, builder.add("Div", {a, b}), whole});
}

ValueId floor_divide(Builder& builder, ValueId a, ValueId b) {
  const DataType dtype = builder.dtype(a);
  if (is_floating(dtype)) return floor_divide_reals(builder, a, b);
  const ValueId truncated = builder.add("Div", {a, b});
  if (is_size(builder, a) && is_size(builder, b)) return truncated;
  const ValueId is_floor =
      builder.add("Equal", {truncated_remainder(builder, a, b), builder.add("Mod", {a, b})});
  return builder.add("Sub", {truncated, builder.cast(builder.add("Not", {is_floor}), dtype)});
}

/// Zero for NaN.
ValueId sign(Builder& builder, ValueId x, ValueId /*unused*/) {
  const ValueId result = builder.add("Sign", {x});
  if (!is_floating(builder.dtype(x))) return result;
  return builder.add("Where", {builder.add("IsNaN", {x}), builder.scalar_like(0, x), result});
}

ValueId square(Builder& builder, ValueId x, ValueId /*unused*/) {
  return builder.add("Mul", {x, x});
}

ValueId reciprocal_root(Builder& builder, ValueId x, ValueId /*unused*/) {
  return builder.add("Reciprocal", {builder.add("Sqrt", {x})});
}

/// PyTorch takes a root for a power of a half, which differs at minus infinity.
ValueId power(Builder& builder, ValueId base, ValueId exponent) {
  const Tensor& known = builder.value(exponent).data;
  const bool is_real = known.defined() && known.rank() == 0 && is_floating(known.dtype());
  const double number = is_real ? element_as<double>(known) : 0;
  if (number == 0.5) return builder.add("Sqrt", {base});
  if (number == -0.5) return reciprocal_root(builder, base, {});
  return builder.add("Pow", {base, exponent});
}

ValueId decimal_log(Builder& builder, ValueId x, ValueId /*unused*/) {
  return builder.add("Div", {builder.add("Log", {x}), builder.scalar_like(std::numbers::ln10, x)});
}

/// Near zero, where adding 1 would lose the digits of x, it is 2 atanh(x / (2 + x)).
ValueId log_of_one_plus(Builder& builder, ValueId x, ValueId /*unused*/) {
  const auto plus = [&](double n) { return builder.add("Add", {x, builder.scalar_like(n, x)}); };
  const ValueId half = builder.add("Atanh", {builder.add("Div", {x, plus(2)})});
  const ValueId is_small =
      builder.add("Less", {builder.add("Abs", {x}), builder.scalar_like(0.5, x)});
  return builder.add("Where",
                     {is_small, builder.add("Add", {half, half}), builder.add("Log", {plus(1)})});
}

/// tanh(x / 2) (exp(x) + 1), in which nothing cancels near zero.
ValueId exp_minus_one(Builder& builder, ValueId x, ValueId /*unused*/) {
  const ValueId ratio = builder.add("Tanh", {builder.add("Mul", {x, builder.scalar_like(0.5, x)})});
  const ValueId sum = builder.add("Add", {builder.add("Exp", {x}), builder.scalar_like(1, x)});
  return builder.add("Mul", {ratio, sum});
}

ValueId not_equal(Builder& builder, ValueId a, ValueId b) {
  return builder.add("Not", {builder.add("Equal", {a, b})});
}

using enum Domain;

constexpr Function functions[] = {
    {"abs", 1, same, "Abs"},
    {"acos", 1, floating, "Acos"},
    {"acosh", 1, floating, "Acosh"},
    {"add", 2, same, "Add"},
    {"and", 2, same, "BitwiseAnd"},
    {"asin", 1, floating, "Asin"},
    {"asinh", 1, floating, "Asinh"},
    {"atan", 1, floating, "Atan"},
    {"atanh", 1, floating, "Atanh"},
    {"ceil", 1, same, "Ceil"},
    {"cos", 1, floating, "Cos"},
    {"cosh", 1, floating, "Cosh"},
    {"div", 2, floating, "Div", nullptr, true},
    {"eq", 2, same, "Equal"},
    {"erf", 1, floating, "Erf"},
    {"exp", 1, floating, "Exp"},
    {"expm1", 1, floating, "", exp_minus_one},
    {"floor", 1, same, "Floor"},
    {"floor_divide", 2, same, "", floor_divide, true},
    {"fmod", 2, same, "", truncated_remainder},
    {"ge", 2, same, "GreaterOrEqual"},
    {"gt", 2, same, "Greater"},
    {"le", 2, same, "LessOrEqual"},
    {"log", 1, floating, "Log"},
    {"log10", 1, floating, "", decimal_log},
    {"log1p", 1, floating, "", log_of_one_plus},
    {"logical_and", 2, boolean, "And"},
    {"logical_not", 1, boolean, "Not"},
    {"logical_or", 2, boolean, "Or"},
    {"logical_xor", 2, boolean, "Xor"},
    {"lt", 2, same, "Less"},
    {"max", 2, same, "Max"},
    {"maximum", 2, same, "Max"},
    {"min", 2, same, "Min"},
    {"minimum", 2, same, "Min"},
    {"mul", 2, same, "Mul", nullptr, true},
    {"ne", 2, same, "", not_equal},
    {"neg", 1, same, "Neg"},
    {"not", 1, same, "BitwiseNot"},
    {"or", 2, same, "BitwiseOr"},
    {"pow", 2, same, "", power},
    {"reciprocal", 1, floating, "Reciprocal"},
    {"remainder", 2, same, "Mod"},
    {"round", 1, same, "Round"},
    {"rsqrt", 1, floating, "", reciprocal_root},
    {"sign", 1, same, "", sign},
    {"sin", 1, floating, "Sin"},
    {"sinh", 1, floating, "Sinh"},
    {"sqrt", 1, floating, "Sqrt"},
    {"square", 1, same, "", square},
    {"sub", 2, same, "Sub"},
    {"tan", 1, floating, "Tan"},
    {"tanh", 1, floating, "Tanh"},
    {"trunc", 1, same, "", truncate},
    {"xor", 2, same, "BitwiseXor"},
};

/// ONNX keeps apart what PyTorch lets one function do for every type. Empty means "do nothing".
std::string_view operator_for(std::string_view op, DataType dtype) {
  constexpr std::string_view bitwise = "Bitwise";
  if (dtype == DataType::boolean) {
    if (op.starts_with(bitwise)) return op.substr(bitwise.size());
    if (op == "Mul" || op == "Min") return "And";
    if (op == "Add" || op == "Max") return "Or";
  }
  const bool rounds = op == "Floor" || op == "Ceil" || op == "Round";
  return rounds && !is_floating(dtype) ? "" : op;
}

/// The narrowest type that holds both, which are of one kind.
DataType wider_of(DataType a, DataType b) {
  if (a == b || widens_to(b, a)) return a;
  if (widens_to(a, b)) return b;
  return is_floating(a) ? DataType::float32 : DataType::int16;  // Two 16-bit floats, or two bytes.
}

/// The highest kind of number decides. Within it, tensors decide if there are any, then tensors
/// without axes, then Python's numbers.
DataType promoted_type(Builder& builder, const Values& operands) {
  const auto strength = [&](ValueId id) {
    const Type& type = builder.value(id).type;
    return std::tuple(is_floating(type.dtype), is_integer(type.dtype), type.shape != Dims(),
                      !builder.is_number(id));
  };
  const ValueId strongest = std::ranges::max(operands, {}, strength);
  DataType dtype = builder.dtype(strongest);
  for (const ValueId id : operands) {
    if (strength(id) == strength(strongest)) dtype = wider_of(dtype, builder.dtype(id));
  }
  return dtype;
}

Values cast_all(Builder& builder, Values operands, DataType dtype) {
  for (ValueId& operand : operands) {
    operand = builder.cast(operand, dtype);
  }
  return operands;
}

ValueId compute(Builder& builder, const Function& function, const Values& inputs) {
  if (function.spell != nullptr) return function.spell(builder, inputs.front(), inputs.back());
  const std::string_view op = operator_for(function.op, builder.dtype(inputs[0]));
  return op.empty() ? inputs[0] : builder.add(op, inputs);
}

}  // namespace

Values promote(Builder& builder, const Values& operands) {
  return operands.empty() ? operands
                          : cast_all(builder, operands, promoted_type(builder, operands));
}

ValueId as_floating(Builder& builder, ValueId x) {
  return is_floating(builder.dtype(x)) ? x : builder.cast(x, DataType::float32);
}

ValueId apply_function(Builder& builder, std::string_view name, const Values& arguments) {
  const Function* const function = std::ranges::find(functions, name, &Function::name);
  if (function == std::end(functions)) {
    return builder.fail(unsupported("the function {} is not supported", quoted(name)));
  }
  if (arguments.size() != function->arity) {
    return builder.fail(
        invalid("{} takes {} arguments, but has {}", name, function->arity, arguments.size()));
  }

  DataType dtype = promoted_type(builder, arguments);
  if (function->domain == boolean) dtype = DataType::boolean;
  if (function->domain == floating && !is_floating(dtype)) dtype = DataType::float32;
  const bool widens = function->keeps_scalars && is_floating(dtype) && size_of(dtype) == 2 &&
                      builder.value(arguments.back()).type.shape == Dims();
  if (!widens) return compute(builder, *function, cast_all(builder, arguments, dtype));
  const Values wide = cast_all(builder, arguments, DataType::float32);
  return builder.cast(compute(builder, *function, wide), dtype);
}

}  // namespace mi::pnnx
