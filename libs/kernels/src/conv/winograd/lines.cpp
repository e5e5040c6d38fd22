// Winograd's method for windows along one axis. A patch is four outputs that lie one dilation
// apart. With a dilation of d, patch p + d carries on where patch p ends, so piece g of the filter
// meets the transformed inputs of patch p + g d. Each point is then one product, with a run for
// each piece.
#include <algorithm>
#include <bit>

#include "conv/methods.h"
#include "conv/winograd/blocking.h"
#include "epilogue.h"
#include "gemm/tile_stacks.h"

namespace mi::kernels {
namespace {

using Line = LineWinogradMethod;

/// A task takes at most so many patches and output channels, whose sums stay in L2.
constexpr int64_t most_line_patches = 48;
constexpr int64_t line_columns = 64;

/// A convolution as one along the pixels of each of `lines`.
struct Signal {
  static std::optional<Signal> of(const Convolution& problem) {
    const auto& axes = problem.window.axes;
    const auto* along = std::ranges::max_element(axes, {}, &WindowAxis::kernel);
    Signal signal{problem.batch, *along};
    for (const WindowAxis& axis : axes) {
      if (axis.stride != 1) return std::nullopt;
      if (&axis == along) continue;
      if (axis.kernel != 1 || axis.input != axis.output || axis.pad_begin != 0) return std::nullopt;
      if (&axis < along) {
        signal.lines *= axis.input;
        continue;
      }
      WindowAxis& flat = signal.axis;
      for (int64_t* size : {&flat.input, &flat.output, &flat.dilation, &flat.pad_begin}) {
        if (__builtin_mul_overflow(*size, axis.input, size)) return std::nullopt;
      }
    }
    if (signal.axis.dilation > signal.axis.output) return std::nullopt;
    return signal;
  }

  int64_t pieces() const { return ceil_div(axis.kernel, Line::piece_taps); }
  int64_t patches() const {
    return ceil_div(axis.output, Line::outputs * axis.dilation) * axis.dilation;
  }
  /// How many patches past its own a block needs the inputs of.
  int64_t overlap() const { return (pieces() - 1) * axis.dilation; }
  int64_t first_output(int64_t patch) const {
    return patch / axis.dilation * Line::outputs * axis.dilation + patch % axis.dilation;
  }

  int64_t lines;
  WindowAxis axis;
};

/// The weights at the points, which all tasks share.
class LineFilter {
 public:
  LineFilter(const Line& method, const Convolution& problem, const Signal& signal,
             const Resources& resources)
      : problem_(problem), panel_size_(signal.pieces() * channels() * panel_width) {
    const int64_t panels = ceil_div(problem.filter.output_channels, panel_width);
    points_ = resources.workspace.take<float>(panels * Line::points * panel_size_).data();
    squares_ = resources.workspace.take<float>(panels * panel_width).data();
    resources.pool.for_ranges(panels, Line::points * panel_size_, [&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel) {
        transform(method, panel * panel_width);
      }
    });
  }

  /// [piece][input channel][16]. The panels of a task's columns follow each other.
  float* panel_at(int point, int64_t column) const {
    const int64_t first = column / line_columns * line_columns;
    const int64_t panels =
        ceil_div(std::min(line_columns, problem_.filter.output_channels - first), panel_width);
    return points_ +
           (first / panel_width * Line::points + point * panels + (column - first) / panel_width) *
               panel_size_;
  }

  int64_t panel_size() const { return panel_size_; }

  WinogradFilter stored_from(int64_t column) const {
    const int64_t taps = problem_.filter.taps;
    return {problem_.weights + column * taps * channels(), channels(), static_cast<int>(taps), 1,
            squares_ + column};
  }

 private:
  int64_t channels() const { return problem_.filter.input_channels; }

  void transform(const Line& method, int64_t column) const {
    const WinogradFilter stored = stored_from(column);
    const int64_t tap_size = channels() * panel_width;
    for (int tap = 0; tap < stored.taps; tap += Line::piece_taps) {
      method.transform_weights({stored.panels + tap * tap_size, tap_size, channels()},
                               stored.taps - tap,
                               panel_at(0, column) + tap / Line::piece_taps * tap_size,
                               panel_at(1, column) - panel_at(0, column));
    }
    const std::span<float> squares(squares_ + column, panel_width);
    std::ranges::fill(squares, 0.0F);
    method.add_squares({stored.panels, 0, stored.taps * channels()}, squares.data());
  }

  const Convolution& problem_;
  int64_t panel_size_;
  float* points_;
  float* squares_;
};

class alignas(buffer_alignment) LineWorker {
 public:
  LineWorker(const Routines& routines, const Convolution& problem, const Signal& signal,
             const LineFilter& filter, int threads, Workspace& workspace)
      : routines_(routines),
        problem_(problem),
        signal_(signal),
        filter_(filter),
        blocks_(signal.patches(),
                std::clamp(signal.lines * signal.patches() * column_blocks() / threads,
                           most_line_patches / 4, most_line_patches)),
        input_step_(skewed((blocks_.size(0) + signal.overlap()) * channels())),
        sum_step_(skewed(blocks_.size(0) * line_columns)),
        inputs_(workspace.take<float>(Line::points * input_step_).data()),
        sums_(workspace.take<float>(Line::points * sum_step_).data()),
        zeros_(workspace.take<float>(channels()).data()),
        peaks_(workspace.take<float>(blocks_.size(0) + signal.overlap()).data()),
        runs_(workspace.take<int64_t>(signal.pieces())) {
    std::fill_n(zeros_, channels(), 0.0F);
    for (int64_t piece = 0; piece < signal.pieces(); ++piece) {
      runs_[piece] = piece * signal.axis.dilation * channels();
    }
  }

  int64_t tasks() const { return signal_.lines * blocks_.count() * column_blocks(); }

  void run(int64_t task) {
    const int64_t block = task / column_blocks();
    const int64_t patches = blocks_.size(block % blocks_.count());
    line_ = block / blocks_.count();
    first_patch_ = blocks_.first(block % blocks_.count());
    first_column_ = task % column_blocks() * line_columns;
    columns_ = std::min(line_columns, problem_.filter.output_channels - first_column_);
    if (std::exchange(transformed_block_, block) != block) transform_inputs(patches);
    for (int point = 0; point < Line::points; ++point) {
      multiply_point(point, patches);
    }
    for (int64_t patch = 0; patch < patches; ++patch) {
      transform_output(patch);
    }
  }

 private:
  int64_t channels() const { return problem_.filter.input_channels; }
  int64_t column_blocks() const { return ceil_div(problem_.filter.output_channels, line_columns); }

  /// From the first one under the window of `output` on.
  void find_pixels(int64_t output, std::span<const float*> pixels) const {
    const WindowAxis& axis = signal_.axis;
    for (int64_t tap = 0; tap < std::ssize(pixels); ++tap) {
      const int64_t x = axis.source(output, tap);
      pixels[tap] =
          axis.contains(x) ? problem_.input + (line_ * axis.input + x) * channels() : zeros_;
    }
  }

  void transform_inputs(int64_t patches) {
    for (int64_t patch = 0; patch < patches + signal_.overlap(); ++patch) {
      std::array<const float*, Line::points> pixels{};
      find_pixels(signal_.first_output(first_patch_ + patch), pixels);
      peaks_[patch] = routines_.line_winograd.transform_input(
          pixels.data(), channels(), inputs_ + patch * channels(), input_step_);
    }
  }

  /// It fetches the weights that come next, which are the following point's.
  void multiply_point(int point, int64_t patches) const {
    const Tuning& tuning = routines_.tuning;
    const int64_t width = tuning.lanes * tuning.tile_vectors;
    for (int64_t column = 0; column < columns_; column += width) {
      const int64_t vectors = ceil_div(std::min(width, columns_ - column), tuning.lanes);
      const int64_t panels = ceil_div(vectors * tuning.lanes, panel_width);
      const float* const b = filter_.panel_at(point, first_column_ + column);
      Tile tile{.depth = channels(),
                .b = b,
                .b_row_step = panel_width,
                .b_panel_step = filter_.panel_size(),
                .c = sums_ + point * sum_step_ + column,
                .c_stride = line_columns,
                .prefetch = reinterpret_cast<uintptr_t>(b + panels * filter_.panel_size()),
                .prefetch_step = ceil_div(panels * panel_width * int64_t{sizeof(float)},
                                          ceil_div(patches, tuning.tile_rows[vectors - 1]))};
      multiply_stack(routines_, routines_.tiles, {inputs_ + point * input_step_, channels()},
                     patches, vectors, tile, runs_);
    }
  }

  void transform_output(int64_t number) const {
    const WindowAxis& axis = signal_.axis;
    const int64_t first = signal_.first_output(first_patch_ + number);
    if (first >= axis.output) return;
    WinogradPatch patch;
    find_pixels(first, std::span(patch.pixels).first(axis.kernel + Line::outputs - 1));
    // As integers, so that NaN is the largest.
    uint32_t peak = 0;
    for (int64_t i = 0; i <= signal_.overlap(); i += axis.dilation) {
      peak = std::max(peak, std::bit_cast<uint32_t>(peaks_[number + i]));
    }
    patch.peak = std::bit_cast<float>(peak);

    const Epilogue& epilogue = problem_.epilogue;
    const SplitActivation activation(epilogue.activation);
    WinogradOutput output{
        .points = sums_ + number * line_columns,
        .point_step = sum_step_,
        .channels = columns_,
        .output = problem_.output,
        .patch = &patch,
        .filter = filter_.stored_from(first_column_),
        .bias = epilogue.bias != nullptr ? epilogue.bias + first_column_ : nullptr,
        .addend = epilogue.residual,
        .low = activation.low,
        .high = activation.high};
    const int64_t start =
        (line_ * axis.output + first) * problem_.filter.output_channels + first_column_;
    const int64_t step = axis.dilation * problem_.filter.output_channels;
    int64_t count = 0;
    for (int i = 0; i < Line::outputs; ++i) {
      output.pixels[i] = first + i * axis.dilation < axis.output ? start + count++ * step : -1;
    }
    routines_.line_winograd.transform_output(output);
    if (activation.has_rest())
      routines_.activate(activation.rest, problem_.output + start, count, columns_, step);
  }

  const Routines& routines_;
  const Convolution& problem_;
  const Signal& signal_;
  const LineFilter& filter_;
  /// Of the patches of one line.
  EvenParts blocks_;
  // The distances between points.
  int64_t input_step_;
  int64_t sum_step_;
  /// [point][patch][input channel]
  float* inputs_;
  /// [point][patch][`line_columns`]
  float* sums_;
  float* zeros_;
  /// For each patch of `inputs_`.
  float* peaks_;
  std::span<int64_t> runs_;

  int64_t transformed_block_ = -1;
  int64_t line_ = 0;
  int64_t first_patch_ = 0;
  int64_t first_column_ = 0;
  int64_t columns_ = 0;
};

}  // namespace

bool suits_line_winograd(const Routines& routines, const Convolution& problem,
                         FunctionRef<float()> direct_cost) {
  const Filter& filter = problem.filter;
  if (!may_use_winograd(problem.window, filter) || filter.taps > Line::most_taps) return false;
  const std::optional<Signal> signal = Signal::of(problem);
  if (!signal || signal->patches() < most_line_patches / 2) return false;
  // The time for each pair of an input and an output channel, in multiply-adds. The transforms'
  // costs are fitted to 32 to 256 channels and 3 to 11 taps, on Zen 5.
  constexpr double of_inputs = 150;
  constexpr double of_outputs = 270;
  constexpr double of_weights = 30;
  const auto products = static_cast<double>(Line::points * signal->pieces());
  const double overlap = static_cast<double>(signal->overlap()) / most_line_patches;
  const double of_patch =
      products +
      of_inputs * (1 + overlap) /
          static_cast<double>(round_up(filter.output_channels, routines.tuning.lanes)) +
      of_outputs / static_cast<double>(filter.input_channels);
  const double cost =
      static_cast<double>(signal->lines * signal->patches()) * of_patch + of_weights * products;
  return cost <
         static_cast<double>(signal->lines * signal->axis.output * filter.taps) * direct_cost();
}

void convolve_line_winograd(const Routines& routines, const Convolution& problem,
                            const Resources& resources) {
  const Signal signal = *Signal::of(problem);
  const LineFilter filter(routines.line_winograd, problem, signal, resources);
  const auto workers = resources.workspace.take<LineWorker>(resources.pool.size());
  for (LineWorker& worker : workers) {
    new (&worker)
        LineWorker(routines, problem, signal, filter, resources.pool.size(), resources.workspace);
  }
  resources.pool.for_each(workers[0].tasks(),
                          [&](int64_t task, int worker) { workers[worker].run(task); });
}

}  // namespace mi::kernels
