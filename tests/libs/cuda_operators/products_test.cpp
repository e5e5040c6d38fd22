#include <algorithm>
#include <numeric>

#include "both_sides.h"

namespace mi::testing {
namespace {

class ProductNodes : public BothSides, public ::testing::WithParamInterface<const char*> {
 protected:
  ProductNodes() { backend_ = GetParam(); }

  /// cuBLAS needs more launches around its own.
  void expect_one(int launches) const {
    EXPECT_TRUE(launches == 1 || backend_ == "cublas") << launches;
  }

  ValueId layer(ValueId x, int64_t inputs, int64_t outputs, const Attributes& how) {
    return op("Relu", {op("Conv", {x, weight({outputs, inputs, 3, 3}), weight({outputs})}, how)});
  }
};

INSTANTIATE_TEST_SUITE_P(Gpu, ProductNodes, ::testing::Values("cuda", "cublas"));

TEST_P(ProductNodes, MatMulBroadcastsBatchesAndTakesVectors) {
  const std::pair<Shape, Shape> shapes[] = {
      {{7}, {7}},           {{5}, {2, 5, 3}},          {{2, 3, 5}, {5}},
      {{3, 9, 8}, {8, 12}}, {{9, 8}, {3, 8, 12}},      {{2, 1, 6, 7}, {1, 3, 7, 5}},
      {{2, 6, 1}, {1, 4}},  {{2, 3, 1, 8}, {3, 8, 4}}, {{6, 700}, {700, 1}}};
  for (const auto& [a, b] : shapes) {
    check(op("MatMul", {noise(a), noise(b)}));
  }
}

TEST_P(ProductNodes, MatMulIntegerTakesZeroPointsOfRowsAndColumns) {
  const auto bytes = [&](const Shape& shape) { return noise(shape, DataType::int8, 127); };
  const auto unsigned_bytes = [&](const Shape& shape) {
    Tensor values = must(Tensor::allocate(DataType::uint8, shape));
    std::iota(values.mutable_data<uint8_t>(), values.mutable_data<uint8_t>() + values.size(), 120);
    return given(values);
  };
  check(op("MatMulInteger",
           {unsigned_bytes({2, 3, 9}), bytes({9, 70}), unsigned_bytes({}), bytes({70})}));
  check(op("MatMulInteger",
           {bytes({3, 9}), unsigned_bytes({2, 9, 4}), bytes({3}), unsigned_bytes({2, 1, 4})}));
  check(op("MatMulInteger", {bytes({5}), bytes({2, 5, 3})}));
  check(op("MatMulInteger", {bytes({2, 3, 5}), bytes({5})}));
}

TEST_P(ProductNodes, GemmTransposesScalesAndBroadcastsItsBias) {
  const Shape biases[] = {{}, {12}, {6, 1}, {6, 12}};
  for (int64_t form = 0; form < 4; ++form) {
    const ValueId a = noise(form % 2 == 1 ? Shape{8, 6} : Shape{6, 8});
    const ValueId b = noise(form / 2 == 1 ? Shape{12, 8} : Shape{8, 12});
    check(op("Gemm", {a, b, noise(biases[form])},
             {{"transA", form % 2}, {"transB", form / 2}, {"alpha", 0.5F}, {"beta", -2.0F}}));
  }
}

TEST_P(ProductNodes, EinsumOfTwoOperandsIsOneProduct) {
  const std::tuple<const char*, Shape, Shape> cases[] = {
      {"bhqd,bhkd->bhqk", {2, 3, 5, 8}, {2, 3, 6, 8}},
      {"bqhd,bkhd->bhqk", {2, 5, 3, 8}, {2, 6, 3, 8}},
      {"bqc,bchw->bqhw", {2, 5, 4}, {2, 4, 3, 3}},
      {"i,j->ji", {5}, {7}},
      {"...ij,...ij->...", {3, 4, 5}, {3, 4, 5}},
      {"ii,ij->j", {4, 4}, {4, 6}}};
  for (const auto& [equation, a, b] : cases) {
    expect_one(check(op("Einsum", {noise(a), noise(b)}, {{"equation", equation}})));
  }
}

TEST_P(ProductNodes, LinearAddsItsBiasResidualAndActivationInOneLaunch) {
  for (const int64_t rows : {1, 3, 37}) {
    const ValueId product = op("MatMul", {noise({rows, 50}), weight({50, 21})});
    const ValueId sum = op("Add", {op("Add", {product, weight({21})}), noise({rows, 21})});
    expect_one(check_optimized(op("Tanh", {sum}), "Linear"));
  }
}

TEST_P(ProductNodes, ConvolutionsTakeAnyStrideDilationPaddingAndGroups) {
  for (const Shape& image : {Shape{2, 12, 13}, Shape{1, 12, 9, 8}, Shape{2, 12, 5, 6, 5}}) {
    const size_t axes = image.rank() - 2;
    for (const auto& [groups, stride, dilation] : {std::array{1, 1, 1}, {3, 2, 1}, {12, 1, 2}}) {
      Shape filter = Shape::filled(image.rank(), 3);
      filter[0] = 24;
      filter[1] = 12 / groups;
      filter[image.rank() - 1] = 2;
      Ints pads(2 * axes, 1);
      pads.back() = 3;
      const Attributes how = {{"group", int64_t{groups}},
                              {"pads", pads},
                              {"strides", Ints(axes, stride)},
                              {"dilations", Ints(axes, dilation)}};
      check(op("Conv", {noise(image), noise(filter), noise({24})}, how));
      check_optimized(op("Conv", {noise(image), weight(filter), weight({24})}, how), "ConvNHWC");
    }
  }
}

TEST_P(ProductNodes, TransposedConvolutionsSpreadEachPixelOverItsWindow) {
  const Attributes cases[] = {
      {{"strides", Ints{2, 2}}, {"pads", Ints{1, 0, 1, 2}}, {"output_padding", Ints{1, 0}}},
      {{"strides", Ints{4, 1}}, {"dilations", Ints{1, 2}}},
      {{"strides", Ints{2, 3}}, {"auto_pad", "SAME_LOWER"}}};
  for (Attributes how : cases) {
    check_optimized(
        op("ConvTranspose", {noise({2, 6, 4, 5}), weight({6, 5, 3, 2}), weight({5})}, how),
        "ConvTransposeNHWC");
    how.set("group", int64_t{3});
    check(op("ConvTranspose", {noise({2, 6, 4, 5}), noise({6, 4, 3, 2}), noise({12})}, how));
  }
  check(op("ConvTranspose", {noise({1, 4, 1}), noise({4, 4, 3})}));
  check(op("ConvTranspose", {noise({1, 3, 2, 3, 2}), noise({3, 2, 2, 2, 2})}));
}

TEST_P(ProductNodes, NarrowWeightsGiveWhatTheyGiveOnTheCpu) {
  for (const int64_t rows : {1, 19}) {
    for (const auto& [precision, name] : {std::pair(Precision::bf16, "LinearBF16"),
                                          {Precision::int8, "LinearInt8"},
                                          {Precision::int4, "LinearBlockwise"}}) {
      // Its input stays float32, which few_rows_test.cpp allows for.
      if (precision == Precision::int8 && rows == 1) continue;
      const ValueId product = op("MatMul", {noise({rows, 161}), weight({161, 70})});
      check_in(precision, op("Relu", {op("Add", {product, weight({70})})}), name);
    }
  }
  const Attributes how = {{"pads", Ints{1, 1, 1, 1}}, {"strides", Ints{2, 2}}};
  check_in(Precision::bf16, layer(noise({2, 7, 6, 5}), 7, 18, how), "ConvBF16");
  // The larger image is measured in pieces. With an odd number of outputs, every GPU quantises.
  for (const int64_t side : {5, 16}) {
    check_in(Precision::int8, layer(noise({2, 72, side, side}), 72, 17, how), "ConvInt8");
  }
}

TEST_P(ProductNodes, IntegerWeightsMayMeetInputsOfBfloat16) {
  // Any 16 neighbours along the sum have each of the levels of int4, so that nothing is rounded.
  Tensor levels = random_floats({160, 70});
  for (int64_t i = 0; i < levels.size(); ++i) {
    levels.mutable_values<float>()[i] = static_cast<float>((i / 70 * 3 + i % 70) % 16 - 8) / 8;
  }
  const ValueId product = op("MatMul", {whole_numbers({19, 160}), constant(levels)});
  check_in(Precision::int4, op("Add", {product, weight({70})}), "LinearBlockwise");

  Tensor signs = random_floats({18, 72, 3, 3});
  std::ranges::for_each(signs.mutable_values<float>(), [](float& x) { x = std::round(x); });
  check_in(Precision::int8, op("Conv", {whole_numbers({2, 72, 6, 5}), constant(signs)}),
           "ConvInt8");
}

TEST_P(ProductNodes, FirstLayersTakeImagesOfFewChannelsAsTheyAreGiven) {
  for (const auto& [channels, size, stride, dilation] : {std::array<int64_t, 4>{3, 7, 2, 1},
                                                         {3, 4, 4, 1},
                                                         {1, 3, 1, 2},
                                                         {3, 1, 2, 1},
                                                         {13, 3, 1, 1},
                                                         {2, 11, 1, 1}}) {
    const auto first_layer = [&, channels = channels, size = size](const Attributes& how) {
      return op("Conv", {noise({2, channels, 17, 20}), weight({10, channels, size, size})}, how);
    };
    const Attributes how = {{"pads", Ints{size / 2, 1, 0, size / 2}},
                            {"strides", Ints{1, stride}},
                            {"dilations", Ints{1, dilation}}};
    check_optimized(first_layer(how), "ConvNHWC");
    check_in(Precision::bf16, first_layer(how), "ConvBF16");
  }
}

TEST_P(ProductNodes, LargeOperandsMayBeRaggedOrTransposed) {
  check(op("MatMul", {noise({350, 301}), noise({301, 322})}));
  check(op("Gemm", {noise({300, 352}), noise({322, 300})},
           {{"transA", int64_t{1}}, {"transB", int64_t{1}}}));
}

TEST_P(ProductNodes, QuantizedConvolutionsGoFromBytesToBytes) {
  const auto bytes = [&](DataType dtype, double zero) {
    return constant(numbers(dtype, {}, {zero}));
  };
  const auto scale = [&](float value) { return constant(Tensor::scalar(value)); };
  const auto quantized = [&](ValueId x, float step, double zero) {
    const ValueId y = op("QuantizeLinear", {x, scale(step), bytes(DataType::uint8, zero)});
    return op("DequantizeLinear", {y, scale(step), bytes(DataType::uint8, zero)});
  };
  const auto convolved = [&](ValueId x) {
    const ValueId integers =
        op("QuantizeLinear", {weight({16, 16, 3, 3}), scale(0x1P-6F), bytes(DataType::int8, 3)});
    const ValueId filter =
        op("DequantizeLinear", {integers, scale(0x1P-6F), bytes(DataType::int8, 3)});
    return op("Conv", {x, filter}, {{"pads", Ints{1, 1, 1, 1}}});
  };
  const ValueId first =
      quantized(convolved(quantized(noise({1, 16, 5, 5}), 0x1P-7F, 128)), 0.125F, 100);
  const ValueId sum = op("Add", {quantized(convolved(first), 0.5F, 120), first});
  check_optimized(quantized(op("Relu", {sum}), 0.25F, 0), "ConvInt8");
}

}  // namespace
}  // namespace mi::testing
