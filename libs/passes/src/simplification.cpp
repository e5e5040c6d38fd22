#include <cmath>

#include "mi/core/convert.h"
#include "passes.h"
#include "permutation.h"
#include "reshaping.h"

namespace mi::passes {
namespace {

bool pass_through(Rewriter& rewriter, const Match& match) {
  return rewriter.replace_with(match.id("x"));
}

bool pass_through_if_same_shape(Rewriter& rewriter, const Match& match) {
  return same_shape(match["x"], match.result()) && pass_through(rewriter, match);
}

bool drop_dropout(Rewriter& rewriter, const Match& match) {
  return (!match.id("training") || scalar_of(match["training"]) == 0) &&
         pass_through(rewriter, match);
}

bool drop_cast(Rewriter& rewriter, const Match& match) {
  const DataType dtype = match["x"].type.dtype;
  return dtype != DataType::undefined && dtype == match.result().type.dtype &&
         pass_through(rewriter, match);
}

bool name_cast_type(Rewriter& rewriter, const Match& match) {
  Attributes attributes = match.root().attributes;
  attributes.set("to", static_cast<int64_t>(match["like"].type.dtype));
  return rewriter.replace("Cast", {match.id("x")}, attributes);
}

/// A slice of the same shape is the whole, unless it runs backwards.
bool drop_slice(Rewriter& rewriter, const Match& match) {
  const std::optional<Ints> steps = match.id("steps") ? integers_of(match["steps"]) : Ints();
  return steps && std::ranges::all_of(*steps, [](int64_t step) { return step > 0; }) &&
         pass_through_if_same_shape(rewriter, match);
}

bool drop_padding(Rewriter& rewriter, const Match& match) {
  const std::optional<Ints> pads = integers_of(match["pads"]);
  return pads && std::ranges::count(*pads, 0) == std::ssize(*pads) && pass_through(rewriter, match);
}

bool drop_transpose(Rewriter& rewriter, const Match& match) {
  return rank_of(match["x"]) >= 0 &&
         std::ranges::is_sorted(permutation_of(rewriter.graph(), match.root())) &&
         pass_through(rewriter, match);
}

bool join_transposes(Rewriter& rewriter, const Match& match) {
  const Ints first = permutation_of(rewriter.graph(), match.node("inner"));
  const Ints both = permuted(first, permutation_of(rewriter.graph(), match.root()));
  if (both.empty()) return false;
  if (std::ranges::is_sorted(both)) return pass_through(rewriter, match);
  return rewriter.replace("Transpose", {match.id("x")}, {{"perm", both}});
}

/// Spares the Shape, Gather and Concat that work out a Reshape's target.
bool fix_reshape_target(Rewriter& rewriter, const Match& match) {
  if (match["target"].constant || !match["target"].symbols) return false;
  return replace_with_reshape(rewriter, match);
}

/// A view of a view needs only the first one's source.
bool join_views(Rewriter& rewriter, const Match& match) {
  return pass_through_if_same_shape(rewriter, match) || replace_with_reshape(rewriter, match);
}

/// Swapping the last two axes needs no flattening of the others.
bool unflatten_transpose(Rewriter& rewriter, const Match& match) {
  const int64_t rank = rank_of(match["x"]);
  const int64_t flat_rank = rank_of(match["flat"]);
  if (rank < 2 || flat_rank < 2) return false;
  const Dims& shape = *match["x"].type.shape;
  const bool swaps_matrices =
      permutation_of(rewriter.graph(), match.node("swapped")) == last_two_swapped(flat_rank) &&
      std::equal(shape.end() - 2, shape.end(), match["flat"].type.shape->end() - 2);
  return swaps_matrices && match.result().type.shape == permuted(shape, last_two_swapped(rank)) &&
         rewriter.replace("Transpose", {match.id("x")}, {{"perm", last_two_swapped(rank)}});
}

/// x * scale + shift, which can then fold into a convolution and suits any layout.
bool split_batch_normalization(Rewriter& rewriter, const Match& match) {
  const Attributes& attributes = match.root().attributes;
  if (attributes.flag("training_mode") || !is_float32(match["x"]) || rank_of(match["x"]) < 2)
    return false;
  std::vector<std::vector<double>> statistics;
  for (const char* name : {"scale", "bias", "mean", "variance"}) {
    const Result<Tensor> tensor = match[name].constant->load();
    if (!tensor.ok() || tensor->rank() != 1) return false;
    statistics.push_back(elements_as<double>(*tensor));
    if (statistics.back().size() != statistics.front().size()) return false;
  }
  std::vector<float> scale;
  std::vector<float> shift;
  for (size_t channel = 0; channel < statistics[0].size(); ++channel) {
    const double factor =
        statistics[0][channel] / std::sqrt(statistics[3][channel] + attributes.real("epsilon"));
    scale.push_back(static_cast<float>(factor));
    shift.push_back(static_cast<float>(statistics[1][channel] - statistics[2][channel] * factor));
    if (!std::isfinite(scale.back()) || !std::isfinite(shift.back())) return false;
  }
  Shape shape = Shape::filled(static_cast<int>(rank_of(match["x"])) - 1, 1);
  shape[0] = std::ssize(scale);
  if (match["x"].type.shape->at(1) != shape[0]) return false;
  const ValueId scaled = rewriter.add(
      "Mul", {match.id("x"), rewriter.constant(Tensor::of(shape, scale), match.id("scale"))});
  return rewriter.replace("Add",
                          {scaled, rewriter.constant(Tensor::of(shape, shift), match.id("bias"))});
}

bool spell_global_pool_as_mean(Rewriter& rewriter, const Match& match) {
  if (rank_of(match["x"]) < 3) return false;
  const Ints axes = identity_permutation(rank_of(match["x"]));
  return rewriter.replace("ReduceMean",
                          {match.id("x"), rewriter.constant(Ints(axes.begin() + 2, axes.end()))});
}

bool spell_sum_as_add(Rewriter& rewriter, const Match& match) {
  return rewriter.replace("Add", {match.id("a"), match.id("b")});
}

}  // namespace

Rules simplification_rules() {
  static constexpr Rule rules[] = {
      {"Identity|Concat|Sum(x)", pass_through},
      {"Dropout(x, ratio?, training?)", drop_dropout},
      {"Cast(x)", drop_cast},
      {"CastLike(x, like)", name_cast_type},
      {"Reshape|Flatten|Expand(x, ...)", pass_through_if_same_shape},
      {"Mul|Div(x, 1)", pass_through_if_same_shape},
      {"Add|Sub(x, 0)", pass_through_if_same_shape},
      {"Slice(x, starts, ends, axes?, steps?)", drop_slice},
      {"Pad(x, #pads, ...)", drop_padding},
      {"Transpose(x)", drop_transpose},
      {"Transpose(inner:&Transpose(x))", join_transposes},
      {"Reshape(swapped:Transpose(flat:Reshape(x, ...)), ...)", unflatten_transpose},
      {"Reshape(x, target)", fix_reshape_target},
      {"Reshape|Flatten|Squeeze|Unsqueeze(&Reshape|Flatten|Squeeze|Unsqueeze(x, ...), ...)",
       join_views},
      {"BatchNormalization(x, #scale, #bias, #mean, #variance)", split_batch_normalization},
      {"GlobalAveragePool(x)", spell_global_pool_as_mean},
      {"Sum(a, b)", spell_sum_as_add},
  };
  return rules;
}

}  // namespace mi::passes
