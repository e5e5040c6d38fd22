#include "model_builder.h"

namespace mi::testing {
namespace {

class Enlargements : public Passes {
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

TEST_F(Enlargements, APointwiseConvolutionGoesFirst) {
  EXPECT_EQ(optimized({op("Neg", {pointwise(resized(input({2, 32, 3, 2}), {32, 7, 5}), 32)})}),
            "Transpose ConvNHWC Resize Neg Transpose");
}

TEST_F(Enlargements, TheEnlargedPartsOfAConcatBecomeTheResidualOfTheRest) {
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

TEST_F(Enlargements, ShrinkingStaysFirst) {
  EXPECT_TRUE(
      optimized({pointwise(resized(input({2, 32, 6, 6}), {32, 3, 3}), 32)}).starts_with("Resize"));
}

TEST_F(Enlargements, EnlargingTheChannelsStaysFirst) {
  EXPECT_TRUE(
      optimized({pointwise(resized(input({2, 32, 2, 2}), {64, 4, 4}), 64)}).starts_with("Resize"));
}

TEST_F(Enlargements, AFilterWithNegativeWeightsStaysFirst) {
  EXPECT_TRUE(
      optimized({pointwise(doubled(input({2, 32, 3, 3}), "cubic"), 32)}).starts_with("Resize"));
}

}  // namespace
}  // namespace mi::testing
