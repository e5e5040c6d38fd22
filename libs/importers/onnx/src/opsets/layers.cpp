// Old forms of softmax, normalisation, pooling, Gemm and the recurrent layers.

#include <algorithm>
#include <cmath>

#include "opsets/rewriter.h"

namespace mi::onnx_import {
namespace {

/// Runs the node on its input flattened to a matrix at `axis`, and restores the shape.
Status finish_flattened(Rewriter& rewriter, OnnxNode& node, int64_t axis) {
  const ValueId shape = rewriter.step("Shape", {node.input(0)});
  node.set_input(0, rewriter.step("Flatten", {node.input(0)}, {{"axis", axis}}));
  return rewriter.finish_through("Reshape", {shape}, {{"allowzero", int64_t{1}}});
}

/// All axes from `axis` on counted as one.
Status import_softmax(ImporterContext& context, OnnxNode& node) {
  Rewriter rewriter(context, node);
  const int64_t axis = rewriter.take<int64_t>("axis").value_or(1);
  bool is_one_axis = axis == -1;
  if (const auto rank = rewriter.rank(0); rank && axis >= -*rank && axis < *rank) {
    const Dims& shape = *rewriter.input(0).type.shape;
    const auto later = std::span(shape).subspan((axis < 0 ? axis + *rank : axis) + 1);
    is_one_axis = product(later) == 1;
  }
  if (!is_one_axis) return finish_flattened(rewriter, node, axis);
  node.attributes.set("axis", axis);
  return rewriter.finish();
}

MI_REGISTER_ONNX_OPERATOR({.names = "Softmax LogSoftmax Hardmax",
                           .before = 13,
                           .import = import_softmax});

/// Takes over the last two outputs: the batch's mean and, as in onnxruntime, the inverse of its
/// standard deviation. With no momentum, the running statistics are those of the batch.
Status add_saved_statistics(ImporterContext& context, OnnxNode& node) {
  Rewriter rewriter(context, node);
  const auto fresh = [&](std::string_view role) {
    return context.graph().add_value(fmt::format("{}/{}", node.name, role));
  };
  const std::vector<ValueId> outputs = {fresh("normal"), node.output(3), fresh("variance")};
  MI_TRY(context.add_node(node.name + "/statistics", node.op, node.inputs, outputs,
                          {{"training_mode", int64_t{1}}, {"momentum", 0.0F}}));
  const ValueId inverse = node.output(4);
  node.outputs.resize(3);
  if (!inverse) return {};
  const float epsilon = node.attributes.has("epsilon") ? node.attributes.real("epsilon") : 1e-5F;
  const ValueId widened = rewriter.step(
      "Add", {outputs[2], rewriter.constant_like_input("epsilon", Tensor::scalar(epsilon))});
  return context.add_node(node.name + "/inverse", "Reciprocal", {rewriter.step("Sqrt", {widened})},
                          {inverse});
}

/// The number of outputs told training from inference. Without `spatial`, each element of a sample
/// had statistics of its own.
Status import_batch_normalization(ImporterContext& context, OnnxNode& node) {
  Rewriter rewriter(context, node);
  if (node.opset < 7) rewriter.take<int64_t>("is_test");
  const bool is_spatial = node.opset >= 9 || rewriter.take<int64_t>("spatial").value_or(1) != 0;
  while (!node.outputs.empty() && !node.outputs.back()) {
    node.outputs.pop_back();
  }
  const bool is_training = node.outputs.size() > 1;
  if (is_training && !is_spatial) return unsupported("training without spatial is not supported");
  if (node.outputs.size() > 3) MI_TRY(add_saved_statistics(context, node));
  if (is_training) node.attributes.set("training_mode", int64_t{1});
  if (is_spatial || rewriter.rank(1) == 1) return rewriter.finish();

  const ValueId flat = rewriter.integers("shape", {-1});
  for (size_t slot = 1; slot < node.inputs.size(); ++slot) {
    node.inputs[slot] = rewriter.step("Reshape", {node.inputs[slot], flat});
  }
  return finish_flattened(rewriter, node, 1);
}

MI_REGISTER_ONNX_OPERATOR({.names = "BatchNormalization",
                           .before = 14,
                           .import = import_batch_normalization});

/// Scale and bias had one value for each group, not for each channel.
Status import_group_normalization(ImporterContext& context, OnnxNode& node) {
  const int64_t groups = node.attributes.integer("num_groups");
  if (groups <= 0 || node.inputs.size() != 3) return import_as_is(context, node);
  Rewriter rewriter(context, node);
  const ValueId channels =
      rewriter.step("Shape", {node.input(0)}, {{"start", int64_t{1}}, {"end", int64_t{2}}});
  const ValueId group_size =
      rewriter.step("Div", {channels, rewriter.integers("groups", {groups})});
  const ValueId column_shape = rewriter.integers("shape", {groups, 1});
  for (const size_t slot : {1, 2}) {
    const ValueId column = rewriter.step("Reshape", {node.input(slot), column_shape});
    const ValueId rows = rewriter.step("Expand", {column, group_size});
    node.inputs[slot] = rewriter.step("Reshape", {rows, channels});
  }
  return rewriter.finish();
}

MI_REGISTER_ONNX_OPERATOR({.names = "GroupNormalization",
                           .before = 21,
                           .import = import_group_normalization});

/// `p` was a float.
Status import_lp_pool(ImporterContext& context, OnnxNode& node) {
  Rewriter rewriter(context, node);
  const float p = rewriter.take<float>("p").value_or(2);
  if (p != std::round(p) || std::abs(p) > 1e9F) return unsupported("p = {} is no integer", p);
  node.attributes.set("p", static_cast<int64_t>(p));
  return rewriter.finish();
}

MI_REGISTER_ONNX_OPERATOR({.names = "LpPool GlobalLpPool", .before = 2, .import = import_lp_pool});

/// Broadcasting C had to be asked for.
Status import_gemm(ImporterContext& context, OnnxNode& node) {
  node.attributes.erase("broadcast");
  return import_as_is(context, node);
}

MI_REGISTER_ONNX_OPERATOR({.names = "Gemm", .before = 7, .import = import_gemm});

/// `output_sequence` only said whether the first output might be left out.
Status import_recurrent(ImporterContext& context, OnnxNode& node) {
  node.attributes.erase("output_sequence");
  return import_as_is(context, node);
}

MI_REGISTER_ONNX_OPERATOR({.names = "RNN GRU LSTM", .before = 7, .import = import_recurrent});

}  // namespace
}  // namespace mi::onnx_import
