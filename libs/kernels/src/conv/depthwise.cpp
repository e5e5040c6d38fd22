#include <algorithm>

#include "conv/depthwise_lines.h"
#include "conv/methods.h"
#include "epilogue.h"
#include "gemm/product.h"
#include "mi/core/arithmetic.h"
#include "mi/kernels/for_each_tap.h"

namespace mi::kernels {
namespace {

/// `count` channels of one output line, counted through the batch.
DepthwiseLine line_of(const Convolution& problem, int64_t line, int64_t channel, int64_t count) {
  const WindowAxis& height = problem.window.axes[1];
  const WindowAxis& width = problem.window.axes[2];
  const Epilogue& epilogue = problem.epilogue;
  const int64_t channels = problem.filter.input_channels;
  const int64_t top = height.source(line % height.output, 0);
  const int64_t first_tap =
      std::min(ceil_div(std::max<int64_t>(-top, 0), height.dilation), height.kernel);
  const int64_t end_tap =
      std::min(ceil_div(std::max<int64_t>(height.input - top, 0), height.dilation), height.kernel);
  const int64_t first_line =
      line / height.output * height.input + top + first_tap * height.dilation;
  const SplitActivation activation(epilogue.activation);

  return {.input_at = channel + (first_tap < end_tap ? first_line * width.input * channels : 0),
          .line_step = height.dilation * width.input * channels,
          .lines = end_tap - first_tap,
          .first_column = -width.pad_begin,
          .width = width.input,
          .channels = count,
          .pixel_step = channels,
          .weights = problem.weights + channel * problem.filter.taps +
                     first_tap * width.kernel * panel_width,
          .panel_step = problem.filter.taps * panel_width,
          .output_at = line * width.output * channels + channel,
          .outputs = width.output,
          .bias = epilogue.bias != nullptr ? epilogue.bias + channel : nullptr,
          .clamps = activation.clamps,
          .low = activation.low,
          .high = activation.high};
}

/// Of a dilated window, every `dilation`th output from `first` on. Those read only every
/// `dilation`th column, and so are a line without dilation.
DepthwiseLine interleaved_part(DepthwiseLine line, int64_t dilation, int64_t first) {
  const int64_t column = line.first_column + first;
  const int64_t skipped = (column % dilation + dilation) % dilation;
  line.input_at += skipped * line.pixel_step;
  line.first_column = (column - skipped) / dilation;
  line.width = ceil_div(std::max<int64_t>(line.width - skipped, 0), dilation);
  line.output_at += first * line.pixel_step;
  line.outputs = ceil_div(line.outputs - first, dilation);
  line.pixel_step *= dilation;
  return line;
}

/// Any window, a tap at a time. `weights` is [tap][channel].
void convolve_pixel(const Routines& routines, const Convolution& problem, const float* weights,
                    int64_t pixel) {
  const Epilogue& epilogue = problem.epilogue;
  const int64_t channels = problem.filter.input_channels;
  float* const y = problem.output + pixel * channels;
  start_sums(routines, epilogue, 0, pixel * channels, y, channels);
  for_each_tap(problem.window, pixel, [&](int64_t tap, int64_t source) {
    routines.multiply_add(problem.input + source * channels, weights + tap * channels, y, channels);
  });
  routines.unary(epilogue.activation, y, y, channels);
}

}  // namespace

void for_each_line(const Convolution& problem, ThreadPool& pool,
                   FunctionRef<void(const DepthwiseLine&)> convolve) {
  // A task goes down a band of lines in few enough channels for the window's lines to stay in L1.
  const WindowAxis& height = problem.window.axes[1];
  const WindowAxis& width = problem.window.axes[2];
  const int64_t channels = problem.filter.input_channels;
  const int64_t held = height.kernel * std::max<int64_t>(width.input, 1);
  const int64_t block = even_part(
      channels, std::max<int64_t>(9216 / held, problem.filter.taps > 9 ? 64 : 192), panel_width);
  const int64_t blocks = ceil_div(channels, block);
  const EvenParts bands(problem.batch * height.output, 7);
  const auto run_tasks = [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t band = task / blocks;
      const int64_t channel = task % blocks * block;
      for (int64_t line = bands.first(band); line < bands.first(band + 1); ++line) {
        const DepthwiseLine whole =
            line_of(problem, line, channel, std::min(block, channels - channel));
        for (int64_t first = 0; first < std::min(width.dilation, width.output); ++first) {
          convolve(width.dilation == 1 ? whole : interleaved_part(whole, width.dilation, first));
        }
      }
    }
  };
  pool.for_ranges(bands.count() * blocks, bands.size(0) * width.output * block * 3, run_tasks);
}

void convolve_depthwise(const Routines& routines, const Convolution& problem,
                        const Resources& resources) {
  const int64_t channels = problem.filter.input_channels;
  if (const auto routine = line_routine(routines.depthwise, problem.window)) {
    const FloatImages images{problem.input, problem.epilogue.residual, problem.output};
    const SplitActivation activation(problem.epilogue.activation);
    return for_each_line(problem, resources.pool, [&](const DepthwiseLine& line) {
      routine(line, images);
      if (!activation.has_rest()) return;
      float* const y = problem.output + line.output_at;
      if (line.channels == line.pixel_step)
        return routines.unary(activation.rest, y, y, line.outputs * channels);
      routines.activate(activation.rest, y, line.outputs, line.channels, line.pixel_step);
    });
  }

  const int64_t pixels = problem.batch * problem.window.output_pixels();
  float* const weights = resources.workspace.take<float>(problem.filter.taps * channels).data();
  unpack_panels(problem.weights, problem.filter.taps, channels, weights);
  resources.pool.for_ranges(pixels, channels * problem.filter.taps,
                            [&](int64_t begin, int64_t end) {
                              for (int64_t pixel = begin; pixel < end; ++pixel) {
                                convolve_pixel(routines, problem, weights, pixel);
                              }
                            });
}

}  // namespace mi::kernels
