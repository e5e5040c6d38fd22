#include <limits>

#include "support/operator_case.h"

namespace mi::testing {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

TEST(Relu, ZeroesNegativesAndPassesNanOn) {
  expect_outputs({"Relu",
                  {},
                  {floats({2, 2}, {-1, 0.5, not_a_number, -infinity})},
                  {floats({2, 2}, {0, 0.5, not_a_number, 0})}});
}

TEST(Relu, TakesNarrowTypesScalarsAndEmptyTensors) {
  for (const DataType dtype : {DataType::int8, DataType::float16, DataType::float64}) {
    expect_outputs({"Relu", {}, {numbers(dtype, {2}, {-3, 4})}, {numbers(dtype, {2}, {0, 4})}});
  }
  expect_outputs({"Relu", {}, {floats({}, {-2})}, {floats({}, {0})}});
  expect_outputs({"Relu", {}, {floats({3, 0}, {})}, {floats({3, 0}, {})}});
}

TEST(Relu, RefusesStringsAndUnknownAttributes) {
  expect_refusal({"Relu", {}, {strings({1}, {"a"})}}, ErrorCode::unsupported, "string");
  expect_refusal({"Relu", {{"slope", 1.0F}}, {floats({}, {1})}}, ErrorCode::unsupported, "slope");
}

TEST(Activations, MatchTabulatedValues) {
  const Tensor x = floats({3}, {-2, 0.5, 4});
  const auto expect = [&](const char* op, const Attributes& attributes,
                          std::initializer_list<float> y) {
    expect_outputs({op, attributes, {x}, {floats({3}, y)}});
  };
  expect("LeakyRelu", {}, {-0.02, 0.5, 4});
  expect("Sigmoid", {}, {0.1192029, 0.6224593, 0.9820138});
  expect("HardSigmoid", {}, {0.1, 0.6, 1});
  expect("HardSwish", {}, {-0.3333333, 0.2916667, 4});
  expect("Swish", {}, {-0.2384058, 0.3112297, 3.9280552});
  expect("Swish", {{"alpha", 2.0F}}, {-0.0359724, 0.3655293, 3.9986586});
  expect("Gelu", {}, {-0.0455003, 0.3457312, 3.9998733});
  expect("Gelu", {{"approximate", "tanh"}}, {-0.0454023, 0.3457140, 3.9999298});
  expect("Tanh", {}, {-0.9640276, 0.4621172, 0.9993293});
  expect("Erf", {}, {-0.9953223, 0.5204999, 1});
  expect("Exp", {}, {0.1353353, 1.6487213, 54.59815});
  expect("Sqrt", {}, {not_a_number, 0.7071068, 2});
}

TEST(Clip, TakesEitherBoundAndLetsTheUpperOneWin) {
  const Tensor x = floats({3}, {-2, 0.5, 9});
  expect_outputs({"Clip", {}, {x, Tensor(), floats({}, {6})}, {floats({3}, {-2, 0.5, 6})}});
  expect_outputs({"Clip", {}, {x, floats({}, {2}), floats({}, {1})}, {floats({3}, {1, 1, 1})}});
  expect_outputs({"Clip", {}, {int64s({2}, {-5, 5}), int64s({}, {0})}, {int64s({2}, {0, 5})}});
}

TEST(Clip, RefusesABoundOfSeveralNumbers) {
  expect_refusal({"Clip", {}, {counting({2}), counting({2})}}, ErrorCode::invalid, "one number");
}

}  // namespace
}  // namespace mi::testing
