#include <algorithm>

#include "mi/core/vectorized.h"
#include "mi/ops/operator.h"
#include "mi/ops/spreading.h"
#include "mi/ops/window.h"
#include "mi/ops/window_ranges.h"
#include "nn/checks.h"
#include "resampling/sampler.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

/// Samples one image for some output pixels. `columns` gets a row for each channel and tap.
template <class T>
void sample_columns(const Call& call, const Arithmetic& math, const kernels::Window& window,
                    int64_t batch, Range block, T* columns) {
  const Tensor& x = call.input(0);
  const T* offsets = call.input(2).data<T>();
  const T* mask = call.input(4).data<T>();
  const int64_t rank = x.rank() - 2;
  const int64_t taps = window.taps();
  const int64_t pixels = window.output_pixels();
  const int64_t groups = call.attributes().integer("offset_group");
  const int64_t members = x.dim(1) / groups;

  // Where each pixel's window starts.
  const int64_t count = block.size();
  auto* const origins = math.scratch<double>(rank * count);
  for (int64_t pixel = 0; pixel < count; ++pixel) {
    const Position position = output_position(window, block.begin + pixel);
    for (int64_t i = 0, axis = 3 - rank; i < rank; ++i, ++axis) {
      origins[i * count + pixel] = static_cast<double>(window.axes[axis].source(position[axis], 0));
    }
  }

  for (int64_t group = 0; group < groups; ++group) {
    const Workspace::Scope scope(math.resources().workspace);
    const SamplePoints<T> points(math, taps * count, rank);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t field = (batch * groups + group) * taps + tap;
      for (int64_t i = 0, axis = 3 - rank; i < rank; ++i, ++axis) {
        const auto shift =
            static_cast<double>(tap_position(window, tap)[axis] * window.axes[axis].dilation);
        const double* const origin = origins + i * count;
        const T* const offset = offsets + (field * rank + i) * pixels + block.begin;
        double* const place = points.coordinates[i] + tap * count;
        vectorized_for(
            count, [=](int64_t pixel) { place[pixel] = origin[pixel] + shift + offset[pixel]; });
      }
      if (mask) std::copy_n(mask + field * pixels + block.begin, count, points.gains + tap * count);
    }
    const Sampler<T> sampler(math, {}, spatial_dims(x.shape()), points);
    const int64_t channel = group * members;
    sampler.sample(x.data<T>() + (batch * x.dim(1) + channel) * window.input_pixels(), members,
                   columns + channel * taps * count, taps * count);
  }
}

template <class T>
Status deform_conv(Call& call) {
  const Tensor& x = call.input(0);
  const Tensor& weights = call.input(1);
  const T* bias = call.input(3).data<T>();
  Tensor& y = call.output(0);
  const kernels::Window window = window_of(call.attributes(), spatial_dims(x.shape()),
                                           spatial_dims(weights.shape()), spatial_dims(y.shape()));
  const int64_t groups = call.attributes().integer("group");
  const int64_t outputs = y.dim(1) / groups;
  const int64_t depth = weights.dim(1) * window.taps();
  const int64_t pixels = window.output_pixels();

  constexpr int64_t block_size = 128;
  const int64_t blocks = ceil_div(pixels, block_size);
  const auto convolve_block = [&](int64_t task, const Arithmetic& math) {
    const int64_t batch = task / blocks;
    const int64_t first = task % blocks * block_size;
    const int64_t count = std::min(block_size, pixels - first);
    T* columns = math.scratch<T>(groups * depth * count);
    sample_columns(call, math, window, batch, {first, first + count}, columns);

    T* sums = y.mutable_data<T>() + batch * y.dim(1) * pixels + first;
    for (int64_t channel = 0; channel < y.dim(1); ++channel) {
      std::fill_n(sums + channel * pixels, count, bias ? bias[channel] : 0);
    }
    for (int64_t group = 0; group < groups; ++group, sums += outputs * pixels) {
      math.multiply(GemmOf<T>{.m = outputs,
                              .n = count,
                              .k = depth,
                              .a = {weights.data<T>() + group * outputs * depth, depth},
                              .b = {columns + group * depth * count, count},
                              .c = sums,
                              .c_stride = pixels,
                              .residual = sums});
    }
  };
  Arithmetic(call).for_each_task(x.dim(0) * blocks, block_size * weights.size(), convolve_block);
  return {};
}

Status infer_deform_conv(Inference& node) {
  MI_TRY(expect_rank(node, 0, "the input", 3, max_rank));
  MI_TRY(expect_rank(node, 1, "the weights", node.rank(0)));
  const Dim& batch = node.dim(0, 0);
  const Dim& outputs = node.dim(1, 0);
  const std::span<const Dim> image = spatial_dims(node.shape(0));
  if (product(image) == 0) return invalid("the images in {} have no pixels", node.shape(0));
  MI_TRY(divide_evenly(node, outputs, "group"));
  MI_TRY(divide_evenly(node, node.dim(0, 1), "offset_group"));
  MI_ASSIGN(const Dim inputs, divide_evenly(node, node.dim(0, 1), "group"));
  MI_TRY(expect_shape(node, 1, "the weights",
                      image_shape(outputs, inputs, spatial_dims(node.shape(1)))));
  MI_TRY(expect_shape(node, 3, "the bias", {outputs}));

  MI_ASSIGN(const auto kernel, kernel_of_weights(node));
  MI_ASSIGN(const Dims grid, kernel ? window_output(node.attributes(), image, *kernel)
                                    : unknown_sizes(image.size()));
  const Dim fields =
      product(spatial_dims(node.shape(1))) * node.attributes().integer("offset_group");
  MI_TRY(
      expect_shape(node, 2, "the offsets", image_shape(batch, fields * std::ssize(image), grid)));
  MI_TRY(expect_shape(node, 4, "the mask", image_shape(batch, fields, grid)));
  node.set_shape(0, image_shape(batch, outputs, grid));
  node.set_flops(batch * product(grid) * product(node.shape(1)) * 2);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "DeformConv",
    .signature = "(x: T, weights: T, offsets: T, bias: T?, mask: T?) -> (y: T)",
    .types = float_types,
    .attributes = "dilations: ints?; group: int = 1; kernel_shape: ints?; offset_group: int = 1; "
                  "pads: ints?; strides: ints?",
    .infer = infer_deform_conv,
    .forward = by_precision<deform_conv<float>, deform_conv<double>>,
    .traits = {.batch = {.axis = batching::first_axis_of<0, 2, 4>}},
});

}  // namespace
}  // namespace mi
