#include "mi/ops/activation.h"
#include "passes.h"

namespace mi::passes {
namespace {

bool fuse_residual(Rewriter& rewriter, const Match& match) {
  const Node& layer = match.node("layer");
  if (has_fused_activation(layer.attributes) || !same_shape(match["layer"], match["residual"]))
    return false;
  if (match.id("layer") == match.id("residual")) return false;
  rewriter.continue_from(layer);
  return rewriter.replace(
      layer.op, {match.id("x"), match.id("weight"), match.id("bias"), match.id("residual")},
      layer.attributes);
}

bool fuse_activation(Rewriter& rewriter, const Match& match) {
  const Node& layer = match.node("layer");
  const std::optional<kernels::Unary> activation = activation_of(rewriter.graph(), match.root());
  if (!activation || has_fused_activation(layer.attributes)) return false;
  Attributes attributes = layer.attributes;
  set_fused_activation(attributes, *activation);
  rewriter.continue_from(layer);
  return rewriter.replace(layer.op, layer.inputs, attributes);
}

}  // namespace

Rules epilogue_rules() {
  static constexpr Rule rules[] = {
      {"Add(layer:Linear|ConvNHWC|GroupNormalizationNHWC(x, weight, bias?), residual)",
       fuse_residual},
      {"Any(layer:Linear|ConvNHWC|GroupNormalizationNHWC(...), ...)", fuse_activation},
  };
  return rules;
}

}  // namespace mi::passes
