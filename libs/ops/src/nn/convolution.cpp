#include "channels_last.h"
#include "mi/kernels/for_each_tap.h"
#include "mi/kernels/strided_copy.h"
#include "mi/ops/kernel_form.h"
#include "mi/ops/window.h"
#include "nn/batch_rules.h"

namespace mi {
namespace {

Status check_groups(int64_t groups, const Dim& inputs, const Dim& outputs) {
  const auto divides = [&](const Dim& dim) {
    return !dim.is_number() || dim.number() % groups == 0;
  };
  if (groups >= 1 && divides(inputs) && divides(outputs)) return {};
  return invalid("{} groups do not divide {} input and {} output channels", groups, inputs,
                 outputs);
}

Status infer_conv(Inference& node) {
  const Dims& x = node.shape(0);
  const Dims& weight = node.shape(1);
  const int64_t groups = node.attributes().integer("group");
  if (x.size() < 3 || weight.size() != x.size() || !may_equal(x[1], weight[1] * groups)) {
    return invalid("a weight of {} in {} groups does not fit an input of {}", weight, groups, x);
  }
  MI_TRY(check_groups(groups, x[1], weight[0]));
  if (node.has_input(2) && !may_equal(node.shape(2), Dims{weight[0]})) {
    return invalid("a bias of {} does not fit a weight of {}", node.shape(2), weight);
  }
  const Dims kernel(weight.begin() + 2, weight.end());
  const std::span<const int64_t> declared = node.attributes().integers("kernel_shape");
  if (!declared.empty() && !may_equal(to_dims(declared), kernel)) {
    return invalid("\"kernel_shape\" is {}, but the weight is {}", to_dims(declared), weight);
  }

  Dims shape{x[0], weight[0]};
  if (const auto sizes = numbers_of(kernel)) {
    MI_ASSIGN(const Dims image, window_output(node.attributes(), std::span(x).subspan(2), *sizes));
    shape.insert(shape.end(), image.begin(), image.end());
  }
  while (shape.size() < x.size()) {
    shape.push_back(Dim::unknown());
  }
  node.set_flops(product(shape) * weight[1] * product(kernel) * 2);
  node.set_shape(0, std::move(shape));
  return {};
}

/// The kernels have no float64, so this sums each output by itself.
void convolve_doubles(Call& call, const kernels::Convolution& problem) {
  const kernels::Filter& filter = problem.filter;
  const int64_t input_pixels = problem.window.input_pixels();
  const int64_t output_pixels = problem.window.output_pixels();
  auto* y = call.output(0).mutable_data<double>();
  for (int64_t plane = 0; plane < problem.batch * filter.output_channels; ++plane) {
    const int64_t channel = plane % filter.output_channels;
    const int64_t first_input = plane / filter.group_outputs() * filter.group_inputs();
    const double* x = call.input(0).data<double>() + first_input * input_pixels;
    const double* weights =
        call.input(1).data<double>() + channel * filter.group_inputs() * filter.taps;
    for (int64_t pixel = 0; pixel < output_pixels; ++pixel) {
      double sum = call.has_input(2) ? call.input(2).data<double>()[channel] : 0;
      kernels::for_each_tap(problem.window, pixel, [&](int64_t tap, int64_t source) {
        for (int64_t input = 0; input < filter.group_inputs(); ++input) {
          sum += x[input * input_pixels + source] * weights[input * filter.taps + tap];
        }
      });
      *y++ = sum;
    }
  }
}

/// Swaps the last two axes of [batch][rows][columns].
void swap_axes(Call& call, int64_t batch, int64_t rows, int64_t columns, const float* from,
               float* to) {
  kernels::copy({.shape = {batch, columns, rows},
                 .element_size = sizeof(float),
                 .source = reinterpret_cast<const std::byte*>(from),
                 .source_strides = {rows * columns, 1, columns},
                 .destination = reinterpret_cast<std::byte*>(to),
                 .destination_strides = {rows * columns, rows, 1}},
                call.kernels(), call.pool());
}

/// Packs and changes layout at every call. `optimize` moves both out of the run, as ConvNHWC.
Status forward_conv(Call& call) {
  const Tensor& x = call.input(0);
  const Shape& weight = call.input(1).shape();
  Tensor& y = call.output(0);
  kernels::Convolution problem{
      .batch = x.dim(0),
      .window = window_of(call.attributes(), x.shape().dims().subspan(2), weight.dims().subspan(2),
                          y.shape().dims().subspan(2)),
      .filter = {x.dim(1), y.dim(1), call.attributes().integer("group"),
                 weight.product(2, x.rank())}};
  if (x.dtype() == DataType::float64) {
    convolve_doubles(call, problem);
    return {};
  }

  float* const input = call.scratch<float>(x.size()).data();
  float* const weights = call.scratch<float>(packed_size(problem.filter)).data();
  swap_axes(call, x.dim(0), x.dim(1), problem.window.input_pixels(), x.data<float>(), input);
  pack_filter(problem.filter, call.input(1).data<float>(), weights);
  problem.input = input;
  problem.weights = weights;
  problem.output = call.scratch<float>(y.size()).data();
  problem.epilogue.bias = call.input(2).data<float>();
  call.kernels().convolve(problem, call.resources());
  swap_axes(call, y.dim(0), problem.window.output_pixels(), y.dim(1), problem.output,
            y.mutable_data<float>());
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Conv",
    .signature = "(x: T, weight: T, bias: T?) -> (y: T)",
    .types = "T: float32 float64",
    .attributes = MI_WINDOW_ATTRIBUTES "kernel_shape: ints?",
    .infer = infer_conv,
    .forward = forward_conv,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

Status infer_conv_nhwc(Inference& node) {
  const Attributes& attributes = node.attributes();
  const Dims& x = node.shape(0);
  const std::span<const int64_t> kernel = attributes.integers("kernel_shape");
  const int64_t outputs = attributes.integer("output_channels");
  MI_ASSIGN(Dims shape, channels_last_output(node));

  const Dim depth =
      floor_div(x.back(), Dim(attributes.integer("group"))) * product(to_dims(kernel));
  if (x.back().is_number()) {
    const Dim weights = depth * outputs;
    const bool in_range =
        weights.is_number() && weights.number() >= 1 && weights.number() <= max_elements;
    if (!in_range ||
        !may_equal(node.shape(1), Dims{packed_size(filter_of(attributes, x.back().number()))})) {
      return invalid("a packed weight of {} does not fit an input of {}", node.shape(1), x);
    }
  }
  node.set_flops(product(shape) * depth * 2);
  return set_epilogue_shape(node, std::move(shape));
}

Status forward_conv_nhwc(Call& call) {
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  call.kernels().convolve({.batch = x.dim(0),
                           .window = channels_last_window(call),
                           .filter = filter_of(call.attributes(), x.dim(-1)),
                           .input = x.data<float>(),
                           .weights = call.input(1).data<float>(),
                           .output = y.mutable_data<float>(),
                           .epilogue = epilogue_of(call)},
                          call.resources());
  return {};
}

constexpr KernelForm convolution_form = {.window = WindowKind::convolution};

// activation(x * weight + bias + residual) on channels-last images, with a packed weight.
MI_REGISTER_OPERATOR({
    .name = "ConvNHWC",
    .signature = "(x: T, weight: T, bias: T?, residual: T?) -> (y: T)",
    .types = "T: float32",
    .attributes = MI_WINDOW_ATTRIBUTES
    "kernel_shape: ints; output_channels: int; " MI_ACTIVATION_ATTRIBUTES,
    .infer = infer_conv_nhwc,
    .forward = forward_conv_nhwc,
    .traits = {.overwrites = 3,
               .internal = true,
               .batch = {.axis = batching::convolution},
               .kernel_form = &convolution_form},
});

}  // namespace

Result<Dims> channels_last_output(const Inference& node) {
  const Attributes& attributes = node.attributes();
  const Dims& x = node.shape(0);
  const std::span<const int64_t> kernel = attributes.integers("kernel_shape");
  const int64_t outputs = attributes.integer("output_channels");
  if (x.size() < 3) return invalid("an input of {} has no spatial axis", x);
  MI_ASSIGN(Dims shape, window_output(attributes, std::span(x).subspan(1, x.size() - 2), kernel));
  MI_TRY(check_groups(attributes.integer("group"), x.back(), outputs));
  shape.insert(shape.begin(), x.front());
  shape.emplace_back(outputs);
  return shape;
}

kernels::Window channels_last_window(Call& call) {
  const std::span<const int64_t> kernel = call.attributes().integers("kernel_shape");
  return window_of(call.attributes(), call.input(0).shape().dims().subspan(1, kernel.size()),
                   kernel, call.output(0).shape().dims().subspan(1, kernel.size()));
}

}  // namespace mi
