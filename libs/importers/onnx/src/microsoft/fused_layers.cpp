// Activations, and products with an activation, a scale or a transpose.

#include <algorithm>
#include <numeric>
#include <utility>

#include "microsoft/spelling.h"

namespace mi::onnx_import {
namespace {

Status import_gelu(ImporterContext& context, OnnxNode& node) {
  MI_TRY(check_slot_counts(node, node.op == "Gelu" ? 1 : 2, 1));
  Rewriter rewriter(context, node);
  if (node.op == "FastGelu") node.attributes.set("approximate", std::string("tanh"));
  return rewriter.finish_as("Gelu", {plus(rewriter, node.input(0), node.input(1))});
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "Gelu BiasGelu FastGelu",
                           .import = import_gelu});

Status import_quick_gelu(ImporterContext& context, OnnxNode& node) {
  Rewriter rewriter(context, node);
  rewriter.default_to("alpha", 1.702F);
  return rewriter.finish_as("Swish", node.inputs);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "QuickGelu",
                           .import = import_quick_gelu});

/// The operator that the attribute "activation" names.
Result<std::string> take_activation(Rewriter& rewriter) {
  constexpr std::string_view known[] = {
      "Clip", "Elu",     "HardSigmoid", "HardSwish", "Identity", "LeakyRelu",      "Relu",
      "Selu", "Sigmoid", "Softplus",    "Softsign",  "Tanh",     "ThresholdedRelu"};
  std::string name = rewriter.take<std::string>("activation").value_or("Identity");
  if (std::ranges::count(known, name) > 0) return name;
  return unsupported("the activation \"{}\" is not supported", name);
}

/// activation(Conv(x, weights, bias) + residual)
Status import_fused_conv(ImporterContext& context, OnnxNode& node) {
  MI_TRY(check_slot_counts(node, 4, 1));
  Rewriter rewriter(context, node);
  MI_ASSIGN(const std::string activation, take_activation(rewriter));
  const std::vector<float> parameters =
      rewriter.take<std::vector<float>>("activation_params").value_or(std::vector<float>());
  if (parameters.size() > 2) return invalid("activation_params has over 2 entries");

  const ValueId sums = rewriter.step("Conv", {node.input(0), node.input(1), node.input(2)},
                                     std::exchange(node.attributes, {}));
  std::vector<ValueId> inputs = {plus(rewriter, sums, node.input(3))};
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (activation == "Clip") {
      inputs.push_back(rewriter.constant_like_input("bound", Tensor::scalar(parameters[i])));
    } else {
      node.attributes.set(i == 0 ? "alpha" : "beta", parameters[i]);
    }
  }
  return rewriter.finish_as(activation, inputs);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "FusedConv",
                           .import = import_fused_conv});

Status import_fused_gemm(ImporterContext& context, OnnxNode& node) {
  Rewriter rewriter(context, node);
  MI_ASSIGN(const std::string activation, take_activation(rewriter));
  Attributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (const auto value = rewriter.take<float>("activation_" + name)) parameters.set(name, *value);
  }
  const ValueId sums =
      rewriter.step("Gemm", node.inputs, std::exchange(node.attributes, parameters));
  return rewriter.finish_as(activation, {sums});
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "FusedGemm",
                           .import = import_fused_gemm});

/// An operand of FusedMatMul, with the transposes that the attributes for its `side` ask for.
ValueId transposed(Rewriter& rewriter, const OnnxNode& node, size_t slot, const std::string& side) {
  const bool matrix = rewriter.take<int64_t>("trans" + side).value_or(0) != 0;
  const bool batch = rewriter.take<int64_t>("transBatch" + side).value_or(0) != 0;
  if (!matrix && !batch) return node.input(slot);
  const std::optional<int64_t> rank = rewriter.rank(slot);
  if (!rank) {
    const std::string equation = !batch ? "...ij->...ji" : matrix ? "i...j->...ji" : "i...j->...ij";
    return rewriter.step("Einsum", {node.input(slot)}, {{"equation", equation}});
  }
  if (*rank < 2) return node.input(slot);

  Integers order(*rank);
  std::iota(order.begin(), order.end(), 0);
  // The rows come first, and belong after the batch.
  if (batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (matrix) std::swap(order[*rank - 2], order[*rank - 1]);
  return rewriter.step("Transpose", {node.input(slot)}, {{"perm", order}});
}

Status import_fused_matmul(ImporterContext& context, OnnxNode& node) {
  MI_TRY(check_slot_counts(node, 2, 1));
  Rewriter rewriter(context, node);
  const ValueId a = transposed(rewriter, node, 0, "A");
  const ValueId b = transposed(rewriter, node, 1, "B");
  const float alpha = rewriter.take<float>("alpha").value_or(1);
  if (alpha == 1) return rewriter.finish_as("MatMul", {a, b});
  const ValueId factor = rewriter.constant_like_input("alpha", Tensor::scalar(alpha));
  return rewriter.finish_as("Mul", {rewriter.step("MatMul", {a, b}), factor});
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "FusedMatMul TransposeMatMul",
                           .import = import_fused_matmul});

}  // namespace
}  // namespace mi::onnx_import
