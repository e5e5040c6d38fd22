#include <cmath>
#include <limits>

#include "support/operator_case.h"

namespace mi::testing {
namespace {

Tensor doubles(const Shape& shape, std::initializer_list<double> values) {
  return numbers(DataType::float64, shape, values);
}

TEST(Softmax, IgnoresALargeOffsetAndMaskedElements) {
  expect_outputs({"Softmax",
                  {},
                  {floats({2, 3}, {10001, 10002, 10003, 0, -infinity, 0})},
                  {floats({2, 3}, {0.0900306, 0.2447285, 0.6652410, 0.5, 0, 0.5})}});
}

TEST(Softmax, WorksAcrossRowsOfAnyWidth) {
  const Tensor x = random_floats({3, 2, 4001});
  Tensor y = must(x.clone());
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t other = i / 4001 % 2 == 0 ? i + 4001 : i - 4001;
    y.mutable_data<float>()[i] = 1 / (1 + std::exp(x.data<float>()[other] - x.data<float>()[i]));
  }
  expect_outputs({"Softmax", {{"axis", 1}}, {x}, {y}});
}

TEST(Softmax, KeepsThePrecisionOfFloat64) {
  expect_outputs({"Softmax",
                  {{"axis", 0}},
                  {doubles({2, 2}, {0, 0, 4e-10, std::log(3.0)})},
                  {doubles({2, 2}, {0.5 - 1e-10, 0.25, 0.5 + 1e-10, 0.75})},
                  1e-14});
}

TEST(Softmax, TakesAnEmptyTensorButNoScalar) {
  expect_outputs({"Softmax", {}, {floats({2, 0}, {})}, {floats({2, 0}, {})}});
  expect_refusal({"Softmax", {}, {floats({}, {1})}}, ErrorCode::invalid, "axis -1");
}

TEST(LogSoftmax, StaysFiniteWhereSoftmaxUnderflows) {
  expect_outputs({"LogSoftmax",
                  {},
                  {floats({2, 2}, {0, -500, 7, 7})},
                  {floats({2, 2}, {0, -500, -0.6931472, -0.6931472})}});
}

TEST(Hardmax, MarksTheFirstOfEqualMaxima) {
  expect_outputs({"Hardmax",
                  {{"axis", 0}},
                  {floats({3, 2}, {1, 5, 3, 5, 3, 0})},
                  {floats({3, 2}, {0, 1, 1, 0, 0, 0})}});
}

TEST(LpNormalization, DividesByTheNormAndLeavesZerosAlone) {
  const Tensor x = floats({2, 2}, {3, -4, 0, 0});
  expect_outputs({"LpNormalization", {}, {x}, {floats({2, 2}, {0.6, -0.8, 0, 0})}});
  expect_outputs({"LpNormalization", {{"p", 1}}, {x}, {floats({2, 2}, {3. / 7, -4. / 7, 0, 0})}});
  expect_refusal({"LpNormalization", {{"p", 3}}, {x}}, ErrorCode::invalid, "1 or 2");
}

TEST(LayerNormalization, ScalesShiftsAndReportsItsStatistics) {
  for (const DataType dtype : {DataType::float32, DataType::float64, DataType::float16}) {
    expect_outputs({"LayerNormalization",
                    {{"epsilon", 0.0F}},
                    {numbers(dtype, {2, 2}, {1, 3, 10, 2}), numbers(dtype, {2}, {2, 3}),
                     numbers(dtype, {2}, {0, 1})},
                    {numbers(dtype, {2, 2}, {-2, 4, 2, -2}), floats({2, 1}, {2, 6}),
                     floats({2, 1}, {1, 0.25})}});
  }
}

TEST(LayerNormalization, BroadcastsItsScaleAndBiasWithinAndAcrossRows) {
  expect_outputs({"LayerNormalization",
                  {{"epsilon", 0.0F}},
                  {floats({2, 2}, {1, 3, 10, 2}), floats({2, 1}, {2, 3}), floats({}, {10})},
                  {floats({2, 2}, {8, 12, 13, 7})}});
  expect_refusal({"LayerNormalization", {}, {counting({2, 2}), counting({3})}}, ErrorCode::invalid,
                 "does not broadcast");
}

TEST(RMSNormalization, DoesNotSubtractTheMean) {
  expect_outputs({"RMSNormalization",
                  {{"axis", 1}, {"epsilon", 0.0F}},
                  {floats({1, 2, 2}, {1, 7, 5, 5}), floats({2}, {1, 10})},
                  {floats({1, 2, 2}, {0.2, 14, 1, 10})}});
}

TEST(MeanVarianceNormalization, SharesStatisticsAlongTheGivenAxes) {
  expect_outputs({"MeanVarianceNormalization",
                  {},
                  {floats({2, 2, 1, 1}, {1, 7, 5, 7})},
                  {floats({2, 2, 1, 1}, {-1, 0, 1, 0})}});
}

TEST(BatchNormalization, UsesTheStoredStatisticsOfEachChannel) {
  const Tensor scale = floats({2}, {2, 3});
  const Tensor bias = floats({2}, {0, 1});
  expect_outputs({"BatchNormalization",
                  {{"epsilon", 1.0F}},
                  {counting({2, 2, 2}), scale, bias, doubles({2}, {1, 2}), doubles({2}, {3, 0})},
                  {floats({2, 2, 2}, {-1, 0, 1, 4, 3, 4, 13, 16})}});
  expect_refusal({"BatchNormalization", {}, {counting({1, 3}), scale, bias, bias, scale}},
                 ErrorCode::invalid, "the scale must have shape [3]");
}

TEST(BatchNormalization, MeasuresTheBatchInTrainingMode) {
  const Tensor one = floats({1}, {1});
  const Tensor zero = floats({1}, {0});
  expect_outputs({"BatchNormalization",
                  {{"epsilon", 0.0F}, {"momentum", 0.75F}, {"training_mode", 1}},
                  {floats({2, 1}, {2, 6}), one, zero, zero, one},
                  {floats({2, 1}, {-1, 1}), floats({1}, {1}), floats({1}, {1.75})}});
}

TEST(GroupNormalization, MeasuresGroupsAndScalesChannels) {
  const std::vector<Tensor> inputs = {floats({1, 2, 2}, {-7, -1, 1, 7}), floats({2}, {5, 10}),
                                      floats({2}, {0, 1})};
  expect_outputs({"GroupNormalization",
                  {{"epsilon", 0.0F}, {"num_groups", 1}},
                  inputs,
                  {floats({1, 2, 2}, {-7, -1, 3, 15})}});
  expect_outputs(
      {"InstanceNormalization", {{"epsilon", 0.0F}}, inputs, {floats({1, 2, 2}, {-5, 5, -9, 11})}});
  expect_refusal({"GroupNormalization", {{"num_groups", 3}}, inputs}, ErrorCode::invalid,
                 "divisor");
}

TEST(Lrn, ReachesFurtherAheadThanBehindForAnEvenSize) {
  const Tensor x = floats({1, 3, 1, 1}, {3, 4, 0});
  expect_outputs({"LRN",
                  {{"size", 2}, {"alpha", 2.0F}, {"beta", 0.5F}, {"bias", 0.0F}},
                  {floats({1, 2, 1, 1}, {3, 4})},
                  {floats({1, 2, 1, 1}, {0.6, 1})}});
  expect_outputs({"LRN",
                  {{"size", 3}, {"alpha", 3.0F}, {"bias", 56.0F}},
                  {x},
                  {floats({1, 3, 1, 1}, {3. / 27, 4. / 27, 0})}});
}

}  // namespace
}  // namespace mi::testing
