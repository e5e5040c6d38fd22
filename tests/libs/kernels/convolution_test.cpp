#include "guarded_floats.h"
#include "tested_kernels.h"

namespace mi::testing {
namespace {

using namespace kernels;

WindowAxis axis(int64_t input, int64_t kernel, int64_t stride = 1, int64_t pad = 0,
                int64_t dilation = 1) {
  const int64_t output = (input + 2 * pad - (kernel - 1) * dilation - 1) / stride + 1;
  return {input, output, kernel, stride, dilation, pad, pad};
}

Window image(const WindowAxis& height, const WindowAxis& width) {
  return {{WindowAxis(), height, width}};
}

class WindowKernel : public KernelTest {
 protected:
  /// A batch of two, with a bias and a residual that is the output.
  void expect_convolution(const Window& window, int64_t inputs, int64_t outputs, int64_t groups = 1,
                          Unary::Kind activation = Unary::Kind::relu) {
    const Filter filter{inputs, outputs, groups, window.taps()};
    const GuardedFloats x(2 * window.input_pixels() * inputs, 2);
    const GuardedFloats weights(packed_size(filter), 3);
    const GuardedFloats bias(outputs, 4);
    const auto run = [&](const KernelSet& kernels, const Resources& resources,
                         const GuardedFloats& y) {
      kernels.convolve({2,
                        window,
                        filter,
                        x.data(),
                        weights.data(),
                        y.data(),
                        {bias.data(), y.data(), {activation}}},
                       resources);
    };
    const int64_t size = 2 * window.output_pixels() * outputs;
    const GuardedFloats expected(size);
    const GuardedFloats alone(size);
    const GuardedFloats shared(size);
    run(reference_kernels(), serial_, expected);
    run(tested(), serial_, alone);
    run(tested(), threaded_, shared);
    // Sums reach 30 here, so this is a few millionths of the largest.
    EXPECT_TRUE(alone.matches(expected, 1e-4))
        << "width " << window.axes[2].input << ", " << window.taps() << " taps, " << inputs
        << " to " << outputs;
    EXPECT_TRUE(shared.matches(alone, 0));
  }

  void expect_pooling(const Window& window, int64_t channels) {
    using Kind = Pooling::Kind;
    const GuardedFloats x(2 * window.input_pixels() * channels, 2);
    x.values()[3] = std::numeric_limits<float>::quiet_NaN();
    for (const Kind kind : {Kind::max, Kind::average, Kind::average_counting_padding}) {
      const GuardedFloats expected(2 * window.output_pixels() * channels);
      const GuardedFloats actual(2 * window.output_pixels() * channels);
      reference_kernels().pool({kind, 2, channels, window, x.data(), expected.data()}, serial_);
      tested().pool({kind, 2, channels, window, x.data(), actual.data()}, threaded_);
      EXPECT_TRUE(actual.matches(expected, 1e-6)) << channels << " channels";
    }
  }
};

MI_ON_EVERY_KERNEL_SET(WindowKernel);

TEST_P(WindowKernel, ConvolvesDirectlyWithEveryGeometry) {
  for (const int64_t outputs : {1, 17, 64}) {
    expect_convolution(image(axis(5, 1), axis(3, 1)), 40, outputs);
    expect_convolution(image(axis(5, 1, 2), axis(6, 1, 2)), 8, outputs);
    expect_convolution(image(axis(9, 7, 2, 3), axis(8, 7, 2, 3)), 3, outputs);
    expect_convolution(image(axis(4, 2, 1, 2, 3), axis(5, 3, 2, 1, 2)), 5, outputs);
    expect_convolution(image({}, axis(2, 2, 7, 6)), 2, outputs);
    expect_convolution({{axis(3, 2, 1, 1), axis(2, 2), axis(3, 3, 1, 1)}}, 2, outputs);
  }
  expect_convolution(image(axis(3, 3, 2, 1), axis(3, 3, 2, 1)), 130, 9);
  expect_convolution(image(axis(26, 3, 2, 1), axis(27, 3, 2, 1)), 26, 258, 2);
}

TEST_P(WindowKernel, ConvolvesSignalsByWinogradsMethod) {
  expect_convolution(image({}, axis(205, 7, 1, 3)), 40, 70);
  expect_convolution(image({}, axis(131, 11, 1, 27, 5)), 33, 30, 1, Unary::Kind::tanh);
  expect_convolution(image(axis(2, 1), axis(130, 33, 1, 0)), 16, 17);
  expect_convolution(image(axis(23, 8, 1, 4), axis(7, 1)), 37, 32);
}

TEST_P(WindowKernel, BlursAFewChannelsAlongWholeLines) {
  for (const int64_t channels : {2, 3, 7}) {
    expect_convolution(image(axis(5, 3, 2, 1), axis(300, 11, 1, 5)), channels, channels, channels);
    expect_convolution({{axis(3, 2, 1, 1), axis(2, 2), axis(3, 3, 1, 7, 4)}}, channels, channels,
                       channels, Unary::Kind::silu);
  }
  // On each side of the most taps that this method takes.
  for (const int64_t taps : {1024, 1025}) {
    expect_convolution(image({}, axis(1100, taps)), 2, 2, 2);
  }
}

TEST_P(WindowKernel, PadsLargeImagesAPartAtATime) {
  expect_convolution(image({}, axis(1501, 5, 2, 4, 2)), 13, 3);
  expect_convolution(image(axis(61, 3, 2, 1), axis(45, 3, 2, 1)), 11, 3);
  expect_convolution(image(axis(3, 2, 1, 9), axis(300, 1)), 10, 2);
  expect_convolution({{axis(9, 3, 1, 1), axis(20, 1, 2), axis(21, 2, 3, 1)}}, 6, 2);
}

TEST_P(WindowKernel, ConvolvesToAFewChannels) {
  expect_convolution(image(axis(5, 3, 1, 1), axis(6, 5, 2, 2)), 11, 2);
  expect_convolution(image(axis(3, 3, 1, 2, 2), axis(5, 3, 1, 2, 2)), 33, 1, 1, Unary::Kind::tanh);
}

TEST_P(WindowKernel, LeavesOutTapsThatLieInThePadding) {
  expect_convolution(image(axis(7, 3, 1, 5, 5), axis(13, 3, 1, 5, 5)), 64, 19);
  expect_convolution(image(axis(3, 3, 1, 14, 14), axis(12, 3, 1, 14, 14)), 65, 33);
  expect_convolution(image(axis(5, 2, 2, 1), axis(25, 2, 2, 9, 14)), 64, 5, 1, Unary::Kind::silu);
}

TEST_P(WindowKernel, KeepsGroupsApart) {
  expect_convolution(image(axis(4, 3, 1, 1), axis(4, 3, 1, 1)), 12, 15, 3);
  expect_convolution(image(axis(4, 1), axis(4, 1)), 4, 40, 2, Unary::Kind::tanh);
  expect_convolution(image(axis(4, 3), axis(4, 3)), 5, 10, 5);
}

TEST_P(WindowKernel, ConvolvesNarrowGroupsSideBySideAtEveryWidth) {
  for (const int64_t members : {4, 8}) {
    for (const int64_t width : {1, 7, 8, 15, 30}) {
      for (const int64_t stride : {1, 2}) {
        const Window window = image(axis(3, 3, stride, 1), axis(width, 3, stride, 1));
        expect_convolution(window, 5 * members, 5 * members, 5);
      }
    }
    const Window dilated = image({}, axis(41, 3, 1, 4, 2));
    expect_convolution(dilated, 2 * members, 2 * members, 2, Unary::Kind::silu);
    expect_convolution(image(axis(3, 3, 1, 1), axis(60, 3)), 19 * members, 19 * members, 19);
  }
}

TEST_P(WindowKernel, ConvolvesDepthwiseAtEveryWidth) {
  for (const int64_t kernel : {2, 3, 5, 7}) {
    for (const int64_t stride : {1, 2, 3}) {
      for (const int64_t width : {1, 6, 7, 8, 15}) {
        const Window window =
            image(axis(3, kernel, stride, kernel / 2), axis(width, kernel, stride, kernel / 2));
        expect_convolution(window, 21, 21, 21, stride == 1 ? Unary::Kind::silu : Unary::Kind::relu);
      }
    }
  }
  expect_convolution(image(axis(4, 3, 1, 7, 2), axis(9, 3, 1, 12)), 16, 16, 16);
  expect_convolution(image(axis(6, 3, 1, 2, 2), axis(6, 3, 1, 2, 2)), 3, 3, 3);
}

TEST_P(WindowKernel, ConvolvesDilatedDepthwiseWindowsInInterleavedStrips) {
  for (const int64_t dilation : {2, 3, 5}) {
    for (const int64_t pad : {0, 1, 4, 11}) {
      expect_convolution(image(axis(5, 3, 1, 2, 2), axis(41, 3, 1, pad, dilation)), 19, 19, 19);
      expect_convolution(image({}, axis(43, 5, 1, pad, dilation)), 16, 16, 16, Unary::Kind::silu);
    }
  }
  expect_convolution(image({}, axis(1, 3, 1, 12, 4)), 8, 8, 8);
}

TEST_P(WindowKernel, ConvolvesThreeByThreeThroughWinogradAtEveryEdge) {
  for (const int64_t width : {7, 8, 9, 10}) {
    expect_convolution(image(axis(7, 3, 1, 1), axis(width, 3, 1, 1)), 16, 16);
    expect_convolution(image(axis(width + 2, 3), axis(6, 3, 1, 2)), 19, 21, 1,
                       Unary::Kind::sigmoid);
  }
  expect_convolution(image(axis(8, 3, 1, 1), axis(8, 3, 1, 1)), 136, 72);
  expect_convolution(image(axis(12, 3, 1, 1), axis(12, 3, 1, 1)), 40, 72);
  expect_convolution(image(axis(23, 3, 1, 1), axis(22, 3, 1, 1)), 16, 17);
}

TEST_P(WindowKernel, ConvolvesSmallAndThinMapsThroughSmallWinogradPatches) {
  for (const int64_t side : {4, 5, 6}) {
    expect_convolution(image(axis(side, 3, 1, 1), axis(side, 3, 1, 1)), 72, 67);
    expect_convolution(image(axis(2, 3, 1, 1), axis(side + 6, 3, 1, 1)), 43, 80, 1,
                       Unary::Kind::sigmoid);
  }
  expect_convolution(image(axis(4, 3), axis(141, 3)), 33, 50);
}

TEST_P(WindowKernel, ConvolvesManyChannelsThroughWinogradInSeveralChunks) {
  expect_convolution(image(axis(2, 3, 1, 1), axis(8, 3, 1, 1)), 267, 40);
  expect_convolution(image(axis(7, 3, 1, 1), axis(8, 3, 1, 1)), 267, 24);
  expect_convolution(image(axis(12, 3, 1, 1), axis(16, 3, 1, 1)), 139, 3);
}

TEST_P(WindowKernel, PoolsWithPaddingAndPassesNanOn) {
  for (const int64_t channels : {1, 16, 85}) {
    expect_pooling(image(axis(7, 3, 2, 1), axis(6, 3, 2, 1)), channels);
    expect_pooling(image(axis(7, 7), axis(7, 7)), channels);
    expect_pooling({{axis(3, 2), axis(5, 2, 1, 1, 2), {5, 3, 2, 2}}}, channels);
  }
}

TEST_P(WindowKernel, PoolsLargeWindowsOnLongLinesAndInSeveralBands) {
  for (const int64_t channels : {1, 2, 3, 17}) {
    expect_pooling(image(axis(20, 19, 1, 9), axis(40, 19, 1, 9)), channels);
    expect_pooling(image(axis(90, 2, 2), axis(71, 2, 2)), channels);
    expect_pooling(image(axis(9, 3, 3, 1, 2), axis(50, 3, 3, 2, 4)), channels);
    expect_pooling(image({}, axis(3200, 3, 1, 1)), channels);
    // Windows that skip most of a line, and ones that hold only padding.
    expect_pooling(image(axis(4, 2), axis(60, 2, 25)), channels);
    expect_pooling(image(axis(4, 2, 1, 3), axis(6, 2, 1, 3)), channels);
  }
}

}  // namespace
}  // namespace mi::testing
