// The distance from each row of one table to each row of another, as skl2onnx writes it for nearest
// neighbours and Gaussian processes. It sums the squares of differences: expanding them into a
// matrix product would lose the distances of near points that are far from the origin.

#include <algorithm>
#include <array>
#include <cmath>

#include "mi/core/arithmetic.h"
#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"
#include "nn/checks.h"

namespace mi {
namespace {

/// How many rows of B are measured side by side.
constexpr int64_t lanes = 32;
/// How many rows of A share one transposition of those.
constexpr int64_t task_rows = 256;

/// `columns` has `lanes` entries for each feature.
template <class T>
std::array<T, lanes> squared_distances(std::span<const T> point, const T* columns) {
  std::array<T, lanes> sums{};
  for (const T feature : point) {
    for (int64_t lane = 0; lane < lanes; ++lane) {
      sums[lane] += (feature - columns[lane]) * (feature - columns[lane]);
    }
    columns += lanes;
  }
  return sums;
}

template <class T>
Status measure(Call& call) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const int64_t features = a.dim(1);
  const int64_t groups = ceil_div(b.dim(0), lanes);
  const bool takes_roots = call.attributes().text("metric") == "euclidean";
  const auto measure_group = [&](int64_t task, const Arithmetic& math) {
    const int64_t first = task % groups * lanes;
    const int64_t count = std::min(lanes, b.dim(0) - first);
    T* const columns = math.scratch<T>(features * lanes);
    if (count < lanes) std::fill_n(columns, features * lanes, 0);
    math.transpose(count, features, b.data<T>() + first * features, features, columns, lanes);
    const int64_t begin = task / groups * task_rows;
    for (int64_t row = begin; row < std::min(begin + task_rows, a.dim(0)); ++row) {
      const auto sums = squared_distances(a.values<T>().subspan(row * features, features), columns);
      T* const y = call.output(0).mutable_data<T>() + row * b.dim(0) + first;
      std::transform(sums.begin(), sums.begin() + count, y,
                     [=](T sum) { return takes_roots ? std::sqrt(sum) : sum; });
    }
  };
  Arithmetic(call).for_each_task(groups * ceil_div(a.dim(0), task_rows),
                                 std::min(task_rows, a.dim(0)) * features * lanes, measure_group);
  return {};
}

Status infer_distances(Inference& node) {
  const std::string_view metric = node.attributes().text("metric");
  if (metric != "sqeuclidean" && metric != "euclidean") {
    return unsupported("the metric \"{}\" is not supported, only sqeuclidean and euclidean",
                       metric);
  }
  MI_TRY(expect_rank(node, 0, "A", 2));
  MI_TRY(expect_rank(node, 1, "B", 2));
  MI_TRY(expect_shape(node, 1, "B", {node.dim(1, 0), node.dim(0, 1)}));
  node.set_shape(0, {node.dim(0, 0), node.dim(1, 0)});
  node.set_flops(product(node.shape(0)) * node.dim(1, 0) * 3);
  return {};
}

bool has_records_first(const batching::Question& node) { return node.input == 0; }

batching::Answer distances_batch_axis(const batching::Question& node) {
  return batching::answer_if(node.axis == 0, static_cast<int64_t>(node.input));
}

MI_REGISTER_OPERATOR({
    .name = "com.microsoft.CDist",
    .signature = "(a: T, b: T) -> (distances: T)",
    .types = float_types,
    .attributes = "metric: string = sqeuclidean",
    .infer = infer_distances,
    .forward = by_precision<measure<float>, measure<double>>,
    .traits = {.batch = {.axis = distances_batch_axis, .keeps_bits = has_records_first}},
});

}  // namespace
}  // namespace mi
