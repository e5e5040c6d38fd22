#include <algorithm>

#include "conv/depthwise_lines.h"
#include "conv/methods.h"
#include "epilogue.h"
#include "gemm/packed_index.h"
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
  const int64_t members = problem.filter.group_inputs();

  return {
      .input_at = channel + (first_tap < end_tap ? first_line * width.input * channels : 0),
      .line_step = height.dilation * width.input * channels,
      .lines = end_tap - first_tap,
      .first_column = -width.pad_begin,
      .width = width.input,
      .channels = count,
      .pixel_step = channels,
      .weights = problem.weights +
                 (channel * problem.filter.taps + first_tap * width.kernel * panel_width) * members,
      .panel_step = problem.filter.taps * members * panel_width,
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

using LineRoutine = void (*)(const DepthwiseLine&, const FloatImages&);

void convolve_lines(const Routines& routines, LineRoutine routine, const Convolution& problem,
                    ThreadPool& pool) {
  const FloatImages images{problem.input, problem.epilogue.residual, problem.output};
  const SplitActivation activation(problem.epilogue.activation);
  for_each_line(problem, pool, [&](const DepthwiseLine& line) {
    routine(line, images);
    if (!activation.has_rest()) return;
    float* const y = problem.output + line.output_at;
    if (line.channels == line.pixel_step)
      return routines.unary(activation.rest, y, y, line.outputs * line.channels);
    routines.activate(activation.rest, y, line.outputs, line.channels, line.pixel_step);
  });
}

/// Null if there is none for the problem.
LineRoutine narrow_group_routine(const Routines& routines, const Convolution& problem) {
  const Filter& filter = problem.filter;
  const WindowAxis& width = problem.window.axes[2];
  const int64_t members = filter.group_inputs();
  const bool fits = filter.groups > 1 && (members == 4 || members == 8) &&
                    filter.group_outputs() == members && width.kernel == 3 &&
                    filter.taps * members <= longest_chain && has_strips(problem.window);
  return fits ? routines.narrow_groups[members / 8][width.stride - 1] : nullptr;
}

/// Each group has a panel of its own, which is mostly padding. This puts them side by side.
template <int members>
void join_groups(const Filter& filter, const float* apart, float* joined, ThreadPool& pool) {
  const int64_t rows = filter.taps * members;
  const int64_t panels = ceil_div(filter.output_channels, panel_width);
  pool.for_ranges(panels, rows * panel_width, [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin * panel_width; channel < end * panel_width; channel += members) {
      for (int64_t row = 0; row < rows; ++row) {
        float* const to = joined + panel_index(rows, row, channel);
        channel < filter.output_channels
            ? std::copy_n(apart + (channel / members * rows + row) * panel_width, members, to)
            : std::fill_n(to, members, 0.0F);
      }
    }
  });
}

}  // namespace

void for_each_line(const Convolution& problem, ThreadPool& pool,
                   FunctionRef<void(const DepthwiseLine&)> convolve) {
  // A task goes down a band of lines in few enough channels for the window's lines to stay in L1.
  const WindowAxis& height = problem.window.axes[1];
  const WindowAxis& width = problem.window.axes[2];
  const int64_t channels = problem.filter.input_channels;
  const int64_t held = height.kernel * std::max<int64_t>(width.input, 1);
  const int64_t members = problem.filter.group_inputs();
  const int64_t least_block = members > 1 ? 32 : problem.filter.taps > 9 ? 64 : 192;
  const int64_t block =
      even_part(channels, std::max(9216 / held / members, least_block), panel_width);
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
  pool.for_ranges(bands.count() * blocks, bands.size(0) * width.output * block * 3 * members,
                  run_tasks);
}

void convolve_depthwise(const Routines& routines, const Convolution& problem,
                        const Resources& resources) {
  const int64_t channels = problem.filter.input_channels;
  if (suits_flat_lines(routines, problem)) return convolve_flat_lines(routines, problem, resources);
  if (const auto routine = line_routine(routines.depthwise, problem.window))
    return convolve_lines(routines, routine, problem, resources.pool);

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

bool has_narrow_groups(const Routines& routines, const Convolution& problem) {
  return narrow_group_routine(routines, problem) != nullptr;
}

void convolve_narrow_groups(const Routines& routines, Convolution problem,
                            const Resources& resources) {
  const Filter& filter = problem.filter;
  const int64_t size = packed_size(filter.taps * filter.group_inputs(), filter.output_channels);
  float* const joined = resources.workspace.take<float>(size).data();
  const auto join = filter.group_inputs() == 4 ? join_groups<4> : join_groups<8>;
  join(filter, std::exchange(problem.weights, joined), joined, resources.pool);
  convolve_lines(routines, narrow_group_routine(routines, problem), problem, resources.pool);
}

}  // namespace mi::kernels
