#include <utility>

#include "opsets/rewriter.h"

namespace mi::onnx_import {
namespace {

/// Opset 29 made the coefficients attributes, with other defaults than the fixed ones before it.
/// alpha - beta cos(x) is a Hann window, (1 - cos(x)) / 2, scaled and shifted.
Status import_hamming_window(ImporterContext& context, OnnxNode& node) {
  Rewriter rewriter(context, node);
  const double alpha = rewriter.take<float>("alpha").value_or(0.54F);
  const double beta = rewriter.take<float>("beta").value_or(0.46F);
  const int64_t dtype =
      rewriter.take<int64_t>("output_datatype").value_or(static_cast<int64_t>(DataType::float32));
  node.attributes.set("output_datatype", static_cast<int64_t>(DataType::float64));
  const ValueId hann =
      rewriter.step("HannWindow", node.inputs, std::exchange(node.attributes, {{"to", dtype}}));
  const ValueId scaled =
      rewriter.step("Mul", {hann, rewriter.constant("scale", Tensor::scalar(2 * beta))});
  const ValueId shift = rewriter.constant("shift", Tensor::scalar(alpha - beta));
  return rewriter.finish_as("Cast", {rewriter.step("Add", {scaled, shift})});
}

MI_REGISTER_ONNX_OPERATOR({.names = "HammingWindow", .since = 29, .import = import_hamming_window});

}  // namespace
}  // namespace mi::onnx_import
