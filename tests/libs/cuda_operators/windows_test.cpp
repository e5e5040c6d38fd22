#include "both_sides.h"

namespace mi::testing {
namespace {

using Windows = BothSides;

TEST_F(Windows, DepthwiseConvolutionTakesAnyKernelStrideAndChannels) {
  for (const int64_t channels : {3, 8, 20}) {
    for (const int64_t size : {2, 3, 5, 7}) {
      for (const auto& [stride, dilation] : {std::pair(1, 1), {2, 1}, {1, 2}}) {
        const ValueId y = op(
            "Conv",
            {noise({2, channels, 11, 13}), weight({channels, 1, size, size}), weight({channels})},
            {{"group", channels},
             {"strides", Ints{stride, stride}},
             {"dilations", Ints{dilation, dilation}},
             {"pads", Ints{1, size / 2, 2, 0}}});
        check_optimized(op(size == 3 ? "HardSwish" : "Relu", {y}), "ConvNHWC");
      }
    }
  }
}

TEST_F(Windows, DepthwiseConvolutionAddsAResidualInOneToThreeDimensions) {
  for (const Shape& image : {Shape{2, 8, 9}, Shape{1, 8, 5, 6}, Shape{1, 8, 3, 4, 5}}) {
    Shape filter = Shape::filled(image.rank(), 3);
    filter[0] = 8;
    filter[1] = 1;
    const ValueId x = noise(image);
    const Attributes how = {{"group", int64_t{8}}, {"auto_pad", "SAME_UPPER"}};
    check_optimized(op("Add", {op("Conv", {x, weight(filter)}, how), x}), "ConvNHWC");
  }
}

TEST_F(Windows, PaddingIsNoTermOfAnInfiniteWeight) {
  Tensor filter = random_floats({4, 1, 3, 3}, 1);
  filter.mutable_values<float>()[0] = INFINITY;
  check_optimized(op("Conv", {noise({1, 4, 4, 4}), constant(filter)},
                     {{"group", int64_t{4}}, {"pads", Ints{1, 1, 1, 1}}}),
                  "ConvNHWC");
}

TEST_F(Windows, LayerNormJoinsTheDepthwiseConvolutionBeforeIt) {
  const ValueId image = op("Transpose", {noise({2, 6, 9, 24})}, {{"perm", Ints{0, 3, 1, 2}}});
  const ValueId sums = op("Conv", {image, weight({24, 1, 7, 7}), weight({24})},
                          {{"group", int64_t{24}}, {"pads", Ints{3, 3, 3, 3}}});
  const ValueId pixels = op("Transpose", {sums}, {{"perm", Ints{0, 2, 3, 1}}});
  const ValueId y = op("LayerNormalization", {pixels, weight({24}), weight({24})});
  EXPECT_EQ(check_optimized(y, "ConvNHWC"), 1);
}

TEST_F(Windows, PoolingOfChannelsLastImagesTakesPatchesAndWholeImages) {
  const auto image = [&] {
    return op("Conv", {noise({2, 12, 8, 9}), weight({12, 1, 1, 1})}, {{"group", int64_t{12}}});
  };
  const Attributes how = {
      {"kernel_shape", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"pads", Ints{1, 1, 1, 1}}};
  check_optimized(op("MaxPool", {image()}, how), "MaxPoolNHWC");
  check_optimized(op("GlobalAveragePool", {image()}), "ReduceMean");
}

TEST_F(Windows, PoolingCountsOnlyWhatItShouldAtTheEdges) {
  for (const int64_t ceil_mode : {0, 1}) {
    for (const int64_t dilation : {1, 2}) {
      for (const std::string name : {"MaxPool", "AveragePool", "AveragePool+"}) {
        Attributes how = {{"kernel_shape", Ints{3, 2}},
                          {"strides", Ints{2, 3}},
                          {"pads", Ints{1, 0, 1, 1}},
                          {"dilations", Ints{dilation, 1}},
                          {"ceil_mode", ceil_mode}};
        if (name.ends_with('+')) how.set("count_include_pad", int64_t{1});
        const std::string pool = name.substr(0, name.find('+'));
        check(op(pool, {noise({2, 3, 8, 9})}, how));
        // Only next to a convolution does pooling get its channels last.
        const ValueId x =
            op("Conv", {noise({2, 8, 8, 9}), weight({8, 1, 1, 1})}, {{"group", int64_t{8}}});
        check_optimized(op(pool, {x}, how), pool + "NHWC");
      }
    }
  }
  check(op("MaxPool", {given(floats({1, 1, 4}, {1, NAN, -INFINITY, -INFINITY}))},
           {{"kernel_shape", Ints{2}}}));
  check(op("AveragePool", {noise({1, 2, 4, 5, 6})}, {{"kernel_shape", Ints{2, 3, 2}}}));
  check(op("GlobalAveragePool", {noise({2, 5, 7, 7})}));
}

}  // namespace
}  // namespace mi::testing
