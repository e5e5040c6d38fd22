// Attention with its projection, and the forms of its inputs that only need rearranging.

#include <algorithm>

#include "microsoft/spelling.h"

namespace mi::onnx_import {
namespace {

/// How many columns of the merged weights make the query, the key and the value.
Result<Integers> projection_widths(Rewriter& rewriter) {
  const std::optional<Integers> stated = rewriter.take<Integers>("qkv_hidden_sizes");
  const std::optional<Dims>& shape = rewriter.input(1).type.shape;
  if (!shape || shape->size() != 2 || !shape->back().is_number()) {
    return unsupported("the weights must be a matrix with a known number of columns");
  }
  const int64_t columns = shape->back().number();
  Integers widths = stated.value_or(Integers(3, columns / 3));
  const auto fits = [&](int64_t width) { return width > 0 && width < columns; };
  if (widths.size() != 3 || !std::ranges::all_of(widths, fits) ||
      widths[0] + widths[1] + widths[2] != columns) {
    return invalid("weights of shape {} do not split into [{}]", *shape, join(widths, ","));
  }
  if (!may_equal(rewriter.input(2).type.shape.value_or(Dims{columns}), {columns})) {
    return invalid("the bias must have an entry for each of the {} columns of the weights",
                   columns);
  }
  return widths;
}

/// The query's, the key's and the value's parts of the last axis of `all`, which may be left out.
std::vector<ValueId> parts_of(Rewriter& rewriter, ValueId all, const Integers& widths) {
  std::vector<ValueId> parts(widths.size());
  int64_t begin = 0;
  for (size_t i = 0; all && i < parts.size(); begin += widths[i++]) {
    parts[i] = rewriter.step(
        "Slice", {all, rewriter.integers("start", {begin}),
                  rewriter.integers("end", {begin + widths[i]}), rewriter.integers("axes", {-1})});
  }
  return parts;
}

/// Each part gets a product of its own: slicing the weights is done once, at import.
std::vector<ValueId> project(Rewriter& rewriter, const OnnxNode& node, const Integers& widths) {
  std::vector<ValueId> parts = parts_of(rewriter, node.input(1), widths);
  const std::vector<ValueId> biases = parts_of(rewriter, node.input(2), widths);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = plus(rewriter, rewriter.step("MatMul", {node.input(0), parts[i]}), biases[i]);
  }
  return parts;
}

/// The inputs are bytes, weights, a bias, the two scales, a mask and the two zero points. One
/// product serves all parts, so that the input is quantised once.
std::vector<ValueId> project_bytes(Rewriter& rewriter, const OnnxNode& node,
                                   const Integers& widths) {
  const ValueId sums =
      rewriter.step("MatMulInteger", {node.input(0), node.input(1), node.input(6), node.input(7)});
  const ValueId scale = rewriter.step("Mul", {node.input(3), node.input(4)});
  const ValueId reals = rewriter.step("Mul", {as_float(rewriter, sums), scale});
  return parts_of(rewriter, plus(rewriter, reals, node.input(2)), widths);
}

/// A projection and then MultiHeadAttention. Its cache has the keys and the values in one tensor.
Status import_attention_layer(ImporterContext& context, OnnxNode& node) {
  const bool is_quantized = node.op == "QAttention";
  MI_TRY(check_slot_counts(node, is_quantized ? 9 : 7, 2));
  Rewriter rewriter(context, node);
  rewriter.take<int64_t>("rotary_embedding_dim");
  MI_TRY(expect_default(rewriter, "do_rotary", 0));
  MI_TRY(expect_default(rewriter, "past_present_share_buffer", 0));
  MI_ASSIGN(const Integers widths, projection_widths(rewriter));
  std::vector<ValueId> inputs = (is_quantized ? project_bytes : project)(rewriter, node, widths);
  const ValueId mask = node.input(is_quantized ? 5 : 3);
  const ValueId past = node.input(is_quantized ? 8 : 4);
  inputs.insert(inputs.end(), {ValueId(), mask, is_quantized ? ValueId() : node.input(5)});
  for (int64_t half = 0; past && half < 2; ++half) {
    const ValueId index = rewriter.constant("half", Tensor::scalar(half));
    inputs.push_back(rewriter.step("Gather", {past, index}));
  }

  const ValueId present = node.output(1);
  node.op = "MultiHeadAttention";
  node.inputs = inputs;
  node.outputs = {node.output(0)};
  if (!present) return rewriter.finish();
  for (const std::string_view role : {"present_key", "present_value"}) {
    node.outputs.push_back(context.graph().add_value(fmt::format("{}/{}", node.name, role)));
  }
  MI_TRY(rewriter.finish());
  const ValueId axes = rewriter.integers("axes", {0});
  MI_ASSIGN(const ValueId keys, context.add_step(node.name, "Unsqueeze", {node.output(1), axes}));
  MI_ASSIGN(const ValueId values, context.add_step(node.name, "Unsqueeze", {node.output(2), axes}));
  return add_output(context, node, present, "Concat", {keys, values}, {{"axis", int64_t{0}}});
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "Attention QAttention",
                           .import = import_attention_layer});

/// The query may hold the keys and values too, or the key the values, as
/// [batch, length, heads, 3 or 2, size].
Status import_multi_head_attention(ImporterContext& context, OnnxNode& node) {
  Rewriter rewriter(context, node);
  const size_t first = node.input(1) ? 1 : 0;
  if (rewriter.rank(first) != 5) return rewriter.finish();
  const ValueId packed = node.input(first);
  const ValueId side_by_side = rewriter.integers("shape", {0, 0, -1});
  for (size_t slot = first; slot < 3; ++slot) {
    const ValueId index = rewriter.constant("part", Tensor::scalar<int64_t>(slot - first));
    const ValueId heads = rewriter.step("Gather", {packed, index}, {{"axis", int64_t{3}}});
    node.set_input(slot, rewriter.step("Reshape", {heads, side_by_side}));
  }
  return rewriter.finish();
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "MultiHeadAttention",
                           .import = import_multi_head_attention});

/// For each pair that turns, whether it goes by the time (0), the height (1) or the width (2).
Result<Integers> coordinates_of_pairs(Rewriter& rewriter) {
  constexpr int64_t most_pairs = 1 << 16;
  const auto sections = rewriter.take<Integers>("mrope_section").value_or(Integers());
  const int64_t layout = rewriter.take<int64_t>("mrope_layout").value_or(0);
  const auto fits = [](int64_t count) { return count >= 0 && count <= most_pairs; };
  if (sections.size() != 3 || !std::ranges::all_of(sections, fits) || layout < 0 || layout > 1) {
    return invalid("mrope_section must hold three counts, and mrope_layout be 0 or 1");
  }
  Integers coordinates;
  for (int64_t coordinate = 0; coordinate < 3; ++coordinate) {
    coordinates.insert(coordinates.end(), sections[coordinate], coordinate);
  }
  for (int64_t pair = 0; layout == 1 && pair < std::ssize(coordinates); ++pair) {
    coordinates[pair] = pair / 3 < sections[pair % 3] ? pair % 3 : 0;
  }
  return coordinates;
}

/// RoPE with three positions for each token, as [3, batch, length]. Each pair looks its own up.
Status import_multimodal_rotation(ImporterContext& context, OnnxNode& node) {
  MI_TRY(check_slot_counts(node, 4, 1));
  Rewriter rewriter(context, node);
  MI_TRY(expect_default(rewriter, "is_packed_batching", 0));
  MI_ASSIGN(const Integers coordinates, coordinates_of_pairs(rewriter));
  const Shape row = {1, 1, 1, std::ssize(coordinates)};
  const ValueId choices = rewriter.constant("coordinates", Tensor::of(row, coordinates));
  const ValueId tokens = rewriter.step("Shape", {node.input(1)}, {{"start", int64_t{1}}});
  const ValueId shape =
      rewriter.step("Concat", {tokens, rewriter.integers("one", {1})}, {{"axis", int64_t{0}}});
  const ValueId indices = rewriter.step("Expand", {choices, shape});
  const ValueId scale = rewriter.constant_like_input(
      "scale", Tensor::scalar(rewriter.take<float>("scale").value_or(1)));
  const auto angles = [&](ValueId table) {
    const ValueId all = rewriter.step("Gather", {table, node.input(1)});
    const ValueId own = rewriter.step("GatherElements", {all, indices});
    return rewriter.step("Mul",
                         {rewriter.step("Squeeze", {own, rewriter.integers("axes", {0})}), scale});
  };
  return rewriter.finish_as("RotaryEmbedding",
                            {node.input(0), angles(node.input(2)), angles(node.input(3))});
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "MRotaryEmbedding",
                           .import = import_multimodal_rotation});

}  // namespace
}  // namespace mi::onnx_import
