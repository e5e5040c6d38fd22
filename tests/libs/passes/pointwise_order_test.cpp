#include "model_builder.h"

namespace mi::testing {
namespace {

class PointwiseOrder : public Passes {
 protected:
  ValueId doubled(ValueId x, const std::string& mode = "nearest") {
    return op("Resize", {x, {}, constant(floats({4}, {1, 1, 2, 2}))}, {{"mode", mode}});
  }

  ValueId resized(ValueId x, const Ints& sizes) {
    return op("Resize", {x, {}, {}, ints(sizes)}, {{"mode", "linear"}, {"axes", Ints{1, 2, 3}}});
  }

  ValueId pointwise(ValueId x, int64_t channels) {
    return op("Conv", {x, weight({5, channels, 1, 1}), weight({5})});
  }
};

TEST_F(PointwiseOrder, APointwiseConvolutionGoesFirst) {
  EXPECT_EQ(optimized({op("Neg", {pointwise(resized(input({2, 32, 3, 2}), {32, 7, 5}), 32)})}),
            "Transpose ConvNHWC Resize Neg Transpose");
}

TEST_F(PointwiseOrder, TheEnlargedPartsOfAConcatBecomeTheResidualOfTheRest) {
  const ValueId joined = op("Concat",
                            {input({2, 3, 4, 6}), doubled(input({2, 32, 2, 3})),
                             input({2, 4, 4, 6}), resized(input({2, 33, 1, 2}), {33, 4, 6})},
                            {{"axis", -3}});
  const std::string operators = optimized({op("Relu", {pointwise(joined, 72)})});
  EXPECT_TRUE(operators.ends_with("ConvNHWC:relu Transpose")) << operators;
  for (const NodeId id : graph_.nodes()) {
    const Node& node = graph_.node(id);
    if (node.op != "Resize") continue;
    EXPECT_EQ(graph_.value(node.outputs[0]).type.shape->back(), 5);
  }
}

TEST_F(PointwiseOrder, AveragePoolingGoesFirstUnlessItPads) {
  const auto pooled = [&](int64_t pad) {
    return op("AveragePool", {pointwise(input({2, 8, 5, 6}), 8)},
              {{"kernel_shape", Ints{2, 2}},
               {"strides", Ints{2, 2}},
               {"pads", Ints(4, pad)},
               {"ceil_mode", 1},
               {"count_include_pad", 1}});
  };
  const std::string operators = optimized({pooled(0), pooled(1)});
  EXPECT_NE(operators.find("AveragePool Transpose ConvNHWC"), std::string::npos) << operators;
  EXPECT_NE(operators.find("ConvNHWC AveragePoolNHWC"), std::string::npos) << operators;
}

TEST_F(PointwiseOrder, ShrinkingStaysFirst) {
  EXPECT_TRUE(
      optimized({pointwise(resized(input({2, 32, 6, 6}), {32, 3, 3}), 32)}).starts_with("Resize"));
}

TEST_F(PointwiseOrder, EnlargingTheChannelsStaysFirst) {
  EXPECT_TRUE(
      optimized({pointwise(resized(input({2, 32, 2, 2}), {64, 4, 4}), 64)}).starts_with("Resize"));
}

TEST_F(PointwiseOrder, AFilterWithNegativeWeightsStaysFirst) {
  EXPECT_TRUE(
      optimized({pointwise(doubled(input({2, 32, 3, 3}), "cubic"), 32)}).starts_with("Resize"));
}

}  // namespace
}  // namespace mi::testing
