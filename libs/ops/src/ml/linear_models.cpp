// Scores that are a weighted sum of the features.

#include <algorithm>

#include "mi/kernels/kernel_set.h"
#include "ml/scores.h"

namespace mi {
namespace {

constexpr int64_t rows_per_task = 1024;

Status check_weights(const Inference& node, int64_t sums) {
  const int64_t weights = std::ssize(node.attributes().reals("coefficients"));
  const int64_t intercepts = std::ssize(node.attributes().reals("intercepts"));
  if (intercepts != 0 && intercepts != sums) {
    return invalid("it has {} intercepts for {} scores", intercepts, sums);
  }
  if (!node.type(0).shape || may_equal(node.dim(0, -1) * sums, weights)) return {};
  return invalid("it has {} coefficients for {} scores, which does not fit {} features", weights,
                 sums, node.dim(0, -1));
}

/// Calls `finish` with each row's `sums` scores, in a list with room for at least two.
void score_rows(Call& call, int64_t sums,
                FunctionRef<void(int64_t row, std::span<double>)> finish) {
  const Tensor& x = call.input(0);
  const std::span<const float> intercepts = call.attributes().reals("intercepts");
  const int64_t features = x.dim(-1);
  float* products = call.scratch<float>(count_rows(x) * sums).data();
  call.kernels().gemm(
      {.m = count_rows(x),
       .n = sums,
       .k = features,
       .a = {x.data<float>(), features},
       .b = {call.attributes().reals("coefficients").data(), features, kernels::Layout::transposed},
       .c = products,
       .c_stride = sums,
       .epilogue = {.bias = intercepts.empty() ? nullptr : intercepts.data()}},
      call.resources());
  for_row_blocks(call, rows_per_task, std::max<int64_t>(sums, 2),
                 [&](int64_t begin, int64_t end, std::span<double> scores) {
                   for (int64_t row = begin; row < end; ++row) {
                     std::copy_n(products + row * sums, sums, scores.begin());
                     finish(row, scores);
                   }
                 });
}

Status infer_linear_regressor(Inference& node) {
  MI_TRY(infer_regressor(node, node.attributes().integer("targets")));
  return check_weights(node, node.attributes().integer("targets"));
}

Status regress(Call& call) {
  const int64_t targets = call.output(0).dim(1);
  const Predictions predictions(call, post_transform_of(call.attributes()));
  score_rows(call, targets, [&](int64_t row, std::span<double> scores) {
    predictions.store(row, scores.first(targets));
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "LinearRegressor",
    .signature = "(x: T) -> (y: float32)",
    .types = "T: float32 +float64 +int32 +int64",
    .attributes = "coefficients: floats; intercepts: floats?; targets: int = 1; " MI_POST_TRANSFORM,
    .infer = infer_linear_regressor,
    .forward = regress,
    // It sums a lone row in another order, so a batch may round otherwise.
    .traits = {.batch = {.axis = batching::table_rows}},
});

/// Two classes may share one sum, which favours the second when it is positive.
int64_t count_sums(const Attributes& attributes, int64_t classes) {
  return classes == 2 && attributes.reals("intercepts").size() == 1 ? 1 : classes;
}

Status infer_linear_classifier(Inference& node) {
  MI_ASSIGN(const List labels, labels_of(node.attributes()));
  MI_TRY(infer_classifier(node, labels, labels.size()));
  return check_weights(node, count_sums(node.attributes(), labels.size()));
}

Status classify(Call& call) {
  const auto& labels = call.prepared<Tensor>();
  const int64_t sums = count_sums(call.attributes(), labels.size());
  const Predictions predictions(call, post_transform_of(call.attributes()), labels);
  score_rows(call, sums, [&](int64_t row, std::span<double> room) {
    const std::span<double> scores = room.first(labels.size());
    if (sums < labels.size()) complete_pair(false, scores);
    predictions.store(row, scores, best_class(scores));
  });
  return {};
}

// multi_class records how the model was trained, and changes nothing.
MI_REGISTER_OPERATOR({
    .name = "LinearClassifier",
    .signature = "(x: T) -> (label: tensor?, scores: float32?)",
    .types = "T: float32 +float64 +int32 +int64",
    .attributes = "coefficients: floats; intercepts: floats?; classlabels_strings: strings?; "
                  "classlabels_ints: ints?; multi_class: int = 0; " MI_POST_TRANSFORM,
    .infer = infer_linear_classifier,
    .forward = classify,
    .prepare = prepare_labels,
    // It sums a lone row in another order, so a batch may round otherwise.
    .traits = {.accepts_unknown = true, .batch = {.axis = batching::table_rows}},
});

}  // namespace
}  // namespace mi
