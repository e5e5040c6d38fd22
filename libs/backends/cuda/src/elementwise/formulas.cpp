#include "elementwise/formulas.h"

#include <algorithm>
#include <cmath>

#include "arrays/operands.h"
#include "arrays/walks.h"
#include "mi/core/convert.h"

namespace mi::cuda {
namespace {

using Value = Expression::Value;
using Activation = kernels::Unary::Kind;

Value first(const Node& node, Expression& expression) { return expression.input(node.input(0)); }

Value refusal(Expression& expression, Status reason) {
  expression.refuse(std::move(reason));
  return expression.constant(0, DataType::float32);
}

/// With one long axis, nothing moves. That is so for RoPE's cosines and sines of one token.
Value transposed_vector(const Node& node, Expression& expression) {
  const Operand& x = node.input(0);
  if (std::ranges::count(x.shape(), 1) + 1 < x.rank())
    return refusal(expression, unsupported("it moves elements"));
  return expression.input(x, expression.shape().strides());
}

// Arithmetic and logic.

template <Operation operation>
Value fold(const Node& node, Expression& expression) {
  Value total = first(node, expression);
  for (const Operand& input : std::span(node.inputs).subspan(1)) {
    total = total.with(operation, expression.input(input));
  }
  return total;
}

template <Operation operation>
Value reversed(const Node& node, Expression& expression) {
  return expression.input(node.input(1)).with(operation, first(node, expression));
}

template <Operation operation>
Value function(const Node& node, Expression& expression) {
  return first(node, expression).apply(operation);
}

/// For a formula that needs only input 0 and the attributes.
template <Value (*formula)(Value x, const Attributes& attributes)>
Value of_x(const Node& node, Expression& expression) {
  return formula(first(node, expression), node.attributes());
}

Value mean_of_inputs(const Node& node, Expression& expression) {
  return fold<Operation::add>(node, expression) / static_cast<double>(node.inputs.size());
}

Value modulo(const Node& node, Expression& expression) {
  const Value divisor = expression.input(node.input(1));
  const Value rest = first(node, expression).with(Operation::remainder, divisor);
  if (node.attributes().flag("fmod")) return rest;
  const Value signs_differ = (rest < 0).with(Operation::bit_xor, divisor < 0);
  return select(is_equal(rest, 0), rest, select(signs_differ, rest + divisor, rest));
}

Value power(const Node& node, Expression& expression) {
  const Value x = first(node, expression);
  const Operand& exponents = node.input(1);
  if (exponents.size() == 1 && exponents.contents() != nullptr) {
    const auto exponent = element_as<double>(*exponents.contents());
    const bool is_exact = is_floating(x.dtype) || is_integer(exponents.dtype());
    if (is_exact && (exponent == 2 || exponent == 3)) return exponent == 2 ? x * x : x * x * x;
    if (x.dtype == DataType::float32 && static_cast<float>(exponent) == exponent) {
      if (exponent == -1) return x.like(1) / x;
      if (exponent == 0.5) return x.activate({Activation::sqrt});
      if (exponent == -0.5) return x.like(1) / x.activate({Activation::sqrt});
      return x.with(Operation::power, exponent);
    }
  }
  return x.with(Operation::power, expression.input(exponents));
}

Value negation(Value x, const Attributes& /*attributes*/) { return x * -1; }
Value reciprocal(Value x, const Attributes& /*attributes*/) { return x.like(1) / x; }
Value logical_not(Value x, const Attributes& /*attributes*/) { return is_equal(x, 0); }
Value is_nan(Value x, const Attributes& /*attributes*/) { return is_equal(is_equal(x, x), 0); }

Value bitwise_not(Value x, const Attributes& /*attributes*/) {
  return x.with(Operation::bit_xor, -1);
}

Value sign(Value x, const Attributes& /*attributes*/) {
  return select(x.like(0) < x, x.like(1), select(x < 0, x.like(-1), x));
}

Value is_infinite(Value x, const Attributes& attributes) {
  // Nothing equals NaN.
  return is_equal(x, attributes.flag("detect_negative") ? -INFINITY : NAN)
      .with(Operation::bit_or, is_equal(x, attributes.flag("detect_positive") ? INFINITY : NAN));
}

Value where(const Node& node, Expression& expression) {
  const Value condition = first(node, expression);
  const Value if_true = expression.input(node.input(1));
  return select(condition, if_true, expression.input(node.input(2)));
}

Value cast(const Node& node, Expression& expression) {
  return first(node, expression).cast(node.output().dtype());
}

Value dropout(const Node& node, Expression& expression) {
  const Result<std::vector<int64_t>> trains = known_integers(node.input(2));
  if (trains.ok() && (trains->empty() || trains->front() == 0)) return first(node, expression);
  return refusal(expression, unsupported("no kernel draws random numbers"));
}

// Activations.

template <Activation kind>
Value activation(Value x, const Attributes& attributes) {
  const bool approximates = attributes.text("approximate") == "tanh";
  return x.activate({approximates ? Activation::gelu_tanh : kind, attributes.real("alpha"),
                     attributes.real("beta")});
}

Value relu(Value x, const Attributes& /*attributes*/) { return x.with(Operation::max, 0); }

Value swish(Value x, const Attributes& attributes) {
  if (attributes.real("alpha") == 1) return x.activate({Activation::silu});
  return x * (x * attributes.real("alpha")).activate({Activation::sigmoid});
}

Value clip(const Node& node, Expression& expression) {
  Value x = first(node, expression);
  if (node.input(1)) {
    const Value low = expression.input(node.input(1), Shape::filled(node.output().rank(), 0));
    x = select(x < low, low, x);
  }
  if (!node.input(2)) return x;
  const Value high = expression.input(node.input(2), Shape::filled(node.output().rank(), 0));
  return select(high < x, high, x);
}

Value prelu(const Node& node, Expression& expression) {
  const Value x = first(node, expression);
  return select(x < 0, x * expression.input(node.input(1)), x);
}

Value elu(Value x, const Attributes& attributes) {
  return select(x.like(0) < x, x, x.apply(Operation::expm1) * attributes.real("alpha"));
}

Value selu(Value x, const Attributes& attributes) {
  return elu(x, attributes) * attributes.real("gamma");
}

Value celu(Value x, const Attributes& attributes) {
  const double alpha = attributes.real("alpha");
  return select(x.like(0) < x, x, (x / alpha).apply(Operation::expm1) * alpha);
}

Value softplus(Value x, const Attributes& /*attributes*/) {
  const Value power = (x.apply(Operation::abs) * -1).activate({Activation::exp});
  return x.with(Operation::max, 0) + power.apply(Operation::log1p);
}

Value mish(Value x, const Attributes& attributes) {
  return x * softplus(x, attributes).activate({Activation::tanh});
}

Value softsign(Value x, const Attributes& /*attributes*/) {
  return x / (x.apply(Operation::abs) + 1);
}

Value thresholded_relu(Value x, const Attributes& attributes) {
  return select(x.like(attributes.real("alpha")) < x, x, x.like(0));
}

Value batch_normalization(const Node& node, Expression& expression) {
  if (node.attributes().flag("training_mode") || !expect_float32(node).ok())
    return refusal(expression, unsupported("its kernel is for inference in float32"));
  const int rank = node.output().rank();
  const Shape strides = rank > 1 ? along(rank, 1) : Shape{0};
  const auto parameter = [&](size_t slot) { return expression.input(node.input(slot), strides); };
  const Value deviation =
      (parameter(4) + node.attributes().real("epsilon")).activate({Activation::sqrt});
  return (first(node, expression) - parameter(3)) * (parameter(1) / deviation) + parameter(2);
}

// Operators that make their elements from their coordinates.

Value constant_of_shape(const Node& node, Expression& expression) {
  const Tensor* value = node.attributes().tensor("value");
  return value != nullptr ? expression.constant(*value) : expression.constant(0, DataType::float32);
}

Value range(const Node& node, Expression& expression) {
  const DataType dtype = node.output().dtype();
  const DataType wide = widens_to(dtype, DataType::float32) ? DataType::float32 : dtype;
  const auto bound = [&](size_t slot) {
    return expression.input(node.input(slot), {0}).cast(wide);
  };
  return (bound(0) + expression.coordinates({1}).cast(wide) * bound(2)).cast(dtype);
}

/// The column minus the row.
Value diagonal(Expression& expression) {
  Shape strides = along(expression.shape().rank(), -1);
  strides[-2] = -1;
  return expression.coordinates(strides);
}

Value trilu(const Node& node, Expression& expression) {
  const Value x = first(node, expression);
  const Value here = diagonal(expression);
  const Value k = node.input(1)
                      ? expression.input(node.input(1), Shape::filled(node.output().rank(), 0))
                      : here.like(0);
  return select(node.attributes().flag("upper") ? here < k : k < here, x.like(0), x);
}

Value eye_like(const Node& node, Expression& expression) {
  const auto k = static_cast<double>(node.attributes().integer("k"));
  return is_equal(diagonal(expression), k).cast(node.output().dtype());
}

Value one_hot(const Node& node, Expression& expression) {
  const Tensor* values = node.input(2).contents();
  if (values == nullptr) return refusal(expression, unsupported("its values are not constant"));
  const Shape& shape = expression.shape();
  const int64_t axis = positive_axis(node.attributes().integer("axis"), shape.rank());
  Shape indices = shape;
  indices[axis] = 1;
  Shape strides = indices.strides();
  strides[axis] = 0;
  const Value index = expression.input(node.input(0), strides).cast(DataType::int64);
  const Value place = select(index < 0, index + static_cast<double>(shape[axis]), index);
  return select(is_equal(place, expression.coordinates(along(shape.rank(), axis))),
                expression.constant(*values, 1), expression.constant(*values, 0));
}

// Quantisation.

/// [outer][scales along the axis][elements of a block][inner], for a node that has blocks.
Shape shape_in_blocks(const Node& node) {
  const int64_t block = node.attributes().integer("block_size");
  if (block == 0 || node.input(1).size() == 1) return node.output().shape();
  const Shape shape = around(node.output().shape(), axis_of(node));
  return {shape[0], shape[1] / block, block, shape[2]};
}

/// The scale or the zero point of each element, in float32.
Value quantization_parameter(const Node& node, size_t slot, Expression& expression) {
  const Shape& shape = expression.shape();
  if (!node.input(slot)) return expression.constant(0, DataType::float32);
  Shape strides = Shape::filled(shape.rank(), 0);
  if (node.input(slot).size() > 1) {
    const bool has_blocks = node.attributes().flag("block_size");
    strides = has_blocks ? Shape{shape[1] * shape[3], shape[3], 0, 1}
                         : along(shape.rank(), axis_of(node));
  }
  return expression.input(node.input(slot), strides).cast(DataType::float32);
}

Value dense_floats(const Node& node, Expression& expression) {
  return expression.input(node.input(0), expression.shape().strides()).cast(DataType::float32);
}

Value quantize(const Node& node, Expression& expression) {
  const int64_t precision = node.attributes().integer("precision");
  if (!is_integer(node.output().dtype()) || node.input(1).dtype() != DataType::float32 ||
      (precision != 0 && precision != static_cast<int64_t>(DataType::float32)))
    return refusal(expression, unsupported("its kernel divides in float32, and gives integers"));
  const Value steps = dense_floats(node, expression) / quantization_parameter(node, 1, expression);
  return quantized(steps, quantization_parameter(node, 2, expression), node.output().dtype());
}

Value dequantize(const Node& node, Expression& expression) {
  const Value steps = dense_floats(node, expression) - quantization_parameter(node, 2, expression);
  return (steps * quantization_parameter(node, 1, expression)).cast(node.output().dtype());
}

Value quantize_bytes(Value x, const Attributes& attributes) {
  const auto zero_point = static_cast<double>(attributes.integer("output_zero_point"));
  return quantized(x / attributes.real("output_scale"), x.like(zero_point), DataType::uint8);
}

Value dequantize_bytes(Value x, const Attributes& attributes) {
  const auto zero_point = static_cast<double>(attributes.integer("input_zero_point"));
  return (x.cast(DataType::float32) - zero_point) * attributes.real("input_scale");
}

constexpr Formula formulas[] = {
    {"Add", fold<Operation::add>},
    {"Sum", fold<Operation::add>},
    {"Sub", fold<Operation::subtract>},
    {"Mul", fold<Operation::multiply>},
    {"Div", fold<Operation::divide>},
    {"Min", fold<Operation::min>},
    {"Max", fold<Operation::max>},
    {"Mean", mean_of_inputs},
    {"Mod", modulo},
    {"Pow", power},
    {"Neg", of_x<negation>},
    {"Reciprocal", of_x<reciprocal>},
    {"Sign", of_x<sign>},
    {"Abs", function<Operation::abs>},
    {"Log", function<Operation::log>},
    {"Sin", function<Operation::sin>},
    {"Cos", function<Operation::cos>},
    {"Tan", function<Operation::tan>},
    {"Asin", function<Operation::asin>},
    {"Acos", function<Operation::acos>},
    {"Atan", function<Operation::atan>},
    {"Sinh", function<Operation::sinh>},
    {"Cosh", function<Operation::cosh>},
    {"Asinh", function<Operation::asinh>},
    {"Acosh", function<Operation::acosh>},
    {"Atanh", function<Operation::atanh>},
    {"Floor", function<Operation::floor>},
    {"Ceil", function<Operation::ceil>},
    {"Round", function<Operation::round>},

    {"Equal", fold<Operation::equal>},
    {"Less", fold<Operation::less>},
    {"LessOrEqual", fold<Operation::less_or_equal>},
    {"Greater", reversed<Operation::less>},
    {"GreaterOrEqual", reversed<Operation::less_or_equal>},
    {"And", fold<Operation::bit_and>},
    {"Or", fold<Operation::bit_or>},
    {"Xor", fold<Operation::bit_xor>},
    {"Not", of_x<logical_not>},
    {"BitwiseAnd", fold<Operation::bit_and>},
    {"BitwiseOr", fold<Operation::bit_or>},
    {"BitwiseXor", fold<Operation::bit_xor>},
    {"BitwiseNot", of_x<bitwise_not>},
    {"IsNaN", of_x<is_nan>},
    {"IsInf", of_x<is_infinite>},
    {"Where", where},
    {"Cast", cast},
    {"CastLike", cast},
    {"Expand", first},
    {"Transpose", transposed_vector},
    {"Dropout", dropout},

    {"Relu", of_x<relu>},
    {"LeakyRelu", of_x<activation<Activation::leaky_relu>>},
    {"Sigmoid", of_x<activation<Activation::sigmoid>>},
    {"HardSigmoid", of_x<activation<Activation::hard_sigmoid>>},
    {"HardSwish", of_x<activation<Activation::hard_swish>>},
    {"Gelu", of_x<activation<Activation::gelu>>},
    {"Tanh", of_x<activation<Activation::tanh>>},
    {"Erf", of_x<activation<Activation::erf>>},
    {"Exp", of_x<activation<Activation::exp>>},
    {"Sqrt", of_x<activation<Activation::sqrt>>},
    {"Swish", of_x<swish>},
    {"Clip", clip},
    {"PRelu", prelu},
    {"Elu", of_x<elu>},
    {"Selu", of_x<selu>},
    {"Celu", of_x<celu>},
    {"Softplus", of_x<softplus>},
    {"Mish", of_x<mish>},
    {"Softsign", of_x<softsign>},
    {"ThresholdedRelu", of_x<thresholded_relu>},
    {"BatchNormalization", batch_normalization},

    {"ConstantOfShape", constant_of_shape},
    {"Range", range},
    {"Trilu", trilu},
    {"EyeLike", eye_like},
    {"OneHot", one_hot},

    {"QuantizeLinear", quantize, shape_in_blocks},
    {"DequantizeLinear", dequantize, shape_in_blocks},
    {"QuantizeBytes", of_x<quantize_bytes>},
    {"DequantizeBytes", of_x<dequantize_bytes>},
};

}  // namespace

const Formula* formula_for(std::string_view op) {
  const Formula* found = std::ranges::find(formulas, op, &Formula::op);
  return found != std::end(formulas) ? found : nullptr;
}

std::string operators_with_formulas() {
  std::string names;
  for (const Formula& formula : formulas) {
    // A copy is quicker for an Expand or a Transpose that stands alone.
    if (formula.value != first && formula.value != transposed_vector)
      names += fmt::format("{} ", formula.op);
  }
  return std::string(trim(names));
}

}  // namespace mi::cuda
