#include <algorithm>

#include "mi/kernels/kernel_set.h"
#include "passes.h"
#include "reshaping.h"

namespace mi::passes {
namespace {

bool is_weight_matrix(const Value& value) {
  return is_float32(value) && rank_of(value) == 2 && value.type.is_concrete() &&
         product(*value.type.shape) != 0;
}

ValueId add_linear(Rewriter& rewriter, ValueId x, ValueId weight) {
  return rewriter.add("Linear", {x, weight},
                      {{"features", rewriter.graph().value(weight).type.shape->at(1).number()}});
}

bool matmul_to_linear(Rewriter& rewriter, const Match& match) {
  if (!is_weight_matrix(match["weight"])) return false;
  return rewriter.replace("Linear", {match.id("x"), match.id("weight")},
                          {{"features", match["weight"].constant->shape()[1]}});
}

ValueId transposed(Rewriter& rewriter, ValueId matrix) {
  const int64_t rows = rewriter.graph().value(matrix).constant->shape()[0];
  const int64_t columns = rewriter.graph().value(matrix).constant->shape()[1];
  return rewriter.derive(matrix, "transposed", {columns, rows},
                         [=](const float* source, float* result) {
                           kernels::available_kernel_sets().front()->transpose(
                               rows, columns, source, columns, result, rows);
                         });
}

/// Spells out the scales and the addend, which then fold as any others do.
bool gemm_to_linear(Rewriter& rewriter, const Match& match) {
  if (!is_weight_matrix(match["weight"])) return false;
  const Attributes& attributes = match.root().attributes;
  const auto scaled = [&](ValueId value, float factor) {
    return factor == 1 ? value
                       : rewriter.add("Mul", {value, rewriter.constant(Tensor::scalar(factor))});
  };
  const ValueId x =
      attributes.flag("transA") ? rewriter.add("Transpose", {match.id("x")}) : match.id("x");
  const ValueId weight =
      attributes.flag("transB") ? transposed(rewriter, match.id("weight")) : match.id("weight");
  rewriter.continue_from(match.root());
  ValueId y = scaled(add_linear(rewriter, x, weight), attributes.real("alpha"));
  if (!match.id("c") || attributes.real("beta") == 0) return rewriter.replace("Identity", {y});
  return rewriter.replace("Add", {y, scaled(match.id("c"), attributes.real("beta"))});
}

/// Linear takes any rank, so it needs no flattening around it.
bool drop_flattening(Rewriter& rewriter, const Match& match) {
  std::optional<Dims> shape = match.result().type.shape;
  if (rank_of(match.result()) < 1 || rank_of(match["linear"]) < 1 ||
      shape->back() != match["linear"].type.shape->back())
    return false;
  shape->back() = match["flat"].type.shape->back();
  ValueId x = match.id("x");
  if (match["x"].type.shape != shape) {
    const std::optional<Ints> target = reshape_target(match["x"], shape);
    if (!target) return false;
    x = rewriter.add("Reshape", {x, rewriter.constant(*target)});
  }
  const Node& linear = match.node("linear");
  rewriter.continue_from(linear);
  return rewriter.replace("Linear", {x, match.id("weight"), match.id("bias")}, linear.attributes);
}

}  // namespace

Rules linear_rules() {
  static constexpr Rule rules[] = {
      {"MatMul(x, #weight)", matmul_to_linear},
      {"Gemm(x, #weight, c?)", gemm_to_linear},
      {"Reshape(linear:Linear(flat:&Reshape|Flatten(x, ...), weight, bias?), ...)",
       drop_flattening},
  };
  return rules;
}

}  // namespace mi::passes
