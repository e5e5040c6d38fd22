// Convolution of 8-bit images: the filters times the patches under the window, a few at a time.

#include <algorithm>

#include "mi/ops/arithmetic.h"
#include "mi/ops/window.h"
#include "mi/ops/window_ranges.h"
#include "nn/checks.h"
#include "quantized/centering.h"
#include "quantized/parameters.h"
#include "quantized/rounding.h"

namespace mi {
namespace {

struct ConvSlots {
  size_t x_zero_point;
  size_t w;
  size_t w_zero_point;
};

constexpr ConvSlots integer_conv_slots = {.x_zero_point = 2, .w = 1, .w_zero_point = 3};
constexpr ConvSlots qlinear_conv_slots = {.x_zero_point = 2, .w = 3, .w_zero_point = 5};
constexpr size_t x_scale_slot = 1;
constexpr size_t w_scale_slot = 4;
constexpr size_t conv_scale_slot = 6;
constexpr size_t conv_zero_point_slot = 7;
constexpr size_t bias_slot = 8;

constexpr std::string_view window_attributes =
    "auto_pad: string = NOTSET|SAME_UPPER|SAME_LOWER|VALID; dilations: ints?; group: int = 1; "
    "kernel_shape: ints?; pads: ints?; strides: ints?";

constexpr int64_t task_pixels = 64;

Status infer_convolution(Inference& node, const ConvSlots& slots) {
  const Dims& x = node.shape(0);
  const Dims& w = node.shape(slots.w);
  const int64_t groups = node.attributes().integer("group");
  if (x.size() < 3 || w.size() != x.size() || groups < 1 || !may_equal(x[1], w[1] * groups) ||
      (w[0].is_number() && w[0].number() % groups != 0)) {
    return invalid("weights {} in {} groups do not fit an input of shape {}", w, groups, x);
  }
  MI_TRY(check_parameter(node, slots.x_zero_point, "x_zero_point"));
  MI_TRY(check_parameter(node, slots.w_zero_point, "w_zero_point", w[0]));

  Dims shape = {x[0], w[0]};
  if (const auto kernel = numbers_of(Dims(w.begin() + 2, w.end()))) {
    const std::span<const int64_t> declared = node.attributes().integers("kernel_shape");
    if (!declared.empty() && !std::ranges::equal(declared, *kernel)) {
      return invalid("kernel_shape is [{}], but the weights have shape {}", join(declared, ","), w);
    }
    MI_ASSIGN(const Dims pixels,
              window_output(node.attributes(), std::span(x).subspan(2), *kernel));
    shape.insert(shape.end(), pixels.begin(), pixels.end());
  }
  while (shape.size() < x.size()) {
    shape.push_back(Dim::unknown());
  }
  node.set_flops(product(shape) * product(std::span(w).subspan(1)) * 2);
  node.set_shape(0, std::move(shape));
  return {};
}

/// Flipping the top bit turns an int8 into the uint8 that is 128 more, so one loop serves both.
int sign_flip(const Tensor& bytes) { return is_signed(bytes.dtype()) ? 128 : 0; }

/// The images less their zero point, as [image][group][pixel][channel of the group], so that a tap
/// of a patch is one stretch of memory.
const int16_t* centered_images(Call& call, int64_t channels, int64_t pixels, float zero_point) {
  const Tensor& x = call.input(0);
  int16_t* centered = call.scratch<int16_t>(x.size()).data();
  const int flip = sign_flip(x);
  const int offset = static_cast<int>(zero_point) + flip;
  const int64_t places = channels == 0 ? 0 : x.size() / channels;
  call.pool().for_ranges(places, channels, [&](int64_t begin, int64_t end) {
    for (int64_t place = begin; place < end;) {
      const int64_t count = std::min(end - place, pixels - place % pixels);
      const auto* source = x.data<uint8_t>() + place / pixels * pixels * channels + place % pixels;
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t i = 0; i < count; ++i) {
          centered[(place + i) * channels + channel] =
              static_cast<int16_t>((source[channel * pixels + i] ^ flip) - offset);
        }
      }
      place += count;
    }
  });
  return centered;
}

/// The filters less their zero points, each a line of [tap][channel of the group].
const int16_t* centered_filters(Call& call, const ConvSlots& slots, int64_t taps) {
  const Tensor& w = call.input(slots.w);
  const int64_t channels = w.dim(1);
  const int64_t depth = kernels::padded_depth(channels * taps);
  int16_t* centered = call.scratch<int16_t>(w.dim(0) * depth).data();
  const int flip = sign_flip(w);
  call.pool().for_ranges(w.dim(0), depth, [&](int64_t begin, int64_t end) {
    for (int64_t filter = begin; filter < end; ++filter) {
      const int offset =
          static_cast<int>(parameter_value(call.input(slots.w_zero_point), filter)) + flip;
      const uint8_t* source = w.data<uint8_t>() + filter * channels * taps;
      int16_t* line = centered + filter * depth;
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          *line++ = static_cast<int16_t>((source[channel * taps + tap] ^ flip) - offset);
        }
      }
      std::fill(line, centered + (filter + 1) * depth, 0);
    }
  });
  return centered;
}

/// A convolution of centred operands. An image here is one group's share of one of the batch.
struct Problem {
  kernels::Window window;
  int64_t image_count;
  int64_t groups;
  /// These two count within a group.
  int64_t channels;
  int64_t filters;
  const int16_t* images;
  const int16_t* weights;
  int32_t* sums;

  int64_t depth() const { return kernels::padded_depth(channels * window.taps()); }
  const int16_t* image_at(int64_t image) const {
    return images + image * channels * window.input_pixels();
  }
  const int16_t* filters_of(int64_t image) const {
    return weights + image % groups * filters * depth();
  }
};

/// Copies what lies under the window at output `pixel` into a patch that is all zeros, which is
/// what padding is once centred.
void gather_patch(const Problem& problem, const int16_t* image, int64_t pixel, int16_t* patch) {
  const auto& [depth, height, width] = problem.window.axes;
  const auto [z, y, x] = output_position(problem.window, pixel);
  const int64_t channels = problem.channels;
  const Range columns = taps_inside(width, x);
  // Without dilation, the taps of a row are one stretch of the image.
  const int64_t together = width.dilation == 1 ? columns.size() : 1;
  for (int64_t i = 0; i < depth.kernel; ++i) {
    if (!depth.contains(depth.source(z, i))) continue;
    for (int64_t j = 0; j < height.kernel; ++j) {
      if (!height.contains(height.source(y, j))) continue;
      const int64_t row = depth.source(z, i) * height.input + height.source(y, j);
      for (int64_t k = columns.begin; k < columns.end; k += together) {
        std::copy_n(image + (row * width.input + width.source(x, k)) * channels,
                    together * channels,
                    patch + ((i * height.kernel + j) * width.kernel + k) * channels);
      }
    }
  }
}

void convolve_patches(Call& call, const Problem& problem) {
  const int64_t pixels = problem.window.output_pixels();
  const int64_t depth = problem.depth();
  const int64_t blocks = ceil_div(pixels, task_pixels);
  const auto convolve_block = [&](int64_t task, const Arithmetic& math) {
    const int64_t image = task / blocks;
    const int64_t first = task % blocks * task_pixels;
    const int64_t count = std::min(task_pixels, pixels - first);
    auto* const patches = math.scratch<int16_t>(count * depth);
    std::fill_n(patches, count * depth, 0);
    for (int64_t i = 0; i < count && depth > 0; ++i) {
      gather_patch(problem, problem.image_at(image), first + i, patches + i * depth);
    }
    int32_t* const sums = problem.sums + image * problem.filters * pixels + first;
    reduced_kernels(math.kernels())
        .run(kernels::IntegerGemm{problem.filters, count, depth, problem.filters_of(image), patches,
                                  sums, pixels},
             math.resources());
  };
  Arithmetic(call).for_each_task(problem.image_count * blocks,
                                 task_pixels * (depth + problem.filters), convolve_block);
}

/// Adds one tap's products to a plane of sums, which are unsigned so that they wrap.
void add_tap(const kernels::Window& window, const Position& tap, int16_t weight,
             const int16_t* image, uint32_t* sums) {
  const auto& [depth, height, width] = window.axes;
  const auto reached = [&](size_t axis) {
    const kernels::WindowAxis& along = window.axes[axis];
    return steps_inside(along.source(0, tap[axis]), along.stride, {0, along.output},
                        {0, along.input});
  };
  const Range layers = reached(0);
  const Range rows = reached(1);
  const Range columns = reached(2);
  if (columns.size() == 0) return;
  for (int64_t z = layers.begin; z < layers.end; ++z) {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      const int64_t row = depth.source(z, tap[0]) * height.input + height.source(y, tap[1]);
      const int16_t* source = image + row * width.input + width.source(columns.begin, tap[2]);
      uint32_t* target = sums + (z * height.output + y) * width.output + columns.begin;
      const auto add_row = [&](int64_t stride) {
        for (int64_t x = 0; x < columns.size(); ++x) {
          target[x] += source[x * stride] * weight;
        }
      };
      // A constant stride lets the loop vectorise.
      switch (width.stride) {
        case 1: add_row(1); break;
        case 2: add_row(2); break;
        default: add_row(width.stride);
      }
    }
  }
}

/// With one channel and one filter to a group, gathering a patch would cost more than using it.
void convolve_depthwise(Call& call, const Problem& problem) {
  const kernels::Window& window = problem.window;
  const int64_t pixels = window.output_pixels();
  call.pool().for_ranges(problem.image_count, pixels, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      auto* sums = reinterpret_cast<uint32_t*>(problem.sums + image * pixels);
      std::fill_n(sums, pixels, 0);
      for (int64_t tap = 0; tap < window.taps(); ++tap) {
        add_tap(window, tap_position(window, tap), problem.filters_of(image)[tap],
                problem.image_at(image), sums);
      }
    }
  });
}

void convolve(Call& call, const ConvSlots& slots, int32_t* sums) {
  const Tensor& x = call.input(0);
  const Tensor& w = call.input(slots.w);
  const kernels::Window window =
      window_of(call.attributes(), spatial_dims(x.shape()), spatial_dims(w.shape()),
                spatial_dims(call.output(0).shape()));
  const int64_t groups = call.attributes().integer("group");
  const float zero_point = parameter_value(call.input(slots.x_zero_point));
  const Problem problem{
      .window = window,
      .image_count = x.dim(0) * groups,
      .groups = groups,
      .channels = w.dim(1),
      .filters = w.dim(0) / groups,
      .images = centered_images(call, w.dim(1), window.input_pixels(), zero_point),
      .weights = centered_filters(call, slots, window.taps()),
      .sums = sums,
  };
  if (problem.channels == 1 && problem.filters == 1) return convolve_depthwise(call, problem);
  convolve_patches(call, problem);
}

Status conv_integer(Call& call) {
  convolve(call, integer_conv_slots, call.output(0).mutable_data<int32_t>());
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "ConvInteger",
    .signature = "(x: X, w: W, x_zero_point: X?, w_zero_point: W?) -> (y: int32)",
    .types = "X: uint8 int8; W: uint8 int8",
    .attributes = window_attributes,
    .infer = [](Inference& node) { return infer_convolution(node, integer_conv_slots); },
    .forward = conv_integer,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

Status infer_qlinear_conv(Inference& node) {
  MI_TRY(infer_convolution(node, qlinear_conv_slots));
  const Dim& filters = node.dim(qlinear_conv_slots.w, 0);
  if (node.has_input(bias_slot) && !may_equal(node.shape(bias_slot), {filters})) {
    return invalid("the bias must have shape [{}], not {}", filters, node.shape(bias_slot));
  }
  MI_TRY(check_parameter(node, x_scale_slot, "x_scale"));
  MI_TRY(check_parameter(node, w_scale_slot, "w_scale", filters));
  MI_TRY(check_parameter(node, conv_scale_slot, "y_scale"));
  return check_parameter(node, conv_zero_point_slot, "y_zero_point");
}

Status qlinear_conv(Call& call) {
  Tensor& y = call.output(0);
  int32_t* sums = call.scratch<int32_t>(y.size()).data();
  convolve(call, qlinear_conv_slots, sums);

  const float x_scale = parameter_value(call.input(x_scale_slot));
  const float y_scale = parameter_value(call.input(conv_scale_slot));
  const float zero_point = parameter_value(call.input(conv_zero_point_slot));
  const auto* biases = call.input(bias_slot).data<uint32_t>();
  const IntegerRange range(y.dtype());
  const int64_t pixels = y.shape().product(2, y.rank());
  call.pool().for_ranges(y.size() / pixels, pixels, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t filter = plane % y.dim(1);
      const float scale = x_scale * parameter_value(call.input(w_scale_slot), filter) / y_scale;
      // Unsigned, so that the sum wraps.
      const uint32_t bias = biases != nullptr ? biases[filter] : 0;
      std::transform(sums + plane * pixels, sums + (plane + 1) * pixels,
                     y.mutable_data<uint8_t>() + plane * pixels, [=](int32_t sum) {
                       const auto total = static_cast<int32_t>(sum + bias);
                       return range.quantize(static_cast<float>(total) * scale, zero_point);
                     });
    }
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "QLinearConv",
    .signature = "(x: X, x_scale: float32, x_zero_point: X, w: W, w_scale: float32, "
                 "w_zero_point: W, y_scale: float32, y_zero_point: Y, bias: int32?) -> (y: Y)",
    .types = "X: uint8 int8; W: uint8 int8; Y: uint8 int8",
    .attributes = window_attributes,
    .infer = infer_qlinear_conv,
    .forward = qlinear_conv,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

}  // namespace
}  // namespace mi
