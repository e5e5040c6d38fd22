#include "ml/scores.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "mi/core/arithmetic.h"
#include "mi/core/convert.h"

namespace mi {
namespace {

/// The inverse of the standard normal distribution function.
double probit(double probability) {
  const double tail = std::min(probability, 1 - probability);
  if (!(tail >= 0)) return std::numeric_limits<double>::quiet_NaN();
  if (tail == 0) return std::copysign(std::numeric_limits<double>::infinity(), probability - 0.5);
  // Newton's method on the logarithm of the tail's area, which is concave, so that it converges
  // from this upper bound without overshooting.
  double x = std::sqrt(-2 * std::log(2 * tail));
  for (int step = 0; step < 6; ++step) {
    const double area = std::erfc(x / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x += std::log(area / tail) * area / density;
  }
  return probability < 0.5 ? -x : x;
}

void softmax(std::span<double> scores, bool skips_zeros) {
  const auto is_skipped = [=](double score) { return skips_zeros && std::abs(score) <= 1e-7; };
  double highest = std::numeric_limits<double>::lowest();
  for (const double score : scores) {
    if (!is_skipped(score)) highest = std::max(highest, score);
  }
  double sum = 0;
  for (double& score : scores) {
    score = is_skipped(score) ? 0 : std::exp(score - highest);
    sum += score;
  }
  for (double& score : scores) {
    score = sum == 0 ? 0 : score / sum;
  }
}

}  // namespace

PostTransform post_transform_of(const Attributes& attributes) {
  constexpr std::string_view names[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(std::ranges::find(names, attributes.text("post_transform")) -
                                    names);
}

void apply(PostTransform transform, std::span<double> scores) {
  if (transform == PostTransform::softmax || transform == PostTransform::softmax_zero) {
    softmax(scores, transform == PostTransform::softmax_zero);
  } else if (transform != PostTransform::none) {
    for (double& score : scores) {
      score = transform == PostTransform::probit ? probit(score) : 1 / (1 + std::exp(-score));
    }
  }
}

void complete_pair(bool is_probability, std::span<double> scores) {
  // Rounded first, so that weights which were meant to add up to a half are a tie.
  scores[1] = static_cast<float>(scores[0]);
  scores[0] = is_probability ? 1 - scores[1] : -scores[1];
}

int64_t best_class(std::span<const double> scores) {
  const auto as_float = [](double score) { return static_cast<float>(score); };
  return std::ranges::max_element(scores, {}, as_float) - scores.begin();
}

Result<List> labels_of(const Attributes& attributes) {
  const char* numbers =
      attributes.has("classlabels_ints") ? "classlabels_ints" : "classlabels_int64s";
  return List::of(attributes, {"classlabels_strings", numbers});
}

Result<Prepared> prepare_labels(const Preparation& node) {
  MI_ASSIGN(const List labels, labels_of(node.attributes));
  return std::make_shared<Tensor>(labels.copy());
}

Result<Dim> count_rows(const Inference& node) {
  if (!node.type(0).shape) return Dim::unknown();
  if (node.rank(0) == 1 || node.rank(0) == 2) return node.rank(0) == 1 ? 1 : node.dim(0, 0);
  return invalid("the input must be a row or a table, but has shape {}", node.shape(0));
}

Status infer_regressor(Inference& node, int64_t columns) {
  if (columns < 1 || columns > std::numeric_limits<int32_t>::max()) {
    return invalid("it cannot have {} targets", columns);
  }
  MI_ASSIGN(const Dim rows, count_rows(node));
  node.set_shape(0, {rows, columns});
  return {};
}

Status infer_classifier(Inference& node, const List& labels, int64_t columns) {
  MI_ASSIGN(const Dim rows, count_rows(node));
  node.set_type(0, {labels.dtype(), Dims{rows}});
  node.set_shape(1, {rows, columns});
  return {};
}

Predictions::Predictions(Call& call, PostTransform transform, const Tensor& labels)
    : transform_(transform) {
  const size_t score_slot = labels.defined() ? 1 : 0;
  if (call.has_output(score_slot)) score_output_ = &call.output(score_slot);
  if (labels.defined() && call.has_output(0)) {
    // Labels that are strings are borrowed by the output.
    labels_ = labels.dtype() == DataType::string ? call.keep(labels) : &labels;
    label_output_ = &call.output(0);
  }
}

void Predictions::store(int64_t row, std::span<double> scores, int64_t winner) const {
  if (label_output_ != nullptr) copy_element(*labels_, winner, *label_output_, row);
  if (score_output_ == nullptr) return;
  apply(transform_, scores);
  const DataType dtype = score_output_->dtype();
  convert(DataType::float64, scores.data(), dtype,
          score_output_->mutable_data() + row * std::ssize(scores) * size_of(dtype),
          std::ssize(scores));
}

void for_row_blocks(Call& call, int64_t block, int64_t scratch_size,
                    FunctionRef<void(int64_t begin, int64_t end, std::span<double>)> body) {
  const int64_t rows = count_rows(call.input(0));
  // Whole cache lines, so that workers do not write to the same one.
  const int64_t stride = round_up(scratch_size, buffer_alignment / sizeof(double));
  const std::span<double> scratch = call.scratch<double>(call.pool().size() * stride);
  call.pool().for_each(ceil_div(rows, block), [&](int64_t task, int worker) {
    body(task * block, std::min(rows, (task + 1) * block),
         scratch.subspan(worker * stride, scratch_size));
  });
}

}  // namespace mi
