// Most exporters spell a decoder's step out: Split, RoPE, Transpose and a Concat for each KV cache,
// and then attention. For one token, all of that is one launch.

#include <algorithm>
#include <bit>

#include "arrays/operands.h"
#include "attention/heads.h"
#include "movement/rearrangement.h"
#include "products/multiply.h"

namespace mi::cuda {
namespace {

size_t match_spelled_caches(Row row) {
  size_t count = 0;
  while (count < std::min(row.size(), Rearrangement::most_nodes) &&
         Rearrangement::knows(row[count])) {
    ++count;
  }
  if (count == 0 || count == row.size() || row[count].op->name != "FusedAttention") return 0;
  const Node& node = row[count];
  return node.input(1).is_cache() && node.input(2).is_cache() && node.output().dim(1) == 1
             ? count + 1
             : 0;
}

/// The view of one token's heads, which lie along `head_axis`.
struct FreshHeads {
  View view;
  int head_axis = 1;
};

/// Of the Concat among the nodes that appends to a cache.
Result<FreshHeads> appended_to(const Operand& cache, Row nodes, const Rearrangement& moves) {
  const auto concat = std::ranges::find(nodes, cache.elements,
                                        [](const Node& node) { return node.output().elements; });
  if (concat == nodes.end() || concat->inputs.size() != 2 || axis_of(*concat) != 2)
    return unsupported("its cache does not grow with it");
  MI_ASSIGN(View view, moves.view_of(concat->input(1)));
  return FreshHeads{std::move(view)};
}

Result<HeadPreparation::Part> part_of(Step& step, const FreshHeads& heads) {
  const auto& [shape, region, turn] = heads.view;
  if (shape[0] != step.nodes().back().output().dim(0) || shape[3 - heads.head_axis] != 1 ||
      !has_contiguous_rows(shape, region.strides) || region.operand->dtype() != DataType::float32)
    return unsupported("its heads are not rows of one token");
  const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
  return HeadPreparation::Part{
      .heads = narrow(shape[heads.head_axis]),
      .size = narrow(shape[3]),
      .fresh_count = 1,
      .fresh = {step.read<float>(*region.operand) + region.start, narrow(region.strides[0]),
                narrow(region.strides[heads.head_axis])},
      .rotates = turn.has_value()};
}

/// All but its fault.
Result<HeadPreparation::Rotation> rotation_of(Step& step, const FreshHeads& heads) {
  const Turn& turn = *heads.view.turn;
  const Shape& shape = heads.view.shape;
  const auto stride = [&](int table, int axis) {
    return shape[axis] == 1 ? 0 : turn.strides[table][axis];
  };
  const bool has_positions = turn.positions != nullptr;
  if (stride(0, heads.head_axis) != 0 || stride(1, heads.head_axis) != 0 ||
      (has_positions ? stride(0, 0) > 1 : stride(0, 0) != stride(1, 0)))
    return unsupported("its heads are turned by angles of their own");
  return HeadPreparation::Rotation{
      .cosines = step.read<float>(*turn.cosines),
      .sines = step.read<float>(*turn.sines),
      .positions = {has_positions ? step.read(*turn.positions) : nullptr},
      .table_rows = has_positions ? static_cast<int32_t>(turn.cosines->dim(0)) : 0,
      .pairs = static_cast<int32_t>(turn.pairs),
      .sequence_stride = static_cast<int32_t>(stride(0, 0)),
      .is_interleaved = turn.is_interleaved,
      .reads_first_position = stride(0, 0) == 0,
      .counts_from_end = turn.counts_from_end,
      .has_own_rows = !has_positions,
      .has_wide_tables = turn.has_wide_tables};
}

/// Of the query, key and value. Those that are turned must be so alike.
Result<HeadPreparation> preparation_of(Step& step, std::span<const FreshHeads, 3> all) {
  HeadPreparation preparation;
  const Turn* first_turn = nullptr;
  for (size_t slot = 0; slot < all.size(); ++slot) {
    MI_ASSIGN(preparation.parts[slot], part_of(step, all[slot]));
    if (!all[slot].view.turn) continue;
    MI_ASSIGN(const HeadPreparation::Rotation rotation, rotation_of(step, all[slot]));
    if (first_turn != nullptr && !rotation.turns_like(preparation.rotation))
      return unsupported("its queries and keys are turned differently");
    if (first_turn == nullptr) first_turn = &*all[slot].view.turn;
    preparation.rotation = rotation;
  }
  if (first_turn != nullptr && first_turn->positions != nullptr)
    preparation.rotation.fault = position_fault(step, *first_turn->node);
  return preparation;
}

KeyCounts counts_of(const Node& attention) {
  const auto keys = static_cast<int32_t>(attention.input(1).dim(2));
  return {keys, keys - 1, Attention::unlimited, keys};
}

device::Growth growth_of_spelled_caches(Row nodes) {
  const Node& node = nodes.back();
  device::Growth growth = {std::bit_cast<std::array<int32_t, 4>>(counts_of(node)), {}};
  auto* size = std::ranges::copy(node.input(0).shape(), growth.sizes.begin()).out;
  for (const Operand* mask : {&node.input(3), &node.input(4)}) {
    if (*mask) size = std::ranges::copy(broadcast_strides(mask->shape(), 4), size).out;
  }
  *size++ = node.output().size();
  *size++ = node.input(1).dim(2) - node.input(2).dim(2);
  for (const Node& move : nodes.first(nodes.size() - 1)) {
    if (move.output().is_cache()) *size += move.output().dim(2) - move.input(0).dim(2);
  }
  return growth;
}

Status lower_spelled_caches(Step& step) {
  const Node& node = step.nodes().back();
  const Row before = step.nodes().first(step.nodes().size() - 1);
  MI_TRY(check_attention(node, {0, 1, 2, 3}));
  Rearrangement moves;
  for (const Node& move : before) {
    MI_TRY(check_offsets_fit(move));
    MI_TRY(moves.append(move));
  }
  const std::span<const int64_t> interleaved = node.attributes().integers("interleaved");
  const auto is_made = [&](const Operand& mask) { return mask && moves.makes(mask); };
  if (interleaved[1] != 0 || interleaved[2] != 0 || is_made(node.input(3)) ||
      is_made(node.input(4)) || !node.attributes().integers("head_ranges").empty())
    return unsupported("it is not a decoder's attention");

  FreshHeads fresh[3];
  MI_ASSIGN(fresh[0].view, moves.view_of(node.input(0)));
  fresh[0].head_axis = interleaved[0] != 0 ? 2 : 1;
  MI_ASSIGN(fresh[1], appended_to(node.input(1), before, moves));
  MI_ASSIGN(fresh[2], appended_to(node.input(2), before, moves));
  MI_ASSIGN(HeadPreparation preparation, preparation_of(step, fresh));
  auto& [query, key, value] = preparation.parts;

  const HeadShape output = HeadShape::of(node.output()).interleaved();
  const HeadShape keys = HeadShape::of(node.input(1));
  if (query.heads != output.heads || key.heads != value.heads ||
      keys.length != node.input(2).dim(2))
    return unsupported("its heads or keys broadcast");
  for (size_t slot = 1; slot < 3; ++slot) {
    HeadPreparation::Part& part = preparation.parts[slot];
    part.is_cache = true;
    part.result = HeadShape::of(node.input(slot)).rows(step.write<float>(node.input(slot)));
    part.past = part.result.for_reading();
  }
  Attention attention = fused_scoring(step, node);
  attention.sequences = {.counts = counts_of(node),
                         .count = static_cast<int32_t>(node.output().dim(0))};
  attention.capacity = keys.capacity;
  attention.heads = query.heads;
  attention.group = query.heads / key.heads;
  attention.key_size = key.size;
  attention.value_size = value.size;
  attention.output = output.rows(step.write<float>(node.output()));
  if (!is_decoding(attention, preparation)) return unsupported("its heads do not suit the kernel");
  store_counts(step, attention.sequences);
  preparation.sequences = attention.sequences;
  add_decoding(step, attention, preparation);
  return {};
}

MI_CUDA_LOWERING({.match = match_spelled_caches,
                  .lower = lower_spelled_caches,
                  .takes_caches = true,
                  .growth = growth_of_spelled_caches});

}  // namespace
}  // namespace mi::cuda
