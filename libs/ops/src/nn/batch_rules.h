// The batch rules that layers share with their quantized and fused forms.
#pragma once

#include "mi/ops/batching.h"

namespace mi::batching {

inline constexpr size_t residual_input = 3;

inline Answer linear(const Question& node) {
  return node.input == residual_input ? by_broadcasting(node) : before_last_axis(node);
}

inline Answer convolution(const Question& node) {
  if (node.input == residual_input) return answer_if(by_broadcasting(node) == 0, 0);
  return first_axis_of<0>(node);
}

/// For a product a b whose operands are these inputs.
template <size_t a, size_t b>
Answer matrix_product(const Question& node) {
  const int64_t from_end = node.rank() - node.axis;
  const bool is_kept = node.input == a ? from_end > 1 : node.input == b && from_end != 2;
  if (!is_kept || node.rank() == 1) return {};
  // A vector as the other operand leaves the output one axis short.
  const bool is_short = node.rank(node.input == a ? b : a) == 1 && from_end > 1;
  return node.output_rank - from_end + (is_short ? 1 : 0);
}

/// A mask broadcasts to [batch, heads, queries, keys].
template <size_t... slots>
Answer attention(const Question& node) {
  return node.rank() == 4 ? answer_if(node.axis == 0, 0) : first_axis_of<slots...>(node);
}

}  // namespace mi::batching
