#include "attention/heads.h"

#include <algorithm>
#include <cmath>

#include "products/multiply.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

/// `room` is the shape of the storage.
HeadShape describe_heads(const Shape& shape, const Shape& room) {
  const Shape strides = broadcast_strides(room, 4);
  const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
  return {.heads = narrow(shape[1]),
          .length = narrow(shape[2]),
          .size = narrow(shape[3]),
          .capacity = narrow(room[2]),
          .sequence_stride = narrow(strides[0]),
          .head_stride = narrow(strides[1]),
          .position_stride = narrow(strides[2])};
}

}  // namespace

HeadShape HeadShape::of(const Operand& operand, int64_t count) {
  if (!operand) return {};
  const Shape& shape = operand.shape();
  if (shape.rank() == 4) return describe_heads(shape, operand.is_cache() ? *operand.room : shape);
  const Shape split = {shape[0], shape[1], count, shape[2] / count};
  return describe_heads(split, split).interleaved();
}

HeadShape HeadShape::interleaved() const {
  return {length, heads, size, heads, sequence_stride, position_stride, head_stride};
}

Status check_attention(const Node& node, std::initializer_list<size_t> float_inputs) {
  for (const size_t slot : float_inputs) {
    if (node.input(slot) && node.input(slot).dtype() != DataType::float32) {
      return unsupported("its kernel takes float32, not {}", node.input(slot).dtype());
    }
  }
  if (node.output(3)) return unsupported("its kernel keeps no scores");
  if (node.output().size() == 0) return unsupported("its output is empty");
  return check_offsets_fit(node);
}

Attention fused_scoring(Step& step, const Node& node) {
  const Attributes& attributes = node.attributes();
  return {.scale = attributes.real("scale"),
          .visible = read_mask<uint8_t>(step, node.input(4)),
          .fill = attributes.real("fill"),
          .masking = attributes.flag("zero_nan") ? Attention::Masking::spelled_out_with_guard
                                                 : Attention::Masking::spelled_out,
          .bias = read_mask<float>(step, node.input(3))};
}

void store_counts(Step& step, Sequences& sequences) {
  if (std::ranges::none_of(step.nodes().back().inputs, &Operand::is_cache)) return;
  sequences.stored_counts = step.table<KeyCounts>({&sequences.counts, 1});
  sequences.counts = {};
}

Status add_attention(Step& step, const Attention& attention) {
  if (attention.key_size < 1 || attention.capacity >= Attention::unlimited ||
      std::max(attention.key_size, attention.value_size) > Attention::most_head_size) {
    return unsupported("its kernel takes heads of 1 to {} elements, and under 2^29 keys",
                       Attention::most_head_size);
  }
  const device::Properties& chip = step.device();
  const AttentionPlan plan = plan_attention(attention, chip.multiprocessors, chip.shared_bytes);
  launch_attention(attention, plan, meeting_for(step, meeting_sizes(attention, plan)),
                   StepLauncher(step));
  return {};
}

void add_decoding(Step& step, Attention attention, HeadPreparation preparation) {
  auto& [query, key, value] = preparation.parts;
  if (query.result.data == nullptr) {
    const int32_t sequence = attention.heads * query.size;
    query.result = {step.scratch<float>(int64_t{attention.sequences.count} * sequence), sequence,
                    query.size};
  }
  attention.query = query.result.for_reading();
  attention.key = key.result.for_reading();
  attention.value = value.result.for_reading();
  const AttentionPlan plan = plan_decoding(attention, step.device().multiprocessors);
  launch_decoding(attention, preparation, plan, meeting_for(step, meeting_sizes(attention, plan)),
                  StepLauncher(step));
}

CachedAttention::CachedAttention(Step& step, int64_t query_heads, int64_t key_heads,
                                 size_t past_input)
    : step_(step), past_input_(past_input) {
  const Node& node = step.node();
  const bool is_packed = !node.input(1);
  for (int64_t slot = 0, first_head = 0; slot < 3; ++slot) {
    const int64_t count = slot == 0 ? query_heads : key_heads;
    const Operand& input = node.input(is_packed ? 0 : slot);
    const HeadShape shape = HeadShape::of(input, is_packed ? query_heads + 2 * key_heads : count);
    preparation.parts[slot] = {.heads = is_packed ? static_cast<int32_t>(count) : shape.heads,
                               .size = shape.size,
                               .fresh_count = shape.length,
                               .fresh = shape.rows(step.read<float>(input), first_head)};
    if (slot == 1) attention.capacity = shape.capacity;
    if (is_packed) first_head += count;
  }
  const auto& [query, key, value] = preparation.parts;
  const int32_t past = HeadShape::of(node.input(past_input)).length;
  const int32_t keys = past + key.fresh_count;
  attention.sequences = {.counts = {keys, past, Attention::unlimited, keys},
                         .count = static_cast<int32_t>(node.input(0).dim(0)),
                         .queries = query.fresh_count};
  attention.heads = query.heads;
  attention.group = query.heads / key.heads;
  attention.key_size = key.size;
  attention.value_size = value.size;
  attention.output =
      HeadShape::of(node.output(), query.heads).rows(step.write<float>(node.output()));
  attention.scale = 1 / std::sqrt(static_cast<double>(query.size));
  preparation.sequences = attention.sequences;
}

/// Gives the rows that attention reads.
Rows<const float> CachedAttention::prepare(HeadPreparation::Part& part, const Operand& past,
                                           const Operand& present) {
  part.is_cache |= past || present;
  if (!part.is_cache && !part.rotates && part.bias == nullptr && part.norm_scale == nullptr) {
    part.heads = 0;
    return part.fresh;
  }
  const int32_t length = part.is_cache ? attention.sequences.counts.cached : part.fresh_count;
  part.past = HeadShape::of(past).rows(step_.read<float>(past));
  if (present) {
    part.result = HeadShape::of(present).rows(step_.write<float>(present));
  } else {
    const int32_t head = length * part.size;
    part.result = {step_.scratch<float>(int64_t{attention.sequences.count} * part.heads * head),
                   part.heads * head, head, part.size};
  }
  if (part.is_cache) {
    attention.capacity =
        std::max(attention.capacity, present ? HeadShape::of(present).capacity : length);
  }
  preparation.expected_rows =
      std::max(preparation.expected_rows, present.is_cache() ? part.fresh_count : length);
  return part.result.for_reading();
}

Status CachedAttention::launch() {
  const Node& node = step_.node();
  auto& [query, key, value] = preparation.parts;
  if (int64_t{attention.sequences.count} * key.heads * attention.sequences.counts.cached >
      INT32_MAX / std::max({key.size, value.size, 1})) {
    return unsupported("its kernel takes arrays of under 2^31 elements");
  }
  attention.query = prepare(query, device::no_operand, device::no_operand);
  attention.key = prepare(key, node.input(past_input_), node.output(1));
  attention.value = prepare(value, node.input(past_input_ + 1), node.output(2));
  store_counts(step_, attention.sequences);
  preparation.sequences.counts = attention.sequences.counts;
  preparation.sequences.stored_counts = attention.sequences.stored_counts;
  if (is_decoding(attention, preparation)) {
    add_decoding(step_, attention, preparation);
    return {};
  }
  launch_preparation(preparation, StepLauncher(step_));
  return add_attention(step_, attention);
}

}  // namespace mi::cuda
