// Scores that are a weighted sum of the features.

#include "mi/core/arithmetic.h"
#include "mi/core/convert.h"
#include "mi/kernels/kernel_set.h"
#include "ml/scores.h"

namespace mi {
namespace {

constexpr int64_t scores_per_task = 2048;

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

/// Each row has `sums` weighted sums. They are its `columns` scores, or one of a pair of them.
void predict(Call& call, int64_t sums, int64_t columns, const Predictions& predictions) {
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
  const auto finish = [&](int64_t begin, int64_t end, std::span<double> room) {
    const std::span<double> scores = room.first((end - begin) * columns);
    if (sums == columns) {
      convert(DataType::float32, products + begin * sums, DataType::float64, scores.data(),
              std::ssize(scores));
    } else {
      for (int64_t row = 0; row < end - begin; ++row) {
        scores[2 * row] = products[begin + row];
        complete_pair(false, scores.subspan(2 * row, 2));
      }
    }
    predictions.store(begin, columns, scores);
  };
  const int64_t block = ceil_div(scores_per_task, columns);
  for_row_blocks(call, block, block * columns, finish);
}

Status infer_linear_regressor(Inference& node) {
  MI_TRY(infer_regressor(node, node.attributes().integer("targets")));
  return check_weights(node, node.attributes().integer("targets"));
}

Status regress_linearly(Call& call) {
  const int64_t targets = call.output(0).dim(1);
  const Predictions predictions(call, post_transform_of(call.attributes()));
  predict(call, targets, targets, predictions);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "LinearRegressor",
    .signature = "(x: T) -> (y: float32)",
    .types = "T: float32 +float64 +int32 +int64",
    .attributes = "coefficients: floats; intercepts: floats?; targets: int = 1; " MI_POST_TRANSFORM,
    .infer = infer_linear_regressor,
    .forward = regress_linearly,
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

Status classify_linearly(Call& call) {
  const auto& labels = call.prepared<Tensor>();
  const int64_t sums = count_sums(call.attributes(), labels.size());
  const Predictions predictions(call, post_transform_of(call.attributes()), labels);
  predict(call, sums, labels.size(), predictions);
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
    .forward = classify_linearly,
    .prepare = prepare_labels,
    // It sums a lone row in another order, so a batch may round otherwise.
    .traits = {.accepts_unknown = true, .batch = {.axis = batching::table_rows}},
});

}  // namespace
}  // namespace mi
