// How an operator treats the batch axis. Records run as one batch only where the rules of all nodes
// show that no record affects another.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "mi/ops/inference.h"

namespace mi::batching {

/// One input of a node.
struct Input {
  /// Its type when one record runs, and when the batch runs. Null if the input is left out.
  const Type* alone = nullptr;
  const Type* joined = nullptr;
  /// Whether each record has its own part of it.
  bool has_rows = false;
  /// Null unless the contents are known, and are the same for all records.
  const Tensor* contents = nullptr;
};

/// What a rule is asked: the records lie along `axis` of `input`, so where do they lie in `output`?
struct Question {
  const Attributes& attributes;
  std::span<const Input> inputs;
  size_t input;
  int64_t axis;
  size_t output;
  int64_t output_rank;

  bool has(size_t slot) const { return slot < inputs.size() && inputs[slot].alone != nullptr; }
  bool has_rows(size_t slot) const { return has(slot) && inputs[slot].has_rows; }
  int64_t rank(size_t slot) const;
  int64_t rank() const { return rank(input); }
  /// The attribute "axis", counted from the front of input 0.
  int64_t own_axis() const { return positive_axis(attributes.integer("axis"), rank(0)); }
  /// The contents of an input: empty if it is left out, and nothing if they are not known.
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

/// How an operator runs the graphs among its attributes: as ONNX's If, Loop or Scan does.
enum class Bodies { none, branch, loop, scan };

/// A rule need not compare sizes. An answer counts only if that axis, and no other, grows with the
/// batch, is as long as the input's, and is the answer for every input that has rows.
struct Rule {
  /// Null if there is no rule.
  Answer (*axis)(const Question&) = nullptr;
  /// Whether a record gets the very bits that it gets alone. Null stands for no.
  bool (*keeps_bits)(const Question&) = nullptr;
  /// An input that gives only sizes of the output, and so may depend on the number of records.
  std::optional<size_t> sizes_input = std::nullopt;
  /// Whether larger sizes only repeat the output.
  bool repeats = false;
  /// Whether the output is elements of input 0, at the indices in input 1.
  bool picks = false;
  /// In place of `axis`, for control flow: the records are followed through the bodies.
  Bodies bodies = Bodies::none;
};

// Answers that many operators share.

/// The inputs are lined up from their last axes.
Answer by_broadcasting(const Question& node);
/// Each place of input 0 is worked on by itself, and stays where it is.
Answer any_axis(const Question& node);
/// The same for all but the last axis of input 0.
Answer before_last_axis(const Question& node);
/// The same for all axes of input 0 but the attribute "axis".
Answer beside_own_axis(const Question& node);
/// Each input is a table, with a row for each record.
Answer table_rows(const Question& node);

/// These inputs, and every output, have the batch as their first axis.
template <size_t... slots>
Answer first_axis_of(const Question& node) {
  return answer_if(((node.input == slots) || ...) && node.axis == 0, 0);
}

/// For `Rule::keeps_bits`.
inline bool always(const Question& /*node*/) { return true; }

}  // namespace mi::batching
