#include "both_sides.h"

namespace mi::testing {
namespace {

using Elementwise = BothSides;
using enum DataType;

Tensor hard_floats() {
  return floats({4, 5}, {0,   -0.0F, 1,    -1,     0.5F,   -0.5F,    1.5F,      2.5F, -2.5F, 20,
                         -20, 100,   -100, 1e-20F, -3e38F, INFINITY, -INFINITY, NAN,  0.99F, 7});
}

TEST_F(Elementwise, FunctionsAgreeAtZerosInfinitiesAndNan) {
  for (const char* name :
       {"Abs",  "Neg",   "Sign",  "Reciprocal",     "Sqrt",    "Exp",       "Log",
        "Sin",  "Cos",   "Tan",   "Asin",           "Acos",    "Atan",      "Sinh",
        "Cosh", "Asinh", "Acosh", "Atanh",          "Floor",   "Ceil",      "Round",
        "Erf",  "Tanh",  "Relu",  "LeakyRelu",      "Sigmoid", "HardSwish", "HardSigmoid",
        "Gelu", "Swish", "Elu",   "Selu",           "Celu",    "Softplus",  "Softsign",
        "Mish", "IsNaN", "IsInf", "ThresholdedRelu"}) {
    check(op(name, {given(hard_floats())}));
    check(op(name, {noise({131}, float32, 4)}));
  }
  check(op("Gelu", {given(hard_floats())}, {{"approximate", "tanh"}}));
}

TEST_F(Elementwise, EveryPairOfHardFloatsAgrees) {
  for (const char* name : {"Add", "Sub", "Mul", "Div", "Min", "Max", "Mean", "Pow", "PRelu",
                           "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}) {
    const ValueId x = given(hard_floats());
    const ValueId rows = op("Expand", {op("Reshape", {x, ints({20, 1})}), ints({20, 20})});
    check(op(name, {rows, op("Reshape", {x, ints({20})})}));
  }
}

TEST_F(Elementwise, OperandsBroadcastAlongAnyAxes) {
  for (const int64_t width : {1, 3, 4, 132}) {
    for (int kept = 0; kept < 64; ++kept) {
      const auto sizes = [&](int bits) {
        return Shape{bits & 1 ? 2 : 1, bits & 2 ? 3 : 1, bits & 4 ? width : 1};
      };
      check(op("Sub", {noise(sizes(kept)), noise(sizes(kept >> 3))}));
    }
  }
}

TEST_F(Elementwise, IntegersWrapAndDivideAsOnTheCpu) {
  for (const DataType dtype : {int8, uint8, int16, uint16, int32, uint32, int64}) {
    for (const char* name : {"Add", "Sub", "Mul", "Div", "Mod", "Min", "Less", "BitwiseXor"}) {
      const ValueId divisors = given(numbers(dtype, {5}, {-128, -1, 3, 7, 127}));
      check(op(name, {noise({40, 1}, dtype, 127), divisors}));
    }
  }
  check_failure(op("Div", {noise({3}, int32, 9), given(numbers(int32, {3}, {1, 0, 2}))}));
}

TEST_F(Elementwise, EveryTypeIsCastToEveryOther) {
  const DataType types[] = {float32, float16, bfloat16, float64, boolean, int8,
                            uint8,   int16,   uint16,   int32,   uint32,  int64};
  for (const DataType from : types) {
    for (const DataType to : types) {
      check(op("Cast", {noise({70}, from, 300)}, {{"to", static_cast<int64_t>(to)}}), 0);
    }
    check(op("Cast", {given(hard_floats())}, {{"to", static_cast<int64_t>(from)}}), 0);
  }
}

TEST_F(Elementwise, AChainIsOneLaunchAndKeepsWhatIsReadLater) {
  const ValueId x = noise({3, 40});
  const ValueId gate = op("Sigmoid", {op("Add", {x, weight({40})})});
  const ValueId chosen = op("Where", {op("Less", {x, gate}), op("Mul", {x, gate}), noise({3, 1})});
  EXPECT_EQ(check({gate, chosen}), 1);
}

TEST_F(Elementwise, AChainThatOutgrowsOneLaunchGoesOnInTheNext) {
  ValueId x = noise({8});
  for (int i = 0; i < 40; ++i) {
    x = op("Tanh", {op("Add", {x, i % 3 == 0 ? weight({8}) : weight({})})});
  }
  EXPECT_LE(check(x), 6);
}

TEST_F(Elementwise, MasksAreMadeFromCoordinates) {
  for (const int64_t upper : {0, 1}) {
    check(op("Trilu", {noise({2, 5, 7}), given(int64s({}, {-1}))}, {{"upper", upper}}));
  }
  const ValueId steps = op("Range", {constant(int64s({}, {9})), constant(int64s({}, {-400})),
                                     constant(int64s({}, {-3}))});
  check(op("Add", {steps, noise({1}, int64, 50)}));
  check(op("OneHot", {given(int64s({2, 2}, {0, -1, 7, 2})), ints({4}), weight({2})},
           {{"axis", int64_t{1}}}));
}

TEST_F(Elementwise, QuantisingHasAScaleForATensorAnAxisOrABlock) {
  const std::pair<Shape, int64_t> scales[] = {{{}, 0}, {{8}, 0}, {{3, 2, 5}, 4}};
  for (const auto& [shape, block] : scales) {
    const Attributes how = {{"block_size", block}};
    check(op("QuantizeLinear", {noise({3, 8, 5}, float32, 60), noise(shape), noise(shape, int8, 9)},
             how));
    check(op("DequantizeLinear", {noise({3, 8, 5}, int8, 99), noise(shape), noise(shape, int8, 9)},
             how));
  }
  check(op_with_outputs(3, "DynamicQuantizeLinear", {noise({7, 50})}));
}

TEST_F(Elementwise, ATransposeJoinsAChainOnlyIfItMovesNothing) {
  const auto turned = [&](const Shape& shape) {
    return op("Transpose", {op("Cos", {noise(shape)})}, {{"perm", Ints{1, 0, 2}}});
  };
  EXPECT_EQ(check(turned({6, 1, 1})), 1);
  EXPECT_EQ(check(turned({6, 6, 1})), 2);
}

}  // namespace
}  // namespace mi::testing
