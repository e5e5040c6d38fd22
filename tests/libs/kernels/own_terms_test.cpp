// The rule that every method keeps: a result is within 1e-4 of the sum of its own terms' absolute
// values, whatever its neighbours' terms are.
#include <algorithm>
#include <cmath>

#include "tested_kernels.h"
#include "wild_operands.h"

namespace mi::testing {
namespace {

using namespace kernels;
using Floats = std::vector<float>;

constexpr double bound = 1e-4;

/// The inputs of a product or convolution. The residual is added in place.
struct Layer {
  Floats data, weights, bias, residual;
};

using Run = FunctionRef<void(const KernelSet&, Layer&)>;

Layer wild_layer(unsigned seed, int64_t rows, int64_t inputs, int64_t depth, int64_t outputs) {
  std::mt19937 random(seed);
  Layer layer{Floats(rows * inputs), Floats(depth * outputs), Floats(outputs),
              Floats(rows * outputs)};
  fill_wildly(layer.data, inputs, random);
  fill_wildly(layer.weights, outputs, random);
  if (seed % 3 == 0) fill_wildly(layer.bias, outputs, random);
  if (seed % 4 == 0) fill_wildly(layer.residual, outputs, random);
  return layer;
}

double error_of(const KernelSet& kernels, Layer layer, Run run) {
  Layer expected = layer;
  Layer sizes = layer;
  for (Floats* floats : {&sizes.data, &sizes.weights, &sizes.bias, &sizes.residual}) {
    std::ranges::transform(*floats, floats->begin(), [](float x) { return std::abs(x); });
  }
  run(reference_kernels(), expected);
  run(reference_kernels(), sizes);
  run(kernels, layer);
  return worst_error(layer.residual, expected.residual, sizes.residual);
}

class OwnTerms : public KernelTest {
 protected:
  /// Emulated vectors take a hundred times as long.
  static unsigned seeds(unsigned natively) {
    return GetParam().starts_with("portable") || GetParam() == "neon" ? natively / 6 : natively;
  }

  double error_of_product(Layer layer, int64_t m, int64_t n, int64_t k, Layout layout) {
    return error_of(tested(), std::move(layer), [&](const KernelSet& kernels, Layer& of) {
      Floats panels(packed_size(k, n));
      pack_panels({of.weights.data(), n}, k, n, panels.data());
      const Matrix b{(layout == Layout::panels ? panels : of.weights).data(),
                     layout == Layout::plain ? n : k, layout};
      float* const c = of.residual.data();
      kernels.gemm({m, n, k, {of.data.data(), k}, b, c, n, {of.bias.data(), c}}, threaded_);
    });
  }

  /// Of a 3x3 filter on a square image with padding.
  double error_of_convolution(unsigned seed, int64_t side, int64_t inputs, int64_t outputs) {
    const WindowAxis axis{side, side, 3, 1, 1, 1, 1};
    return error_of_window(seed, {{{{}, axis, axis}}}, inputs, outputs);
  }

  /// The output is as large as the input. The weights are finite, since nothing says whether the
  /// padding's zeros are terms.
  double error_of_window(unsigned seed, const Window& window, int64_t inputs, int64_t outputs) {
    const Filter filter{inputs, outputs, 1, window.taps()};
    Layer layer = wild_layer(seed, window.input_pixels(), inputs, filter.taps * inputs, outputs);
    std::ranges::replace_if(
        layer.weights, [](float w) { return !std::isfinite(w); }, 1);
    return error_of(tested(), std::move(layer), [&](const KernelSet& kernels, Layer& of) {
      Floats panels(packed_size(filter));
      pack_panels({of.weights.data(), outputs}, filter.taps * inputs, outputs, panels.data());
      float* const y = of.residual.data();
      kernels.convolve({1, window, filter, of.data.data(), panels.data(), y, {of.bias.data(), y}},
                       threaded_);
    });
  }
};

MI_ON_EVERY_KERNEL_SET(OwnTerms);

TEST_P(OwnTerms, BoundProductsThatPairOrGoByStrassen) {
  constexpr int64_t m = 101;
  constexpr int64_t n = 357;
  constexpr int64_t k = 537;
  for (unsigned seed = 0; seed < seeds(18); ++seed) {
    const Layout layout = seed % 2 == 0 ? Layout::panels : Layout::plain;
    EXPECT_LE(error_of_product(wild_layer(seed, m, k, k, n), m, n, k, layout), bound) << seed;
  }
}

TEST_P(OwnTerms, BoundWinogradsConvolutions) {
  for (unsigned seed = 0; seed < seeds(42); ++seed) {
    EXPECT_LE(error_of_convolution(seed, 13, 35, 21), bound) << seed;
    EXPECT_LE(error_of_convolution(seed, 7, 144, 24), bound) << seed;
    EXPECT_LE(error_of_convolution(seed, 6, 64, 64), bound) << seed;
  }
}

TEST_P(OwnTerms, BoundWinogradsConvolutionsOfSignals) {
  const WindowAxis plain{230, 230, 7, 1, 1, 3, 3};
  const WindowAxis dilated{200, 200, 11, 1, 3, 15, 15};
  for (unsigned seed = 0; seed < seeds(18); ++seed) {
    EXPECT_LE(error_of_window(seed, {{{{}, {}, plain}}}, 64, 45), bound) << seed;
    EXPECT_LE(error_of_window(seed, {{{{}, {}, dilated}}}, 35, 32), bound) << seed;
  }
}

TEST_P(OwnTerms, BoundLongSumsOfEqualTerms) {
  constexpr int64_t n = 17;
  const int64_t k = seeds(6) * 40'000;
  for (const int64_t m : {1, 2}) {
    for (const Layout layout : {Layout::plain, Layout::transposed, Layout::panels}) {
      const Layer layer{Floats(m * k, 0.1F), Floats(k * n, 0.7F), Floats(n), Floats(m * n)};
      EXPECT_LE(error_of_product(layer, m, n, k, layout), bound) << m << " rows";
    }
  }
}

}  // namespace
}  // namespace mi::testing
