#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "guarded_floats.h"
#include "mi/core/arithmetic.h"
#include "tested_reduced_kernels.h"

namespace mi::testing {
namespace {

using namespace kernels;
using Scaling = Int8Layer::Scaling;

/// Random elements of any type that end at a guard page.
template <class T>
class Guarded {
 public:
  Guarded(int64_t count, unsigned seed, int low = 0, int high = 255)
      : count_(count), memory_(ceil_div(count * int64_t{sizeof(T)}, 4)) {
    for (T& element : values()) {
      seed = seed * 1664525U + 1013904223U;
      element = static_cast<T>(low + static_cast<int>((seed >> 8U) % (high - low + 1)));
    }
  }

  T* data() const {
    return reinterpret_cast<T*>(memory_.data() + memory_.values().size()) - count_;
  }
  std::span<T> values() const { return {data(), static_cast<size_t>(count_)}; }

 private:
  int64_t count_;
  GuardedFloats memory_;
};

LayerShape convolution(int64_t size, int64_t kernel, int64_t stride, int64_t pad, int64_t inputs,
                       int64_t outputs, int64_t groups = 1) {
  const WindowAxis axis{size, (size + 2 * pad - kernel) / stride + 1, kernel, stride, 1, pad, pad};
  return {2, {{WindowAxis(), axis, axis}}, {inputs, outputs, groups, kernel * kernel}};
}

/// Every height and width of tile, ragged words, several cache blocks, padding and groups.
std::vector<LayerShape> layer_shapes() {
  std::vector<LayerShape> shapes{
      LayerShape::of_product(37, 300, 9), LayerShape::of_product(7, 20, 601),
      LayerShape::of_product(70, 64, 32), convolution(7, 3, 1, 1, 8, 20),
      convolution(9, 7, 2, 3, 3, 17),     convolution(5, 1, 2, 0, 18, 33),
      convolution(4, 3, 1, 1, 12, 15, 3), convolution(1, 3, 1, 1, 5, 4),
      convolution(8, 3, 1, 1, 17, 16),    convolution(13, 3, 2, 1, 8, 32, 2)};
  for (int64_t m = 1; m <= 8; ++m) {
    for (const int64_t n : {1, 16, 19, 32, 41, 48, 64}) {
      shapes.push_back(LayerShape::of_product(m, n, m + n % 5));
    }
  }
  return shapes;
}

int64_t input_size(const LayerShape& shape) {
  return shape.batch * shape.window.input_pixels() * shape.filter.input_channels;
}

int64_t output_size(const LayerShape& shape) {
  return shape.batch * shape.window.output_pixels() * shape.filter.output_channels;
}

int64_t depth_of(const LayerShape& shape) {
  return shape.filter.group_inputs() * shape.filter.taps;
}

/// Random int8 weights from `-limit` to `limit - 1`, with all that goes with them.
struct RandomWeights {
  RandomWeights(const LayerShape& shape, int limit, bool has_zero_points)
      : channels(shape.filter.output_channels),
        packed(word_panels_shape(shape.filter, 4).element_count(), 1),
        scales(channels),
        sums(channels, 1),
        zero_points(channels, 5, -20, 20) {
    const Guarded<int8_t> plain(channels * depth_of(shape), 7, -limit, limit - 1);
    pack_words(shape.filter, plain.data(), packed.data());
    for (int64_t channel = 0; channel < channels; ++channel) {
      sums.data()[channel] = 0;
      for (const int8_t weight :
           plain.values().subspan(channel * depth_of(shape), depth_of(shape))) {
        sums.data()[channel] += weight;
      }
      scales.data()[channel] = std::ldexp(1.0F, -7 - static_cast<int>(channel % 3));
    }
    weights = {packed.data(), scales.data(), sums.data(),
               has_zero_points ? zero_points.data() : nullptr, limit <= small_weight_limit};
  }

  int64_t channels;
  Guarded<int8_t> packed;
  GuardedFloats scales;
  Guarded<int32_t> sums;
  Guarded<int32_t> zero_points;
  Int8Weights weights;
};

class Reduced : public ::testing::TestWithParam<std::string> {
 protected:
  static const ReducedKernels& tested() { return *tested_reduced_kernels().at(GetParam()); }
  static const ReducedKernels& reference() { return reduced_kernels(reference_kernels()); }

  /// `aim(output)` gives the problem. The output starts with the same values each time.
  template <class Aim>
  void expect_floats(int64_t size, double tolerance, const Aim& aim) {
    const GuardedFloats expected(size);
    const GuardedFloats alone(size);
    const GuardedFloats shared(size);
    reference().run(aim(expected.data()), serial_);
    tested().run(aim(alone.data()), serial_);
    tested().run(aim(shared.data()), threaded_);
    EXPECT_TRUE(alone.matches(expected, tolerance)) << size << " outputs";
    EXPECT_TRUE(shared.matches(alone, 0));
  }

  template <class Aim>
  void expect_bytes(int64_t size, const Aim& aim) {
    const Guarded<uint8_t> expected(size, 3);
    const Guarded<uint8_t> found(size, 3);
    reference().run(aim(expected.data()), serial_);
    tested().run(aim(found.data()), threaded_);
    EXPECT_TRUE(std::ranges::equal(found.values(), expected.values())) << size << " outputs";
  }

  ThreadPool pool_{3};
  ThreadPool one_thread_{1};
  Workspace workspace_;
  const Resources threaded_{pool_, workspace_};
  const Resources serial_{one_thread_, workspace_};
};

std::vector<std::string> names() {
  std::vector<std::string> all;
  for (const auto& [name, kernels] : tested_reduced_kernels()) {
    all.push_back(name);
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(Kernels, Reduced, ::testing::ValuesIn(names()),
                         [](const auto& test) { return test.param; });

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

TEST_P(Reduced, MultipliesInt8WithEveryScalingInEveryShape) {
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
TEST_P(Reduced, GoesFromBytesToBytesExactly) {
  const Unary activations[] = {
      {}, {Unary::Kind::relu}, {Unary::Kind::leaky_relu, 0.5F}, {Unary::Kind::clip, -1.3F, 2.2F}};
  int turn = 0;
  for (const LayerShape& shape : layer_shapes()) {
    const Guarded<uint8_t> x(input_size(shape), 2);
    // Bit 0 asks for a rounding, and bit 1 for a residual.
    for (int variant = 0; variant < 4; ++variant, turn += variant % 4 == 0 ? 2 : 1) {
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

TEST_P(Reduced, SaturatesBytesFromSumsThatNoIntegerHolds) {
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

TEST_P(Reduced, DoesNotSaturateOnTheLargestBytes) {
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
TEST_P(Reduced, DoesNotOverflowWhenSmallBytesAddUp) {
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

TEST_P(Reduced, MultipliesSmallBytesExactlyInEveryShape) {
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

TEST_P(Reduced, ConvolvesBytesExactlyByWinogradsMethod) {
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
TEST_P(Reduced, DoesNotOverflowInWinogradsMethod) {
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

TEST_P(Reduced, KeepsWhatIsNotFiniteToItsOwnRow) {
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

TEST_P(Reduced, MultipliesByBlocksOfFourAndEightBits) {
  for (const int bits : {4, 8}) {
    for (const auto [m, n, k, block] : {std::array<int64_t, 4>{1, 1, 1, 8},
                                        {1, 70, 100, 32},
                                        {2, 300, 48, 16},
                                        {2, 41, 200, 64},
                                        {3, 17, 333, 24},
                                        {9, 130, 64, 128},
                                        {97, 384, 541, 32}}) {
      const int64_t count = round_up(n, panel_width) * ceil_div(k, block);
      const GuardedFloats a(m * k, 2);
      const GuardedFloats bias(n, 3);
      const Guarded<uint8_t> words(count * block * bits / 8, 4);
      const Guarded<uint8_t> zero_points(count, 5, 0, (1 << bits) - 1);
      const GuardedFloats scales(count, 6);
      for (float& scale : scales.values()) {
        scale = std::ldexp(scale, -bits);
      }
      const BlockwiseMatrix b{bits, block, reinterpret_cast<const uint32_t*>(words.data()),
                              scales.data(), zero_points.data()};
      const BlockwiseProduct product{m, n, k, a.data(), b};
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
