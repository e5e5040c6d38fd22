#include <array>

#include "reduced_layers.h"

namespace mi::testing {
namespace {

using namespace kernels;
using Scaling = Int8Layer::Scaling;

class Int8Layers : public ReducedTest {};

MI_ON_EVERY_REDUCED_SET(Int8Layers);

TEST_P(Int8Layers, MultipliesInt8WithEveryScalingInEveryShape) {
  int variant = 0;
  for (const LayerShape& shape : layer_shapes()) {
    const GuardedFloats x(input_size(shape), 2);
    const GuardedFloats bias(shape.filter.output_channels, 3);
    for (const Scaling scaling : {Scaling::given, Scaling::whole_input, Scaling::each_image}) {
      ++variant;
      const RandomWeights random(shape, variant % 4 < 2 ? 128 : 64, variant % 2 == 0);
      const Unary activation{variant % 5 == 0 ? Unary::Kind::gelu : Unary::Kind::identity};
      expect_floats(output_size(shape), 1e-5, [&](float* y) {
        return Int8Layer{.shape = shape,
                         .input = {x.data(), nullptr, {0.007F, 101}},
                         .scaling = scaling,
                         .weights = random.weights,
                         .bias = variant % 7 == 0 ? nullptr : bias.data(),
                         .residual = {variant % 4 == 0 ? y : nullptr},
                         .activation = activation,
                         .output = {y}};
      });
    }
  }
}

// With scales that are powers of two nothing rounds by accident, so the bytes must be the same.
TEST_P(Int8Layers, GoesFromBytesToBytesExactly) {
  const Unary activations[] = {
      {}, {Unary::Kind::relu}, {Unary::Kind::leaky_relu, 0.5F}, {Unary::Kind::clip, -1.3F, 2.2F}};
  int turn = 0;
  for (const LayerShape& shape : layer_shapes()) {
    ++turn;
    const Guarded<uint8_t> x(input_size(shape), 2);
    // Bit 0 asks for a rounding, and bit 1 for a residual.
    for (int variant = 0; variant < 4; ++variant, ++turn) {
      const RandomWeights random(shape, 128, turn % 7 == 0);
      expect_bytes(output_size(shape), [&](uint8_t* y) {
        Int8Layer layer{.shape = shape,
                        .input = {nullptr, x.data(), {0x1p-6F, turn % 3 == 0 ? 0 : 131}},
                        .weights = random.weights,
                        .activation = activations[turn % 4],
                        .output = {nullptr, y, {0x1p-4F, 77}}};
        if (variant % 2 == 1) layer.rounding = {0x1p-5F, 120};
        if (variant >= 2) layer.residual = {nullptr, y, {0x1p-6F, 3}};
        return layer;
      });
    }
  }
}

TEST_P(Int8Layers, SaturatesBytesFromSumsThatNoIntegerHolds) {
  const LayerShape shape = LayerShape::of_product(7, 64, 32);
  const Guarded<uint8_t> x(input_size(shape), 2);
  const RandomWeights random(shape, 128, false);
  for (const auto [scale, bias, residual_scale] :
       {std::array{1e12F, 0.0F, 1.0F}, {1.0F, 1e12F, 1.0F}, {1.0F, 0.0F, 1e12F}}) {
    const std::vector biases(64, bias);
    expect_bytes(output_size(shape), [&, scale = scale, step = residual_scale](uint8_t* y) {
      return Int8Layer{.shape = shape,
                       .input = {nullptr, x.data(), {scale, 5}},
                       .weights = random.weights,
                       .bias = biases.data(),
                       .rounding = Quantization{1, 100},
                       .residual = {nullptr, y, {step, 0}},
                       .output = {nullptr, y, {1, 77}}};
    });
  }
}

TEST_P(Int8Layers, DoesNotSaturateOnTheLargestBytes) {
  const std::array<uint8_t, 4> x{255, 255, 255, 255};
  const float scale = 1;
  for (const int weight : {127, -128, small_weight_limit, -small_weight_limit}) {
    std::array<int8_t, 64> packed{};
    std::fill_n(packed.begin(), 4, weight);
    const int32_t sum = 4 * weight;
    float y = 0;
    tested().run(Int8Layer{.shape = LayerShape::of_product(1, 1, 4),
                           .input = {nullptr, x.data()},
                           .weights = {packed.data(), &scale, &sum, nullptr,
                                       std::abs(weight) <= small_weight_limit},
                           .output = {&y}},
                 serial_);
    EXPECT_EQ(y, 4 * 255 * weight);
  }
}

// Small bytes may be summed in 16 bits. Each row has 511 or 512 in the same half of a few words.
TEST_P(Int8Layers, DoesNotOverflowWhenSmallBytesAddUp) {
  constexpr int64_t depth = 128;
  const LayerShape shape = LayerShape::of_product(1, 1, depth);
  const float scale = 1;
  for (const int weight : {small_weight_limit, -small_weight_limit}) {
    const Guarded<int8_t> packed(word_panels_shape(shape.filter, 4).element_count(), 1, weight,
                                 weight);
    const int32_t sum = depth * weight;
    for (int64_t first = 0; first < depth; ++first) {
      for (const int64_t step : {4, 8, 16}) {
        for (const int last : {127, 128}) {
          std::array<uint8_t, depth> x{};
          for (int64_t i = 0; i < 4; ++i) {
            x[(first + i * step) % depth] = i < 3 ? 128 : last;
          }
          float y = 0;
          tested().run(Int8Layer{.shape = shape,
                                 .input = {nullptr, x.data()},
                                 .weights = {packed.data(), &scale, &sum, nullptr, true},
                                 .output = {&y}},
                       serial_);
          ASSERT_EQ(y, (3 * 128 + last) * weight) << first << " " << step;
        }
      }
    }
  }
}

TEST_P(Int8Layers, MultipliesSmallBytesExactlyInEveryShape) {
  std::vector shapes{convolution(7, 3, 1, 1, 64, 50), convolution(9, 1, 2, 0, 128, 17),
                     LayerShape::of_product(200, 70, 192)};
  for (int64_t m = 1; m <= 8; ++m) {
    for (const int64_t n : {3, 16, 24, 32}) {
      shapes.push_back(LayerShape::of_product(m, n, 128));
    }
  }
  int variant = 0;
  for (const LayerShape& shape : shapes) {
    for (const int largest : {15, 30, 60}) {
      const Guarded<uint8_t> x(input_size(shape), 2, 0, largest);
      std::fill_n(x.data() + input_size(shape) / 2, ++variant % 2 * 16, 255);
      const RandomWeights random(shape, small_weight_limit, variant % 4 == 0);
      expect_floats(output_size(shape), 0, [&](float* y) {
        return Int8Layer{.shape = shape,
                         .input = {nullptr, x.data(), {0x1p-6F, 2}},
                         .weights = random.weights,
                         .output = {y}};
      });
    }
  }
}

TEST_P(Int8Layers, ConvolvesBytesExactlyByWinogradsMethod) {
  int turn = 0;
  for (const LayerShape& shape :
       {convolution(23, 3, 1, 1, 64, 70), convolution(22, 3, 1, 0, 70, 48),
        convolution(12, 3, 1, 1, 288, 32)}) {
    const Guarded<uint8_t> bytes(input_size(shape), 2);
    const RandomWeights random(shape, 128, turn++ == 1);
    expect_floats(output_size(shape), 0, [&](float* y) {
      return Int8Layer{.shape = shape,
                       .input = {nullptr, bytes.data(), {0x1p-6F, 131}},
                       .weights = random.weights,
                       .output = {y}};
    });
    // The two images get different zero points.
    const GuardedFloats floats(input_size(shape), 3);
    floats.data()[0] = -3;
    expect_floats(output_size(shape), 1e-5, [&](float* y) {
      return Int8Layer{.shape = shape,
                       .input = {floats.data()},
                       .scaling = Scaling::each_image,
                       .weights = random.weights,
                       .output = {y}};
    });
  }
}

// The deepest sum that the method takes, one that is too deep, and patches of 0 and 255 with the
// signs of its widest transform.
TEST_P(Int8Layers, DoesNotOverflowInWinogradsMethod) {
  constexpr std::array signs{1, 1, -1, -1, 1, 1};
  for (const auto& [channels, has_signs] : {std::pair{1820, false}, {1840, false}, {64, true}}) {
    LayerShape shape = convolution(18, 3, 1, 0, channels, 16);
    shape.batch = 1;
    const Guarded<uint8_t> x(input_size(shape), 2, 255, 255);
    for (int64_t pixel = 0; has_signs && pixel < shape.window.input_pixels(); ++pixel) {
      if (signs[pixel / 18 % 6] != signs[pixel % 6])
        std::fill_n(x.data() + pixel * channels, channels, 0);
    }
    const Guarded<int8_t> packed(word_panels_shape(shape.filter, 4).element_count(), 1, -128, -128);
    const std::vector scales(16, 1.0F);
    const std::vector sums(16, -128 * 9 * channels);
    expect_floats(output_size(shape), 0, [&](float* y) {
      return Int8Layer{.shape = shape,
                       .input = {nullptr, x.data()},
                       .weights = {packed.data(), scales.data(), sums.data()},
                       .output = {y}};
    });
  }
}

TEST_P(Int8Layers, KeepsWhatIsNotFiniteToItsOwnRow) {
  const LayerShape shape = LayerShape::of_product(3, 1, 2);
  const std::array<float, 6> x{1, INFINITY, 0, 0, NAN, 1};
  const RandomWeights random(shape, 128, false);
  std::array<float, 3> y{};
  tested().run(
      Int8Layer{
          shape, {x.data()}, Scaling::each_image, random.weights, nullptr, {}, {}, {}, {y.data()}},
      serial_);
  EXPECT_TRUE(std::isnan(y[0]) && std::isnan(y[2]));
  EXPECT_EQ(y[1], 0);
}

}  // namespace
}  // namespace mi::testing
