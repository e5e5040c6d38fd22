#include <limits>

#include "support/operator_case.h"

namespace mi::testing {
namespace {

TEST(ConvTranspose, CutsAnOddPaddingFromTheSideThatAutoPadNames) {
  for (const DataType dtype : {DataType::float32, DataType::float64}) {
    const std::vector<Tensor> inputs = {numbers(dtype, {1, 1, 2}, {1, 2}),
                                        numbers(dtype, {1, 1, 3}, {1, 1, 1})};
    expect_outputs({"ConvTranspose",
                    {{"strides", Ints{2}}, {"auto_pad", "SAME_LOWER"}},
                    inputs,
                    {numbers(dtype, {1, 1, 4}, {1, 3, 2, 2})}});
    expect_outputs({"ConvTranspose",
                    {{"strides", Ints{2}}, {"auto_pad", "SAME_UPPER"}},
                    inputs,
                    {numbers(dtype, {1, 1, 4}, {1, 1, 3, 2})}});
  }
}

TEST(ConvTranspose, KeepsGroupsApartAndFillsOutputPaddingWithTheBias) {
  expect_outputs({"ConvTranspose",
                  {{"group", 2}, {"strides", Ints{2}}, {"output_padding", Ints{1}}},
                  {floats({1, 2, 1}, {2, 3}), floats({2, 1, 1}, {10, 100}), floats({2}, {1, -1})},
                  {floats({1, 2, 2}, {21, 1, 299, -1})}});
}

TEST(ConvTranspose, GivesTheBiasWithoutInputChannelsAndRefusesWeightsThatDoNotFit) {
  expect_outputs({"ConvTranspose",
                  {},
                  {counting({1, 0, 1}), counting({0, 1, 2}), floats({1}, {4})},
                  {floats({1, 1, 2}, {4, 4})}});
  expect_refusal({"ConvTranspose", {}, {counting({1, 2, 1}), counting({3, 1, 1})}},
                 ErrorCode::invalid, "do not fit the 2 channels");
}

TEST(Col2Im, AddsOverlappingBlocks) {
  const Tensor image = int64s({2}, {1, 3});
  const Tensor block = int64s({2}, {1, 2});
  for (const DataType dtype : {DataType::float32, DataType::int32}) {
    expect_outputs({"Col2Im",
                    {},
                    {numbers(dtype, {1, 2, 2}, {1, -2, 10, 20}), image, block},
                    {numbers(dtype, {1, 1, 1, 3}, {1, 8, 20})}});
  }
  expect_refusal({"Col2Im", {}, {counting({1, 2, 3}), image, block}}, ErrorCode::invalid,
                 "[1,2,2]");
}

TEST(DeformConv, SamplesBetweenPixelsAndReadsZerosOutside) {
  expect_outputs({"DeformConv",
                  {},
                  {floats({1, 1, 1, 3}, {2, 4, 8}), floats({1, 1, 1, 1}, {10}),
                   floats({1, 2, 1, 3}, {0, 0.5, 1e30, 0.5, 0, 0}), floats({1}, {1}),
                   floats({1, 1, 1, 3}, {2, 1, 1})},
                  {floats({1, 1, 1, 3}, {61, 21, 1})}});
}

void expect_resized(const Attributes& attributes, const Tensor& x, float scale, const Tensor& y) {
  expect_outputs({"Resize", attributes, {x, Tensor(), floats({1}, {scale})}, {y}});
}

TEST(Resize, TakesCoordinatesFromTheScaleAndNotFromTheRoundedSize) {
  expect_resized({{"mode", "linear"}}, counting({3}), 2.5,
                 floats({7}, {0, 0.1, 0.5, 0.9, 1.3, 1.7, 2}));
}

TEST(Resize, IsNotMisledByAScaleThatFloat32CannotHold) {
  const Attributes floor = {{"coordinate_transformation_mode", "asymmetric"},
                            {"nearest_mode", "floor"}};
  expect_resized(floor, counting({9}), 1.0F / 3, floats({3}, {0, 3, 6}));
  expect_resized(floor, counting({10}), 0.7F, floats({7}, {0, 1, 2, 4, 5, 7, 8}));
}

TEST(Resize, BreaksTiesAsNearestModeSays) {
  const Tensor x = strings({4}, {"a", "b", "c", "d"});
  expect_resized({}, x, 0.5, strings({2}, {"a", "c"}));
  expect_resized({{"nearest_mode", "round_prefer_ceil"}}, x, 0.5, strings({2}, {"b", "d"}));
}

TEST(Resize, StretchesTheFilterAgainstAliasing) {
  expect_resized({{"mode", "linear"}, {"antialias", 1}}, floats({4}, {0, 8, 0, 16}), 0.5,
                 floats({2}, {3, 9}));
}

TEST(Resize, RoundsIntegersAndKeepsThemInRange) {
  expect_resized({{"mode", "cubic"}}, numbers(DataType::uint8, {2}, {0, 255}), 2,
                 numbers(DataType::uint8, {4}, {0, 58, 197, 255}));
}

TEST(Resize, KeepsTheAspectRatioOfTheListedAxes) {
  expect_outputs({"Resize",
                  {{"axes", Ints{-1, 1}}, {"keep_aspect_ratio_policy", "not_larger"}},
                  {counting({1, 1, 2}), Tensor(), Tensor(), int64s({2}, {4, 9})},
                  {floats({1, 2, 4}, {0, 0, 1, 1, 0, 0, 1, 1})}});
}

TEST(Resize, ExtrapolatesWhereACropLeavesTheImage) {
  expect_outputs({"Resize",
                  {{"mode", "linear"},
                   {"coordinate_transformation_mode", "tf_crop_and_resize"},
                   {"extrapolation_value", 9.0F}},
                  {counting({5}), floats({2}, {0.625, 1.125}), floats({0}, {}), int64s({1}, {3})},
                  {floats({3}, {2.5, 3.5, 9})}});
}

TEST(Resize, RefusesWhatHasNoAnswer) {
  const Tensor none;
  expect_refusal({"Resize", {}, {counting({2})}}, ErrorCode::invalid, "exactly one");
  for (const float scale : {0.0F, -1.0F, 1e30F, infinity}) {
    expect_refusal({"Resize", {}, {counting({2}), none, floats({1}, {scale})}}, ErrorCode::invalid,
                   "out of range");
  }
  expect_refusal({"Resize", {}, {counting({0}), none, none, int64s({1}, {2})}}, ErrorCode::invalid,
                 "empty");
}

TEST(GridSample, PadsAsAsked) {
  const std::vector<Tensor> inputs = {floats({1, 1, 3}, {2, 4, 8}),
                                      floats({1, 3, 1}, {-1.5, 0.5, 2})};
  const auto expect = [&](const char* padding, std::initializer_list<float> y) {
    expect_outputs({"GridSample",
                    {{"align_corners", 1}, {"padding_mode", padding}},
                    inputs,
                    {floats({1, 1, 3}, y)}});
  };
  expect("zeros", {1, 6, 0});
  expect("border", {2, 6, 8});
  expect("reflection", {3, 6, 4});
}

TEST(GridSample, StaysInsideTheImageWhateverTheGridHolds) {
  const float not_a_number = std::numeric_limits<float>::quiet_NaN();
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    expect_outputs({"GridSample",
                    {{"mode", mode}},
                    {counting({1, 1, 2}), floats({1, 3, 1}, {1e30, -infinity, not_a_number})},
                    {floats({1, 1, 3}, {0, 0, not_a_number})}});
  }
}

TEST(AffineGrid, TransformsTheCentresOfThePixels) {
  const std::vector<Tensor> inputs = {floats({1, 2, 3}, {2, 0, 10, 1, 1, 0}),
                                      int64s({4}, {1, 7, 1, 2})};
  expect_outputs({"AffineGrid", {}, inputs, {floats({1, 1, 2, 2}, {9, -0.5, 11, 0.5})}});
  expect_outputs(
      {"AffineGrid", {{"align_corners", 1}}, inputs, {floats({1, 1, 2, 2}, {8, -2, 12, 0})}});
}

}  // namespace
}  // namespace mi::testing
