// Neighbouring nodes that only move elements, or turn them by RoPE, become one launch. That takes
// a decoder's queries, keys and values from their joint projection to their heads and caches.
#include "movement/rearrangement.h"

#include <algorithm>

#include "arrays/operands.h"
#include "products/layers.h"

namespace mi::cuda {
namespace {

bool joins(const Node& node) { return node.op->name == "Concat"; }

size_t match_rearrangement(Row row) {
  if (!Rearrangement::knows(row.front())) return 0;
  Rearrangement trial;
  size_t count = 0;
  while (count < std::min(row.size(), Rearrangement::most_nodes) && trial.append(row[count]).ok()) {
    ++count;
  }
  // A convolution transposes its images on the way.
  if (count > 0 && match_channels_first(row.subspan(count - 1)) > 0) --count;
  return count > 1 ? count : 0;
}

Status lower_rearrangement(Step& step) {
  Rearrangement rearrangement;
  for (const Node& node : step.nodes()) {
    MI_TRY(rearrangement.append(node));
  }
  return rearrangement.launch(step);
}

MI_CUDA_LOWERING({.match = match_rearrangement,
                  .lower = lower_rearrangement,
                  .takes_caches = true});
MI_CUDA_LOWERING({
    .operators = "Concat Transpose DepthToSpace SpaceToDepth Slice Split Expand Tile FusedRotation "
                 "RotaryEmbedding com.microsoft.RotaryEmbedding",
    .lower = lower_rearrangement,
    .takes_caches = true,
});

}  // namespace

bool Rearrangement::knows(const Node& node) {
  return joins(node) || view_rule_for(node.op->name) != nullptr;
}

Status Rearrangement::append(const Node& node) {
  if (!knows(node)) return unsupported("it does not only move elements");
  MI_TRY(moved_bytes(node.input(0)));
  if (joins(node)) return append_parts(node);
  for (const Operand& input : std::span(node.inputs).subspan(1)) {
    if (input && piece_of(input) != nullptr) return unsupported("it needs a result in memory");
  }
  const ViewRule rule = view_rule_for(node.op->name);
  MI_ASSIGN(const View x, view_of(node.input(0)));
  for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
    MI_ASSIGN(const View view, rule(node, slot, x));
    pieces_.push_back({&node, view, {&node.output(slot), view.shape.strides()}});
  }
  return {};
}

Status Rearrangement::launch(Step& step) const {
  const Row row = step.nodes();
  Copier copier(step, std::ranges::any_of(
                          pieces_, [](const Piece& piece) { return piece.view.turn.has_value(); }));
  for (const auto& [node, view, place] : pieces_) {
    if (node != &row.back() && !joins(*node) && !is_read_after(*place.operand, row)) continue;
    MI_TRY(view.turn ? copier.turn(view.shape, view.region, place, &*view.turn)
                     : copier.copy(view.shape, view.region, place));
  }
  copier.finish();
  return {};
}

const Rearrangement::Piece* Rearrangement::piece_of(const Operand& operand) const {
  const auto found = std::ranges::find(
      pieces_, operand.elements, [](const Piece& piece) { return piece.place.operand->elements; });
  return found != pieces_.end() ? &*found : nullptr;
}

Result<View> Rearrangement::view_of(const Operand& input) const {
  const Piece* piece = piece_of(input);
  if (piece == nullptr) return View::of(input);
  if (joins(*piece->node)) return unsupported("it needs a result in memory");
  return piece->view.reshaped(input.shape());
}

Status Rearrangement::append_parts(const Node& node) {
  const int64_t axis = axis_of(node);
  Region place = {&node.output(), node.output().strides()};
  for (const Operand& part : node.inputs) {
    MI_ASSIGN(View view, view_of(part));
    // A cache holds its first part already.
    if (&part == &node.inputs.front() && part.is_cache()) view.shape[axis] = 0;
    pieces_.push_back({&node, view, place});
    place.start += part.dim(axis) * place.strides[axis];
  }
  return {};
}

}  // namespace mi::cuda
