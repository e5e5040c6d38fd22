// Operators that move, repeat or pick elements.

#include "batching/rules.h"

namespace mi::batching {
namespace {

Answer transpose(const Question& node) {
  const std::span<const int64_t> order = node.attributes.integers("perm");
  if (order.empty()) return node.rank() - 1 - node.axis;
  return node.place_in(std::vector<double>(order.begin(), order.end()));
}

/// Concat and Split.
Answer beside_own_axis(const Question& node) {
  return answer_if(node.axis != node.own_axis(), node.axis);
}

Answer expand(const Question& node) { return node.input == 0 ? by_broadcasting(node) : Answer(); }

/// A slice that keeps the size of an axis leaves it alone, unless it steps backwards.
Answer slice(const Question& node) {
  const auto axes = node.numbers(3);
  const auto steps = node.numbers(4);
  if (node.input != 0 || !axes || !steps) return {};
  const std::optional<size_t> place = node.place_in(*axes);
  return answer_if(!place || *place >= steps->size() || (*steps)[*place] > 0, node.axis);
}

/// Pads that cancel out shift an axis.
Answer pad(const Question& node) {
  const auto pads = node.numbers(1);
  const auto axes = node.numbers(3);
  if (node.input != 0 || !pads || !axes) return {};
  const std::optional<size_t> place = node.place_in(*axes);
  return answer_if(!place || (*pads)[*place] == 0, node.axis);
}

Answer resize(const Question& node) {
  const std::span<const int64_t> listed = node.attributes.integers("axes");
  const auto scales = node.numbers(2);
  if (node.input != 0 || !scales || node.attributes.text("keep_aspect_ratio_policy") != "stretch") {
    return {};
  }
  const auto place = node.place_in(std::vector<double>(listed.begin(), listed.end()));
  const bool shifts = node.attributes.text("coordinate_transformation_mode").starts_with("tf_");
  return answer_if(!place || (!shifts && (scales->empty() || (*scales)[*place] == 1)), node.axis);
}

Answer gather(const Question& node) {
  if (node.input == 1) return node.own_axis() + node.axis;
  if (node.input != 0 || node.axis == node.own_axis()) return {};
  return node.axis < node.own_axis() ? node.axis : node.axis + node.rank(1) - 1;
}

/// Off its own axis, an index picks from the row that it stands in.
Answer gather_elements(const Question& node) {
  return answer_if((node.axis == node.own_axis()) != node.has_rows(0), node.axis);
}

Answer gather_nd(const Question& node) {
  if (node.axis < node.attributes.integer("batch_dims")) {
    return answer_if(node.has_rows(0) && node.has_rows(1), node.axis);
  }
  return answer_if(node.input == 1 && node.axis < node.rank() - 1, node.axis);
}

Answer extract_features(const Question& node) {
  if (node.input == 0) return before_last_axis(node);
  return answer_if(node.rank(0) == 1, same_order);
}

Answer one_hot(const Question& node) {
  const int64_t added = positive_axis(node.attributes.integer("axis"), node.output_rank);
  return answer_if(node.input == 0, node.axis < added ? node.axis : node.axis + 1);
}

Answer before_matrices(const Question& node) {
  return answer_if(node.input == 0 && node.axis < node.rank() - 2, node.axis);
}

Answer never(const Question& /*node*/) { return {}; }

constexpr Rule rules[] = {
    {"Transpose", transpose, always},
    {"Concat Split", beside_own_axis, always},
    {.operators = "Expand",
     .follow = expand,
     .keeps_bits = always,
     .sizes_input = 1,
     .repeats = true},
    {.operators = "Tile",
     .follow = any_axis,
     .keeps_bits = always,
     .sizes_input = 1,
     .repeats = true},
    {.operators = "ConstantOfShape", .follow = never, .sizes_input = 0, .repeats = true},
    {.operators = "Slice", .follow = slice, .keeps_bits = always, .sizes_input = 2},
    {"Pad", pad, always},
    {.operators = "Resize", .follow = resize, .sizes_input = 3},
    {.operators = "Gather", .follow = gather, .keeps_bits = always, .picks = true},
    {.operators = "GatherND", .follow = gather_nd, .keeps_bits = always, .picks = true},
    {"com.microsoft.GatherBlockQuantized",
     [](const Question& node) {
       const int64_t axis = positive_axis(node.attributes.integer("gather_axis"), node.rank(0));
       return answer_if(node.input == 1, axis + node.axis);
     },
     always},
    {"GatherElements", gather_elements, always},
    {"ArrayFeatureExtractor", extract_features, always},
    {"OneHot", one_hot, always},
    {"Trilu", before_matrices, always},
};

}  // namespace

std::span<const Rule> movement_rules() { return rules; }

}  // namespace mi::batching
