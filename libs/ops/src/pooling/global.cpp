// Pooling of each whole plane to one number.

#include <algorithm>
#include <cmath>

#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"
#include "nn/checks.h"

namespace mi {
namespace {

template <class T, class Fold>
Status fold_planes(Call& call, const Fold& fold) {
  const Tensor& x = call.input(0);
  const int64_t pixels = x.shape().product(2, x.rank());
  const std::span<T> y = call.output(0).mutable_values<T>();
  const Arithmetic math(call);
  call.pool().for_ranges(std::ssize(y), pixels, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      y[plane] = fold(math, x.data<T>() + plane * pixels, pixels);
    }
  });
  return {};
}

template <class T>
Status global_average_pool(Call& call) {
  return fold_planes<T>(call, [](const Arithmetic& math, const T* plane, int64_t pixels) {
    return math.sum(plane, pixels) / pixels;
  });
}

template <class T>
Status global_max_pool(Call& call) {
  return fold_planes<T>(call, [](const Arithmetic& math, const T* plane, int64_t pixels) {
    return math.largest(plane, pixels);
  });
}

template <class T>
Status global_lp_pool(Call& call) {
  const double p = call.attributes().integer("p");
  return fold_planes<T>(call, [p](const Arithmetic&, const T* plane, int64_t pixels) {
    double total = 0;
    for (const double value : std::span(plane, pixels)) {
      total += p == 2 ? value * value : std::pow(std::abs(value), p);
    }
    return std::pow(total, 1 / p);
  });
}

Status infer_global_pool(Inference& node) {
  MI_TRY(expect_rank(node, 0, "the input", 2, max_rank));
  if (node.attributes().has("p") && node.attributes().integer("p") < 1) {
    return invalid("p must be positive");
  }
  node.set_shape(0, image_shape(node.dim(0, 0), node.dim(0, 1), Dims(node.rank(0) - 2, 1)));
  node.set_flops(product(node.shape(0)));
  return {};
}

constexpr Operator global_pool(std::string_view name, Forward forward,
                               std::string_view attributes = "") {
  return {
      .name = name,
      .signature = "(x: T) -> (y: T)",
      .types = float_types,
      .attributes = attributes,
      .infer = infer_global_pool,
      .forward = forward,
      .traits = {.batch = {.axis = batching::first_axis_of<0>}},
  };
}

MI_REGISTER_OPERATOR(global_pool(
    "GlobalAveragePool", by_precision<global_average_pool<float>, global_average_pool<double>>));
MI_REGISTER_OPERATOR(global_pool("GlobalMaxPool",
                                 by_precision<global_max_pool<float>, global_max_pool<double>>));
MI_REGISTER_OPERATOR(global_pool("GlobalLpPool",
                                 by_precision<global_lp_pool<float>, global_lp_pool<double>>,
                                 "p: int = 2"));

}  // namespace
}  // namespace mi
