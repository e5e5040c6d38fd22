// Normalisation of ordinary rows is one kernel. Every other kind is reductions and an expression.
#include "rows/normalizations.h"

#include "arrays/operands.h"
#include "arrays/walks.h"
#include "elementwise/expression.h"
#include "mi/ops/activation.h"
#include "rows/lines.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

using kernels::Binary;
using Value = Expression::Value;

bool has_ordinary_rows(const Node& node) {
  const Operand& x = node.input(0);
  const int64_t length = row_length(node);
  const auto is_a_row = [&](const Operand& parameter) {
    return !parameter || (parameter.size() == length && is_tail_of(parameter, x.shape()));
  };
  return expect_float32(node).ok() && !node.output(1) && !node.output(2) && x.size() > 0 &&
         x.size() <= most_positions && length % NormalizationJob::lanes == 0 &&
         length <= NormalizationJob::longest_row && is_a_row(node.input(1)) &&
         is_a_row(node.input(2));
}

struct Standardization {
  AxisSet axes;
  float epsilon;
  bool subtracts_mean = true;
  /// Outputs for the statistics, which may be left out.
  const Operand& means = device::no_operand;
  const Operand& inverse_deviations = device::no_operand;
};

/// Launches the reductions of input 0, seen as the expression's shape, and gives it standardised.
Result<Value> standardized(Step& step, Expression& expression, const Standardization& how) {
  MI_TRY(expect_float32(step.node()));
  const Shape& shape = expression.shape();
  const Operand& x = step.node().input(0);
  const int64_t length = line_length(shape, how.axes);
  if (length == 0) return unsupported("its input is empty");
  const Shape strides = result_strides(shape, how.axes);
  const auto place_for = [&](const Operand& output) {
    return output ? step.write<float>(output) : step.scratch<float>(x.size() / length);
  };

  ReductionJob job = {.x = step.read(x), .divisor = static_cast<int32_t>(length)};
  Value centred = expression.input(x, shape.strides());
  if (how.subtracts_mean) {
    float* const means = place_for(how.means);
    job.y = means;
    MI_TRY(reduce(step, job, shape, how.axes));
    job.centres = means;
    centred = centred - expression.input(means, strides);
  }
  float* const factors = place_for(how.inverse_deviations);
  job.y = factors;
  job.before = ReductionJob::Before::square;
  job.after = ReductionJob::After::inverse_root;
  job.epsilon = how.epsilon;
  MI_TRY(reduce(step, job, shape, how.axes));
  return centred * expression.input(factors, strides);
}

Status finish(Step& step, Expression& expression, Value y) {
  expression.output(step.node().output(), y);
  return expression.launch(step);
}

Status lower_rows(Step& step) {
  const Node& node = step.node();
  if (has_ordinary_rows(node)) {
    NormalizationJob job = normalization_job(step, node);
    job.addends[job.addend_count++] = {read_rows(step, node.input(0)), Divisor::of(job.rows)};
    launch_normalization(job, StepLauncher(step));
    return {};
  }
  const bool centres = subtracts_mean(node);
  Expression expression(node.input(0).shape());
  MI_ASSIGN(Value y, standardized(step, expression,
                                  {axes_from(axis_of(node)), node.attributes().real("epsilon"),
                                   centres, node.output(1), node.output(centres ? 2 : 1)}));
  y = y * expression.input(node.input(1));
  return finish(step, expression, node.input(2) ? y + expression.input(node.input(2)) : y);
}

MI_CUDA_LOWERING({.operators = "LayerNormalization RMSNormalization", .lower = lower_rows});

Status lower_groups(Step& step) {
  const Node& node = step.node();
  const Shape planes = around(node.input(0).shape(), 1);
  const Attributes& attributes = node.attributes();
  const int64_t groups =
      attributes.has("num_groups") ? attributes.integer("num_groups") : planes[1];
  const int64_t members = planes[1] / groups;
  Expression expression({planes[0], groups, members, planes[2]});
  MI_ASSIGN(const Value y,
            standardized(step, expression, {axes_from(2), attributes.real("epsilon")}));
  const Shape channels = {0, members, 1, 0};
  const Value scaled = y * expression.input(node.input(1), channels);
  return finish(step, expression, scaled + expression.input(node.input(2), channels));
}

MI_CUDA_LOWERING({.operators = "GroupNormalization InstanceNormalization", .lower = lower_groups});

Status lower_channels_last_groups(Step& step) {
  const Node& node = step.node();
  const Operand& x = node.input(0);
  const int64_t groups = node.attributes().integer("num_groups");
  const int64_t members = x.dim(-1) / groups;
  Expression expression({x.dim(0), x.shape().product(1, x.rank() - 1), groups, members});
  MI_ASSIGN(Value y, standardized(step, expression,
                                  {AxisSet().set(1).set(3), node.attributes().real("epsilon")}));
  const Shape channels = {0, 0, members, 1};
  y = y * expression.input(node.input(1), channels) + expression.input(node.input(2), channels);
  if (node.input(3)) y = y + expression.input(node.input(3), expression.shape().strides());
  return finish(step, expression, y.activate(fused_activation(node.attributes())));
}

MI_CUDA_LOWERING({.operators = "GroupNormalizationNHWC", .lower = lower_channels_last_groups});

Status lower_mean_variance(Step& step) {
  // ONNX adds 1e-9 to the deviation, so that equal elements give zeros.
  constexpr float epsilon = 1e-9F * 1e-9F;
  const Operand& x = step.node().input(0);
  AxisSet axes;
  for (const int64_t axis : step.node().attributes().integers("axes")) {
    axes.set(positive_axis(axis, x.rank()));
  }
  Expression expression(x.shape());
  MI_ASSIGN(const Value y, standardized(step, expression, {axes.any() ? axes : ~axes, epsilon}));
  return finish(step, expression, y);
}

MI_CUDA_LOWERING({.operators = "MeanVarianceNormalization", .lower = lower_mean_variance});

Status lower_lp_normalization(Step& step) {
  const Node& node = step.node();
  const Operand& x = node.input(0);
  MI_TRY(expect_float32(node));
  const AxisSet axes = AxisSet().set(axis_of(node));
  ReductionJob job = {.x = step.read(x), .before = ReductionJob::Before::abs, .fold = Binary::add};
  if (node.attributes().integer("p") == 2) {
    job.before = ReductionJob::Before::square;
    job.after = ReductionJob::After::root;
  }
  MI_ASSIGN(const float* norms, reduce_to_scratch(step, job, x.shape(), axes));
  Expression expression(x.shape());
  const Value norm = expression.input(norms, result_strides(x.shape(), axes));
  return finish(step, expression, select(is_equal(norm, 0), norm, expression.input(x) / norm));
}

MI_CUDA_LOWERING({.operators = "LpNormalization", .lower = lower_lp_normalization});

}  // namespace

bool is_tail_of(const Operand& operand, const Shape& shape) {
  int axis = shape.rank();
  int64_t size = 1;
  while (size < operand.size()) {
    size *= shape[--axis];
    if (operand.dim(axis - shape.rank()) != shape[axis]) return false;
  }
  return true;
}

device::Floats read_rows(Step& step, const Operand& input) {
  // Asking for it plainly keeps it float32.
  if (is_read_after(input, step.nodes())) step.read(input);
  return step.read_floats(input);
}

bool subtracts_mean(const Node& node) { return node.op->name == "LayerNormalization"; }

int64_t row_length(const Node& node) {
  return node.input(0).shape().product(axis_of(node), node.input(0).rank());
}

bool normalizes_rows_of(const Node& norm, const Operand& input) {
  const auto is_input = [&](size_t slot) {
    return norm.input(slot) && norm.input(slot).elements == input.elements;
  };
  return (subtracts_mean(norm) || norm.op->name == "RMSNormalization") && is_input(0) &&
         !is_input(1) && !is_input(2) && has_ordinary_rows(norm);
}

NormalizationJob normalization_job(Step& step, const Node& node) {
  const int64_t length = row_length(node);
  return {.scale = step.read<float>(node.input(1)),
          .bias = step.read<float>(node.input(2)),
          .y = step.write_floats(node.output()),
          .rows = static_cast<int32_t>(node.output().size() / length),
          .length = static_cast<int32_t>(length),
          .epsilon = node.attributes().real("epsilon"),
          .subtracts_mean = subtracts_mean(node),
          .has_constant_parameters =
              node.input(1).is_weight && (!node.input(2) || node.input(2).is_weight)};
}

}  // namespace mi::cuda
