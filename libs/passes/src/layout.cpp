#include "mi/core/arithmetic.h"
#include "mi/kernels/convolution.h"
#include "mi/kernels/kernel_set.h"
#include "mi/ops/operator.h"
#include "mi/ops/resized_axes.h"
#include "passes.h"
#include "permutation.h"

namespace mi::passes {
namespace {

ValueId add_transpose(Rewriter& rewriter, ValueId value, const Ints& permutation) {
  const Node& producer = rewriter.graph().producer(value);
  const bool cancels = producer.op == "Transpose" && is_rewritable(rewriter.graph(), producer) &&
                       permutation_of(rewriter.graph(), producer) == inverse(permutation);
  return cancels ? producer.input(0) : rewriter.add("Transpose", {value}, {{"perm", permutation}});
}

/// Replaces the root by Transpose(op(inputs)).
bool replace_below_transpose(Rewriter& rewriter, const Match& match, const Ints& permutation,
                             std::string op, const std::vector<ValueId>& inputs,
                             Attributes attributes) {
  rewriter.continue_from(match.root());
  const ValueId inner = rewriter.add(std::move(op), inputs, std::move(attributes));
  return rewriter.replace("Transpose", {inner}, {{"perm", permutation}});
}

bool conv_to_channels_last(Rewriter& rewriter, const Match& match) {
  const Constant& weight = *match["weight"].constant;
  const Shape& shape = weight.shape();
  Attributes attributes = match.root().attributes;
  const int64_t groups = attributes.integer("group");
  if (!is_float32(match["x"]) || rank_of(match["x"]) < 3 || shape.element_count() == 0)
    return false;
  // The packed weight's size does not pin the number of input channels down, so the graph must.
  if (match["x"].type.shape->at(1) != shape[1] * groups) return false;

  const kernels::Filter filter{shape[1] * groups, shape[0], groups, shape.product(2, shape.rank())};
  const ValueId packed = rewriter.derive(
      match.id("weight"), fmt::format("filter in {} groups", groups), {packed_size(filter)},
      [filter](const float* source, float* result) { pack_filter(filter, source, result); });
  attributes.set("kernel_shape", Ints(shape.begin() + 2, shape.end()));
  attributes.set("output_channels", shape[0]);
  const Ints permutation = to_channels_last(shape.rank());
  return replace_below_transpose(
      rewriter, match, inverse(permutation), "ConvNHWC",
      {add_transpose(rewriter, match.id("x"), permutation), packed, match.id("bias")}, attributes);
}

bool conv_transpose_to_channels_last(Rewriter& rewriter, const Match& match) {
  const Shape& shape = match["weight"].constant->shape();
  Attributes attributes = match.root().attributes;
  if (!is_float32(match["x"]) || rank_of(match["x"]) < 3 || shape.element_count() == 0 ||
      attributes.integer("group") != 1)
    return false;

  const int64_t inputs = shape[0];
  const int64_t outputs = shape[1];
  const int64_t taps = shape.product(2, shape.rank());
  const ValueId packed = rewriter.derive(
      match.id("weight"), "panels16 by tap",
      {ceil_div(taps * outputs, kernels::panel_width), inputs, kernels::panel_width},
      [=](const float* source, float* result) {
        std::vector<float> by_tap(inputs * taps * outputs);
        for (int64_t start = 0; start < std::ssize(by_tap); start += taps * outputs) {
          kernels::reference_kernels().transpose(outputs, taps, source + start, taps,
                                                 &by_tap[start], outputs);
        }
        kernels::pack_panels({by_tap.data(), taps * outputs}, inputs, taps * outputs, result);
      });
  attributes.erase("group");
  attributes.set("kernel_shape", Ints(shape.begin() + 2, shape.end()));
  attributes.set("output_channels", outputs);
  const Ints permutation = to_channels_last(shape.rank());
  return replace_below_transpose(
      rewriter, match, inverse(permutation), "ConvTransposeNHWC",
      {add_transpose(rewriter, match.id("x"), permutation), packed, match.id("bias")}, attributes);
}

bool pool_to_channels_last(Rewriter& rewriter, const Match& match) {
  const Ints permutation = permutation_of(rewriter.graph(), match.node("transposed"));
  if (!is_float32(match["x"]) || !is_from_channels_last(permutation)) return false;
  return replace_below_transpose(rewriter, match, permutation, match.root().op + "NHWC",
                                 {match.id("x")}, match.root().attributes);
}

bool normalization_to_channels_last(Rewriter& rewriter, const Match& match) {
  const Ints permutation = permutation_of(rewriter.graph(), match.node("transposed"));
  if (!is_float32(match["x"]) || !is_from_channels_last(permutation)) return false;
  const Attributes& given = match.root().attributes;
  const Dim groups =
      given.has("num_groups") ? given.integer("num_groups") : match["x"].type.shape->back();
  return groups.is_number() &&
         replace_below_transpose(
             rewriter, match, permutation, "GroupNormalizationNHWC",
             {match.id("x"), match.id("scale"), match.id("bias")},
             {{"num_groups", groups.number()}, {"epsilon", given.real("epsilon")}});
}

/// The permutation of the first input that comes from a Transpose of the result's rank, or nothing.
Ints incoming_permutation(const Graph& graph, const Match& match) {
  for (const ValueId input : match.root().inputs) {
    const Node& producer = graph.producer(input);
    if (producer.op == "Transpose" && is_rewritable(graph, producer) &&
        rank_of(graph.value(input)) == rank_of(match.result())) {
      return permutation_of(graph, producer);
    }
  }
  return {};
}

/// Whether an input comes from a channels-last layer, but for a Transpose and a few element-wise
/// nodes. That tells a signal from the tokens of a transformer, which have three axes too.
bool has_transposed_convolution(const Graph& graph, const Node& node) {
  constexpr size_t most_visited = 16;
  std::vector<ValueId> queue;
  for (const ValueId input : node.inputs) {
    if (graph.producer(input).op == "Transpose") queue.push_back(graph.producer(input).input(0));
  }
  for (size_t next = 0; next < std::min(queue.size(), most_visited); ++next) {
    const Node& producer = graph.producer(queue[next]);
    if (producer.op.ends_with("NHWC")) return true;
    const Operator* const op = find_operator(producer.op);
    if (op != nullptr && op->traits.elementwise)
      queue.insert(queue.end(), producer.inputs.begin(), producer.inputs.end());
  }
  return false;
}

/// The root's inputs as they would be above a Transpose, or nothing if that would add work.
std::optional<std::vector<ValueId>> untransposed_inputs(Rewriter& rewriter, const Match& match,
                                                        const Ints& permutation) {
  const Graph& graph = rewriter.graph();
  const int64_t rank = std::ssize(permutation);
  // An image is worth a new Transpose, since the convolution that is likely to follow cancels one.
  const bool is_image = is_from_channels_last(permutation) &&
                        (rank >= 4 || has_transposed_convolution(graph, match.root()));
  std::vector<ValueId> inputs;
  for (ValueId input : match.root().inputs) {
    const Value& value = graph.value(input);
    if (!input || (rank_of(value) >= 0 && product(*value.type.shape) == 1)) {
      inputs.push_back(input);
      continue;
    }
    const Node& producer = graph.producer(input);
    const bool cancels = producer.op == "Transpose" && is_rewritable(graph, producer) &&
                         permutation_of(graph, producer) == permutation;
    if (rank_of(value) < 0 || !(cancels || is_constant(value) || is_image)) return std::nullopt;
    // Others still need that Transpose, so a second one below would be extra.
    if (cancels && !is_image && (value.uses.size() > match.root().inputs.size() || value.is_output))
      return std::nullopt;
    if (rank_of(value) < rank) {
      input = rewriter.add("Unsqueeze",
                           {input, rewriter.constant(identity_permutation(rank - rank_of(value)))});
    }
    inputs.push_back(add_transpose(rewriter, input, inverse(permutation)));
  }
  return inputs;
}

bool sink_through_elementwise(Rewriter& rewriter, const Match& match) {
  const Node& root = match.root();
  const bool is_concat = root.op == "Concat";
  if (!is_concat && !find_operator(root.op)->traits.elementwise) return false;
  const Ints permutation = incoming_permutation(rewriter.graph(), match);
  const auto inputs =
      permutation.empty() ? std::nullopt : untransposed_inputs(rewriter, match, permutation);
  if (!inputs) return false;
  Attributes attributes = root.attributes;
  if (is_concat)
    attributes.set("axis",
                   permutation[positive_axis(attributes.integer("axis"), std::ssize(permutation))]);
  return replace_below_transpose(rewriter, match, permutation, root.op, *inputs, attributes);
}

/// The axes of a Transpose's input that `axes` of its output are.
std::optional<Ints> source_axes(const Value& axes, const Ints& permutation) {
  std::optional<Ints> result = integers_of(axes);
  if (!result || result->empty() || permutation.empty()) return std::nullopt;
  for (int64_t& axis : *result) {
    axis = permutation[positive_axis(axis, std::ssize(permutation))];
  }
  return result;
}

bool sink_through_reduction(Rewriter& rewriter, const Match& match) {
  const Node& root = match.root();
  Ints permutation = permutation_of(rewriter.graph(), match.node("transposed"));
  const std::optional<Ints> axes = source_axes(match["axes"], permutation);
  if (!axes) return false;
  if (!root.attributes.flag("keepdims")) {
    std::erase_if(permutation, [&](int64_t axis) { return std::ranges::count(*axes, axis) > 0; });
    const Ints kept = permutation;
    for (int64_t& axis : permutation) {
      axis = std::ranges::count_if(kept, [&](int64_t other) { return other < axis; });
    }
  }
  return replace_below_transpose(rewriter, match, permutation, root.op,
                                 {match.id("x"), rewriter.constant(*axes)}, root.attributes);
}

bool sink_through_slice(Rewriter& rewriter, const Match& match) {
  const Ints permutation = permutation_of(rewriter.graph(), match.node("transposed"));
  const std::optional<Ints> axes = source_axes(match["axes"], permutation);
  if (!axes) return false;
  std::vector<ValueId> inputs = match.root().inputs;
  inputs[0] = match.id("x");
  inputs[3] = rewriter.constant(*axes);
  return replace_below_transpose(rewriter, match, permutation, "Slice", inputs, {});
}

/// Slices of an image, which the Transpose can then sink through one by one.
bool split_to_slices(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const Node& split = match.root();
  if (!is_from_channels_last(permutation_of(graph, match.node("transposed")))) return false;
  const int64_t axis =
      positive_axis(split.attributes.integer("axis"), rank_of(match["transposed"]));
  Ints bounds{0};
  for (const ValueId id : split.outputs) {
    const Value& part = graph.value(id);
    if (part.is_output || rank_of(part) < 0 || !part.type.shape->at(axis).is_number()) return false;
    bounds.push_back(bounds.back() + part.type.shape->at(axis).number());
  }
  if (match["transposed"].type.shape->at(axis) != bounds.back()) return false;
  const auto slice_inputs = [&](size_t part) -> std::vector<ValueId> {
    return {match.id("transposed"), rewriter.constant(Ints{bounds[part]}),
            rewriter.constant(Ints{bounds[part + 1]}), rewriter.constant(Ints{axis})};
  };
  for (size_t part = 1; part < split.outputs.size(); ++part) {
    rewriter.redirect(part, rewriter.add("Slice", slice_inputs(part)));
  }
  return rewriter.replace("Slice", slice_inputs(0));
}

bool sink_through_resize(Rewriter& rewriter, const Match& match) {
  const Ints permutation = permutation_of(rewriter.graph(), match.node("transposed"));
  // An output has to be transposed in any case, and networks end by enlarging it.
  if (!is_from_channels_last(permutation) || match.result().is_output) return false;
  Attributes attributes = match.root().attributes;
  const Shape axes = resized_axes(attributes, std::ssize(permutation));
  attributes.set("axes", permuted(permutation, Ints(axes.begin(), axes.end())));
  std::vector<ValueId> inputs = match.root().inputs;
  inputs[0] = match.id("x");
  return replace_below_transpose(rewriter, match, permutation, "Resize", inputs, attributes);
}

bool sink_through_padding(Rewriter& rewriter, const Match& match) {
  const Ints permutation = permutation_of(rewriter.graph(), match.node("transposed"));
  if (permutation.empty()) return false;
  return replace_below_transpose(
      rewriter, match, permutation, "Pad",
      {match.id("x"), match.id("pads"), match.id("fill"), rewriter.constant(permutation)},
      match.root().attributes);
}

/// As between the tokens of a transformer and an image, where only the pixels change shape.
bool sink_through_reshape(Rewriter& rewriter, const Match& match) {
  const int64_t rank = rank_of(match.result());
  if (rank < 3 ||
      !is_from_channels_last(permutation_of(rewriter.graph(), match.node("transposed"))))
    return false;
  const Dims& from = *match["x"].type.shape;
  const Dims& to = *match.result().type.shape;
  if (to[0] != from.front() || to[1] != from.back() || !to[1].is_number() || to[1] == 0)
    return false;
  // A zero in the target still copies the size that it did, since both have moved up by one axis.
  Ints kept = to_channels_last(rank);
  kept.pop_back();
  const ValueId target =
      rewriter.add("Concat",
                   {rewriter.add("Gather", {match.id("target"), rewriter.constant(kept)}),
                    rewriter.constant(Ints{to[1].number()})},
                   {{"axis", 0}});
  return replace_below_transpose(rewriter, match, inverse(to_channels_last(rank)), "Reshape",
                                 {match.id("x"), target}, match.root().attributes);
}

/// ShuffleNet's shuffle, which deals groups of channels out in turn.
bool sink_through_shuffle(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const Ints permutation = permutation_of(graph, match.node("transposed"));
  const int64_t rank = std::ssize(permutation);
  if (!is_from_channels_last(permutation) || rank_of(match["grouped"]) != rank + 1 ||
      !same_shape(match["transposed"], match.result()))
    return false;
  Ints swap = identity_permutation(rank + 1);
  std::swap(swap[1], swap[2]);
  Dims image = *match["grouped"].type.shape;
  const Dim groups = image[1];
  const Dim members = image[2];
  image[1] = groups * members;
  image.erase(image.begin() + 2);
  if (permutation_of(graph, match.node("swapped")) != swap || image != match.result().type.shape ||
      !groups.is_number() || !members.is_number() || image[1] == 0)
    return false;

  const auto with_channels = [&](const Ints& channels) {
    Ints target(rank - 1, 0);
    target.insert(target.end(), channels.begin(), channels.end());
    return rewriter.constant(target);
  };
  const ValueId grouped =
      rewriter.add("Reshape", {match.id("x"), with_channels({groups.number(), members.number()})});
  const ValueId swapped =
      rewriter.add("Transpose", {grouped}, {{"perm", last_two_swapped(rank + 1)}});
  return replace_below_transpose(rewriter, match, permutation, "Reshape",
                                 {swapped, with_channels({image[1].number()})}, {});
}

/// Reading a size needs no Transpose to be carried out.
bool sink_through_shape(Rewriter& rewriter, const Match& match) {
  const Ints permutation = permutation_of(rewriter.graph(), match.node("transposed"));
  const Attributes& attributes = match.root().attributes;
  const int64_t rank = std::ssize(permutation);
  if (rank == 0) return false;
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(positive_axis(axis, rank), 0, rank);
  };
  const int64_t start = bound(attributes.integer("start"));
  const int64_t end =
      std::max(start, attributes.has("end") ? bound(attributes.integer("end")) : rank);
  const Ints axes(permutation.begin() + start, permutation.begin() + end);
  return rewriter.replace("Gather",
                          {rewriter.add("Shape", {match.id("x")}), rewriter.constant(axes)});
}

}  // namespace

Rules layout_rules() {
  static constexpr Rule rules[] = {
      {"Conv(x, #weight, bias?)", conv_to_channels_last},
      {"ConvTranspose(x, #weight, bias?)", conv_transpose_to_channels_last},
      {"MaxPool|AveragePool(transposed:&Transpose(x))", pool_to_channels_last},
      {"GroupNormalization|InstanceNormalization(transposed:&Transpose(x), scale, bias)",
       normalization_to_channels_last},
      {"ReduceMean|ReduceMax|ReduceMin|ReduceSum|ReduceL2(transposed:&Transpose(x), #axes)",
       sink_through_reduction},
      {"Slice(transposed:&Transpose(x), starts, ends, #axes, ...)", sink_through_slice},
      {"Split(transposed:&Transpose(x), ...)", split_to_slices},
      {"Resize(transposed:&Transpose(x), ...)", sink_through_resize},
      {"Pad(transposed:&Transpose(x), pads, fill?)", sink_through_padding},
      {"Reshape(transposed:&Transpose(x), target)", sink_through_reshape},
      {"Reshape(swapped:Transpose(grouped:Reshape(transposed:&Transpose(x), ...)), ...)",
       sink_through_shuffle},
      {"Shape(transposed:&Transpose(x))", sink_through_shape},
      {"Any(...)", sink_through_elementwise},
  };
  return rules;
}

}  // namespace mi::passes
