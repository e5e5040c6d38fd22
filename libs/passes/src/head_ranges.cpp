// Attention reads its queries, keys and values out of one tensor that holds them side by side, so
// that nothing has to copy them apart.
#include "passes.h"
#include "reshaping.h"
#include "strided_view.h"

namespace mi::passes {
namespace {

bool is_one_run(const StridedView::Axis& axis, const Dim& stride) {
  return axis.empty() || (axis.size() == 1 && axis.front().stride == stride);
}

/// A tensor of [batch, length, heads, size], of whose heads an operand is those from `first` on.
struct Place {
  ValueId heads;
  int64_t first;
};

/// The shape and the view are both [batch, length, heads, size].
std::optional<Place> add_place(Rewriter& rewriter, const Dims& shape, const StridedView& view) {
  const Dim& batch = shape[0];
  const Dim& length = shape[1];
  const Dim& size = shape[3];
  const Value& source = rewriter.graph().value(view.source);
  const std::optional<Dim> heads =
      exact_quotient(product(*source.type.shape), batch * length * size);
  const std::optional<Dim> first = view.offset == 0 ? 0 : exact_quotient(view.offset, size);
  if (!view.is_copied || !heads || !heads->is_number() || !first || !first->is_number() ||
      first->number() + shape[2].number() > heads->number() || !is_one_run(view.axes[2], size) ||
      !is_one_run(view.axes[3], 1))
    return std::nullopt;

  const Dim row = *heads * size;
  const bool is_batch_first =
      is_one_run(view.axes[0], length * row) && is_one_run(view.axes[1], row);
  const bool is_length_first =
      is_one_run(view.axes[1], batch * row) && is_one_run(view.axes[0], row);
  const std::optional<Ints> target =
      reshape_target(source, is_batch_first ? Dims{batch, length, *heads, size}
                                            : Dims{length, batch, *heads, size});
  if (!target || (!is_batch_first && !is_length_first)) return std::nullopt;
  const ValueId reshaped = rewriter.add("Reshape", {view.source, rewriter.constant(*target)});
  // One copy for all three is still the fewest.
  return Place{is_batch_first ? reshaped
                              : rewriter.add("Transpose", {reshaped}, {{"perm", Ints{1, 0, 2, 3}}}),
               first->number()};
}

bool read_heads_in_place(Rewriter& rewriter, const Match& match) {
  Attributes attributes = match.root().attributes;
  if (attributes.has("head_ranges")) return false;
  std::vector<ValueId> inputs = match.root().inputs;
  const std::span<const int64_t> was_interleaved = attributes.integers("interleaved");
  Ints interleaved(was_interleaved.begin(), was_interleaved.end());
  Ints ranges;
  for (size_t slot = 0; slot < 3; ++slot) {
    if (rank_of(rewriter.graph().value(inputs[slot])) != 4) return false;
    Dims shape = *rewriter.graph().value(inputs[slot]).type.shape;
    StridedView view = trace_view(rewriter.graph(), inputs[slot]);
    if (interleaved[slot] == 0) {
      std::swap(shape[1], shape[2]);
      std::swap(view.axes[1], view.axes[2]);
    }
    if (!shape[2].is_number()) return false;
    const std::optional<Place> place = add_place(rewriter, shape, view);
    ranges.push_back(place ? place->first : 0);
    ranges.push_back(ranges.back() + shape[2].number());
    if (!place) continue;
    inputs[slot] = place->heads;
    interleaved[slot] = 1;
  }
  // A key that goes through a cache or a rotation is copied out anyway, and the others with it.
  if (inputs[1] == match.root().input(1)) return false;
  attributes.set("interleaved", interleaved);
  attributes.set("head_ranges", ranges);
  return rewriter.replace("FusedAttention", inputs, attributes);
}

}  // namespace

Rules head_range_rules() {
  static constexpr Rule rules[] = {{"FusedAttention(...)", read_heads_in_place}};
  return rules;
}

}  // namespace mi::passes
