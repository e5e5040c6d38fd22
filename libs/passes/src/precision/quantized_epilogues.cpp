#include <algorithm>

#include "mi/ops/activation.h"
#include "mi/ops/quantization.h"
#include "mi/passes/precision.h"
#include "precision/precision_passes.h"

// A layer does these in order: bias, rounding of the sum, residual, activation, output as bytes.
// A step can join it only if no later one has.

namespace mi::passes {
namespace {

constexpr size_t bias_slot = 2;
constexpr size_t residual_slot = 3;

/// Whether the layer does nothing between its bias and its output.
bool is_bare(const Node& layer) {
  return !layer.input(residual_slot) && !has_fused_activation(layer.attributes) &&
         !quantization_of(layer.attributes, "sum");
}

/// A copy of a layer, to change and to put in the root's place.
struct Extended {
  explicit Extended(const Node& original)
      : layer(original), inputs(original.inputs), attributes(original.attributes) {}

  bool replace_root(Rewriter& rewriter) const {
    rewriter.continue_from(layer);
    return rewriter.replace(layer.op, inputs, attributes);
  }

  const Node& layer;
  std::vector<ValueId> inputs;
  Attributes attributes;
};

/// Whether bytes mean the same as one node's output and as another's input.
bool reads_as_written(const Node& writer, const Node& reader) {
  return quantization_of(writer.attributes, "output") ==
         quantization_of(reader.attributes, "input");
}

/// A layer that gives the floats that `reader` makes of its bytes.
std::optional<Extended> with_rounded_sums(const Node& layer, const Node& reader) {
  if (!is_bare(layer) || !reads_as_written(layer, reader)) return std::nullopt;
  Extended extended(layer);
  set_quantization(extended.attributes, "sum", *quantization_of(extended.attributes, "output"));
  extended.attributes.erase("output_scale");
  extended.attributes.erase("output_zero_point");
  return extended;
}

/// The matched layer, with a float output. If the root reads it through bytes, their rounding moves
/// inside.
std::optional<Extended> with_float_output(const Match& match) {
  if (match.id("read")) return with_rounded_sums(match.node("layer"), match.node("read"));
  return is_float32(match["layer"]) ? std::optional(Extended(match.node("layer"))) : std::nullopt;
}

bool fuse_bias(Rewriter& rewriter, const Match& match) {
  Extended extended(match.node("layer"));
  const Shape& shape = match["bias"].constant->shape();
  const int64_t channels = extended.attributes.integer("output_channels");
  if (!is_float32(match["layer"]) || !is_bare(extended.layer) || extended.inputs[bias_slot] ||
      shape.rank() == 0 || shape[-1] != channels || shape.element_count() != channels)
    return false;
  extended.inputs[bias_slot] =
      shape.rank() == 1
          ? match.id("bias")
          : rewriter.add("Reshape", {match.id("bias"), rewriter.constant(Ints{channels})});
  return extended.replace_root(rewriter);
}

bool fuse_quantized_residual(Rewriter& rewriter, const Match& match) {
  std::optional<Extended> extended = with_float_output(match);
  const Value& residual = match["residual"];
  if (!extended || extended->inputs[residual_slot] ||
      has_fused_activation(extended->layer.attributes) || !same_shape(match["layer"], residual) ||
      match.root().input(0) == match.root().input(1))
    return false;
  extended->inputs[residual_slot] = match.id("residual");
  return extended->replace_root(rewriter);
}

bool fuse_quantized_activation(Rewriter& rewriter, const Match& match) {
  const std::optional<kernels::Unary> activation = activation_of(rewriter.graph(), match.root());
  std::optional<Extended> extended = activation ? with_float_output(match) : std::nullopt;
  if (!extended || has_fused_activation(extended->layer.attributes)) return false;
  set_fused_activation(extended->attributes, *activation);
  return extended->replace_root(rewriter);
}

/// Zero is one of the numbers that bytes hold, so Relu gives the same before rounding as after.
bool fuse_relu_through_bytes(Rewriter& rewriter, const Match& match) {
  Extended extended(match.node("layer"));
  if (has_fused_activation(extended.layer.attributes) ||
      !reads_as_written(extended.layer, match.node("read")))
    return false;
  set_fused_activation(extended.attributes, {kernels::Unary::Kind::relu});
  rewriter.continue_from(extended.layer);
  const ValueId bytes = rewriter.add(extended.layer.op, extended.inputs, extended.attributes);
  return rewriter.replace("DequantizeBytes", {bytes}, match.node("read").attributes);
}

bool write_bytes(Rewriter& rewriter, const Match& match) {
  Extended extended(match.node("layer"));
  if (!is_float32(match["layer"])) return false;
  set_quantization(extended.attributes, "output",
                   *quantization_of(match.root().attributes, "output"));
  return extended.replace_root(rewriter);
}

bool read_input_bytes(Rewriter& rewriter, const Match& match) {
  Extended extended(match.root());
  if (quantization_of(extended.attributes, "input") !=
      quantization_of(match.node("read").attributes, "input"))
    return false;
  extended.inputs[0] = match.id("moved") ? rewriter.add("Transpose", {match.id("bytes")},
                                                        match.node("moved").attributes)
                                         : match.id("bytes");
  return extended.replace_root(rewriter);
}

bool read_residual_bytes(Rewriter& rewriter, const Match& match) {
  Extended extended(match.root());
  set_quantization(extended.attributes, "residual",
                   *quantization_of(match.node("read").attributes, "input"));
  extended.inputs[residual_slot] = match.id("bytes");
  return extended.replace_root(rewriter);
}

bool drop_round_trip(Rewriter& rewriter, const Match& match) {
  return reads_as_written(match.root(), match.node("read")) &&
         rewriter.replace_with(match.id("bytes"));
}

/// The largest number has the largest byte.
bool pool_bytes(Rewriter& rewriter, const Match& match) {
  if (!reads_as_written(match.root(), match.node("read"))) return false;
  rewriter.continue_from(match.node("pooled"));
  return rewriter.replace("MaxPoolBytes", {match.id("bytes")}, match.node("pooled").attributes);
}

bool convolve_bytes(Rewriter& rewriter, const Match& match) {
  const Node& convolution = match.node("convolved");
  Attributes attributes = convolution.attributes;
  const int64_t channels = attributes.integer("output_channels");
  const Value& bytes = match["bytes"];
  if (channels < 2 || attributes.integer("group") != channels || rank_of(bytes) < 1 ||
      bytes.type.shape->back() != channels)
    return false;
  attributes.set("input_channels", channels);
  set_quantization(attributes, "input", *quantization_of(match.node("read").attributes, "input"));
  set_quantization(attributes, "output", *quantization_of(match.root().attributes, "output"));
  rewriter.continue_from(convolution);
  return rewriter.replace("DepthwiseBytes",
                          {match.id("bytes"), match.id("weight"), match.id("bias")}, attributes);
}

#define MI_INT8 "LinearInt8|ConvInt8"
#define MI_LAYER "layer:LinearInt8|ConvInt8|LinearBlockwise(...)"

/// The quantisation that the value's readers give it, if they are all int8 layers that can.
std::optional<kernels::Quantization> wanted_quantization(const Graph& graph, const Value& value) {
  if (!is_float32(value) || value.is_output || value.preserved || value.constant) return {};
  std::optional<kernels::Quantization> wanted;
  for (const Use& use : value.uses) {
    const Node& reader = graph.node(use.node);
    if (!reader.op.ends_with("Int8") || !is_rewritable(graph, reader)) return {};
    if (use.slot == residual_slot) continue;
    const auto how = quantization_of(reader.attributes, "input");
    if (use.slot != 0 || !how || (wanted && wanted != how)) return {};
    wanted = how;
  }
  return wanted;
}

Result<ValueId> add_conversion(Graph& graph, const std::string& op, ValueId input,
                               std::string_view role, kernels::Quantization how) {
  const std::string name = graph.value(input).name + "/" + op;
  const ValueId output = graph.add_value(name);
  Attributes attributes;
  set_quantization(attributes, role, how);
  MI_TRY(add_inferred(graph, name, op, {input}, {output}, attributes));
  return output;
}

}  // namespace

Rules quantized_epilogue_rules() {
  static constexpr Rule rules[] = {
      {"Add(" MI_LAYER ", #bias)", fuse_bias},
      {"Add(" MI_LAYER ", residual)", fuse_quantized_residual},
      {"Add(read:DequantizeBytes(" MI_LAYER "), residual)", fuse_quantized_residual},
      {"QuantizeBytes(layer:" MI_INT8 "(...))", write_bytes},
      {"QuantizeBytes(read:&DequantizeBytes(bytes))", drop_round_trip},
      {"QuantizeBytes(pooled:MaxPoolNHWC(read:&DequantizeBytes(bytes)))", pool_bytes},
      {"QuantizeBytes(convolved:ConvNHWC(read:&DequantizeBytes(bytes), weight, bias?))",
       convolve_bytes},
      {"Relu(read:DequantizeBytes(" MI_LAYER "))", fuse_relu_through_bytes},
      {"Any(" MI_LAYER ", ...)", fuse_quantized_activation},
      {"Any(read:DequantizeBytes(" MI_LAYER "), ...)", fuse_quantized_activation},
      {MI_INT8 "(read:&DequantizeBytes(bytes), ...)", read_input_bytes},
      {MI_INT8 "(moved:Transpose(read:DequantizeBytes(bytes)), ...)", read_input_bytes},
      {MI_INT8 "(x, weight, bias?, read:&DequantizeBytes(bytes), ...)", read_residual_bytes},
  };
  return rules;
}

}  // namespace mi::passes

namespace mi {

Status keep_bytes_between_layers(Graph& graph) {
  using namespace passes;
  for (const ValueId id : graph.values()) {
    const std::optional<kernels::Quantization> how = wanted_quantization(graph, graph.value(id));
    if (!how) continue;
    const std::vector<Use> readers = graph.value(id).uses;
    MI_ASSIGN(const ValueId bytes, add_conversion(graph, "QuantizeBytes", id, "output", *how));
    MI_ASSIGN(const ValueId reals, add_conversion(graph, "DequantizeBytes", bytes, "input", *how));
    for (const Use& use : readers) {
      MI_TRY(graph.connect(reals, use.node, use.slot));
    }
  }
  return apply_rules(graph, {quantized_epilogue_rules()});
}

}  // namespace mi
