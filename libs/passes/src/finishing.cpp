#include "mi/core/arithmetic.h"
#include "mi/kernels/gemm.h"
#include "passes.h"
#include "permutation.h"
#include "reshaping.h"

namespace mi::passes {
namespace {

bool pack_linear(Rewriter& rewriter, const Match& match) {
  const Node& linear = match.root();
  if (linear.attributes.text("layout") != "plain" || !is_float32(match["weight"])) return false;
  const Constant& weight = *match["weight"].constant;
  const int64_t k = weight.shape()[0];
  const int64_t n = weight.shape()[1];
  const ValueId packed = rewriter.derive(
      match.id("weight"), "panels16", {ceil_div(n, kernels::panel_width), k, kernels::panel_width},
      [=](const float* source, float* result) {
        kernels::pack_panels({source, n}, k, n, result);
      });
  std::vector<ValueId> inputs = linear.inputs;
  inputs[1] = packed;
  Attributes attributes = linear.attributes;
  attributes.set("layout", "panels16");
  return rewriter.replace("Linear", inputs, attributes);
}

/// A Transpose that keeps the order of all axes but those of size 1 moves nothing.
bool transpose_to_view(Rewriter& rewriter, const Match& match) {
  Ints moved = permutation_of(rewriter.graph(), match.root());
  std::erase_if(moved, [&](int64_t axis) { return match["x"].type.shape->at(axis) == 1; });
  return std::ranges::is_sorted(moved) && replace_with_reshape(rewriter, match);
}

}  // namespace

Rules finishing_rules() {
  static constexpr Rule rules[] = {
      {"Linear(x, #weight, ...)", pack_linear},
      {"Transpose(x)", transpose_to_view},
  };
  return rules;
}

}  // namespace mi::passes
