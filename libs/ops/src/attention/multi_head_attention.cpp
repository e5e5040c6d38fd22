// onnxruntime's attention for encoders and for decoders with a growing cache.

#include <algorithm>

#include "attention/attend.h"
#include "mi/ops/operator.h"
#include "nn/batch_rules.h"
#include "nn/checks.h"

namespace mi {
namespace {

constexpr size_t bias_input = 3;
constexpr size_t padding_input = 4;
constexpr size_t attention_bias_input = 5;
constexpr size_t past_key_input = 6;
constexpr size_t filled_input = 8;
constexpr size_t beams_input = 9;

/// An input with its part of the projections' bias, which starts at `offset`. Keys and values that
/// come as separate heads were cached by an earlier call, and have theirs already.
Heads<const float> biased(Call& call, size_t slot, int64_t offset) {
  const Tensor& input = call.input(slot);
  const int64_t heads = call.attributes().integer("num_heads");
  if (!call.has_input(bias_input) || input.rank() == 4)
    return input_heads<float>(call, slot, heads);
  const int64_t width = input.dim(2);
  const float* bias = call.input(bias_input).data<float>() + offset;
  float* sums = call.scratch<float>(input.size()).data();
  call.pool().for_ranges(input.dim(0) * input.dim(1), width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      call.kernels().binary(kernels::Binary::add, {input.data<float>() + row * width}, {bias},
                            sums + row * width, width);
    }
  });
  return Heads<const float>::of(sums, input.shape(), heads);
}

/// Adds `filter` to the scores of padding. The mask has a flag for each key, or else for each
/// sequence where its keys end and then, optionally, where they start.
void mask_padding(const Tensor& mask, int64_t batch_size, float filter, int64_t batch, int64_t head,
                  int64_t position, Range keys, float* scores) {
  const auto* entries = mask.data<int64_t>();
  if (mask.rank() == 1) {
    const int64_t start = mask.size() == 2 * batch_size ? entries[batch_size + batch] : 0;
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      scores[key - keys.begin] += key >= start && key < entries[batch] ? 0 : filter;
    }
    return;
  }
  const Shape shape =
      mask.rank() == 4
          ? mask.shape()
          : Shape{mask.dim(0), 1, mask.shape().product(1, mask.rank() - 1), mask.dim(-1)};
  const auto flags = Heads<const int64_t>::broadcasting(entries, shape);
  apply_mask(flags, flags.row(batch, head, position), keys, scores,
             [filter](float score, int64_t flag) { return score + (flag > 0 ? 0 : filter); });
}

/// One flag for all keys would shift their scores alike, and only cost precision.
bool has_padding(const Call& call) {
  const Tensor& mask = call.input(padding_input);
  return mask.rank() == 1 || (mask.rank() > 1 && mask.dim(-1) > 1);
}

Status multi_head_attention(Call& call) {
  const Attributes& attributes = call.attributes();
  const int64_t width = call.input(0).dim(2);
  const Heads<const float> query = biased(call, 0, 0);
  const Heads<const float> key = biased(call, 1, width);
  // A cache that was allocated in full comes with the number of its rows that are filled.
  const int64_t past = call.has_input(filled_input)
                           ? call.input(filled_input).data<int64_t>()[0]
                           : input_heads<float>(call, past_key_input).length;
  const std::span<Range> places = call.scratch<Range>(call.input(0).dim(0));
  std::ranges::fill(places, Range{past, past + key.length});
  const float scale = attributes.real("scale");
  Attention<float> problem = {
      .batch = std::ssize(places),
      .query = query,
      .key = extend_cache(call, past_key_input, key, 1, places),
      .value = extend_cache(call, past_key_input + 1, biased(call, 2, 2 * width), 2, places),
      .output = output_heads<float>(call, 0, query.count),
      .scale = scale != 0 ? scale : static_cast<float>(default_scale(query.size)),
      .bias = mask_heads<float>(call, attention_bias_input),
      .scores = output_heads<float>(call, 3),
      .stage = Attention<float>::Stage::masked,
      .unseen_score = std::numeric_limits<float>::lowest(),
  };
  problem.key.length = past + key.length;

  // The last query sees every key, even if more keys than queries came in this call.
  const bool causal = attributes.flag("unidirectional");
  const auto visible = [&](int64_t, int64_t position) {
    const bool limited = causal && position + 1 < query.length;
    return Range{0, limited ? past + position + 1 : problem.key.length};
  };
  const float filter = attributes.real("mask_filter_value");
  const auto pad = [&](int64_t batch, int64_t head, int64_t position, Range keys, float* scores) {
    mask_padding(call.input(padding_input), problem.batch, filter, batch, head, position, keys,
                 scores);
  };
  const KeyMask<float> mask = pad;
  attend(call, problem, visible, has_padding(call) ? &mask : nullptr);
  return {};
}

Status check_padding(const Inference& node, const HeadDims& query, const Dim& keys) {
  if (!node.has_input(padding_input)) return {};
  constexpr std::string_view name = "the padding mask";
  MI_TRY(expect_rank(node, padding_input, name, 1, 4));
  const Dims& shape = node.shape(padding_input);
  if (shape.size() > 1) {
    Dims scores = {query.batch, query.heads, query.length, keys};
    scores.erase(scores.begin() + 1, scores.end() - (std::ssize(shape) - 1));
    return expect_broadcast_to(node, padding_input, name, scores);
  }
  // The longest form goes on with offsets that only a GPU needs.
  for (const Dim& entries : {query.batch, query.batch * 2, query.batch * 3 + 2}) {
    if (may_equal(shape[0], entries)) return {};
  }
  return invalid("{} of shape {} does not fit {} sequences", name, shape, query.batch);
}

/// How many keys there are, with the fresh ones, in a cache that was allocated in full.
Result<Dim> filled_length(Inference& node, const Dim& fresh, const Dim& capacity) {
  if (!node.has_input(past_key_input) || !may_equal(product(node.shape(filled_input)), 1)) {
    return invalid("past_sequence_length must be one number, and needs past_key");
  }
  const Dim filled = sizes_in(node, filled_input, 1).at(0);
  const Dim spare = capacity - filled - fresh;
  if ((filled.is_number() && filled.number() < 0) || (spare.is_number() && spare.number() < 0)) {
    return invalid("a cache of {} cannot hold {} past and {} new tokens", capacity, filled, fresh);
  }
  return filled + fresh;
}

Status infer_multi_head_attention(Inference& node) {
  if (!node.has_input(1) || !node.has_input(2)) {
    return unsupported("packed queries, keys and values must be known to have rank 5 at import");
  }
  MI_TRY(expect_rank(node, beams_input, "cache_indirection", 3));
  if (node.has_input(beams_input) && !may_equal(node.dim(beams_input, 1), 1)) {
    return unsupported("cache_indirection for several beams is not supported");
  }
  MI_TRY(expect_rank(node, 0, "the query", 3));
  MI_TRY(expect_rank(node, 2, "the value", node.rank(1)));
  MI_ASSIGN(const HeadDims query, HeadDims::of(node, 0, "the query", "num_heads"));
  MI_ASSIGN(const HeadDims key, HeadDims::of(node, 1, "the key", "num_heads"));
  MI_ASSIGN(const HeadDims value, HeadDims::of(node, 2, "the value", "num_heads"));
  MI_ASSIGN(const Dim past, past_length(node, past_key_input, key, value));
  const bool is_allocated = node.has_input(filled_input);
  MI_ASSIGN(const Dim total,
            is_allocated ? filled_length(node, key.length, past) : Result<Dim>(past + key.length));
  MI_TRY(infer_heads(node, query, key, value, total));
  MI_TRY(expect_shape(node, bias_input, "the bias", {query.heads * (query.size * 2 + value.size)}));
  MI_TRY(check_padding(node, query, total));
  MI_TRY(check_attention_bias(node, attention_bias_input, query, total));

  node.set_shape(0, {query.batch, query.length, query.heads * value.size});
  set_present_shapes(node, key, value, is_allocated ? past : total);
  node.set_shape(3, {query.batch, query.heads, query.length, total});
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "com.microsoft.MultiHeadAttention",
    .signature =
        "(query: T, key: T?, value: T?, bias: T?, key_padding_mask: int64?, "
        "attention_bias: T?, past_key: T?, past_value: T?, past_sequence_length: int64?, "
        "cache_indirection: any?) -> (output: T, present_key: T?, present_value: T?, qk: T?)",
    .types = "T: float32",
    .attributes = "mask_filter_value: float = -10000; num_heads: int; scale: float = 0; "
                  "unidirectional: int = 0",
    .infer = infer_multi_head_attention,
    .forward = multi_head_attention,
    .traits = {.batch = {.axis = batching::attention<0, 1, 2, 4>},
               .appends = {.count = 2, .first_input = 6, .first_output = 1, .axis = 2},
               .reads_caches = true},
});

}  // namespace
}  // namespace mi
