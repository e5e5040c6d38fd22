#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "batching/flow.h"
#include "mi/ops/inference.h"

namespace mi::batching {

/// What a rule is asked: the records lie along `axis` of `input`, so where do they lie in `output`?
struct Question {
  const Attributes& attributes;
  Operands inputs;
  size_t input;
  int64_t axis;
  size_t output;
  int64_t output_rank;

  bool has(size_t slot) const { return slot < inputs.size() && inputs[slot] != nullptr; }
  bool has_rows(size_t slot) const { return has(slot) && inputs[slot]->kind == Flow::Kind::rows; }
  int64_t rank(size_t slot) const;
  int64_t rank() const { return rank(input); }
  /// The attribute "axis", counted from the front of input 0.
  int64_t own_axis() const { return positive_axis(attributes.integer("axis"), rank(0)); }
  /// The contents of a shared input: empty if it is left out, and nothing if they are not known.
  std::optional<std::vector<double>> numbers(size_t slot) const;
  /// The place of `axis` in a list of the input's axes, if it is there. An empty list is all axes.
  std::optional<size_t> place_in(std::span<const double> axes) const;
};

/// An axis of the output, of which each place depends only on the same place of the input's axis.
/// Nothing if there is none.
using Answer = std::optional<int64_t>;

inline Answer answer_if(bool condition, int64_t axis) {
  return condition ? Answer(axis) : Answer();
}

/// The answer that the output has the input's elements in their order, under another shape.
inline constexpr int64_t same_order = -1;

/// A rule need not compare sizes. An answer counts only if that axis, and no other, grows with the
/// batch, is as long as the input's, and is the answer for every input that has rows.
struct Rule {
  /// Separated by spaces.
  std::string_view operators;
  Answer (*follow)(const Question&);
  /// Whether a record gets the very bits that it gets alone. Null stands for no.
  bool (*keeps_bits)(const Question&) = nullptr;
  /// An input that gives only sizes of the output, and so may depend on the number of records.
  std::optional<size_t> sizes_input;
  /// Whether larger sizes only repeat the output.
  bool repeats = false;
  /// Whether the output is elements of input 0, at the indices in input 1.
  bool picks = false;
};

std::span<const Rule> movement_rules();
std::span<const Rule> arithmetic_rules();
std::span<const Rule> layer_rules();

// Answers that many operators share.

/// The inputs are lined up from their last axes.
Answer by_broadcasting(const Question& node);
/// Each place of input 0 is worked on by itself, and stays where it is.
Answer any_axis(const Question& node);
/// The same for all but the last axis of input 0.
Answer before_last_axis(const Question& node);

inline bool always(const Question& /*node*/) { return true; }

}  // namespace mi::batching
