// Depthwise convolution, pooling, and LRN, which pools squares across channels.
#include "mi/cuda/windows.h"

#include <algorithm>
#include <cmath>

#include "arrays/operands.h"
#include "arrays/walks.h"
#include "elementwise/expression.h"
#include "mi/ops/activation.h"
#include "mi/ops/quantization.h"
#include "mi/ops/window.h"
#include "rows/normalizations.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

using Kind = WindowJob::Kind;

Status set_window(WindowJob& job, const kernels::Window& window) {
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const kernels::WindowAxis& axis = window.axes[i];
    MI_TRY(check_positions(axis.input + axis.pad_begin + axis.pad_end + axis.dilation +
                           axis.stride * 4));
    const auto narrow = [](int64_t size) { return static_cast<int32_t>(size); };
    job.axes[i] = {narrow(axis.input),  Divisor::of(axis.output), narrow(axis.kernel),
                   narrow(axis.stride), narrow(axis.dilation),    narrow(axis.pad_begin),
                   narrow(axis.pad_end)};
  }
  return {};
}

/// All but its `y`. An image that has its channels first is as many images of one channel.
Result<WindowJob> job_for(Step& step, Kind kind, bool has_channels_last) {
  const Node& node = step.node();
  const Operand& x = node.input(0);
  const Operand& y = node.output();
  if (x.dtype() != DataType::float32 && x.dtype() != DataType::uint8)
    return unsupported("its kernel does not take {}", x.dtype());
  MI_TRY(check_positions(std::max(x.size(), y.size())));
  WindowJob job = {.kind = kind,
                   .batch = static_cast<int32_t>(x.shape().product(0, has_channels_last ? 1 : 2)),
                   .channels = static_cast<int32_t>(has_channels_last ? x.dim(-1) : 1),
                   .x = step.read_floats(x),
                   .has_bytes = x.dtype() == DataType::uint8,
                   .x_bytes = {1, 0},
                   .y_bytes = {1, 0},
                   .multiprocessors = step.device().multiprocessors};
  const std::span<const int64_t> kernel = node.attributes().integers("kernel_shape");
  const auto image = [&](const Operand& operand) {
    return operand.shape().dims().subspan(has_channels_last ? 1 : 2, kernel.size());
  };
  MI_TRY(set_window(job, window_of(node.attributes(), image(x), kernel, image(y))));
  return job;
}

Status launch(Step& step, WindowJob job) {
  job.y = step.write_floats(step.node().output());
  launch_windows(job, StepLauncher(step));
  return {};
}

template <bool averages, bool has_channels_last>
Status lower_pooling(Step& step) {
  if (step.node().output(1)) return unsupported("its kernel gives no indices");
  const bool counts_padding = step.node().attributes().flag("count_include_pad");
  const Kind average = counts_padding ? Kind::average_counting_padding : Kind::average;
  MI_ASSIGN(const WindowJob job, job_for(step, averages ? average : Kind::max, has_channels_last));
  return launch(step, job);
}

MI_CUDA_LOWERING({.operators = "MaxPool", .lower = lower_pooling<false, false>});
MI_CUDA_LOWERING({.operators = "AveragePool", .lower = lower_pooling<true, false>});
MI_CUDA_LOWERING({.operators = "MaxPoolNHWC MaxPoolBytes", .lower = lower_pooling<false, true>});
MI_CUDA_LOWERING({.operators = "AveragePoolNHWC", .lower = lower_pooling<true, true>});

WindowJob::Bytes bytes_of(const Attributes& attributes, std::string_view role) {
  const kernels::Quantization how = *quantization_of(attributes, role);
  return {how.scale, static_cast<float>(how.zero_point)};
}

bool are_ordinary(const Operand& weights, const Operand& bias) {
  if (!weights.is_weight || (bias && !bias.is_weight) || weights.contents() == nullptr)
    return false;
  return std::ranges::all_of(weights.contents()->values<float>(),
                             [](float x) { return std::isfinite(x); });
}

Result<WindowJob> depthwise_job(Step& step) {
  const Node& node = step.node();
  const Attributes& attributes = node.attributes();
  if (!filter_of(attributes, node.input(0).dim(-1)).is_depthwise())
    return unsupported("it is not depthwise");
  MI_ASSIGN(WindowJob job, job_for(step, Kind::depthwise, true));
  if (job.has_bytes) {
    job.x_bytes = bytes_of(attributes, "input");
    job.y_bytes = bytes_of(attributes, "output");
  }
  job.weights = step.read<float>(node.input(1));
  job.bias = step.read<float>(node.input(2));
  job.residual = step.read_floats(node.input(3));
  job.activation = fused_activation(attributes);
  job.has_ordinary_weights = are_ordinary(node.input(1), node.input(2));
  return job;
}

Status lower_depthwise(Step& step) {
  MI_ASSIGN(const WindowJob job, depthwise_job(step));
  return launch(step, job);
}

MI_CUDA_LOWERING({.operators = "ConvNHWC DepthwiseBytes", .lower = lower_depthwise});

size_t match_depthwise_and_norm(Row row) {
  if (row.size() < 2 || row[0].op->name != "ConvNHWC") return 0;
  const Operand& sums = row[0].output();
  const bool fits = normalizes_rows_of(row[1], sums) && row_length(row[1]) == sums.dim(-1) &&
                    !is_read_after(sums, row.first(2));
  return fits ? 2 : 0;
}

Status lower_depthwise_and_norm(Step& step) {
  MI_ASSIGN(const WindowJob job, depthwise_job(step));
  if (launch_normalized_windows(job, normalization_job(step, step.nodes()[1]),
                                step.device().shared_bytes, StepLauncher(step)))
    return {};
  return unsupported("one launch does not suit its sizes");
}

MI_CUDA_LOWERING({.match = match_depthwise_and_norm, .lower = lower_depthwise_and_norm});

Status lower_local_response(Step& step) {
  const Node& node = step.node();
  const Attributes& attributes = node.attributes();
  const Operand& x = node.input(0);
  MI_TRY(expect_float32(node));
  // The output holds the squares until the last launch.
  Expression squares({x.size()});
  squares.output(node.output(), squares.input(x, {1}) * squares.input(x, {1}));
  MI_TRY(squares.launch(step));

  const Shape planes = around(x.shape(), 1);
  const int64_t size = attributes.integer("size");
  auto* const means = step.scratch<float>(x.size());
  WindowJob job = {.kind = Kind::average_counting_padding,
                   .batch = static_cast<int32_t>(planes[0]),
                   .channels = static_cast<int32_t>(planes[2]),
                   .x = {step.write(node.output())},
                   .y = {means}};
  kernels::Window window;
  window.axes[2] = {planes[1], planes[1], size, 1, 1, (size - 1) / 2, size / 2};
  MI_TRY(set_window(job, window));
  launch_windows(job, StepLauncher(step));

  Expression result({x.size()});
  const auto base = result.input(means, {1}) * attributes.real("alpha") + attributes.real("bias");
  const auto divisor = base.with(Operation::power, attributes.real("beta"));
  result.output(node.output(), result.input(x, {1}) / divisor);
  return result.launch(step);
}

MI_CUDA_LOWERING({.operators = "LRN", .lower = lower_local_response});

}  // namespace
}  // namespace mi::cuda
