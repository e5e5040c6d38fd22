#include "ml/scores.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "elementwise/elementary.h"
#include "mi/core/arithmetic.h"
#include "mi/core/convert.h"
#include "mi/core/vectorized.h"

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

void softmax(std::span<double> scores, int64_t columns, bool skips_zeros) {
  constexpr double nothing = -std::numeric_limits<double>::infinity();
  if (skips_zeros) {
    std::ranges::replace_if(
        scores, [](double score) { return std::abs(score) <= 1e-7; }, nothing);
  }
  for (size_t first = 0; first < scores.size(); first += columns) {
    const std::span<double> row = scores.subspan(first, columns);
    double highest = std::numeric_limits<double>::lowest();
    for (const double score : row) {
      highest = std::max(highest, score);
    }
    for (double& score : row) {
      score -= highest;
    }
  }
  apply(Elementary::exp, scores.data(), scores.data(), std::ssize(scores));
  for (size_t first = 0; first < scores.size(); first += columns) {
    const std::span<double> row = scores.subspan(first, columns);
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    const double factor = sum == 0 ? 0 : 1 / sum;
    for (double& score : row) {
      score *= factor;
    }
  }
}

constexpr int64_t rows_at_once = 64;

/// For each row, the first of its highest scores as floats. Each lane of a vector takes a row.
std::array<int32_t, rows_at_once> best_classes(const double* scores, int64_t rows,
                                               int64_t columns) {
  return vectorized([=] {
    std::array<int32_t, rows_at_once> best{};
    std::array<float, rows_at_once> highest{};
    for (int32_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row) {
        const auto score = static_cast<float>(scores[row * columns + column]);
        const bool wins = (column == 0) | (score > highest[row]);
        best[row] = blend(wins, column, best[row]);
        highest[row] = blend(wins, score, highest[row]);
      }
    }
    return best;
  });
}

void transform(PostTransform how, std::span<double> scores, int64_t columns) {
  switch (how) {
    case PostTransform::none: return;
    case PostTransform::softmax: return softmax(scores, columns, false);
    case PostTransform::softmax_zero: return softmax(scores, columns, true);
    case PostTransform::logistic:
      return apply(Elementary::sigmoid, scores.data(), scores.data(), std::ssize(scores));
    case PostTransform::probit: std::ranges::transform(scores, scores.begin(), probit);
  }
}

}  // namespace

PostTransform post_transform_of(const Attributes& attributes) {
  constexpr std::string_view names[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(std::ranges::find(names, attributes.text("post_transform")) -
                                    names);
}

void complete_pair(bool is_probability, std::span<double> scores) {
  // Rounded first, so that weights which were meant to add up to a half are a tie.
  scores[1] = static_cast<float>(scores[0]);
  scores[0] = is_probability ? 1 - scores[1] : -scores[1];
}

int64_t best_class(std::span<const double> scores) {
  return best_classes(scores.data(), 1, std::ssize(scores))[0];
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

void Predictions::store_scores(int64_t first_row, int64_t columns, std::span<double> scores) const {
  if (score_output_ == nullptr) return;
  transform(transform_, scores, columns);
  const DataType dtype = score_output_->dtype();
  convert(DataType::float64, scores.data(), dtype,
          score_output_->mutable_data() + first_row * columns * size_of(dtype), std::ssize(scores));
}

void Predictions::store_label(int64_t row, int64_t winner) const {
  if (label_output_ == nullptr) return;
  if (labels_->dtype() != DataType::int64)
    return copy_element(*labels_, winner, *label_output_, row);
  label_output_->mutable_data<int64_t>()[row] = labels_->data<int64_t>()[winner];
}

void Predictions::store(int64_t first_row, int64_t columns, std::span<double> scores) const {
  const int64_t rows = label_output_ != nullptr ? std::ssize(scores) / columns : 0;
  for (int64_t first = 0; first < rows; first += rows_at_once) {
    const int64_t count = std::min(rows_at_once, rows - first);
    const auto winners = best_classes(scores.data() + first * columns, count, columns);
    for (int64_t row = 0; row < count; ++row) {
      store_label(first_row + first + row, winners[row]);
    }
  }
  store_scores(first_row, columns, scores);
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
