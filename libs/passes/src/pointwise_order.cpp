// A 1x1 convolution mixes channels, whereas Resize and average pooling mix pixels. So either may go
// first, and the convolution should get the smaller image. The decoders of segmentation networks
// enlarge before it, and DenseNet shrinks after it.
#include <algorithm>

#include "mi/graph/symbols.h"
#include "mi/ops/operator.h"
#include "mi/ops/resized_axes.h"
#include "passes.h"
#include "permutation.h"

namespace mi::passes {
namespace {

/// With fewer input channels, the convolution is no more work than adding up its parts would be.
constexpr int64_t least_moved_channels = 32;
/// Resize must not get many more channels to enlarge than it had.
constexpr int64_t most_widening = 2;

constexpr size_t resize_scales = 2;
constexpr size_t resize_sizes = 3;

bool all_are(std::span<const int64_t> numbers, int64_t usual) {
  return std::ranges::all_of(numbers, [=](int64_t x) { return x == usual; });
}

bool is_pointwise(const Node& conv, const Value& weight) {
  const Attributes& attributes = conv.attributes;
  const Shape& shape = weight.constant->shape();
  return is_float32(weight) && shape.product(2, shape.rank()) == 1 &&
         attributes.integer("group") == 1 && all_are(attributes.integers("strides"), 1) &&
         all_are(attributes.integers("pads"), 0);
}

bool is_given(const Graph& graph, ValueId list) {
  return list && (rank_of(graph.value(list)) != 1 || graph.value(list).type.shape->front() != 0);
}

/// Whether each result is a weighted mean of pixels of one plane, and there are many more results.
bool enlarges_planes(const Graph& graph, const Node& resize) {
  const Attributes& attributes = resize.attributes;
  const Value& x = graph.value(resize.input(0));
  const Value& y = graph.value(resize.outputs[0]);
  if (rank_of(x) < 3 || rank_of(y) != rank_of(x) || attributes.text("mode") == "cubic" ||
      attributes.text("coordinate_transformation_mode").starts_with("tf_") ||
      attributes.text("keep_aspect_ratio_policy") != "stretch")
    return false;
  const Dims& from = *x.type.shape;
  const Dims& to = *y.type.shape;
  if (from[0] != to[0] || from[1] != to[1]) return false;
  if (!is_given(graph, resize.input(resize_scales))) {
    // Only the speed is at stake, so a typical size may stand for each symbol.
    const Dim gain =
        substituted(product(std::span(to).subspan(2)) - product(std::span(from).subspan(2)) * 2,
                    [](const Dim&) { return Dim(256); });
    return gain.is_provably_nonnegative();
  }
  const Value& scales = graph.value(resize.input(resize_scales));
  if (!is_constant(scales) || !scales.data.defined()) return false;
  const Shape axes = resized_axes(attributes, rank_of(x));
  double growth = 1;
  for (int i = 0; i < axes.rank(); ++i) {
    if (axes[i] < 2 && scales.data.data<float>()[i] != 1) return false;
    growth *= scales.data.data<float>()[i];
  }
  return growth >= 2;
}

/// Whether the matched convolution gains by going before the node that makes `part` of its input.
bool goes_first(const Graph& graph, const Match& match, ValueId part) {
  const Node& resize = graph.producer(part);
  if (resize.op != "Resize" || !is_rewritable(graph, resize) || !enlarges_planes(graph, resize))
    return false;
  const Dim& channels = graph.value(part).type.shape->at(1);
  return channels.is_number() && channels.number() >= least_moved_channels &&
         match["weight"].constant->shape()[0] <= most_widening * channels.number();
}

/// Resize(Conv(x, weight, bias)) for Resize(x).
ValueId convolve_then_resize(Rewriter& rewriter, const Node& resize, ValueId weight, ValueId bias) {
  std::vector<ValueId> inputs = resize.inputs;
  Attributes attributes = resize.attributes;
  if (!is_given(rewriter.graph(), resize.input(resize_scales))) {
    // The sizes must no longer name the number of channels.
    const Shape axes = resized_axes(attributes, rank_of(rewriter.graph().value(inputs[0])));
    Ints kept = identity_permutation(axes.rank());
    std::erase_if(kept, [&](int64_t entry) { return axes[entry] < 2; });
    attributes.set("axes", permuted(Ints(axes.begin(), axes.end()), kept));
    inputs[resize_sizes] = rewriter.add("Gather", {inputs[resize_sizes], rewriter.constant(kept)});
  }
  inputs[0] = rewriter.add("Conv", {inputs[0], weight, bias});
  return rewriter.add("Resize", inputs, attributes);
}

bool convolve_before_resize(Rewriter& rewriter, const Match& match) {
  return is_pointwise(match.root(), match["weight"]) &&
         goes_first(rewriter.graph(), match, match.id("large")) &&
         rewriter.replace_with(convolve_then_resize(rewriter, match.node("large"),
                                                    match.id("weight"), match.id("bias")));
}

/// The convolution of a Concat is the sum of those of its parts.
bool convolve_parts_before_resize(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const std::vector<ValueId> parts = match.node("joined").inputs;
  const int64_t rank = rank_of(match["joined"]);
  const auto is_moved = [&](ValueId part) { return goes_first(graph, match, part); };
  // Add would broadcast sizes that Concat refuses, so they must be known to agree.
  const auto is_addable = [&](ValueId part) {
    if (rank_of(graph.value(part)) != rank || rank_of(graph.value(parts[0])) != rank) return false;
    Dims shape = *graph.value(part).type.shape;
    const Dims& first = *graph.value(parts[0]).type.shape;
    return std::exchange(shape[1], first[1]).is_number() && shape == first;
  };
  if (!is_pointwise(match.root(), match["weight"]) || rank < 3 ||
      positive_axis(match.node("joined").attributes.integer("axis"), rank) != 1 ||
      !std::ranges::all_of(parts, is_addable) || std::ranges::none_of(parts, is_moved))
    return false;

  const auto weight_for = [&](const Ints& channels) {
    return rewriter.add("Gather", {match.id("weight"), rewriter.constant(channels)}, {{"axis", 1}});
  };
  ValueId bias = match.id("bias");
  std::vector<ValueId> terms;
  std::vector<ValueId> rest;
  Ints rest_channels;
  int64_t first = 0;
  for (const ValueId part : parts) {
    Ints channels(graph.value(part).type.shape->at(1).number());
    std::iota(channels.begin(), channels.end(), std::exchange(first, first + std::ssize(channels)));
    if (is_moved(part)) {
      const ValueId weight = weight_for(channels);
      terms.push_back(
          convolve_then_resize(rewriter, graph.producer(part), weight, std::exchange(bias, {})));
    } else {
      rest.push_back(part);
      rest_channels.insert(rest_channels.end(), channels.begin(), channels.end());
    }
  }
  // Last, so that the sum of the others becomes its residual.
  if (!rest.empty()) {
    const ValueId x = rest.size() == 1 ? rest[0] : rewriter.add("Concat", rest, {{"axis", 1}});
    terms.push_back(rewriter.add("Conv", {x, weight_for(rest_channels)}));
  }
  if (terms.size() == 1) return rewriter.replace_with(terms[0]);
  const auto add = [&](ValueId a, ValueId b) { return rewriter.add("Add", {a, b}); };
  return rewriter.replace(
      "Add", {terms.back(), std::accumulate(terms.begin() + 1, terms.end() - 1, terms[0], add)});
}

/// Padding would take the bias's place in some of the means.
bool pool_before_convolving(Rewriter& rewriter, const Match& match) {
  const Attributes& pooling = match.root().attributes;
  if (!is_pointwise(match.node("large"), match["weight"]) ||
      all_are(pooling.integers("strides"), 1) || !all_are(pooling.integers("pads"), 0) ||
      pooling.text("auto_pad").starts_with("SAME"))
    return false;
  const ValueId small = rewriter.add("AveragePool", {match.id("x")}, pooling);
  rewriter.continue_from(match.node("large"));
  return rewriter.replace("Conv", {small, match.id("weight"), match.id("bias")});
}

}  // namespace

Rules pointwise_order_rules() {
  static constexpr Rule rules[] = {
      {"Conv(large:Resize(...), #weight, bias?)", convolve_before_resize},
      {"Conv(joined:Concat(...), #weight, bias?)", convolve_parts_before_resize},
      {"AveragePool(large:Conv(x, #weight, bias?))", pool_before_convolving},
  };
  return rules;
}

}  // namespace mi::passes
