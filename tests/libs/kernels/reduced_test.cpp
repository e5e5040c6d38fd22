#include <array>
#include <numeric>

#include "reduced_layers.h"

namespace mi::testing {
namespace {

using namespace kernels;

class Reduced : public ReducedTest {};

MI_ON_EVERY_REDUCED_SET(Reduced);

TEST_P(Reduced, MultipliesBfloat16InEveryShape) {
  std::vector<LayerShape> shapes = layer_shapes();
  shapes.push_back(convolution(8, 3, 1, 1, 276, 40));  // Winograd's method, in several chunks.
  shapes.push_back(convolution(6, 3, 1, 1, 70, 72));   // Its small patches.
  shapes.push_back(convolution(33, 3, 2, 1, 3, 20));  // So many rows that weights are widened once.
  shapes.push_back(convolution(12, 2, 1, 0, 5, 33));
  shapes.push_back(convolution(16, 1, 1, 0, 8, 34, 2));
  shapes.push_back(convolution(15, 1, 2, 0, 549, 322));  // Large enough for Strassen's method.
  for (const LayerShape& shape : shapes) {
    const GuardedFloats x(input_size(shape), 2);
    const GuardedFloats bias(shape.filter.output_channels, 3);
    // Magnitudes from 1/16 to 1, of either sign.
    const Guarded<uint16_t> plain(shape.filter.output_channels * depth_of(shape), 4, 0x3d80,
                                  0x3f80);
    for (uint16_t& weight : plain.values()) {
      weight |= weight % 3 == 0 ? 0x8000 : 0;
    }
    const Guarded<uint16_t> weights(word_panels_shape(shape.filter, 2).element_count(), 1);
    pack_words(shape.filter, plain.data(), weights.data());
    expect_floats(output_size(shape), 1e-4, [&](float* y) {
      return Bf16Layer{shape,          x.data(), nullptr,
                       weights.data(), y,        {bias.data(), y, {Unary::Kind::relu}}};
    });
  }
}

TEST_P(Reduced, MultipliesCentredBytesExactly) {
  for (const auto [m, n, depth] :
       {std::array<int64_t, 3>{1, 5, 2}, {7, 67, 34}, {40, 300, 130}, {3, 4, 0}, {2, 17, 40'000}}) {
    // The deepest sums wrap.
    const int low = depth > 1000 ? 250 : -255;
    const Guarded<int16_t> a(m * depth, 1, low, 255);
    const Guarded<int16_t> lines(n * depth, 2, low, 255);
    const Guarded<int16_t> panels(packed_lines_size(n, depth), 3);
    pack_lines(lines.data(), n, depth, panels.data());
    std::vector<int32_t> expected(m * n);
    for (int64_t i = 0; i < m * n; ++i) {
      const int16_t* const row = a.data() + i / n * depth;
      expected[i] = static_cast<int32_t>(
          std::inner_product(row, row + depth, lines.data() + i % n * depth, int64_t{0}));
    }
    for (const ReducedKernels* kernels : {&tested(), &reference()}) {
      for (const int16_t* b : {lines.data(), panels.data()}) {
        const Guarded<int32_t> c(m * n, 4);
        kernels->run(IntegerGemm{m, n, depth, a.data(), b, c.data(), n, b == panels.data()},
                     threaded_);
        EXPECT_TRUE(std::ranges::equal(c.values(), expected)) << m << "x" << n << "x" << depth;
      }
    }
  }
}

TEST_P(Reduced, RoundsInputsToTheNearestEvenBfloat16) {
  const std::array<float, 4> x{1 + 0x1p-8F, 1 + 0x3p-8F, 1 + 0x1.1p-8F, NAN};
  const std::array<uint16_t, 32> one{0x3f80};
  std::array<float, 4> y{};
  tested().run(Bf16Layer{LayerShape::of_product(4, 1, 1), x.data(), nullptr, one.data(), y.data()},
               serial_);
  EXPECT_EQ(y[0], 1);
  EXPECT_EQ(y[1], 1 + 0x1p-6F);
  EXPECT_EQ(y[2], 1 + 0x1p-7F);
  EXPECT_TRUE(std::isnan(y[3]));
}

TEST_P(Reduced, LeavesOutWordsOfZeros) {
  for (const LayerShape& shape :
       {convolution(7, 3, 1, 1, 128, 80), LayerShape::of_product(70, 130, 1056)}) {
    const Guarded<uint8_t> bytes(input_size(shape), 2);
    const GuardedFloats floats(input_size(shape), 3);
    for (int64_t i = 0; i < input_size(shape); ++i) {
      if ((i / 4 + i / shape.filter.input_channels / 9) % 8 == 0) continue;
      bytes.data()[i] = 0;
      floats.data()[i] = 0;
    }
    const RandomWeights random(shape, 128, false);
    for (const int zero_point : {0, 3}) {
      expect_floats(output_size(shape), 0, [&](float* y) {
        return Int8Layer{.shape = shape,
                         .input = {nullptr, bytes.data(), {0x1p-6F, zero_point}},
                         .weights = random.weights,
                         .output = {y}};
      });
    }
    const Guarded<uint16_t> weights(word_panels_shape(shape.filter, 2).element_count(), 4, 0x3d80,
                                    0x3f80);
    expect_floats(output_size(shape), 1e-4, [&](float* y) {
      return Bf16Layer{shape, floats.data(), nullptr, weights.data(), y};
    });
  }
}

TEST_P(Reduced, ConvolvesDepthwiseFromBytesToBytes) {
  const Unary activations[] = {{}, {Unary::Kind::relu}, {Unary::Kind::clip, -1.3F, 2.2F}};
  int turn = 0;
  for (const int64_t kernel : {2, 3, 5, 7}) {
    for (const auto [size, stride, channels] :
         {std::array<int64_t, 3>{15, 1, 19}, {16, 2, 32}, {3, 1, 2}, {7, 3, 8}}) {
      const LayerShape shape =
          convolution(size, kernel, stride, kernel / 2, channels, channels, channels);
      const Guarded<uint8_t> x(input_size(shape), 2);
      // Eighths, so that every sum is exact and many are ties.
      const Guarded<float> weights(packed_size(shape.filter), 3, -4, 4);
      std::ranges::for_each(weights.values(), [](float& weight) { weight /= 8; });
      const Guarded<float> bias(channels, 4, -2, 2);
      const Unary activation = activations[turn++ % 3];
      const auto result = [&](const ReducedKernels& kernels, const Resources& resources) {
        const Guarded<uint8_t> y(output_size(shape), 5);
        const ByteImages images{{nullptr, x.data(), {0x1p-6F, 101}},
                                {nullptr, y.data(), {0x1p-5F, 77}}};
        kernels.run(ByteDepthwise{shape, images, weights.data(), bias.data(), activation},
                    resources);
        return std::vector(y.values().begin(), y.values().end());
      };
      EXPECT_EQ(result(tested(), threaded_), result(reference(), serial_)) << kernel << " " << size;
    }
  }
}

TEST_P(Reduced, MultipliesByBlocksOfFourAndEightBits) {
  for (const auto& [bits, is_compact] : {std::pair{4, false}, {4, true}, {8, false}, {8, true}}) {
    for (const auto [m, n, k, block] : {std::array<int64_t, 4>{1, 1, 1, 8},
                                        {1, 70, 100, 32},
                                        {2, 300, 48, 16},
                                        {2, 41, 200, 64},
                                        {3, 17, 333, 24},
                                        {9, 130, 64, 128},
                                        {97, 384, 541, 32}}) {
      const GuardedFloats a(m * k, 2);
      const GuardedFloats bias(n, 3);
      const RandomMatrix matrix(n, k, bits, block, is_compact);
      const BlockwiseProduct product{m, n, k, a.data(), matrix.b};
      expect_floats(m * n, 2e-5, [&](float* c) {
        BlockwiseProduct aimed = product;
        aimed.c = c;
        aimed.epilogue = {bias.data(), c, {Unary::Kind::silu}};
        return aimed;
      });
    }
  }
}

TEST_P(Reduced, MultipliesOneRowOfAnySizeByTheLargestNibbles) {
  constexpr int64_t k = 64;
  const Guarded<uint8_t> words(k * panel_width / 2, 1, 255, 255);
  const Guarded<uint8_t> zero_points(panel_width, 1, 0, 0);
  const Guarded<float> scales(panel_width, 1, 1, 1);
  const BlockwiseMatrix b{4, k, reinterpret_cast<const uint32_t*>(words.data()), scales.data(),
                          zero_points.data()};
  const auto product_with = [&](float element) {
    const std::vector<float> a(k, element);
    float c = 0;
    tested().run(BlockwiseProduct{1, 1, k, a.data(), b, &c}, serial_);
    return c;
  };
  // Just under a power of two, and where the lower bytes of a number are at their ends.
  for (const float size : {0x1.fffffep0F, 0x1.040404p0F, 0x1.fbfbf8p0F, 1e-25F, 1e30F, 0.0F}) {
    EXPECT_NEAR(product_with(size), size * 15 * k, size * 15 * k * 1e-6);
    EXPECT_NEAR(product_with(-size), -size * 15 * k, size * 15 * k * 1e-6);
  }
  EXPECT_FALSE(std::isfinite(product_with(INFINITY)));
  EXPECT_TRUE(std::isnan(product_with(NAN)));
}

TEST_P(Reduced, QuantizesAsOnnxDoes) {
  const std::vector<float> x{1, 3, 5, -1, -3, -1e9F, 1e9F, INFINITY, NAN, 0.9F, 1.1F};
  std::vector<uint8_t> bytes(x.size());
  tested().quantize({2, 7}, x.data(), bytes.data(), std::ssize(x));
  EXPECT_EQ(bytes, (std::vector<uint8_t>{7, 9, 9, 7, 5, 0, 255, 255, 0, 7, 8}));
  std::vector<float> reals(x.size());
  tested().dequantize({2, 7}, bytes.data(), reals.data(), std::ssize(x));
  EXPECT_EQ(reals, (std::vector<float>{0, 4, 4, 0, -4, -14, 496, 496, -14, 0, 2}));
}

}  // namespace
}  // namespace mi::testing
