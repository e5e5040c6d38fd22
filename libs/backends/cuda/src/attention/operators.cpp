// The four operators of attention. libs/ops/src/attention has their meanings.

#include <algorithm>
#include <limits>

#include "arrays/operands.h"
#include "attention/heads.h"
#include "products/multiply.h"

namespace mi::cuda {
namespace {

int32_t limited(int64_t count) {
  return count < 0 ? Attention::unlimited : std::min<int64_t>(count, Attention::unlimited);
}

/// An operand that is left out gives no data.
Result<Integers> read_integers(Step& step, const Operand& operand) {
  if (!operand) return Integers();
  if (operand.dtype() != DataType::int32 && operand.dtype() != DataType::int64) {
    return unsupported("its kernel takes lengths and positions of int32 or int64, not {}",
                       operand.dtype());
  }
  return Integers{step.read(operand), operand.dtype() == DataType::int32 ? 32 : 64};
}

/// The query, key and value have one form, which is certain only if they are parts of one tensor.
/// Asking for an operand plainly keeps it float32.
void limit_narrow_operands(Step& step, const Attention& attention) {
  const Node& node = step.node();
  const bool is_offered = may_be_narrow(attention, step.device().shared_bytes);
  const uint32_t joined = node.input(0).elements;
  const bool are_joined = node.input(1).elements == joined && node.input(2).elements == joined;
  if (!is_offered) step.write(node.output());
  for (size_t slot = 0; slot < 3; ++slot) {
    if (!is_offered || !are_joined) step.read(node.input(slot));
  }
}

Status lower_fused(Step& step) {
  const Node& node = step.node();
  const Attributes& attributes = node.attributes();
  MI_TRY(check_attention(node, {0, 1, 2, 3}));
  const std::span<const int64_t> ranges = attributes.integers("head_ranges");
  HeadShape shapes[3];
  Rows<const float> rows[3];
  for (size_t slot = 0; slot < 3; ++slot) {
    HeadShape& shape = shapes[slot] = HeadShape::of(node.input(slot));
    if (attributes.integers("interleaved")[slot] != 0) shape = shape.interleaved();
    rows[slot] =
        shape.rows(step.read_floats(node.input(slot)), ranges.empty() ? 0 : ranges[2 * slot]);
    if (!ranges.empty()) shape.heads = ranges[2 * slot + 1] - ranges[2 * slot];
    if (shape.heads == 1) rows[slot].head_stride = 0;
  }
  const auto& [query, key, value] = shapes;
  if (key.length != value.length) rows[1].position_stride = 0;
  const HeadShape output = HeadShape::of(node.output()).interleaved();
  const device::Floats result = step.write_floats(node.output());
  Attention attention = fused_scoring(step, node);
  attention.sequences = {.counts = {value.length, 0, Attention::unlimited},
                         .count = static_cast<int32_t>(node.output().dim(0)),
                         .queries = output.length};
  attention.capacity = value.capacity;
  attention.heads = output.heads;
  attention.group = output.heads / std::max(key.heads, value.heads);
  attention.key_size = query.size;
  attention.value_size = value.size;
  attention.query = rows[0];
  attention.key = rows[1];
  attention.value = rows[2];
  attention.output = output.rows(static_cast<float*>(result.data));
  attention.has_narrow_inputs = step.read_floats(node.input(0)).is_narrow;
  attention.has_narrow_output = result.is_narrow;
  limit_narrow_operands(step, attention);
  store_counts(step, attention.sequences);
  return add_attention(step, attention);
}

MI_CUDA_LOWERING({.operators = "FusedAttention", .lower = lower_fused, .takes_caches = true});

Status lower_onnx(Step& step) {
  const Node& node = step.node();
  const Attributes& attributes = node.attributes();
  const Operand& mask = node.input(3);
  const Operand& lengths = node.input(6);
  const bool has_flags = mask && mask.dtype() == DataType::boolean;
  MI_TRY(check_attention(node, {0, 1, 2, has_flags ? 0U : 3U, 4, 5}));
  CachedAttention cached(step, attributes.integer("q_num_heads"),
                         attributes.integer("kv_num_heads"), 4);
  Attention& attention = cached.attention;
  if (attributes.has("scale")) attention.scale = attributes.real("scale");
  attention.softcap = attributes.real("softcap");
  attention.left_reach = limited(attributes.integer("left_window_size"));
  attention.right_reach =
      attributes.flag("is_causal") ? 0 : limited(attributes.integer("right_window_size"));
  if (has_flags) {
    attention.visible = read_mask<uint8_t>(step, mask);
    attention.fill = -std::numeric_limits<float>::infinity();
  } else {
    attention.bias = read_mask<float>(step, mask);
  }
  Sequences& sequences = attention.sequences;
  if (mask && mask.rank() > 0 && (mask.dim(-1) != 1 || !attributes.flag("broadcast_mask"))) {
    sequences.counts.seen = mask.dim(-1);
  }
  if (lengths) {
    sequences.form =
        node.input(4) ? Sequences::Form::own_counts : Sequences::Form::own_counts_with_queries;
    MI_ASSIGN(sequences.lengths, read_integers(step, lengths));
    sequences.fault = step.fault(node, [](int64_t length, int64_t keys) {
      return invalid("nonpad_kv_seqlen has {}, but there are {} keys", length, keys);
    });
  }
  return cached.launch();
}

MI_CUDA_LOWERING({.operators = "Attention", .lower = lower_onnx, .takes_caches = true});

Result<Attention::Padding> padding_of(Step& step, const Operand& mask, int64_t sequences) {
  using Form = Attention::Padding::Form;
  // One flag for all keys would shift their scores alike.
  if (!mask || (mask.rank() > 1 && mask.dim(-1) == 1)) return Attention::Padding();
  MI_ASSIGN(const Integers entries, read_integers(step, mask));
  const float filter = step.node().attributes().real("mask_filter_value");
  if (mask.rank() == 1) {
    return Attention::Padding{
        entries, {}, mask.size() == 2 * sequences ? Form::ends_and_starts : Form::ends, filter};
  }
  const Shape shape =
      mask.rank() == 4
          ? mask.shape()
          : Shape{mask.dim(0), 1, mask.shape().product(1, mask.rank() - 1), mask.dim(-1)};
  return Attention::Padding{entries, mask_rows<char>(nullptr, shape), Form::flags, filter};
}

/// The one number of an input that the shape rule has read.
Result<int32_t> known_count(const Operand& input) {
  const Tensor* const contents = input.contents();
  if (contents == nullptr) return unsupported("a length of its cache is not known on the host");
  const Integers integers = {contents->data(), contents->byte_size() / contents->size() * 8};
  if (integers.bits < 32 || integers[0] >= Attention::unlimited)
    return unsupported("its cache is too long");
  return static_cast<int32_t>(integers[0]);
}

Status lower_multi_head(Step& step) {
  const Node& node = step.node();
  const Attributes& attributes = node.attributes();
  MI_TRY(check_attention(node, {0, 1, 2, 3, 5, 6, 7}));
  CachedAttention cached(step, attributes.integer("num_heads"), attributes.integer("num_heads"), 6);
  Attention& attention = cached.attention;
  if (attributes.real("scale") != 0) attention.scale = attributes.real("scale");
  attention.bias = read_mask<float>(step, node.input(5));
  MI_ASSIGN(attention.padding, padding_of(step, node.input(4), attention.sequences.count));
  if (attributes.flag("unidirectional")) attention.right_reach = 0;
  attention.last_query_sees_all = true;
  for (size_t slot = 0; node.input(3) && slot < 3; ++slot) {
    if (node.input(slot).rank() == 4) continue;
    cached.preparation.parts[slot].bias =
        step.read<float>(node.input(3)) + slot * node.input(0).dim(2);
  }
  if (node.input(8)) {
    KeyCounts& counts = attention.sequences.counts;
    counts.cached = counts.past;
    MI_ASSIGN(counts.past, known_count(node.input(8)));
    counts.keys = counts.past + cached.preparation.parts[1].fresh_count;
  }
  return cached.launch();
}

MI_CUDA_LOWERING({.operators = "com.microsoft.MultiHeadAttention",
                  .lower = lower_multi_head,
                  .takes_caches = true});

namespace group_query {

enum Slot : size_t {
  past = 3,
  last_positions = 5,
  total,
  cosines,
  sines,
  positions,
  bias,
  sinks,
  query_norm = 14,
  key_norm,
  query_lengths
};

Status set_lengths(Step& step, CachedAttention& cached) {
  const Node& node = step.node();
  Sequences& sequences = cached.attention.sequences;
  MI_ASSIGN(sequences.counts.keys, known_count(node.input(total)));
  sequences.counts.cached = std::max(sequences.counts.past, sequences.counts.keys);
  sequences.form = Sequences::Form::own_last_positions;
  MI_ASSIGN(sequences.lengths, read_integers(step, node.input(last_positions)));
  sequences.fault = step.fault(node, [](int64_t last, int64_t keys) {
    return invalid("seqlens_k has {}, but total_sequence_length is {}", last, keys);
  });
  auto& [query, key, value] = cached.preparation.parts;
  cached.preparation.sequences = sequences;
  cached.preparation.past_fault =
      step.fault(node, [fresh = key.fresh_count](int64_t last, int64_t length) {
        return invalid("seqlens_k has {}, with {} past and {} new tokens", last, length, fresh);
      });
  key.is_cache = value.is_cache = true;
  return {};
}

Status set_rotation(Step& step, CachedAttention& cached) {
  const Node& node = step.node();
  const Sequences& sequences = cached.attention.sequences;
  MI_ASSIGN(const Integers entries, read_integers(step, node.input(positions)));
  cached.preparation.rotation = {
      .cosines = step.read<float>(node.input(cosines)),
      .sines = step.read<float>(node.input(sines)),
      .positions = entries,
      .fault = position_fault(step, node),
      .table_rows = static_cast<int32_t>(node.input(cosines).dim(0)),
      .pairs = static_cast<int32_t>(node.input(cosines).dim(1)),
      .is_interleaved = node.attributes().flag("rotary_interleaved"),
      .reads_first_position = sequences.counts.keys == sequences.queries};
  cached.preparation.parts[0].rotates = cached.preparation.parts[1].rotates = true;
  return {};
}

Status lower(Step& step) {
  const Node& node = step.node();
  const Attributes& attributes = node.attributes();
  MI_TRY(check_attention(
      node, {0, 1, 2, past, past + 1, cosines, sines, bias, sinks, query_norm, key_norm}));
  if (attributes.flag("sliding_window_cache") || node.input(query_lengths)) {
    return unsupported("its kernel has neither sliding_window_cache nor query_seqlens");
  }
  CachedAttention cached(step, attributes.integer("num_heads"), attributes.integer("kv_num_heads"),
                         past);
  MI_TRY(set_lengths(step, cached));
  if (attributes.flag("do_rotary")) MI_TRY(set_rotation(step, cached));
  for (size_t side = 0; side < 2; ++side) {
    const std::string_view own = side == 0 ? "q_norm_epsilon" : "k_norm_epsilon";
    HeadPreparation::Part& part = cached.preparation.parts[side];
    part.norm_scale = step.read<float>(node.input(query_norm + side));
    part.norm_epsilon = attributes.real(attributes.has(own) ? own : "qk_norm_epsilon");
  }
  Attention& attention = cached.attention;
  if (attributes.real("scale") != 0) attention.scale = attributes.real("scale");
  attention.softcap = attributes.real("softcap");
  attention.bias = read_mask<float>(step, node.input(bias));
  attention.sinks = node.input(sinks) || attributes.integer("smooth_softmax") != 1
                        ? step.read<float>(node.input(sinks))
                        : step.table<float>(std::vector<float>(attention.heads));
  attention.left_reach = limited(attributes.integer("local_window_size") - 1);
  if (attributes.flag("causal")) attention.right_reach = 0;
  return cached.launch();
}

}  // namespace group_query

MI_CUDA_LOWERING({.operators = "com.microsoft.GroupQueryAttention",
                  .lower = group_query::lower,
                  .takes_caches = true});

}  // namespace
}  // namespace mi::cuda
