#include <algorithm>
#include <limits>

#include "model_builder.h"

namespace mi::testing {
namespace {

class Layers : public Passes {
 protected:
  ValueId conv(ValueId x, ValueId w = {}) {
    return op("Conv", {x, w ? w : weight({4, 4, 3, 3})}, {{"pads", Ints{1, 1, 1, 1}}});
  }

  ValueId batch_norm(ValueId x) {
    return op("BatchNormalization",
              {x, weight({4}), weight({4}), weight({4}), constant(floats({4}, {1, 2, 3, 4}))});
  }

  ValueId image() { return input({2, 4, 5, 6}); }
};

TEST_F(Layers, AResidualBlockBecomesTwoConvolutionsThatKeepTheirNames) {
  const ValueId x = image();
  const ValueId first = conv(x);
  const ValueId normalized = batch_norm(first);
  const std::string conv_name = graph_.producer(first).name;
  const std::string norm_name = graph_.producer(normalized).name;
  const ValueId sum = op("Add", {batch_norm(conv(op("Relu", {normalized}))), x});
  EXPECT_EQ(optimized({op("Clip", {sum, scalar(0), scalar(6)})}),
            "Transpose ConvNHWC:relu ConvNHWC:clip Transpose");
  const Node& fused = graph_.node(graph_.find_node(conv_name));
  EXPECT_EQ(fused.op, "ConvNHWC");
  EXPECT_EQ(std::ranges::count(fused.absorbed, norm_name), 1);
}

TEST_F(Layers, AValueThatIsAlsoAnOutputIsNotActivatedInPlace) {
  const ValueId normalized = batch_norm(conv(image()));
  EXPECT_EQ(optimized({op("Relu", {normalized}), normalized}).find("ConvNHWC:relu"),
            std::string::npos);
}

TEST_F(Layers, ASharedWeightIsScaledSeparatelyAndPackedOnce) {
  const ValueId w = weight({4, 4, 3, 3});
  const ValueId twice = conv(conv(image(), w), w);
  EXPECT_EQ(optimized({batch_norm(conv(op("Tanh", {twice}), w))}),
            "Transpose ConvNHWC ConvNHWC:tanh ConvNHWC Transpose");
  std::vector<ValueId> weights;
  for (const NodeId id : must(topological_order(graph_))) {
    if (graph_.node(id).op == "ConvNHWC") weights.push_back(graph_.node(id).inputs[1]);
  }
  EXPECT_EQ(weights[0], weights[1]);
  EXPECT_NE(weights[0], weights[2]);
}

TEST_F(Layers, AScaleAlongTheWidthIsNotTakenForOneOfChannels) {
  EXPECT_EQ(optimized({op("Mul", {conv(input({1, 4, 4, 4})), weight({4})})}),
            "Transpose ConvNHWC Mul Transpose");
}

TEST_F(Layers, ZeroPaddingFoldsIntoConvolutionButNotIntoPooling) {
  const ValueId pads = ints({0, 0, 1, 0, 0, 0, 2, 1});
  const ValueId y = op("Pad", {conv(op("Pad", {image(), pads})), pads});
  EXPECT_EQ(optimized({op("MaxPool", {y}, {{"kernel_shape", Ints{2, 2}}})}),
            "Transpose ConvNHWC Pad MaxPoolNHWC Transpose");
}

TEST_F(Layers, ChannelsStayLastThroughGatesJoinsAndSlices) {
  const ValueId y = conv(image());
  const ValueId gate =
      op("Sigmoid", {op("Conv", {op("GlobalAveragePool", {y}), weight({4, 4, 1, 1})})});
  const ValueId joined = op("Concat", {op("Mul", {y, gate}), y}, {{"axis", 1}});
  const ValueId sliced = op("Slice", {joined, ints({2}), ints({6}), ints({1})});
  EXPECT_EQ(optimized({op("ReduceMean", {conv(sliced), ints({2, 3})}, {{"keepdims", 0}})}),
            "Transpose ConvNHWC ReduceMean ConvNHWC:sigmoid Mul Concat Slice ConvNHWC ReduceMean");
}

TEST_F(Layers, ChannelsStayLastThroughAShuffle) {
  const ValueId grouped =
      op("Reshape", {conv(image(), weight({6, 4, 3, 3})), ints({0, 2, 3, 5, 6})});
  const ValueId shuffled = op("Reshape", {transpose(grouped, {0, 2, 1, 3, 4}), ints({0, 6, 5, 6})});
  EXPECT_EQ(optimized({conv(shuffled, weight({4, 6, 3, 3}))}),
            "Transpose ConvNHWC Reshape Transpose Reshape ConvNHWC Transpose");
}

TEST_F(Layers, AShuffleOfChannelsWithRowsKeepsItsTransposes) {
  const ValueId grouped = op("Reshape", {conv(image()), ints({0, 2, 5, 2, 6})});
  const ValueId shuffled = op("Reshape", {transpose(grouped, {0, 2, 1, 3, 4}), ints({0, 4, 5, 6})});
  EXPECT_EQ(optimized({conv(shuffled)}),
            "Transpose ConvNHWC Transpose Reshape Transpose Reshape Transpose ConvNHWC Transpose");
}

TEST_F(Layers, ChannelsStayLastThroughSplitsAndResizing) {
  const std::vector<ValueId> halves{graph_.add_value("a"), graph_.add_value("b")};
  must(graph_.add_node("", "Split", {conv(image(), weight({8, 4, 3, 3}))}, halves,
                       {{"axis", 1}, {"num_outputs", 2}}));
  const ValueId sum = op("Add", {conv(halves[0]), halves[1]});
  const ValueId larger =
      op("Resize", {sum, {}, constant(floats({4}, {1, 1, 2, 1.5}))}, {{"mode", "linear"}});
  EXPECT_EQ(optimized({conv(larger)}),
            "Transpose ConvNHWC Slice Slice ConvNHWC Resize ConvNHWC Transpose");
}

TEST_F(Layers, ChannelsStayLastThroughATransposedConvolutionOfOneGroup) {
  const ValueId larger =
      op("ConvTranspose", {conv(image()), weight({4, 20, 3, 4}), weight({20})},
         {{"strides", Ints{2, 3}}, {"dilations", Ints{2, 1}}, {"auto_pad", "SAME_LOWER"}});
  const ValueId grouped = op("ConvTranspose", {larger, weight({20, 2, 1, 2})}, {{"group", 2}});
  EXPECT_EQ(optimized({grouped}), "Transpose ConvNHWC ConvTransposeNHWC Transpose ConvTranspose");
}

TEST_F(Layers, ATransposedConvolutionInManyBandsMeetsEveryPixel) {
  const auto spread = [&](const Shape& image, const Shape& filter, const Attributes& how) {
    return op("ConvTranspose", {input(image), weight(filter), weight({filter[1]})}, how);
  };
  const std::string operators = optimized(
      {spread({2, 2, 211}, {2, 90, 8}, {{"strides", Ints{4}}, {"pads", Ints{2, 9}}}),
       spread({2, 2, 9, 13}, {2, 180, 2, 2}, {{"strides", Ints{3, 3}}, {"pads", Ints{4, 0, 0, 1}}}),
       spread({1, 2, 5, 6, 7}, {2, 60, 3, 2, 2},
              {{"strides", Ints{2, 1, 2}}, {"output_padding", Ints{1, 0, 1}}})});
  EXPECT_EQ(operators.find("ConvTranspose "), std::string::npos) << operators;
}

TEST_F(Layers, TheBandsOfALargeTransposedConvolutionAreTasks) {
  const auto spread = [&](const Shape& image, const Shape& filter, const Attributes& how) {
    return op("ConvTranspose", {input(image), weight(filter), weight({filter[1]})}, how);
  };
  const std::string operators =
      optimized({spread({2, 1, 801}, {1, 90, 8}, {{"strides", Ints{4}}, {"pads", Ints{500, 9}}}),
                 spread({1, 1, 77, 22}, {1, 171, 2, 2}, {{"strides", Ints{3, 1}}})});
  EXPECT_EQ(operators.find("ConvTranspose "), std::string::npos) << operators;
}

TEST_F(Layers, ChannelsStayLastThroughANormalisationWithItsResidualAndActivation) {
  const ValueId x = conv(input({2, 4, 37, 31}));
  const ValueId first = op("InstanceNormalization", {x, weight({4}), weight({4})});
  const ValueId wide = conv(op("Relu", {op("Add", {first, x})}), weight({150, 4, 3, 3}));
  const ValueId second =
      op("GroupNormalization", {wide, weight({150}), weight({150})}, {{"num_groups", 5}});
  EXPECT_EQ(optimized({op("Tanh", {second})}),
            "Transpose ConvNHWC GroupNormalizationNHWC:relu ConvNHWC GroupNormalizationNHWC:tanh "
            "Transpose");
}

TEST_F(Layers, AGroupNormalisationAsPyTorchSpellsItIsRecognised) {
  const auto spelled = [&](ValueId x, const Shape& parameters) {
    const ValueId standard =
        op("InstanceNormalization", {op("Reshape", {x, ints({0, 2, -1})}),
                                     constant(floats({2}, {1, 1})), constant(floats({2}, {0, 0}))});
    const ValueId restored = op("Reshape", {standard, op("Shape", {x})});
    return op("Add", {op("Mul", {restored, weight(parameters)}), weight(parameters)});
  };
  // The second scales the lines, of which there are as many as channels.
  const ValueId y = spelled(conv(spelled(conv(input({2, 4, 4, 6})), {4, 1, 1})), {1, 4, 1});
  EXPECT_EQ(optimized({y}),
            "Transpose ConvNHWC GroupNormalizationNHWC ConvNHWC Transpose Reshape "
            "InstanceNormalization Reshape Mul Add");
}

TEST_F(Layers, ANormalisationFoldsIntoATransposedConvolution) {
  const ValueId larger = op("ConvTranspose", {input({2, 3, 4, 5}), weight({3, 4, 2, 3})});
  EXPECT_EQ(optimized({batch_norm(larger)}), "Transpose ConvTransposeNHWC Transpose");
}

TEST_F(Layers, TokensBecomeAnImageAndTokensAgainWithoutMoving) {
  const ValueId planes = transpose(input({2, 30, 4}), {0, 2, 1});
  const ValueId y = conv(op("Reshape", {planes, ints({0, -1, 5, 6})}));
  const ValueId tokens = transpose(op("Relu", {op("Reshape", {y, ints({0, 0, -1})})}), {0, 2, 1});
  EXPECT_EQ(optimized({tokens}), "Reshape ConvNHWC Reshape Relu");
}

TEST_F(Layers, AReshapeThatMixesChannelsAndPixelsKeepsItsTranspose) {
  EXPECT_EQ(optimized({op("Reshape", {conv(image()), ints({0, 5, 4, 6})})}),
            "Transpose ConvNHWC Transpose Reshape");
}

TEST_F(Layers, AnOutputIsTransposedBeforeItIsEnlarged) {
  const ValueId larger = op("Resize", {conv(image()), {}, constant(floats({4}, {1, 1, 4, 4}))});
  EXPECT_EQ(optimized({larger}), "Transpose ConvNHWC Transpose Resize");
}

TEST_F(Layers, AProductWithBiasResidualAndActivationIsOneLinear) {
  const ValueId x = input({2, 3, 20});
  const ValueId scaled =
      op("Mul", {op("Add", {op("MatMul", {x, weight({20, 20})}), weight({20})}), weight({20})});
  EXPECT_EQ(optimized({op("Gelu", {op("Add", {x, scaled})})}), "Linear:gelu");
  EXPECT_EQ(graph_.node(graph_.nodes()[0]).attributes.text("layout"), "panels16");
}

TEST_F(Layers, ABiasAfterAnActivationStaysAfterIt) {
  const ValueId y = op("Relu", {op("MatMul", {input({2, 5}), weight({5, 3})})});
  EXPECT_EQ(optimized({op("Add", {y, weight({3})})}), "Linear:relu Add");
}

TEST_F(Layers, FlatteningAroundAGemmGoes) {
  const ValueId flat = op("Reshape", {input({2, 3, 5}), ints({-1, 5})});
  const ValueId y =
      op("Gemm", {flat, weight({7, 5}), weight({7})}, {{"transB", 1}, {"alpha", 2.0F}});
  EXPECT_EQ(optimized({op("Reshape", {y, ints({-1, 3, 7})})}), "Linear");
}

class SpelledAttention : public Passes {
 protected:
  ValueId heads(const Ints& permutation) { return transpose(input({2, 19, 3, 4}), permutation); }

  ValueId scores() {
    const ValueId query = heads({0, 2, 1, 3});
    return op("Div", {op("MatMul", {query, heads({0, 2, 3, 1})}), scalar(2)});
  }

  ValueId mix(ValueId weights) {
    return transpose(op("MatMul", {weights, heads({0, 2, 1, 3})}), {0, 2, 1, 3});
  }

  /// Hides every key from the first item, and one from the second.
  ValueId mask(float hidden) {
    std::vector<float> values(38);
    std::fill_n(values.begin(), 20, hidden);
    const ValueId id = input({2, 1, 1, 19});
    inputs_.back() = Tensor::of({2, 1, 1, 19}, values);
    return id;
  }
};

TEST_F(SpelledAttention, NeedsNoTransposes) {
  EXPECT_EQ(optimized({mix(op("Softmax", {scores()}))}), "FusedAttention");
}

TEST_F(SpelledAttention, KeepsTheMeaningOfARowMaskedWithTheLowestFloat) {
  const ValueId masked = op("Add", {mask(std::numeric_limits<float>::lowest()), scores()});
  EXPECT_EQ(optimized({mix(op("Softmax", {masked}))}), "FusedAttention");
}

TEST_F(SpelledAttention, KeepsTheNanOfARowMaskedWithInfinity) {
  const ValueId masked = op("Add", {scores(), mask(-std::numeric_limits<float>::infinity())});
  EXPECT_EQ(optimized({mix(op("Softmax", {masked}))}), "FusedAttention");
}

TEST_F(SpelledAttention, KeepsTheGuardAgainstThatNan) {
  const ValueId weights =
      op("Softmax", {op("Add", {scores(), mask(-std::numeric_limits<float>::infinity())})});
  EXPECT_EQ(optimized({mix(op("Where", {op("IsNaN", {weights}), scalar(0), weights}))}),
            "FusedAttention");
}

TEST_F(SpelledAttention, WorksWithoutAnAxisForTheBatch) {
  const ValueId x = input({3, 5, 4});
  const ValueId weights = op("Softmax", {op("MatMul", {x, transpose(x, {0, 2, 1})})});
  EXPECT_EQ(optimized({op("MatMul", {weights, x})}), "Unsqueeze FusedAttention Squeeze Transpose");
}

TEST_F(SpelledAttention, StaysWhenItsWeightsAreAnOutputOrGoAlongTheQueries) {
  const ValueId shown = op("Softmax", {scores()});
  const ValueId sideways = op("Softmax", {scores()}, {{"axis", 2}});
  EXPECT_EQ(optimized({shown, mix(shown), mix(sideways)}).find("FusedAttention"),
            std::string::npos);
}

}  // namespace
}  // namespace mi::testing
