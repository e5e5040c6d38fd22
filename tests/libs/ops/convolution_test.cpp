#include "support/operator_case.h"

namespace mi::testing {
namespace {

TEST(Conv, SumsAPaddedWindowInEveryFloatingType) {
  for (const DataType dtype : {DataType::float32, DataType::float64, DataType::float16}) {
    expect_outputs({"Conv",
                    {{"pads", Ints{1, 1, 0, 0}}},
                    {numbers(dtype, {1, 1, 2, 2}, {1, 2, 3, 4}),
                     numbers(dtype, {1, 1, 2, 2}, {1, 2, 3, 4}), numbers(dtype, {1}, {100})},
                    {numbers(dtype, {1, 1, 2, 2}, {104, 111, 114, 130})}});
  }
}

TEST(Conv, KeepsGroupsApart) {
  for (const DataType dtype : {DataType::float32, DataType::float64}) {
    expect_outputs({"Conv",
                    {{"group", 2}},
                    {numbers(dtype, {2, 4, 1}, {1, 2, 3, 4, 5, 6, 7, 8}),
                     numbers(dtype, {2, 2, 1}, {1, 10, 100, 1000})},
                    {numbers(dtype, {2, 2, 1}, {21, 4300, 65, 8700})}});
  }
}

TEST(Conv, StridesAndDilates) {
  expect_outputs({"Conv",
                  {{"strides", Ints{2}}, {"dilations", Ints{3}}},
                  {counting({1, 1, 8}), floats({1, 1, 2}, {1, 10})},
                  {floats({1, 1, 3}, {30, 52, 74})}});
}

TEST(Conv, PutsTheOddPadWhereAutoPadSays) {
  const std::vector<Tensor> inputs{floats({1, 1, 2}, {1, 2}), floats({1, 1, 2}, {1, 10})};
  expect_outputs({"Conv", {{"auto_pad", "SAME_UPPER"}}, inputs, {floats({1, 1, 2}, {21, 2})}});
  expect_outputs({"Conv", {{"auto_pad", "SAME_LOWER"}}, inputs, {floats({1, 1, 2}, {10, 21})}});
}

TEST(Conv, WorksInThreeDimensions) {
  expect_outputs({"Conv",
                  {},
                  {counting({1, 1, 3, 1, 2}), floats({1, 1, 2, 1, 1}, {1, 10})},
                  {floats({1, 1, 2, 1, 2}, {20, 31, 42, 53})}});
}

TEST(Conv, RefusesWhatDoesNotFit) {
  const Tensor x = counting({1, 2, 3});
  expect_refusal({"Conv", {}, {x, counting({1, 3, 1})}}, ErrorCode::invalid, "does not fit");
  expect_refusal({"Conv", {}, {x, counting({1, 2, 4})}}, ErrorCode::invalid, "a window of 4");
  expect_refusal({"Conv", {{"strides", Ints{0}}}, {x, counting({1, 2, 1})}}, ErrorCode::invalid,
                 "strides");
}

TEST(ConvNHWC, RefusesAPackedWeightOfTheWrongSize) {
  expect_refusal({"ConvNHWC",
                  {{"kernel_shape", Ints{1}}, {"output_channels", 2}},
                  {counting({1, 3, 2}), counting({4})}},
                 ErrorCode::invalid, "packed weight");
}

}  // namespace
}  // namespace mi::testing
