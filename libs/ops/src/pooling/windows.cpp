// Pooling over a sliding window.

#include <algorithm>
#include <cmath>

#include "mi/kernels/for_each_tap.h"
#include "mi/ops/arithmetic.h"
#include "mi/ops/kernel_form.h"
#include "mi/ops/operator.h"
#include "mi/ops/window.h"
#include "nn/checks.h"
#include "pooling/maxima.h"
#include "pooling/planes.h"

namespace mi {
namespace {

using kernels::Pooling;
using kernels::Window;

Pooling::Kind average_kind(const Call& call) {
  return call.attributes().flag("count_include_pad") ? Pooling::Kind::average_counting_padding
                                                     : Pooling::Kind::average;
}

/// The window over the spatial axes, which start at `first_axis`.
Window window_from(Call& call, int first_axis) {
  const std::span<const int64_t> kernel = call.attributes().integers("kernel_shape");
  return window_of(call.attributes(),
                   call.input(0).shape().dims().subspan(first_axis, kernel.size()), kernel,
                   call.output(0).shape().dims().subspan(first_axis, kernel.size()));
}

Status pool_channels_last(Call& call, Pooling::Kind kind) {
  const Tensor& x = call.input(0);
  call.kernels().pool({kind, x.dim(0), x.dim(-1), window_from(call, 1), x.data<float>(),
                       call.output(0).mutable_data<float>()},
                      call.resources());
  return {};
}

Status max_pool_bytes(Call& call) {
  const Window window = window_from(call, 1);
  const int64_t channels = call.input(0).dim(-1);
  const uint8_t* const x = call.input(0).data<uint8_t>();
  uint8_t* const output = call.output(0).mutable_data<uint8_t>();
  const auto pool_pixels = [&](int64_t begin, int64_t end) {
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      const std::span y(output + pixel * channels, channels);
      std::ranges::fill(y, 0);
      kernels::for_each_tap(window, pixel, [&](int64_t, int64_t source) {
        std::transform(y.begin(), y.end(), x + source * channels, y.begin(),
                       [](uint8_t a, uint8_t b) { return std::max(a, b); });
      });
    }
  };
  const int64_t words = ceil_div(channels, sizeof(float)) * window.taps();
  call.pool().for_ranges(call.input(0).dim(0) * window.output_pixels(), words, pool_pixels);
  return {};
}

Status pool_channels_first(Call& call, Pooling::Kind kind) {
  const Tensor& x = call.input(0);
  pool_planes(Arithmetic(call), {kind, x.dim(0), x.dim(1), window_from(call, 2), x.data<float>(),
                                 call.output(0).mutable_data<float>()});
  return {};
}

/// The pixels of an input plane that one output pixel covers.
struct Sources {
  template <class Visit>
  void for_each(const Visit& visit) const {
    const auto& [depth, height, width] = window.axes;
    for (int64_t slice = taps[0].begin; slice < taps[0].end; ++slice) {
      for (int64_t row = taps[1].begin; row < taps[1].end; ++row) {
        const int64_t line =
            depth.source(position[0], slice) * height.input + height.source(position[1], row);
        for (int64_t column = taps[2].begin; column < taps[2].end; ++column) {
          visit(line * width.input + width.source(position[2], column));
        }
      }
    }
  }

  const Window& window;
  Position position;
  std::array<Range, 3> taps;
};

/// For what the kernel does not do. Calls `body(start, sources, index)` for each element of the
/// output, with the start of its input plane and its own flat index.
template <class Body>
void for_each_output(Call& call, const Window& window, const Body& body) {
  const int64_t width = window.axes[2].output;
  const std::span<Range> columns = call.scratch<Range>(width);
  for (int64_t x = 0; x < width; ++x) {
    columns[x] = taps_inside(window.axes[2], x);
  }
  const auto visit_lines = [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * width; first < end * width; first += width) {
      const int64_t start = first / window.output_pixels() * window.input_pixels();
      const auto [z, y, _] = output_position(window, first % window.output_pixels());
      const Range slices = taps_inside(window.axes[0], z);
      const Range rows = taps_inside(window.axes[1], y);
      for (int64_t x = 0; x < width; ++x) {
        body(start, Sources{window, {z, y, x}, {slices, rows, columns[x]}}, first + x);
      }
    }
  };
  call.pool().for_ranges(call.output(0).size() / width, width * window.taps(), visit_lines);
}

Status max_pool(Call& call) {
  if (call.input(0).dtype() == DataType::float32 && !call.has_output(1))
    return pool_channels_first(call, Pooling::Kind::max);
  find_maxima(call, window_from(call, 2));
  return {};
}

Status average_pool(Call& call) {
  const Pooling::Kind kind = average_kind(call);
  if (call.input(0).dtype() == DataType::float32) return pool_channels_first(call, kind);

  const Window window = window_from(call, 2);
  const auto* x = call.input(0).data<double>();
  auto* y = call.output(0).mutable_data<double>();
  for_each_output(call, window, [&](int64_t start, const Sources& sources, int64_t index) {
    double total = 0;
    sources.for_each([&](int64_t offset) { total += x[start + offset]; });
    for (size_t axis = 0; axis < window.axes.size(); ++axis) {
      total /= std::max<int64_t>(counted_taps(window.axes[axis], sources.position[axis], kind), 1);
    }
    y[index] = total;
  });
  return {};
}

template <class T>
Status lp_pool(Call& call) {
  const Window window = window_from(call, 2);
  const double p = call.attributes().integer("p");
  const T* x = call.input(0).data<T>();
  T* y = call.output(0).mutable_data<T>();
  for_each_output(call, window, [&](int64_t start, const Sources& sources, int64_t index) {
    double total = 0;
    sources.for_each([&](int64_t offset) {
      const double size = std::abs(x[start + offset]);
      total += p == 2 ? size * size : std::pow(size, p);
    });
    y[index] = p == 2 ? std::sqrt(total) : std::pow(total, 1 / p);
  });
  return {};
}

/// The spatial axes start at `first_axis`: 2, or 1 for channels-last images.
template <int first_axis>
Status infer_pool(Inference& node) {
  const Attributes& attributes = node.attributes();
  const std::span<const int64_t> kernel = attributes.integers("kernel_shape");
  if (kernel.empty() || node.rank(0) != std::ssize(kernel) + 2) {
    return invalid("kernel_shape [{}] must have a size for each spatial axis of {}",
                   join(kernel, ","), node.shape(0));
  }
  if (attributes.has("p") && attributes.integer("p") < 1) return invalid("p must be positive");
  Dims shape = node.shape(0);
  MI_ASSIGN(const Dims spatial,
            window_output(attributes, std::span(shape).subspan(first_axis, kernel.size()), kernel));
  std::ranges::copy(spatial, shape.begin() + first_axis);
  node.set_flops(product(shape) * product(to_dims(kernel)));
  node.set_shape(0, shape);
  node.set_shape(1, shape);
  return {};
}

#define MI_POOL_ATTRIBUTES                                                      \
  "auto_pad: string = NOTSET|SAME_UPPER|SAME_LOWER|VALID; ceil_mode: int = 0; " \
  "dilations: ints?; kernel_shape: ints; pads: ints?; strides: ints?; "

constexpr std::string_view max_attributes = MI_POOL_ATTRIBUTES "storage_order: int = 0";
constexpr std::string_view average_attributes = MI_POOL_ATTRIBUTES "count_include_pad: int = 0";

/// MaxPool's indices count through the whole batch.
batching::Answer max_pool_batch_axis(const batching::Question& node) {
  return node.output == 0 ? batching::first_axis_of<0>(node) : batching::Answer();
}

MI_REGISTER_OPERATOR({
    .name = "MaxPool",
    .signature = "(x: T) -> (y: T, indices: int64?)",
    .types = "T: float32 float64 +int8 +uint8",
    .attributes = max_attributes,
    .infer = infer_pool<2>,
    .forward = max_pool,
    .traits = {.batch = {.axis = max_pool_batch_axis}},
});

MI_REGISTER_OPERATOR({
    .name = "AveragePool",
    .signature = "(x: T) -> (y: T)",
    .types = float_types,
    .attributes = average_attributes,
    .infer = infer_pool<2>,
    .forward = average_pool,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

MI_REGISTER_OPERATOR({
    .name = "LpPool",
    .signature = "(x: T) -> (y: T)",
    .types = float_types,
    .attributes = MI_POOL_ATTRIBUTES "p: int = 2",
    .infer = infer_pool<2>,
    .forward = by_precision<lp_pool<float>, lp_pool<double>>,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

constexpr KernelForm max_pool_form = {.window = WindowKind::max_pooling};

MI_REGISTER_OPERATOR({
    .name = "MaxPoolNHWC",
    .signature = "(x: T) -> (y: T)",
    .types = "T: float32",
    .attributes = max_attributes,
    .infer = infer_pool<1>,
    .forward = [](Call& call) { return pool_channels_last(call, Pooling::Kind::max); },
    .traits = {.internal = true,
               .batch = {.axis = batching::first_axis_of<0>},
               .kernel_form = &max_pool_form},
});

MI_REGISTER_OPERATOR({
    .name = "MaxPoolBytes",
    .signature = "(x: uint8) -> (y: uint8)",
    .attributes = max_attributes,
    .infer = infer_pool<1>,
    .forward = max_pool_bytes,
    .traits = {.internal = true, .batch = {.axis = batching::first_axis_of<0>}},
});

MI_REGISTER_OPERATOR({
    .name = "AveragePoolNHWC",
    .signature = "(x: T) -> (y: T)",
    .types = "T: float32",
    .attributes = average_attributes,
    .infer = infer_pool<1>,
    .forward = [](Call& call) { return pool_channels_last(call, average_kind(call)); },
    .traits = {.internal = true, .batch = {.axis = batching::first_axis_of<0>}},
});

}  // namespace
}  // namespace mi
