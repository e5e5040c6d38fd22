// Depthwise convolution of few channels, as when a picture is blurred. With a stride of 1, a line
// is one long vector whose weights repeat with the channels, so that no lane stays empty.
#include <algorithm>

#include "conv/methods.h"
#include "epilogue.h"
#include "gemm/packed_index.h"
#include "gemm/product.h"

namespace mi::kernels {
namespace {

constexpr int64_t piece_floats = 512;

class FlatLines {
 public:
  FlatLines(const Routines& routines, const Convolution& problem, Workspace& workspace)
      : routines_(routines),
        problem_(problem),
        channels_(problem.filter.input_channels),
        piece_(std::min(problem.window.axes[2].output,
                        piece_floats / channels_ / panel_width * panel_width)),
        repeated_(workspace.take<float>(problem.filter.taps * piece_ * channels_).data()) {
    for (int64_t tap = 0; tap < problem.filter.taps; ++tap) {
      repeat(repeated(tap), [&](int64_t channel) {
        return problem.weights[panel_index(problem.filter.taps, tap, channel)];
      });
    }
    if (problem.epilogue.bias == nullptr) return;
    bias_ = workspace.take<float>(piece_ * channels_).data();
    repeat(bias_, [&](int64_t channel) { return problem.epilogue.bias[channel]; });
  }

  /// Lines are counted through the batch.
  void convolve(int64_t line) const {
    const int64_t outputs = problem_.window.axes[2].output;
    Epilogue epilogue = problem_.epilogue;
    epilogue.bias = bias_;
    for (int64_t first = 0; first < outputs; first += piece_) {
      const int64_t end = std::min(first + piece_, outputs);
      const int64_t at = (line * outputs + first) * channels_;
      float* const y = problem_.output + at;
      start_sums(routines_, epilogue, 0, at, y, (end - first) * channels_);
      add_taps(line, first, end, y);
      routines_.unary(epilogue.activation, y, y, (end - first) * channels_);
    }
  }

 private:
  /// Gives each pixel of a piece the same values.
  template <class OfChannel>
  void repeat(float* piece, const OfChannel& of_channel) const {
    for (int64_t i = 0; i < piece_ * channels_; ++i) {
      piece[i] = i < channels_ ? of_channel(i) : piece[i - channels_];
    }
  }

  /// A tap's weights for each pixel of a piece.
  float* repeated(int64_t tap) const { return repeated_ + tap * piece_ * channels_; }

  void add_taps(int64_t line, int64_t first, int64_t end, float* y) const {
    const auto& [depth, height, width] = problem_.window.axes;
    const int64_t plane = line / height.output;
    for (int64_t row = 0; row < depth.kernel * height.kernel; ++row) {
      const int64_t z = depth.source(plane % depth.output, row / height.kernel);
      const int64_t top = height.source(line % height.output, row % height.kernel);
      if (!depth.contains(z) || !height.contains(top)) continue;
      const int64_t start =
          ((plane / depth.output * depth.input + z) * height.input + top) * width.input;
      for (int64_t tap = 0; tap < width.kernel; ++tap) {
        const int64_t shift = width.source(0, tap);
        const int64_t from = std::max(first, -shift);
        const int64_t count = std::min(end, width.input - shift) - from;
        if (count <= 0) continue;
        routines_.multiply_add(problem_.input + (start + from + shift) * channels_,
                               repeated(row * width.kernel + tap), y + (from - first) * channels_,
                               count * channels_);
      }
    }
  }

  const Routines& routines_;
  const Convolution& problem_;
  int64_t channels_;
  /// So many pixels of a line are summed at a time.
  int64_t piece_;
  float* repeated_;
  float* bias_ = nullptr;
};

}  // namespace

bool suits_flat_lines(const Routines& routines, const Convolution& problem) {
  // Each tap takes a piece's worth of memory.
  constexpr int64_t most_taps = 1024;
  return problem.window.axes[2].stride == 1 && problem.filter.taps <= most_taps &&
         are_few_columns(routines, problem.filter.input_channels);
}

void convolve_flat_lines(const Routines& routines, const Convolution& problem,
                         const Resources& resources) {
  const FlatLines lines(routines, problem, resources.workspace);
  const int64_t width = problem.window.axes[2].output;
  resources.pool.for_ranges(problem.batch * problem.window.output_pixels() / width,
                            width * problem.filter.input_channels * problem.filter.taps,
                            [&](int64_t begin, int64_t end) {
                              for (int64_t line = begin; line < end; ++line) {
                                lines.convolve(line);
                              }
                            });
}

}  // namespace mi::kernels
