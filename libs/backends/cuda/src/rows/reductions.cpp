// Reductions, global pooling, softmax, running sums, and the search for extremes.
#include <algorithm>

#include "arrays/operands.h"
#include "arrays/walks.h"
#include "elementwise/expression.h"
#include "rows/lines.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

using kernels::Binary;
using Before = ReductionJob::Before;
using After = ReductionJob::After;

struct Reduction {
  Binary fold;
  Before before = Before::nothing;
  After after = After::nothing;
  bool averages = false;
};

/// Takes a mean along neighbouring axes that channels follow. False for any other.
bool average_pixels(Step& step, AxisSet axes) {
  const Operand& x = step.node().input(0);
  int end = x.rank();
  while (end > 0 && !axes[end - 1]) {
    --end;
  }
  int first = end;
  while (first > 0 && axes[first - 1]) {
    --first;
  }
  const int64_t pixels = x.shape().product(first, end);
  const int64_t channels = x.shape().product(end, x.rank());
  if (x.dtype() != DataType::float32 || x.size() == 0 || x.size() > most_positions ||
      pixels != line_length(x.shape(), axes) || pixels > AveragingJob::most_pixels ||
      channels % AveragingJob::lanes != 0)
    return false;
  launch_averaging({step.read_floats(x), step.write_floats(step.node().output()),
                    static_cast<int32_t>(x.shape().product(0, first)), static_cast<int32_t>(pixels),
                    static_cast<int32_t>(channels)},
                   StepLauncher(step));
  return true;
}

Status lower_reduction(Step& step, const Reduction& how, AxisSet axes) {
  if (how.averages && average_pixels(step, axes)) return {};
  const Operand& x = step.node().input(0);
  MI_ASSIGN(const Element type, float32_or_integer(x.dtype()));
  if (how.after != After::nothing && type != Element::float32)
    return unsupported("its kernel does not take {}", x.dtype());
  ReductionJob job = {.x = step.read(x), .x_type = type};
  if (how.before == Before::exp) {
    job.fold = Binary::max;
    MI_ASSIGN(job.centres, reduce_to_scratch(step, job, x.shape(), axes));
  }
  job.y = step.write(step.node().output());
  job.y_type = type;
  job.before = how.before;
  job.fold = how.fold;
  job.after = how.after;
  job.divisor = how.averages ? static_cast<int32_t>(line_length(x.shape(), axes)) : 1;
  return reduce(step, job, x.shape(), axes);
}

template <Reduction how>
Status lower_listed_axes(Step& step) {
  const Node& node = step.node();
  MI_ASSIGN(const std::vector<int64_t> listed, known_integers(node.input(1)));
  AxisSet axes;
  if (listed.empty() && !node.attributes().flag("noop_with_empty_axes")) axes.set();
  for (const int64_t axis : listed) {
    axes.set(positive_axis(axis, node.input(0).rank()));
  }
  return lower_reduction(step, how, axes);
}

template <Reduction how>
constexpr Lowering reduction(std::string_view name) {
  return {.operators = name, .lower = lower_listed_axes<how>};
}

constexpr Reduction mean = {.fold = Binary::add, .averages = true};
constexpr Reduction log_sum_exp = {Binary::add, Before::exp, After::log};

MI_CUDA_LOWERING(reduction<Reduction{Binary::add}>("ReduceSum"));
MI_CUDA_LOWERING(reduction<Reduction{Binary::multiply}>("ReduceProd"));
MI_CUDA_LOWERING(reduction<Reduction{Binary::min}>("ReduceMin"));
MI_CUDA_LOWERING(reduction<Reduction{Binary::max}>("ReduceMax"));
MI_CUDA_LOWERING(reduction<mean>("ReduceMean"));
MI_CUDA_LOWERING(reduction<Reduction{Binary::add, Before::square}>("ReduceSumSquare"));
MI_CUDA_LOWERING(reduction<Reduction{Binary::add, Before::abs}>("ReduceL1"));
MI_CUDA_LOWERING(reduction<Reduction{Binary::add, Before::square, After::root}>("ReduceL2"));
MI_CUDA_LOWERING(reduction<Reduction{Binary::add, Before::nothing, After::log}>("ReduceLogSum"));
MI_CUDA_LOWERING(reduction<log_sum_exp>("ReduceLogSumExp"));

template <Reduction how>
Status lower_global_pool(Step& step) {
  return lower_reduction(step, how, axes_from(2));
}

MI_CUDA_LOWERING({.operators = "GlobalAveragePool", .lower = lower_global_pool<mean>});
MI_CUDA_LOWERING({.operators = "GlobalMaxPool",
                  .lower = lower_global_pool<Reduction{Binary::max}>});

template <bool gives_logarithms>
Status lower_softmax(Step& step) {
  const Node& node = step.node();
  MI_TRY(expect_float32(node));
  MI_ASSIGN(const Lines lines, lines_of(node.input(0).shape(), AxisSet().set(axis_of(node))));
  launch_softmax(
      {lines, step.read<float>(node.input(0)), step.write<float>(node.output()), gives_logarithms},
      StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "Softmax", .lower = lower_softmax<false>});
MI_CUDA_LOWERING({.operators = "LogSoftmax", .lower = lower_softmax<true>});

template <Binary fold>
Status lower_cumulation(Step& step) {
  const Node& node = step.node();
  const Operand& x = node.input(0);
  MI_ASSIGN(const Element type, float32_or_integer(x.dtype()));
  MI_ASSIGN(const std::vector<int64_t> listed, known_integers(node.input(1)));
  MI_ASSIGN(const int64_t axis, checked_axis(listed.at(0), x.rank()));
  MI_ASSIGN(const Lines lines, lines_of(x.shape(), AxisSet().set(axis)));
  launch_cumulation({lines, step.read(x), step.write(node.output()), type, fold,
                     node.attributes().flag("exclusive"), node.attributes().flag("reverse")},
                    StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.operators = "CumSum", .lower = lower_cumulation<Binary::add>});
MI_CUDA_LOWERING({.operators = "CumProd", .lower = lower_cumulation<Binary::multiply>});

/// Completes a job that has its outputs and its preferences.
Status lower_ranking(Step& step, RankingJob job) {
  const Operand& x = step.node().input(0);
  const int64_t axis = axis_of(step.node());
  MI_ASSIGN(job.type, float32_or_integer(x.dtype()));
  MI_ASSIGN(job.lines, lines_of(x.shape(), AxisSet().set(axis), job.count));
  job.x = step.read(x);
  job.result_stride = static_cast<int32_t>(around(x.shape(), axis)[2]);
  launch_ranking(job, StepLauncher(step));
  return {};
}

template <bool prefers_largest>
Status lower_arg_extreme(Step& step) {
  return lower_ranking(step, {.indices = step.write<int64_t>(step.node().output()),
                              .count = 1,
                              .prefers_largest = prefers_largest,
                              .prefers_nan = true,
                              .prefers_last = step.node().attributes().flag("select_last_index")});
}

Status lower_top_k(Step& step) {
  // The time grows with k times the length. Past this, the CPU's selection is quicker.
  constexpr int64_t most_reads_of_a_line = int64_t{1} << 24;
  const Node& node = step.node();
  const int64_t k = node.output().dim(axis_of(node));
  if (k * node.input(0).dim(axis_of(node)) > most_reads_of_a_line)
    return unsupported("k = {} is too large for its kernel", k);
  const bool prefers_largest = node.attributes().flag("largest");
  return lower_ranking(step, {.values = step.write(node.output(0)),
                              .indices = step.write<int64_t>(node.output(1)),
                              .count = static_cast<int32_t>(k),
                              .prefers_largest = prefers_largest,
                              .prefers_nan = prefers_largest});
}

MI_CUDA_LOWERING({.operators = "ArgMax", .lower = lower_arg_extreme<true>});
MI_CUDA_LOWERING({.operators = "ArgMin", .lower = lower_arg_extreme<false>});
MI_CUDA_LOWERING({.operators = "TopK", .lower = lower_top_k});

Status lower_dynamic_quantization(Step& step) {
  using Value = Expression::Value;
  const Node& node = step.node();
  const Operand& x = node.input(0);
  if (x.dtype() != DataType::float32) return unsupported("its kernel does not take {}", x.dtype());
  ReductionJob job = {.x = step.read(x), .fold = Binary::min};
  MI_ASSIGN(const float* least, reduce_to_scratch(step, job, x.shape(), axes_from(0)));
  job.fold = Binary::max;
  MI_ASSIGN(const float* most, reduce_to_scratch(step, job, x.shape(), axes_from(0)));

  const auto scale_and_zero_point = [&](Expression& expression) {
    const Value low = expression.input(least, {0}).with(Operation::min, 0);
    const Value high = expression.input(most, {0}).with(Operation::max, 0);
    const Value scale = select(is_equal(low, high), low.like(1), (high - low) / UINT8_MAX);
    return std::pair(scale, quantized(low * -1 / scale, low.like(0), DataType::uint8));
  };
  if (node.output(1) || node.output(2)) {
    Expression parameters({1});
    const auto [scale, zero_point] = scale_and_zero_point(parameters);
    if (node.output(1)) parameters.output(node.output(1), scale);
    if (node.output(2)) parameters.output(node.output(2), zero_point);
    MI_TRY(parameters.launch(step));
  }
  Expression bytes({x.size()});
  const auto [scale, zero_point] = scale_and_zero_point(bytes);
  bytes.output(node.output(), quantized(bytes.input(x, {1}) / scale,
                                        zero_point.cast(DataType::float32), DataType::uint8));
  return bytes.launch(step);
}

MI_CUDA_LOWERING({.operators = "DynamicQuantizeLinear", .lower = lower_dynamic_quantization});

}  // namespace
}  // namespace mi::cuda
