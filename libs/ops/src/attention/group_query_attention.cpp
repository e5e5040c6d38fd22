// onnxruntime's attention for language models. Each sequence has a length of its own in a cache
// that either grows or is allocated in full from the start. A layer that shares another's cache
// brings keys and values of length zero.

#include <array>

#include "attention/attend.h"
#include "attention/group_cache.h"
#include "attention/rotation.h"
#include "mi/ops/operator.h"
#include "nn/checks.h"

namespace mi {
namespace {

constexpr size_t last_positions_input = 5;
constexpr size_t total_input = 6;
constexpr size_t tables_input = 7;
constexpr size_t positions_input = 9;
constexpr size_t score_bias_input = 10;
constexpr size_t sinks_input = 11;
constexpr size_t norms_input = 14;
constexpr size_t query_lengths_input = 16;

/// The query, the key and the value, which may all be packed in input 0.
std::array<Heads<const float>, 3> fresh_heads(const Call& call) {
  const int64_t queries = call.attributes().integer("num_heads");
  const int64_t keys = call.attributes().integer("kv_num_heads");
  if (call.has_input(1)) {
    return {input_heads<float>(call, 0, queries), input_heads<float>(call, 1, keys),
            input_heads<float>(call, 2, keys)};
  }
  const auto part = [all = input_heads<float>(call, 0, queries + 2 * keys)](int64_t first,
                                                                            int64_t count) {
    Heads<const float> some = all;
    some.data = all.row(0, first, 0);
    some.count = count;
    return some;
  };
  return {part(0, queries), part(queries, keys), part(queries + keys, keys)};
}

/// Where the tokens of this call lie, for each sequence.
struct Positions {
  /// Of its queries, without the padding that follows them. They end where its keys do.
  std::span<Range> queries;
  /// Of the rows that are added to its cache.
  std::span<Range> appended;
};

Result<Positions> positions_of(Call& call, const GroupCache& cache, int64_t queries, int64_t keys) {
  const std::span<const int64_t> last = call.input(last_positions_input).values<int64_t>();
  const auto* stated = call.input(query_lengths_input).data<int64_t>();
  const int64_t total = call.input(total_input).data<int64_t>()[0];
  const int64_t past = input_heads<float>(call, GroupCache::past_input).length;
  const int64_t window = call.attributes().integer("local_window_size");
  const bool caches_padding = stated == nullptr && !call.attributes().flag("sliding_window_cache");
  const Positions positions = {call.scratch<Range>(std::ssize(last)),
                               call.scratch<Range>(std::ssize(last))};
  for (size_t i = 0; i < last.size(); ++i) {
    if (last[i] < 0 || last[i] >= total) {
      return invalid("seqlens_k has {}, but total_sequence_length is {}", last[i], total);
    }
    const int64_t end = last[i] + 1;
    const int64_t most = std::min(queries, end);
    const int64_t fresh = stated != nullptr ? stated[i] : most;
    if (fresh < 0 || fresh > most) return invalid("query_seqlens has {}, not 0 to {}", fresh, most);
    const int64_t cached = keys == 0 ? end : end - fresh;
    const int64_t evicted = cache.evicted(cached);
    if (cached - evicted > past ||
        evicted > std::max<int64_t>(end - fresh + 1 - std::max<int64_t>(window, 0), 0)) {
      return invalid("seqlens_k has {}, with {} past and {} new tokens", last[i], past, keys);
    }
    positions.queries[i] = {end - fresh, end};
    positions.appended[i] = {cached, caches_padding ? cached + keys : end};
  }
  return positions;
}

/// RMSNorm of each head. `side` is 0 for queries and 1 for keys.
Heads<const float> normalized(Call& call, const Heads<const float>& heads, size_t side) {
  const Attributes& attributes = call.attributes();
  const std::string_view own = side == 0 ? "q_norm_epsilon" : "k_norm_epsilon";
  const NormalizationOf<float> how = {
      .scale = call.input(norms_input + side).data<float>(),
      .epsilon = attributes.real(attributes.has(own) ? own : "qk_norm_epsilon"),
      .centered = false};
  const int64_t batch = call.input(0).dim(0);
  const Heads<float> result = scratch_heads(call, batch, heads, heads.length);
  const auto normalize_head = [&](int64_t index, const Arithmetic& math) {
    const int64_t sequence = index / heads.count;
    const int64_t head = index % heads.count;
    for (int64_t token = 0; token < heads.length; ++token) {
      math.normalize(how, heads.row(sequence, head, token), result.row(sequence, head, token),
                     heads.size);
    }
  };
  Arithmetic(call).for_each_task(batch * heads.count, heads.length * heads.size, normalize_head);
  return result.readable();
}

Status turn(Call& call, std::span<const Range> queries, Heads<const float>& heads) {
  const auto* positions = call.input(positions_input).data<int64_t>();
  const bool is_chunk = call.has_input(query_lengths_input);
  const bool is_prompt = !is_chunk && call.input(total_input).data<int64_t>()[0] == heads.length;
  const auto row_of = [&](int64_t sequence, int64_t token) -> int64_t {
    if (is_chunk && token >= queries[sequence].size()) return 0;
    if (positions == nullptr) return queries[sequence].begin + token;
    // Of a first prompt, only the very first position is read.
    if (is_prompt) return std::min(positions[0], max_elements) + token;
    return positions[sequence * heads.length + token];
  };
  const Rotation rotation = {call.input(tables_input), call.input(tables_input + 1),
                             call.attributes().flag("rotary_interleaved"), row_of};
  const Heads<float> turned = scratch_heads(call, std::ssize(queries), heads, heads.length);
  MI_TRY(rotate(call, rotation, heads, turned));
  heads = turned.readable();
  return {};
}

/// A smooth softmax is one with a sink whose score is zero.
const float* sinks_of(Call& call, int64_t heads) {
  if (call.has_input(sinks_input) || call.attributes().integer("smooth_softmax") != 1) {
    return call.input(sinks_input).data<float>();
  }
  const std::span<float> zeros = call.scratch<float>(heads);
  std::ranges::fill(zeros, 0);
  return zeros.data();
}

void attend_to_cache(Call& call, Attention<float> problem, const GroupCache& cache,
                     const Positions& positions) {
  const bool causal = call.attributes().flag("causal");
  const int64_t window = call.attributes().integer("local_window_size");
  const auto evicted = [&](int64_t batch) {
    return cache.evicted(positions.appended[batch].begin);
  };
  const auto visible = [&](int64_t batch, int64_t token) {
    const Range queries = positions.queries[batch];
    const int64_t next = queries.begin + token + 1;
    const int64_t end = causal ? std::min(queries.end, next) : queries.end;
    const int64_t first = evicted(batch);
    return Range{window > 0 ? next - window - first : 0, end - first};
  };
  const Heads<const float> bias = mask_heads<float>(call, score_bias_input);
  if (bias.data == nullptr || !call.attributes().flag("sliding_window_cache")) {
    problem.bias = bias;
    return attend(call, problem, visible);
  }
  // The bias still has columns for the evicted keys.
  const auto add_bias = [&](int64_t batch, int64_t head, int64_t token, Range keys, float* scores) {
    const Range columns = {keys.begin + evicted(batch), keys.end + evicted(batch)};
    apply_mask(bias, bias.row(batch, head, token), columns, scores, std::plus());
  };
  const KeyMask<float> mask = add_bias;
  attend(call, problem, visible, &mask);
}

Status group_query_attention(Call& call) {
  using Stage = Attention<float>::Stage;
  const Attributes& attributes = call.attributes();
  auto [query, key, value] = fresh_heads(call);
  GroupCache keys(call, GroupCache::Side::keys);
  GroupCache values(call, GroupCache::Side::values);
  MI_ASSIGN(const Positions positions, positions_of(call, keys, query.length, key.length));
  if (call.has_input(norms_input)) {
    query = normalized(call, query, 0);
    key = normalized(call, key, 1);
  }
  if (attributes.flag("do_rotary")) {
    MI_TRY(turn(call, positions.queries, query));
    MI_TRY(turn(call, positions.queries, key));
  }
  const float scale = attributes.real("scale");
  Attention<float> problem = {
      .batch = call.input(0).dim(0),
      .query = query,
      .key = keys.extend(key, positions.appended),
      .value = values.extend(value, positions.appended),
      .output = output_heads<float>(call, 0, query.count),
      .scale = scale != 0 ? scale : static_cast<float>(default_scale(query.size)),
      .softcap = attributes.real("softcap"),
      .sinks = sinks_of(call, query.count),
      .scores = output_heads<float>(call, 3),
      .stage = attributes.integer("qk_output") == 2 ? Stage::weights : Stage::masked,
      .unseen_score = 0,
  };
  // There may be more rows in the cache than the scores and the bias have columns, or fewer.
  problem.key.length = std::min(problem.key.length, call.input(total_input).data<int64_t>()[0]);
  if (call.has_output(3)) std::ranges::fill(call.output(3).mutable_values<float>(), 0);
  attend_to_cache(call, problem, keys, positions);
  return {};
}

Status check_options(const Inference& node) {
  const Attributes& attributes = node.attributes();
  const int64_t stage = attributes.integer("qk_output");
  if (stage < 0 || stage > 2) return invalid("qk_output must be 0 to 2, not {}", stage);
  if (node.has_input(norms_input) != node.has_input(norms_input + 1)) {
    return invalid("q_norm_weight and k_norm_weight must be given together");
  }
  const int64_t window = attributes.integer("local_window_size");
  if (window != -1 && (window < 1 || !attributes.flag("causal"))) {
    return invalid("local_window_size must be -1, or positive for causal attention, not {}",
                   window);
  }
  if (node.has_input(1) != node.has_input(2))
    return invalid("key and value must be given together");
  return {};
}

/// The query and the key; the value is like the key.
Result<std::array<HeadDims, 2>> fresh_dims(const Inference& node) {
  MI_TRY(expect_rank(node, 0, "the query", 3));
  const Dim query_heads = node.attributes().integer("num_heads");
  const Dim key_heads = node.attributes().integer("kv_num_heads");
  MI_TRY(divide_evenly(node, query_heads, "num_heads"));
  MI_TRY(divide_evenly(node, query_heads, "kv_num_heads"));
  const Dim& batch = node.dim(0, 0);
  const Dim& length = node.dim(0, 1);
  const Dim heads = node.has_input(1) ? query_heads : query_heads + key_heads * 2;
  const Dim size = floor_div(node.dim(0, 2), heads);
  if (!may_equal(heads * size, node.dim(0, 2))) {
    return invalid("the query, of shape {}, does not hold {} heads", node.shape(0), heads);
  }
  MI_TRY(expect_rank(node, 1, "the key", 3));
  const bool may_share = node.has_input(1) && may_equal(node.dim(1, 1), 0);
  const HeadDims key = {batch, key_heads, may_share ? node.dim(1, 1) : length, size};
  MI_TRY(expect_shape(node, 1, "the key", key.shape(3)));
  MI_TRY(expect_shape(node, 2, "the value", key.shape(3)));
  return std::array{HeadDims{batch, query_heads, length, size}, key};
}

Status infer_group_query_attention(Inference& node) {
  MI_TRY(check_options(node));
  MI_ASSIGN(const auto dims, fresh_dims(node));
  const auto& [query, key] = dims;
  if (!may_equal(product(node.shape(last_positions_input)), query.batch) ||
      !may_equal(product(node.shape(total_input)), 1)) {
    return invalid(
        "seqlens_k needs a number for each sequence, and total_sequence_length just one");
  }
  const Dim total = sizes_in(node, total_input, 1).at(0);
  const Dim past = total - query.length;
  if (past.is_number() && past.number() < 0 && !node.attributes().flag("sliding_window_cache")) {
    return invalid("total_sequence_length is {}, but {} tokens are new", total, query.length);
  }

  MI_TRY(infer_heads(node, query, key, key, total));
  MI_TRY(check_attention_bias(node, score_bias_input, query, total));
  MI_TRY(expect_shape(node, sinks_input, "head_sink", {query.heads}));
  MI_TRY(expect_shape(node, norms_input, "q_norm_weight", {query.size}));
  MI_TRY(expect_shape(node, norms_input + 1, "k_norm_weight", {query.size}));
  MI_TRY(expect_shape(node, query_lengths_input, "query_seqlens", {query.batch}));
  if (node.attributes().flag("do_rotary")) {
    MI_TRY(check_rotation_tables(node, tables_input, 2, query.size));
    MI_TRY(expect_shape(node, positions_input, "position_ids", {query.batch, query.length}));
  }
  node.set_shape(0, query.shape(3));
  node.set_shape(3, {query.batch, query.heads, query.length, total});
  return infer_group_cache(node, key, total);
}

MI_REGISTER_OPERATOR({
    .name = "com.microsoft.GroupQueryAttention",
    .signature = "(query: T, key: T?, value: T?, past_key: C?, past_value: C?, seqlens_k: int64, "
                 "total_sequence_length: int64, cos_cache: T?, sin_cache: T?, "
                 "position_ids: int64?, attention_bias: T?, head_sink: T?, k_scale: float32?, "
                 "v_scale: float32?, q_norm_weight: T?, k_norm_weight: T?, query_seqlens: int64?) "
                 "-> (output: T, present_key: C?, present_value: C?, output_qk: T?)",
    .types = "T: float32; C: float32 int8 uint8",
    .attributes = "causal: int = 1; do_rotary: int = 0; k_norm_epsilon: float?; "
                  "k_quant_type: string = NONE|PER_TENSOR|PER_CHANNEL; kv_cache_bit_width: int?; "
                  "kv_num_heads: int; local_window_size: int = -1; num_heads: int; "
                  "q_norm_epsilon: float?; qk_norm_epsilon: float = 1e-6; qk_output: int = 0; "
                  "rotary_interleaved: int = 0; scale: float = 0; sliding_window_cache: int = 0; "
                  "smooth_softmax: int = -1; softcap: float = 0; "
                  "v_quant_type: string = NONE|PER_TENSOR|PER_CHANNEL",
    .infer = infer_group_query_attention,
    .forward = group_query_attention,
    .traits = {.appends = {.count = 2, .first_input = 3, .first_output = 1, .axis = 2}},
});

}  // namespace
}  // namespace mi
