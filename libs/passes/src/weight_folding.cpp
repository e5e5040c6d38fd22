#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "mi/ops/activation.h"
#include "passes.h"

namespace mi::passes {
namespace {

/// A constant's values for each output channel of the matched layer, if it varies along no other
/// axis and does not change the layer's shape.
std::optional<std::vector<float>> per_channel(const Match& match, std::string_view name) {
  const Node& layer = match.node("layer");
  const Value& output = match["layer"];
  if (!is_float32(output) || rank_of(output) < 1 || rank_of(match[name]) > rank_of(output))
    return std::nullopt;
  if (fused_activation(layer.attributes).kind != kernels::Unary::Kind::identity)
    return std::nullopt;
  if (layer.op == "Linear" && layer.attributes.text("layout") != "plain") return std::nullopt;
  if (layer.op == "ConvTranspose" && layer.attributes.integer("group") != 1) return std::nullopt;

  const int64_t from_end = layer.op == "Linear" ? 1 : rank_of(output) - 1;
  const Dim& channels = *(output.type.shape->end() - from_end);
  const Shape& shape = match[name].constant->shape();
  const int64_t count = shape.element_count();
  const bool is_along_channels =
      shape.rank() >= from_end && shape[-from_end] == count && channels == count;
  if (!channels.is_number() || (count != 1 && !is_along_channels)) return std::nullopt;

  const Result<Tensor> tensor = match[name].constant->load();
  if (!tensor.ok()) return std::nullopt;
  const std::span<const float> values = tensor->values<float>();
  if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) return std::nullopt;
  if (count == 1) return std::vector<float>(channels.number(), values[0]);
  return std::vector<float>(values.begin(), values.end());
}

std::optional<std::vector<float>> bias_of(const Match& match, size_t channels) {
  if (!match.id("bias")) return std::vector<float>(channels);
  const Result<Tensor> bias = match["bias"].constant->load();
  if (!bias.ok()) return std::nullopt;
  return std::vector<float>(bias->values<float>().begin(), bias->values<float>().end());
}

bool replace_layer(Rewriter& rewriter, const Match& match, ValueId weight, ValueId bias) {
  const Node& layer = match.node("layer");
  rewriter.continue_from(layer);
  return rewriter.replace(layer.op, {match.id("x"), weight, bias}, layer.attributes);
}

bool fold_shift(Rewriter& rewriter, const Match& match) {
  const auto shift = per_channel(match, "shift");
  auto bias = shift ? bias_of(match, shift->size()) : std::nullopt;
  if (!bias) return false;
  const float sign = match.root().op == "Sub" ? -1 : 1;
  for (size_t channel = 0; channel < bias->size(); ++channel) {
    (*bias)[channel] += sign * (*shift)[channel];
    if (!std::isfinite((*bias)[channel])) return false;
  }
  const ValueId source = match.id("bias") ? match.id("bias") : match.id("shift");
  return replace_layer(rewriter, match, match.id("weight"),
                       rewriter.constant(Tensor::vector(*bias), source));
}

/// Calls `visit(channel, first, end)` on each run of a weight's elements that has one output
/// channel. Conv's weight has that channel first, and those of ConvTranspose and Linear second.
void for_each_run(int64_t count, int64_t channels, int64_t run, const auto& visit) {
  for (int64_t first = 0; first < count;) {
    for (int64_t channel = 0; channel < channels; ++channel, first += run) {
      visit(channel, first, first + run);
    }
  }
}

/// The matched weight as it has been scaled so far, which may be not at all.
std::optional<ScaledWeight> scaled_so_far(Rewriter& rewriter, const Match& match, int64_t channels,
                                          int64_t run) {
  const auto known = rewriter.scaled_weights().find(match.id("weight"));
  if (known != rewriter.scaled_weights().end() && known->second.run == run) return known->second;
  ScaledWeight weight{*match["weight"].constant, run, std::vector<double>(channels, 1),
                      std::vector<float>(channels)};
  const Result<Tensor> tensor = weight.source.load();
  if (!tensor.ok()) return std::nullopt;
  const auto* elements = tensor->data<float>();
  for_each_run(tensor->size(), channels, run, [&](int64_t channel, int64_t first, int64_t end) {
    // The bits of magnitudes are in their order, and a maximum of integers vectorises.
    auto largest = std::bit_cast<int32_t>(weight.largest[channel]);
    for (int64_t i = first; i < end; ++i) {
      largest = std::max(largest, std::bit_cast<int32_t>(std::abs(elements[i])));
    }
    weight.largest[channel] = std::bit_cast<float>(largest);
  });
  return weight;
}

/// Whether scaled weights would overflow, or vanish where a large input would still have shown
/// them.
bool leaves_range(float largest, double factor) {
  using Limits = std::numeric_limits<float>;
  const double scaled = largest * std::abs(factor);
  // Training leaves channels that are this near to dead, and they must not cost a layer its speed.
  constexpr double dead = 0x1p16 * Limits::min();
  return !(scaled <= Limits::max()) || (scaled < Limits::min() && factor != 0 && largest > dead);
}

/// However many scales follow a layer, its weight is multiplied once, by their product.
bool fold_scale(Rewriter& rewriter, const Match& match) {
  const auto scale = per_channel(match, "scale");
  auto bias = scale ? bias_of(match, scale->size()) : std::nullopt;
  const Shape shape = match["weight"].constant->shape();
  // Each reader that folds a scale gets a copy of the weight.
  constexpr size_t most_readers = 4;
  if (!bias || shape.element_count() == 0 || match["weight"].uses.size() > most_readers)
    return false;
  // The weight may be the embedding table too, and a scaled one would be stored beside that.
  if (match.node("layer").op == "Linear" && projects_onto_vocabulary(shape[0], shape[1]))
    return false;
  const int64_t channels = std::ssize(*scale);
  const int64_t run = shape.product(match.node("layer").op == "Conv" ? 1 : 2, shape.rank());
  std::optional<ScaledWeight> weight = scaled_so_far(rewriter, match, channels, run);
  if (!weight) return false;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double factor = match.root().op == "Div" ? 1.0 / (*scale)[channel] : (*scale)[channel];
    weight->factors[channel] *= factor;
    if (leaves_range(weight->largest[channel], weight->factors[channel]) ||
        leaves_range(std::abs((*bias)[channel]), std::max(std::abs(factor), 1.0)))
      return false;
    (*bias)[channel] = static_cast<float>((*bias)[channel] * factor);
  }

  const auto multiply = [channels, run, count = shape.element_count(), factors = weight->factors](
                            const float* source, float* result) {
    for_each_run(count, channels, run, [&](int64_t channel, int64_t first, int64_t end) {
      std::transform(
          source + first, source + end, result + first,
          [factor = factors[channel]](float w) { return static_cast<float>(w * factor); });
    });
  };
  const ValueId scaled =
      rewriter.constant(derived_constant(weight->source, shape, multiply), match.id("weight"));
  rewriter.scaled_weights().erase(match.id("weight"));
  rewriter.scaled_weights().emplace(scaled, *std::move(weight));
  return replace_layer(
      rewriter, match, scaled,
      match.id("bias") ? rewriter.constant(Tensor::vector(*bias), match.id("bias")) : ValueId());
}

/// Only zeros around the image, and only before Conv: pooling does not pad with zeros.
bool fold_padding(Rewriter& rewriter, const Match& match) {
  const Node& conv = match.root();
  const std::optional<Ints> pads = integers_of(match["pads"]);
  const int64_t rank = rank_of(match["x"]);
  if (!pads || rank < 3 || std::ssize(*pads) != 2 * rank || std::ranges::min(*pads) < 0)
    return false;
  if (match.node("pad").attributes.text("mode") != "constant" ||
      conv.attributes.text("auto_pad") != "NOTSET")
    return false;
  if (match.id("fill") && scalar_of(match["fill"]) != 0) return false;

  const std::span<const int64_t> own = conv.attributes.integers("pads");
  Ints total;
  for (int64_t i = 0; i < 2 * rank; ++i) {
    if (i % rank >= 2) {
      total.push_back((*pads)[i] + (own.empty() ? 0 : own[total.size()]));
    } else if ((*pads)[i] != 0) {
      return false;
    }
  }
  Attributes attributes = conv.attributes;
  attributes.set("pads", total);
  return rewriter.replace("Conv", {match.id("x"), conv.input(1), conv.input(2)}, attributes);
}

}  // namespace

Rules weight_folding_rules() {
  static constexpr Rule rules[] = {
      {"Add|Sub(layer:Conv|ConvTranspose|Linear(x, weight, #bias?), #shift)", fold_shift},
      {"Mul|Div(layer:Conv|ConvTranspose|Linear(x, #weight, #bias?), #scale)", fold_scale},
      {"Conv(pad:Pad(x, #pads, #fill?), ...)", fold_padding},
  };
  return rules;
}

}  // namespace mi::passes
