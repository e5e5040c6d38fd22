// Signals, random numbers, losses and detection.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "literals.h"
#include "mi/core/convert.h"
#include "mi/ops/execute.h"

namespace mi::testing {
namespace {

using namespace literals;
using enum DataType;

Tensor length_of(int64_t number) { return Tensor::scalar(number); }

/// The definition, on [length, 2].
Tensor slow_transform(const Tensor& x) {
  const int64_t length = x.dim(0);
  std::vector<double> y(x.size());
  for (int64_t k = 0; k < length; ++k) {
    for (int64_t n = 0; n < length; ++n) {
      const double angle =
          -2 * std::numbers::pi * static_cast<double>(k * n) / static_cast<double>(length);
      const float* sample = x.data<float>() + 2 * n;
      y[2 * k] += sample[0] * std::cos(angle) - sample[1] * std::sin(angle);
      y[2 * k + 1] += sample[0] * std::sin(angle) + sample[1] * std::cos(angle);
    }
  }
  return must(convert(Tensor::of(x.shape(), y), float32));
}

TEST(DFT, AgreesWithTheDefinitionWhateverTheFactorsOfItsLength) {
  for (const int64_t length : {1, 2, 3, 8, 30, 31, 37, 74, 400}) {
    const Tensor x = random_floats({length, 2});
    expect("DFT", {x}, slow_transform(x));
    expect("DFT", {slow_transform(x)}, x, {{"inverse", 1}});
  }
}

TEST(DFT, PadsCutsAndKeepsOneSide) {
  const Tensor x = floats({3, 1}, {1, 2, 3});
  const Tensor half = floats({3, 2}, {6, 0, -2, -2, 2, 0});
  expect("DFT", {x, length_of(4)}, half, {{"onesided", 1}});
  expect("DFT", {x, length_of(2)}, floats({2, 2}, {3, 0, -1, 0}));
  expect("DFT", {half}, floats({4, 1}, {1, 2, 3, 0}), {{"onesided", 1}, {"inverse", 1}});
  expect("DFT", {floats({2, 2, 1}, {1, 2, 3, 5}), Tensor(), length_of(0)},
         floats({2, 2, 2}, {4, 0, 7, 0, -2, 0, -3, 0}));
  expect_invalid("DFT", {x, length_of(0)}, "cannot be 0");
  expect_invalid("DFT", {x, Tensor(), length_of(-1)}, "last axis");
}

TEST(STFT, TransformsEachWholeFrameUnderTheWindow) {
  const Tensor x = floats({1, 5, 1}, {1, 2, 3, 4, 5});
  expect("STFT", {x, length_of(2), reals({1, 10})},
         floats({1, 2, 2, 2}, {21, 0, -19, 0, 43, 0, -37, 0}));
  expect_invalid("STFT", {x, length_of(0), reals({1, 10})}, "cannot be 0");
  expect_invalid("STFT", {x, length_of(1), Tensor(), length_of(6)}, "no frame of 6");
}

TEST(Windows, ArePeriodicOrSymmetric) {
  expect("HannWindow", {length_of(4)}, reals({0, 0.5, 1, 0.5}));
  expect("BlackmanWindow", {length_of(5)}, reals({0, 0.34, 1, 0.34, 0}), {{"periodic", 0}});
  expect("BlackmanWindow", {length_of(1)}, list({1}), {{"periodic", 0}, {"output_datatype", 7}});
  expect("HammingWindow", {length_of(0)}, reals({}));
  expect_invalid("HannWindow", {length_of(-1)}, "cannot be -1");
  expect_invalid("MelWeightMatrix",
                 {length_of(2), length_of(8), length_of(100), reals({0}), reals({80})},
                 "do not fit");
}

std::vector<double> draw(const char* op, const Attributes& attributes,
                         const std::vector<Tensor>& inputs = {}) {
  return elements_as<double>(must(evaluate(*find_operator(op), attributes, inputs)).front());
}

double mean_of(const std::vector<double>& values, double power = 1) {
  const auto add_power = [=](double sum, double value) { return sum + std::pow(value, power); };
  return std::accumulate(values.begin(), values.end(), 0.0, add_power) /
         static_cast<double>(values.size());
}

TEST(Random, ASeedRepeatsItsNumbersAndNothingElseDoes) {
  const auto with_seed = [](float seed) {
    return Attributes{{"shape", Ints{5000}}, {"seed", seed}};
  };
  const Tensor numbers = must(convert(Tensor::vector(draw("RandomNormal", with_seed(1))), float32));
  expect_outputs({"RandomNormal", with_seed(1), {}, {numbers}, 0});
  EXPECT_NE(draw("RandomNormal", with_seed(1)), draw("RandomNormal", with_seed(1.5)));
  EXPECT_NE(draw("RandomUniform", {{"shape", Ints{8}}}),
            draw("RandomUniform", {{"shape", Ints{8}}}));
}

// The tolerances are about five standard errors.
TEST(Random, DrawsHaveTheMomentsOfTheirDistributions) {
  const Tensor like = Tensor::vector(std::vector<float>(40'000, 0.25F));
  const auto normal =
      draw("RandomNormalLike", {{"mean", 1.0F}, {"scale", 2.0F}, {"seed", 3.0F}}, {like});
  EXPECT_NEAR(mean_of(normal), 1, 0.05);
  EXPECT_NEAR(mean_of(normal, 2), 5, 0.18);
  const auto uniform =
      draw("RandomUniformLike", {{"low", 2.0F}, {"high", 4.0F}, {"seed", 3.0F}}, {like});
  EXPECT_NEAR(mean_of(uniform), 3, 0.015);
  EXPECT_GE(std::ranges::min(uniform), 2);
  EXPECT_NEAR(mean_of(draw("Bernoulli", {{"seed", 3.0F}}, {like})), 0.25, 0.011);
  const auto classes = draw("Multinomial", {{"sample_size", 40'000}, {"seed", 3.0F}},
                            {floats({1, 3}, {0, -inf, std::log(3.0F)})});
  EXPECT_NEAR(mean_of(classes), 1.5, 0.022);
  EXPECT_EQ(std::ranges::count(classes, 1.0), 0);
}

TEST(Random, AUniformNumberOfFewBitsStaysBelowOne) {
  const Attributes attributes = {{"shape", Ints{10'000}},
                                 {"dtype", static_cast<int64_t>(bfloat16)}};
  EXPECT_LT(std::ranges::max(draw("RandomUniform", attributes)), 1);
}

TEST(Losses, WeighTheirTargetsAndRefuseImpossibleOnes) {
  const Tensor scores = floats({3, 2}, {-1, -2, -3, -4, -5, -6});
  expect("NegativeLogLikelihoodLoss", {scores, list({0, -100, 1}), reals({1, 3})},
         floats({}, {4.75}), {{"ignore_index", -100}});
  expect("SoftmaxCrossEntropyLoss", {floats({1, 2}, {1000, 1000}), list({1})},
         reals({std::numbers::ln2_v<float>}), {{"reduction", "none"}});
  expect_invalid("NegativeLogLikelihoodLoss", {scores, list({0, 2, 1})}, "target 2 is outside");
}

TEST(NonMaxSuppression, KeepsTheBestOfOverlappingBoxes) {
  // The first two overlap by a half, and the second has its corners swapped.
  const Tensor boxes = floats({1, 3, 4}, {0, 0, 1, 2, 1, 1, 0, 0, 5, 5, 6, 6});
  const Tensor scores = floats({1, 1, 3}, {0.5, 0.9, nan});
  expect("NonMaxSuppression", {boxes, scores, length_of(highest), reals({0.4})},
         int64s({1, 3}, {0, 0, 1}));
  expect("NonMaxSuppression", {boxes, scores, length_of(9), reals({0.5})},
         int64s({2, 3}, {0, 0, 1, 0, 0, 0}));
  expect("NonMaxSuppression", {boxes, scores}, int64s({0, 3}, {}));
}

TEST(RegionPooling, PoolsRegionsAndRefusesWildOnes) {
  const Tensor x = counting({1, 1, 4, 4});
  // The image is linear, so a region's mean is the value at its centre.
  expect("RoiAlign", {x, floats({1, 4}, {1, 1, 3, 3}), list({0})}, floats({1, 1, 1, 1}, {7.5}));
  expect("MaxRoiPool", {x, floats({2, 5}, {0, 0, 0, 3, 1, 0, 9, 9, 9, 9})},
         floats({2, 1, 1, 2}, {5, 7, 0, 0}), {{"pooled_shape", Ints{1, 2}}});
  expect_invalid("RoiAlign", {x, floats({1, 4}, {0, 0, 1, 1}), list({1})}, "in image 1");
  expect_invalid("RoiAlign", {x, floats({1, 4}, {0, 0, nan, 1}), list({0})}, "corner at nan");
  expect_invalid("RoiAlign", {x, floats({1, 4}, {0, 0, 1e8, 1}), list({0})}, "past the limit");
  expect_invalid("MaxRoiPool", {x, floats({1, 5}, {-1, 0, 0, 1, 1})}, "in image -1",
                 {{"pooled_shape", Ints{1, 1}}});
}

}  // namespace
}  // namespace mi::testing
