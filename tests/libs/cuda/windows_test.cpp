// Each form of patch against sums in double precision, on arrays that end at guard pages.

#include "mi/cuda/windows.h"

#include <cmath>
#include <numeric>

#include "device_array.h"

namespace mi::cuda::testing {
namespace {

/// A padded depthwise convolution of two images.
class Depthwise {
 public:
  static constexpr int32_t images = 2;
  static constexpr int32_t height = 9;
  static constexpr int32_t width = 15;
  static constexpr int32_t panel = 16;

  Depthwise(int32_t size, int32_t stride, int32_t channels, bool is_narrow)
      : size_(size),
        stride_(stride),
        channels_(channels),
        is_narrow_(is_narrow),
        x_(noise(images * height * width * channels, 1)),
        weights_(noise((channels + panel - 1) / panel * panel * size * size, 2)),
        bias_(noise(channels, 3)) {}

  /// The fewer multiprocessors there are to fill, the larger the patches. The norm's scale is the
  /// convolution's bias.
  std::vector<float> on_gpu(int32_t multiprocessors, bool normalizes) {
    const DeviceArray x(is_narrow_ ? cut_and_pack(x_) : x_);
    const DeviceArray weights(weights_);
    const DeviceArray bias(bias_);
    const DeviceArray<float> y(pixels() * channels_ / (is_narrow_ ? 2 : 1));
    const WindowJob job = {.kind = WindowJob::Kind::depthwise,
                           .batch = images,
                           .channels = channels_,
                           .axes = {{1, Divisor::of(1), 1, 1, 1}, axis(height), axis(width)},
                           .x = {x.data(), is_narrow_},
                           .y = {y.data(), is_narrow_},
                           .weights = weights.data(),
                           .bias = bias.data(),
                           .has_ordinary_weights = true,
                           .multiprocessors = multiprocessors};
    const NormalizationJob rows = {
        .scale = bias.data(), .y = job.y, .length = channels_, .has_constant_parameters = true};
    if (normalizes) {
      EXPECT_TRUE(launch_normalized_windows(job, rows, shared_bytes(), TestLauncher()));
    } else {
      launch_windows(job, TestLauncher());
    }
    return is_narrow_ ? unpacked(y.download()) : y.download();
  }

  std::vector<double> on_host(bool normalizes) const {
    std::vector<double> y(pixels() * channels_);
    for (int32_t pixel = 0; pixel < pixels(); ++pixel) {
      const std::span<double> row = std::span(y).subspan(pixel * channels_, channels_);
      for (int32_t channel = 0; channel < channels_; ++channel) {
        row[channel] = sum_at(pixel, channel);
      }
      const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
      for (int32_t channel = 0; normalizes && channel < channels_; ++channel) {
        row[channel] *= bias_[channel] / std::sqrt(squares / channels_);
      }
    }
    return y;
  }

 private:
  int32_t outputs(int32_t inputs) const { return (inputs - 1) / stride_ + 1; }
  int32_t pixels() const { return images * outputs(height) * outputs(width); }

  WindowJob::Axis axis(int32_t inputs) const {
    return {inputs, Divisor::of(outputs(inputs)), size_, stride_, 1, size_ / 2, size_ / 2};
  }

  double sum_at(int32_t pixel, int32_t channel) const {
    const int32_t image = pixel / outputs(width) / outputs(height);
    const int32_t taps = size_ * size_;
    double sum = bias_[channel];
    for (int32_t tap = 0; tap < taps; ++tap) {
      const int32_t row =
          pixel / outputs(width) % outputs(height) * stride_ + tap / size_ - size_ / 2;
      const int32_t column = pixel % outputs(width) * stride_ + tap % size_ - size_ / 2;
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      sum += double{x_[((image * height + row) * width + column) * channels_ + channel]} *
             weights_[(channel / panel * taps + tap) * panel + channel % panel];
    }
    return sum;
  }

  int32_t size_;
  int32_t stride_;
  int32_t channels_;
  bool is_narrow_;
  std::vector<float> x_;
  std::vector<float> weights_;
  std::vector<float> bias_;
};

void expect_convolution(int32_t size, int32_t stride, int32_t channels, bool normalizes) {
  for (const bool is_narrow : {false, true}) {
    for (const int32_t multiprocessors : {0, channels / 8 + 1, 1000}) {
      Depthwise layer(size, stride, channels, is_narrow);
      const std::vector<float> found = layer.on_gpu(multiprocessors, normalizes);
      const std::vector<double> expected = layer.on_host(normalizes);
      for (size_t i = 0; i < expected.size(); ++i) {
        const double rounding = is_narrow ? std::abs(expected[i]) * 0x1P-8 : 0;
        ASSERT_NEAR(found[i], expected[i], 1e-5 + rounding) << "at " << i << " with size " << size;
      }
    }
  }
}

TEST(WindowKernels, TakeRaggedPatchesInEitherPrecision) {
  for (const auto& [size, stride] : {std::pair(3, 1), {3, 2}, {5, 1}, {7, 1}, {7, 2}}) {
    expect_convolution(size, stride, 20, false);
  }
}

TEST(WindowKernels, NormaliseTheChannelsOfEachResult) {
  for (const int32_t channels : {4, 100, 520}) {
    if (channels * 51 * 4 < shared_bytes()) expect_convolution(7, 1, channels, true);
  }
}

}  // namespace
}  // namespace mi::cuda::testing
