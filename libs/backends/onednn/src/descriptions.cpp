#include "descriptions.h"

#include <algorithm>

namespace mi::onednn {
namespace {

using dnnl::algorithm;
using Sizes = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

constexpr auto float32 = dnnl::memory::data_type::f32;
constexpr auto inference = dnnl::prop_kind::forward_inference;
/// Makes a constructor give an empty description, and not throw, if there is no implementation.
constexpr bool allow_empty = true;

/// A row-major array, or with `transposed` one whose last two axes are stored the other way round.
Layout dense(const Sizes& sizes, bool transposed = false) {
  Shape stored(sizes);
  if (transposed) std::swap(stored[-1], stored[-2]);
  Shape strides = stored.strides();
  if (transposed) std::swap(strides[-1], strides[-2]);
  return {sizes, float32, Sizes(strides.begin(), strides.end())};
}

Layout weights_layout(const Sizes& sizes, const Layout& plain, bool choose) {
  return choose ? Layout(sizes, float32, Tag::any) : plain;
}

void append_scale(dnnl::post_ops& steps, float scale) {
#if DNNL_VERSION_MAJOR >= 3
  steps.append_eltwise(algorithm::eltwise_linear, scale, 0);
#else
  steps.append_eltwise(1, algorithm::eltwise_linear, scale, 0);
#endif
}

dnnl::primitive_attr plain_attributes() {
  dnnl::primitive_attr attributes;
  // The library's own scratchpad would tie a primitive to the thread that made it.
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

/// Post-ops for the sums of `description.left_over`. The activation stays there, because oneDNN's
/// turn NaN into a number.
dnnl::primitive_attr take_finish(Description& description, float alpha) {
  vendor::Finish& finish = description.left_over;
  if (description.takes_bias) finish.bias_shape.reset();
  dnnl::post_ops steps;
  if (alpha != 1) append_scale(steps, alpha);
  if (finish.has_addends()) steps.append_sum();
  dnnl::primitive_attr attributes = plain_attributes();
  attributes.set_post_ops(steps);
  return attributes;
}

Sizes matrices(const Shape& batch, int64_t rows, int64_t columns) {
  Sizes sizes(batch.begin(), batch.end());
  sizes.insert(sizes.end(), {rows, columns});
  return sizes;
}

/// The geometry of a sliding window.
struct Sliding {
  Layout source;
  Layout destination;
  Sizes kernel;
  Sizes strides;
  /// The gaps between taps: one less than ONNX's dilations.
  Sizes gaps;
  Sizes pads_begin;
  Sizes pads_end;
};

int64_t extent_of(const kernels::WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

/// oneDNN has no `ceil_mode`, and derives the output's size from the padding.
int64_t pad_end_of(const kernels::WindowAxis& axis) {
  const int64_t needed = axis.source(axis.output - 1, axis.kernel - 1) + 1 - axis.input;
  return std::clamp(axis.pad_end, needed, needed + axis.stride - 1);
}

Sliding sliding_of(const vendor::Images& images, int64_t input_channels, int64_t output_channels) {
  Sliding sliding;
  Sizes input = {images.batch, input_channels};
  Sizes output = {images.batch, output_channels};
  for (const kernels::WindowAxis& axis : std::span(images.window.axes).last(images.spatial_rank)) {
    input.push_back(axis.input);
    output.push_back(axis.output);
    sliding.kernel.push_back(axis.kernel);
    sliding.strides.push_back(axis.stride);
    sliding.gaps.push_back(axis.dilation - 1);
    sliding.pads_begin.push_back(axis.pad_begin);
    sliding.pads_end.push_back(pad_end_of(axis));
  }
  constexpr std::array channels_first = {Tag::ncw, Tag::nchw, Tag::ncdhw};
  constexpr std::array channels_last = {Tag::nwc, Tag::nhwc, Tag::ndhwc};
  const Tag tag = (images.channels_last ? channels_last : channels_first)[images.spatial_rank - 1];
  sliding.source = {input, float32, tag};
  sliding.destination = {output, float32, tag};
  return sliding;
}

/// Whether every window reaches the image. oneDNN's kernels are not reliable on others.
bool has_modest_padding(const vendor::Images& images) {
  return std::ranges::all_of(images.window.axes, [](const kernels::WindowAxis& axis) {
    const auto [least, most] = std::minmax({axis.pad_begin, pad_end_of(axis)});
    return least >= 0 && most < extent_of(axis);
  });
}

}  // namespace

Description describe(const vendor::BatchedGemm& product, bool choose_weights) {
  if (product.batch.rank() + 2 > DNNL_MAX_NDIMS) return {};
  const GemmShape& shape = product.shape;
  const vendor::Finish& finish = product.finish;
  const Sizes b_sizes = matrices(product.b_batch, shape.k, shape.n);
  Description description = {.plain_weights = dense(b_sizes, shape.transpose_b),
                             .takes_bias = finish.bias_shape == Shape{1, shape.n} &&
                                           finish.bias_scale == 1 && product.alpha == 1,
                             .left_over = finish};
  const Layout a = dense(matrices(product.a_batch, shape.m, shape.k), shape.transpose_a);
  const Layout b = weights_layout(b_sizes, description.plain_weights, choose_weights);
  const Layout bias = description.takes_bias ? dense({1, shape.n}) : Layout();
  const Layout c = dense(matrices(product.batch, shape.m, shape.n));
  const dnnl::primitive_attr attributes = take_finish(description, product.alpha);
  using Matmul = dnnl::matmul::primitive_desc;
#if DNNL_VERSION_MAJOR >= 3
  description.primitive = Matmul(cpu_engine(), a, b, bias, c, attributes, allow_empty);
#else
  description.primitive = Matmul({a, b, bias, c}, attributes, cpu_engine(), allow_empty);
#endif
  return description;
}

Description describe(const vendor::Convolution& convolution, bool choose_weights) {
  const auto& [images, filter, finish] = convolution;
  if (!has_modest_padding(images)) return {};
  const Sliding window = sliding_of(images, filter.input_channels, filter.output_channels);
  Sizes sizes = {filter.group_outputs(), filter.group_inputs()};
  if (filter.groups > 1) sizes.insert(sizes.begin(), filter.groups);
  sizes.insert(sizes.end(), window.kernel.begin(), window.kernel.end());
  Description description = {.plain_weights = dense(sizes),
                             .takes_bias = finish.bias_shape.has_value(),
                             .left_over = finish};
  const Layout weights = weights_layout(sizes, description.plain_weights, choose_weights);
  const Layout bias = description.takes_bias ? dense({filter.output_channels}) : Layout();
  const dnnl::primitive_attr attributes = take_finish(description, 1);
  using Forward = dnnl::convolution_forward::primitive_desc;
#if DNNL_VERSION_MAJOR >= 3
  description.primitive =
      Forward(cpu_engine(), inference, algorithm::convolution_direct, window.source, weights, bias,
              window.destination, window.strides, window.gaps, window.pads_begin, window.pads_end,
              attributes, allow_empty);
#else
  description.primitive =
      Forward({inference, algorithm::convolution_direct, window.source, weights, bias,
               window.destination, window.strides, window.gaps, window.pads_begin, window.pads_end},
              attributes, cpu_engine(), allow_empty);
#endif
  return description;
}

Description describe(const vendor::Pooling& pooling) {
  using Kind = kernels::Pooling::Kind;
  const bool counts_padding = pooling.kind == Kind::average_counting_padding;
  const auto differs_from_onnx = [&](const kernels::WindowAxis& axis) {
    return axis.dilation != 1 || (counts_padding && pad_end_of(axis) > axis.pad_end);
  };
  if (!has_modest_padding(pooling.images) ||
      std::ranges::any_of(pooling.images.window.axes, differs_from_onnx)) {
    return {};
  }
  const Sliding window = sliding_of(pooling.images, pooling.channels, pooling.channels);
  const algorithm average = counts_padding ? algorithm::pooling_avg_include_padding
                                           : algorithm::pooling_avg_exclude_padding;
  const algorithm function = pooling.kind == Kind::max ? algorithm::pooling_max : average;
  using Forward = dnnl::pooling_forward::primitive_desc;
#if DNNL_VERSION_MAJOR >= 3
  return {Forward(cpu_engine(), inference, function, window.source, window.destination,
                  window.strides, window.kernel, window.gaps, window.pads_begin, window.pads_end,
                  plain_attributes(), allow_empty)};
#else
  return {Forward({inference, function, window.source, window.destination, window.strides,
                   window.kernel, window.pads_begin, window.pads_end},
                  plain_attributes(), cpu_engine(), allow_empty)};
#endif
}

}  // namespace mi::onednn
