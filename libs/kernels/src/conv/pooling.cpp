#include <algorithm>

#include "mi/core/arithmetic.h"
#include "mi/core/granularity.h"
#include "mi/core/vectorized.h"
#include "mi/kernels/for_each_tap.h"
#include "mi/kernels/scalar_formulas.h"
#include "vector_kernels.h"

namespace mi::kernels {
namespace {

/// A band of folded lines has about this many floats, and stays in the first-level cache.
constexpr int64_t band_floats = 3072;
/// With fewer channels, one pixel is too little work for a call.
constexpr int64_t least_channels_for_pixels = 16;

Binary function_of(const Pooling& problem) {
  return problem.kind == Pooling::Kind::max ? Binary::max : Binary::add;
}

/// Folds any number of arrays into `y`. They go to the routine a few at a time, and what it has
/// folded so far is the first of the next few.
class Folder {
 public:
  Folder(const Routines& routines, Binary function, float* y, int64_t size)
      : routines_(routines), function_(function), y_(y), size_(size) {}

  void add(const float* x) {
    if (count_ == arrays_.size()) {
      finish();
      arrays_[0] = y_;
      count_ = 1;
    }
    arrays_[count_++] = x;
  }

  void finish() const {
    if (count_ == 0) {
      std::fill_n(y_, size_, identity_of(function_));
    } else {
      routines_.fold_rows(function_, std::span(arrays_).first(count_), y_, size_);
    }
  }

 private:
  const Routines& routines_;
  Binary function_;
  float* y_;
  int64_t size_;
  std::array<const float*, 16> arrays_;
  size_t count_ = 0;
};

void pool_pixel(const Routines& routines, const Pooling& problem, int64_t pixel) {
  float* const y = problem.output + pixel * problem.channels;
  Folder folder(routines, function_of(problem), y, problem.channels);
  int64_t taps = 0;
  for_each_tap(problem.window, pixel, [&](int64_t, int64_t source) {
    folder.add(problem.input + source * problem.channels);
    ++taps;
  });
  folder.finish();

  if (problem.kind == Pooling::Kind::max) return;
  if (problem.kind != Pooling::Kind::average) taps = taps_with_padding(problem.window, pixel);
  const auto divisor = static_cast<float>(std::max<int64_t>(taps, 1));
  routines.binary(Binary::divide, {y}, {&divisor, true}, y, problem.channels);
}

/// How many pixels the windows of a line reach over, padding included.
int64_t reach_of(const WindowAxis& axis) {
  return (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

/// Folds the lines under a window into one, and then that line with itself, shifted by each tap. So
/// a window costs its height plus its width, and vectors run along lines, however few the channels.
class LinePooling {
 public:
  /// Whether the windows read much of a line, and the line is not mostly padding.
  static bool suits(const WindowAxis& width) {
    return reach_of(width) <= 4 * std::min(width.input, width.output * width.kernel);
  }

  LinePooling(const Routines& routines, const Pooling& problem, Workspace& workspace)
      : routines_(routines),
        problem_(problem),
        width_(problem.window.axes[2]),
        line_(reach_of(width_) * problem.channels),
        output_line_(width_.output * problem.channels) {
    if (problem.kind == Pooling::Kind::max) return;
    divisors_ = workspace.take<float>(output_line_).data();
    for (int64_t x = 0; x < width_.output; ++x) {
      std::fill_n(divisors_ + x * problem.channels, problem.channels, counted_taps(width_, x));
    }
  }

  int64_t band_height() const { return std::max<int64_t>(band_floats / line_, 1); }
  int64_t scratch_size() const {
    return round_up(band_height() * line_, panel_width) * (picks() || divides_from_band() ? 2 : 1);
  }

  /// At most `band_height` lines of the output, which count through all images.
  void pool_band(int64_t first, int64_t lines, float* scratch) const {
    const auto& [depth, height, width] = problem_.window.axes;
    const Line start = {first / height.output / depth.output, first / height.output % depth.output,
                        first % height.output};
    const bool is_padded = width.pad_begin > 0 || reach_of(width) > width.input;
    if (is_padded) {
      vectorized_for(lines * line_, [scratch, padding = identity_of(function_of(problem_))](
                                        int64_t i) { scratch[i] = padding; });
    }
    Line line = start;
    for (int64_t i = 0; i < lines; ++i, advance(line)) {
      fold_lines(line, scratch + i * line_);
    }
    float* const y = problem_.output + first * output_line_;
    if (divides_from_band()) {
      const float* const sums = fold_band(scratch, lines);
      return vectorized([=, this] { divide(start, lines, sums, line_, y); });
    }
    fold_columns(scratch, lines, y);
    if (problem_.kind != Pooling::Kind::max)
      vectorized([=, this] { divide(start, lines, y, output_line_, y); });
  }

 private:
  struct Line {
    int64_t image, z, y;
  };

  void advance(Line& line) const {
    if (++line.y < problem_.window.axes[1].output) return;
    line.y = 0;
    if (++line.z < problem_.window.axes[0].output) return;
    line.z = 0;
    ++line.image;
  }

  /// Whether results are computed at every column, and the stride then picks some.
  bool picks() const { return width_.stride > 1 && problem_.channels < least_channels_for_pixels; }

  /// Whether a band's columns are folded at once, and the division then parts its lines.
  bool divides_from_band() const {
    return width_.stride == 1 && problem_.kind != Pooling::Kind::max;
  }

  /// At least 1. What rounding the output's size up adds past the padding never counts.
  float counted_taps(const WindowAxis& axis, int64_t position) const {
    if (axis.source(position, 0) >= 0 && axis.source(position, axis.kernel - 1) < axis.input) {
      return static_cast<float>(axis.kernel);
    }
    const bool counts_padding = problem_.kind == Pooling::Kind::average_counting_padding;
    int64_t taps = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t source = axis.source(position, tap);
      taps += (counts_padding ? source < axis.input + axis.pad_end : axis.contains(source)) ? 1 : 0;
    }
    return static_cast<float>(std::max<int64_t>(taps, 1));
  }

  /// `y` may be `sums`.
  void divide(Line line, int64_t lines, const float* sums, int64_t stride, float* y) const {
    const auto& [depth, height, width] = problem_.window.axes;
    const float* const divisors = divisors_;
    const int64_t size = output_line_;
    for (int64_t i = 0; i < lines; ++i, advance(line), sums += stride, y += size) {
      const float factor = counted_taps(depth, line.z) * counted_taps(height, line.y);
      for (int64_t at = 0; at < size; ++at) {
        y[at] = sums[at] / (divisors[at] * factor);
      }
    }
  }

  void fold_lines(const Line& line, float* folded) const {
    const auto& [depth, height, width] = problem_.window.axes;
    const int64_t pixels = std::min(width.input, reach_of(width) - width.pad_begin);
    if (pixels <= 0) return;
    Folder folder(routines_, function_of(problem_), folded + width.pad_begin * problem_.channels,
                  pixels * problem_.channels);
    for (int64_t d = 0; d < depth.kernel; ++d) {
      if (!depth.contains(depth.source(line.z, d))) continue;
      const int64_t top = (line.image * depth.input + depth.source(line.z, d)) * height.input;
      for (int64_t h = 0; h < height.kernel; ++h) {
        if (!height.contains(height.source(line.y, h))) continue;
        folder.add(problem_.input +
                   (top + height.source(line.y, h)) * width.input * problem_.channels);
      }
    }
    folder.finish();
  }

  void fold_shifts(const float* x, float* y, int64_t count) const {
    Folder folder(routines_, function_of(problem_), y, count);
    for (int64_t tap = 0; tap < width_.kernel; ++tap) {
      folder.add(x + tap * width_.dilation * problem_.channels);
    }
    folder.finish();
  }

  /// Folds a window at every column of the band, into the second half of the scratch memory.
  const float* fold_band(float* folded, int64_t lines) const {
    float* const everywhere = folded + scratch_size() / 2;
    fold_shifts(folded, everywhere,
                lines * line_ - (width_.kernel - 1) * width_.dilation * problem_.channels);
    return everywhere;
  }

  void fold_columns(float* folded, int64_t lines, float* y) const {
    const int64_t channels = problem_.channels;
    if (picks()) return pick(fold_band(folded, lines), lines, y);
    const int64_t run = width_.stride == 1 ? output_line_ : channels;
    for (int64_t i = 0; i < lines; ++i) {
      for (int64_t at = 0; at < output_line_; at += run) {
        fold_shifts(folded + i * line_ + at * width_.stride, y + i * output_line_ + at, run);
      }
    }
  }

  void pick(const float* x, int64_t lines, float* y) const {
    const int64_t channels = problem_.channels;
    const int64_t step = width_.stride * channels;
    const int64_t pixels = width_.output;
    for (int64_t i = 0; i < lines; ++i, x += line_, y += output_line_) {
      // The compiler makes shuffles of a step that it knows.
      if (step == 2) {
        for (int64_t pixel = 0; pixel < pixels; ++pixel) {
          y[pixel] = x[2 * pixel];
        }
        continue;
      }
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t pixel = 0; pixel < pixels; ++pixel) {
          y[pixel * channels + channel] = x[pixel * step + channel];
        }
      }
    }
  }

  const Routines& routines_;
  const Pooling& problem_;
  const WindowAxis& width_;
  /// The floats of a folded line, with its padding.
  int64_t line_;
  int64_t output_line_;
  /// For each element of an output line, the columns that its average counts.
  float* divisors_ = nullptr;
};

void pool_lines(const Routines& routines, const Pooling& problem, const Resources& resources) {
  const Workspace::Scope scope(resources.workspace);
  const LinePooling pooling(routines, problem, resources.workspace);
  const int64_t lines =
      problem.batch * problem.window.axes[0].output * problem.window.axes[1].output;
  const int64_t size = pooling.scratch_size();
  const int64_t height = pooling.band_height();
  const int64_t task_lines = height * items_worth_sharing(size * problem.window.axes[1].kernel);
  float* const scratch = resources.workspace.take<float>(resources.pool.size() * size).data();
  resources.pool.for_each(ceil_div(lines, task_lines), [&](int64_t task, int worker) {
    const int64_t end = std::min(lines, (task + 1) * task_lines);
    for (int64_t first = task * task_lines; first < end; first += height) {
      pooling.pool_band(first, std::min(height, end - first), scratch + worker * size);
    }
  });
}

}  // namespace

void VectorKernels::pool(const Pooling& problem, const Resources& resources) const {
  const int64_t pixels = problem.batch * problem.window.output_pixels();
  if (pixels == 0 || problem.channels == 0) return;
  if (LinePooling::suits(problem.window.axes[2])) return pool_lines(routines_, problem, resources);
  resources.pool.for_ranges(pixels, problem.channels * problem.window.taps(),
                            [&](int64_t begin, int64_t end) {
                              for (int64_t pixel = begin; pixel < end; ++pixel) {
                                pool_pixel(routines_, problem, pixel);
                              }
                            });
}

}  // namespace mi::kernels
