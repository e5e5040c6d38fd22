#include "support/operator_case.h"

namespace mi::testing {
namespace {

TEST(MaxPool, StartsNoWindowInTheEndPadding) {
  for (const DataType dtype : {DataType::float32, DataType::float64, DataType::uint8}) {
    expect_outputs(
        {"MaxPool",
         {{"kernel_shape", Ints{3}}, {"strides", Ints{3}}, {"pads", Ints{1, 1}}, {"ceil_mode", 1}},
         {numbers(dtype, {1, 1, 5}, {1, 2, 3, 4, 5})},
         {numbers(dtype, {1, 1, 2}, {2, 5})}});
  }
}

TEST(MaxPool, NeverPicksThePadding) {
  expect_outputs({"MaxPool",
                  {{"kernel_shape", Ints{2}}, {"pads", Ints{1, 1}}},
                  {floats({1, 1, 1}, {-1})},
                  {floats({1, 1, 2}, {-1, -1})}});
}

TEST(MaxPool, KeepsManyPlanesApart) {
  constexpr int64_t planes = 2 * 19;
  std::vector<float> last_of_each;
  for (int64_t plane = 0; plane < planes; ++plane) {
    last_of_each.insert(last_of_each.end(), {plane * 2048 + 1023.0F, plane * 2048 + 2047.0F});
  }
  expect_outputs({"MaxPool",
                  {{"kernel_shape", Ints{32, 32}}, {"strides", Ints{32, 32}}},
                  {counting({2, 19, 64, 32})},
                  {Tensor::of({2, 19, 2, 1}, last_of_each)}});
}

TEST(MaxPool, GivesIndicesInEitherStorageOrder) {
  const Tensor x = floats({1, 2, 2, 3}, {0, 9, 9, 0, 0, 0, 1, 1, 1, 5, 1, 1});
  const Tensor y = floats({1, 2, 1, 1}, {9, 5});
  expect_outputs(
      {"MaxPool", {{"kernel_shape", Ints{2, 3}}}, {x}, {y, int64s({1, 2, 1, 1}, {1, 9})}});
  expect_outputs({"MaxPool",
                  {{"kernel_shape", Ints{2, 3}}, {"storage_order", 1}},
                  {x},
                  {y, int64s({1, 2, 1, 1}, {2, 7})}});
}

TEST(MaxPool, TakesAnEmptyBatchButNoKernelOfAnotherRank) {
  expect_outputs(
      {"MaxPool", {{"kernel_shape", Ints{2}}}, {counting({0, 3, 4})}, {counting({0, 3, 3})}});
  expect_refusal({"MaxPool", {{"kernel_shape", Ints{2, 2}}}, {counting({1, 3, 4})}},
                 ErrorCode::invalid, "kernel_shape");
}

TEST(AveragePool, CountsThePaddingIfAskedButNeverWhatCeilModeAdds) {
  for (const DataType dtype : {DataType::float32, DataType::float64}) {
    Attributes attributes = {
        {"kernel_shape", Ints{3}}, {"strides", Ints{3}}, {"pads", Ints{1, 0}}, {"ceil_mode", 1}};
    const Tensor x = numbers(dtype, {1, 1, 4}, {2, 4, 6, 8});
    expect_outputs({"AveragePool", attributes, {x}, {numbers(dtype, {1, 1, 2}, {3, 7})}});
    attributes.set("count_include_pad", 1);
    expect_outputs({"AveragePool", attributes, {x}, {numbers(dtype, {1, 1, 2}, {2, 7})}});
  }
}

TEST(ChannelsLastPooling, SlidesOverTheMiddleAxes) {
  const Attributes attributes = {{"kernel_shape", Ints{1, 2}}};
  const Tensor x = counting({1, 1, 3, 2});
  expect_outputs({"MaxPoolNHWC", attributes, {x}, {floats({1, 1, 2, 2}, {2, 3, 4, 5})}});
  expect_outputs({"AveragePoolNHWC", attributes, {x}, {floats({1, 1, 2, 2}, {1, 2, 3, 4})}});
}

TEST(LpPool, TakesTheNormOfADilatedWindow) {
  const Tensor x = floats({1, 1, 4}, {3, -5, -4, 12});
  Attributes attributes = {{"kernel_shape", Ints{2}}, {"dilations", Ints{2}}};
  expect_outputs({"LpPool", attributes, {x}, {floats({1, 1, 2}, {5, 13})}});
  attributes.set("p", 1);
  expect_outputs({"LpPool", attributes, {x}, {floats({1, 1, 2}, {7, 17})}});
}

TEST(GlobalPooling, FoldsEachPlane) {
  const Tensor x = floats({1, 2, 1, 2}, {3, -4, -5, -12});
  expect_outputs({"GlobalAveragePool", {}, {x}, {floats({1, 2, 1, 1}, {-0.5, -8.5})}});
  expect_outputs({"GlobalMaxPool", {}, {x}, {floats({1, 2, 1, 1}, {3, -5})}});
  expect_outputs({"GlobalLpPool", {}, {x}, {floats({1, 2, 1, 1}, {5, 13})}});
}

TEST(MaxUnpool, PutsEachValueWhereMaxPoolFoundIt) {
  const Attributes attributes = {{"kernel_shape", Ints{2}}, {"strides", Ints{2}}};
  const Tensor x = floats({1, 2, 1}, {5, 7});
  expect_outputs(
      {"MaxUnpool", attributes, {x, int64s({1, 2, 1}, {1, 2})}, {floats({1, 2, 2}, {0, 5, 7, 0})}});
  expect_outputs({"MaxUnpool",
                  attributes,
                  {x, int64s({1, 2, 1}, {1, 3}), int64s({3}, {1, 2, 3})},
                  {floats({1, 2, 3}, {0, 5, 0, 7, 0, 0})}});
}

TEST(MaxUnpool, PadsTheImageIfTheIndicesCountInASmallerOne) {
  expect_outputs({"MaxUnpool",
                  {{"kernel_shape", Ints{2}}, {"strides", Ints{2}}},
                  {floats({1, 2, 1}, {5, 7}), int64s({1, 2, 1}, {1, 2}), int64s({3}, {1, 2, 3})},
                  {floats({1, 2, 3}, {0, 5, 0, 7, 0, 0})}});
}

TEST(MaxUnpool, RefusesAnIndexOutsideTheOutput) {
  for (const int64_t index : {-1, 2}) {
    expect_refusal({"MaxUnpool",
                    {{"kernel_shape", Ints{2}}},
                    {counting({1, 1, 1}), int64s({1, 1, 1}, {index})}},
                   ErrorCode::invalid, "outside an output of shape [1,1,2]");
  }
}

}  // namespace
}  // namespace mi::testing
