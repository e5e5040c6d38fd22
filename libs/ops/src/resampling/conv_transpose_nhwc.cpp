// ConvTranspose of channels-last images. One matrix product gives what each pixel contributes
// through each tap, and those rows of channels are added to the pixels that the taps land on.

#include <algorithm>

#include "mi/core/arithmetic.h"
#include "mi/core/vectorized.h"
#include "mi/kernels/kernel_set.h"
#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"
#include "mi/ops/spreading.h"
#include "mi/ops/window_ranges.h"
#include "nn/checks.h"

namespace mi {
namespace {

using kernels::panel_width;

void add_rows(const float* x, int64_t x_step, float* y, int64_t y_step, int64_t rows,
              int64_t length) {
  vectorized([=] {
    for (int64_t row = 0; row < rows; ++row) {
      const float* __restrict const terms = x + row * x_step;
      float* __restrict const sums = y + row * y_step;
      for (int64_t i = 0; i < length; ++i) {
        sums[i] += terms[i];
      }
    }
  });
}

/// What a band of input pixels contributes. Pixels and lines count through the batch. The window is
/// that of the forward direction, so its input is our output.
struct Band {
  /// The output pixels on which an input pixel's taps may land: whole slices of the outermost axis.
  Range reach(int64_t pixel) const {
    const int64_t image = pixel / window.output_pixels();
    const Position position = output_position(window, pixel % window.output_pixels());
    size_t axis = 0;
    while (axis < 2 && window.axes[axis].input * window.axes[axis].output == 1) {
      ++axis;
    }
    const kernels::WindowAxis& outer = window.axes[axis];
    const auto start_of = [&](int64_t slice) {
      return (image * outer.input + std::clamp<int64_t>(slice, 0, outer.input)) *
             (window.input_pixels() / outer.input);
    };
    return {start_of(outer.source(position[axis], 0)),
            start_of(outer.source(position[axis], outer.kernel - 1) + 1)};
  }

  /// Adds the terms of some columns of an output line to it.
  void add_to_line(int64_t line, Range columns, float* y) const {
    const kernels::WindowAxis& depth = window.axes[0];
    const kernels::WindowAxis& height = window.axes[1];
    const int64_t image = line / (depth.input * height.input);
    for_each_source(depth, line / height.input % depth.input, [&](int64_t d, int64_t z) {
      for_each_source(height, line % height.input, [&](int64_t h, int64_t row) {
        const int64_t plane = image * depth.output + z;
        add_line(plane * height.output + row, d * height.kernel + h, columns, y);
      });
    });
  }

  /// Calls `visit(tap, input position)` for each tap that lands on an output position.
  static void for_each_source(const kernels::WindowAxis& axis, int64_t target, const auto& visit) {
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t distance = target - axis.source(0, tap);
      if (distance >= 0 && distance % axis.stride == 0 && distance / axis.stride < axis.output)
        visit(tap, distance / axis.stride);
    }
  }

  /// Adds what the band has of one input line, through one row of taps.
  void add_line(int64_t line, int64_t tap_row, Range columns, float* y) const {
    const kernels::WindowAxis width = window.axes[2];
    const int64_t first = line * width.output;
    const Range own = {std::max<int64_t>(pixels.begin - first, 0),
                       std::min(pixels.end - first, width.output)};
    const int64_t pixel_step = window.taps() * channels;
    for (int64_t tap = 0; own.size() > 0 && tap < width.kernel; ++tap) {
      const Range sources = steps_inside(width.source(0, tap), width.stride, own, columns);
      if (sources.size() == 0) continue;
      add_rows(terms + (first + sources.begin - pixels.begin) * pixel_step +
                   (tap_row * width.kernel + tap) * channels,
               pixel_step, y + width.source(sources.begin, tap) * channels, width.stride * channels,
               sources.size(), channels);
    }
  }

  const kernels::Window& window;
  int64_t channels;
  Range pixels;
  /// [pixel][tap][channel]
  const float* terms;
};

void fill_with_bias(Call& call, Range pixels) {
  Tensor& y = call.output(0);
  const int64_t channels = y.dim(-1);
  const float* const bias = call.input(2).data<float>();
  call.pool().for_ranges(pixels.size(), channels, [&](int64_t begin, int64_t end) {
    float* const first = y.mutable_data<float>() + (pixels.begin + begin) * channels;
    const int64_t size = (end - begin) * channels;
    bias != nullptr ? std::copy_n(bias, channels, first) : std::fill_n(first, channels, 0.0F);
    for (int64_t done = channels; done < size; done *= 2) {
      std::copy_n(first, std::min(done, size - done), first + done);
    }
  });
}

/// Threads take different output pixels, so each gets its terms in the same order however many
/// there are.
void add_band(Call& call, const Band& band, Range targets) {
  const int64_t width = band.window.axes[2].input;
  float* const y = call.output(0).mutable_data<float>();
  const int64_t terms = band.pixels.size() * band.window.taps() * band.channels;
  call.pool().for_ranges(targets.size(), ceil_div(terms, targets.size()),
                         [&](int64_t from, int64_t to) {
                           const Range own = {targets.begin + from, targets.begin + to};
                           for (int64_t line = own.begin / width; line * width < own.end; ++line) {
                             const Range columns = {std::max<int64_t>(own.begin - line * width, 0),
                                                    std::min(own.end - line * width, width)};
                             band.add_to_line(line, columns, y + line * width * band.channels);
                           }
                         });
}

class Bands {
 public:
  Bands(Call& call, const kernels::Window& window)
      : call_(call),
        window_(window),
        pixels_(call.input(0).dim(0) * window.output_pixels()),
        columns_(window.taps() * call.output(0).dim(-1)),
        size_(std::min(pixels_, std::max(cached_terms / columns_, least_rows))),
        count_(size_ > 0 ? ceil_div(pixels_, size_) : 0) {}

  void run() const {
    if (count_ == 0) return fill_with_bias(call_, {0, outputs()});
    are_tasks() ? run_side_by_side() : run_in_turn();
  }

 private:
  /// A band stays in the cache, unless that would be too few rows to pay for reading the weights.
  static constexpr int64_t cached_terms = 1 << 16;
  static constexpr int64_t least_rows = 96;

  int64_t outputs() const { return call_.output(0).size() / call_.output(0).dim(-1); }

  Band band(int64_t number, const float* terms = nullptr) const {
    return {window_,
            call_.output(0).dim(-1),
            {number * size_, std::min(pixels_, (number + 1) * size_)},
            terms};
  }

  Range targets(int64_t number) const {
    const Band own = band(number);
    return {own.reach(own.pixels.begin).begin, own.reach(own.pixels.end - 1).end};
  }

  /// Whether there are enough bands to share, and no band reaches the outputs of the next but one.
  bool are_tasks() const {
    constexpr int64_t least_bands = 16;
    for (int64_t number = 2; number < count_; ++number) {
      if (targets(number - 2).end > targets(number).begin) return false;
    }
    return count_ >= least_bands;
  }

  /// The bias is written to `unfilled` just ahead of the sums, so that it is in the cache for them.
  void add(const Arithmetic& math, int64_t number, Range unfilled) const {
    const Workspace::Scope scope(math.resources().workspace);
    const int64_t inputs = call_.input(0).dim(-1);
    auto* const terms = math.scratch<float>(size_ * columns_);
    const Band own = band(number, terms);
    math.multiply(
        GemmOf<float>{.m = own.pixels.size(),
                      .n = columns_,
                      .k = inputs,
                      .a = {call_.input(0).data<float>() + own.pixels.begin * inputs, inputs},
                      .b = {call_.input(1).data<float>(), 0, kernels::Layout::panels},
                      .c = terms,
                      .c_stride = columns_});
    fill_with_bias(call_, unfilled);
    if (targets(number).size() > 0) add_band(call_, own, targets(number));
  }

  /// The threads share each band.
  void run_in_turn() const {
    for (int64_t number = 0; number < count_; ++number) {
      add(Arithmetic(call_), number,
          {number > 0 ? targets(number - 1).end : 0,
           number + 1 < count_ ? targets(number).end : outputs()});
    }
  }

  /// Each band is a task. The even ones go first, and the odd ones fill what lies between those.
  void run_side_by_side() const {
    const Arithmetic all(call_);
    all.for_each_task(ceil_div(count_, 2), cached_terms, [&](int64_t task, const Arithmetic& math) {
      const int64_t even = 2 * task;
      add(math, even,
          {even > 0 ? targets(even).begin : 0, even + 1 < count_ ? targets(even).end : outputs()});
    });
    all.for_each_task(count_ / 2, cached_terms, [&](int64_t task, const Arithmetic& math) {
      const int64_t odd = 2 * task + 1;
      add(math, odd, {targets(odd - 1).end, odd + 1 < count_ ? targets(odd + 1).begin : outputs()});
    });
  }

  Call& call_;
  const kernels::Window& window_;
  int64_t pixels_;
  int64_t columns_;
  /// Pixels in a band.
  int64_t size_;
  int64_t count_;
};

Status forward(Call& call) {
  const std::span<const int64_t> kernel = call.attributes().integers("kernel_shape");
  const kernels::Window window =
      spread_window(call.attributes(), call.input(0).shape().dims().subspan(1, kernel.size()),
                    kernel, call.output(0).shape().dims().subspan(1, kernel.size()));
  Bands(call, window).run();
  return {};
}

Status infer(Inference& node) {
  const std::span<const int64_t> kernel = node.attributes().integers("kernel_shape");
  const int64_t channels = node.attributes().integer("output_channels");
  MI_TRY(expect_rank(node, 0, "the input", std::ssize(kernel) + 2));
  const Dims& x = node.shape(0);
  const std::span<const Dim> grid = std::span(x).subspan(1, kernel.size());
  MI_ASSIGN(Dims shape, spread_output(node.attributes(), grid, kernel));
  const Dim columns = product(to_dims(kernel)) * channels;
  if (!columns.is_number() || channels < 1 || columns.number() > max_elements) {
    return invalid("there cannot be {} output channels", channels);
  }
  MI_TRY(expect_shape(node, 1, "the packed weight",
                      {ceil_div(columns.number(), panel_width), x.back(), panel_width}));
  MI_TRY(expect_shape(node, 2, "the bias", {channels}));

  shape.insert(shape.begin(), x.front());
  shape.emplace_back(channels);
  node.set_shape(0, std::move(shape));
  node.set_flops(product(x) * columns * 2);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "ConvTransposeNHWC",
    .signature = "(x: T, weight: T, bias: T?) -> (y: T)",
    .types = "T: float32",
    .attributes = MI_SPREADING_ATTRIBUTES "kernel_shape: ints; output_channels: int",
    .infer = infer,
    .forward = forward,
    .traits = {.internal = true, .batch = {.axis = batching::first_axis_of<0>}},
});

}  // namespace
}  // namespace mi
