#include <limits>

#include "attention/attend.h"
#include "mi/ops/operator.h"
#include "nn/batch_rules.h"
#include "nn/checks.h"

namespace mi {
namespace {

constexpr size_t mask_input = 3;
constexpr size_t past_input = 4;
constexpr size_t lengths_input = 6;

template <class T>
Attention<T> describe_attention(Call& call) {
  const Attributes& attributes = call.attributes();
  const int64_t query_heads = attributes.integer("q_num_heads");
  const int64_t key_heads = attributes.integer("kv_num_heads");
  const Heads<const T> query = input_heads<T>(call, 0, query_heads);
  return {
      .batch = call.input(0).dim(0),
      .query = query,
      .key = extend_cache(call, past_input, input_heads<T>(call, 1, key_heads), 1),
      .value = extend_cache(call, past_input + 1, input_heads<T>(call, 2, key_heads), 2),
      .output = output_heads<T>(call, 0, query_heads),
      .scale = static_cast<T>(attributes.has("scale") ? attributes.real("scale")
                                                      : default_scale(query.size)),
      .softcap = attributes.real("softcap"),
      .scores = output_heads<T>(call, 3),
      .stage =
          static_cast<typename Attention<T>::Stage>(attributes.integer("qk_matmul_output_mode")),
  };
}

/// How many keys a query sees on one side of its own.
int64_t window_reach(const Attributes& attributes, std::string_view side) {
  const int64_t size = attributes.integer(side);
  return size < 0 ? max_elements : std::min(size, max_elements);
}

template <class T>
Status attention(Call& call) {
  Attention<T> problem = describe_attention<T>(call);
  const std::span<const int64_t> lengths = call.input(lengths_input).values<int64_t>();
  for (const int64_t length : lengths) {
    if (length < 0 || length > problem.key.length) {
      return invalid("nonpad_kv_seqlen has {}, but there are {} keys", length, problem.key.length);
    }
  }

  const Attributes& attributes = call.attributes();
  const Tensor& mask = call.input(mask_input);
  const int64_t width = mask.rank() > 0 ? mask.dim(-1) : problem.key.length;
  const int64_t covered = width == 1 && attributes.flag("broadcast_mask") ? max_elements : width;
  const int64_t left = window_reach(attributes, "left_window_size");
  const int64_t right =
      attributes.flag("is_causal") ? 0 : window_reach(attributes, "right_window_size");
  const int64_t past = input_heads<T>(call, past_input).length;
  const bool ends_at_length = !lengths.empty() && !call.has_input(past_input);
  const auto visible = [&](int64_t batch, int64_t position) {
    const int64_t own = position + (ends_at_length ? lengths[batch] - problem.query.length : past);
    const int64_t end = lengths.empty() ? covered : std::min(covered, lengths[batch]);
    return Range{own - left, std::min(end, own + right + 1)};
  };
  if (mask.dtype() != DataType::boolean) {
    problem.bias = Heads<const T>::broadcasting(input_as<T>(call, mask_input), mask.shape());
    attend(call, problem, visible);
    return {};
  }

  const auto allowed = mask_heads<uint8_t>(call, mask_input);
  const auto hide = [&](int64_t batch, int64_t head, int64_t position, Range keys, T* scores) {
    apply_mask(allowed, allowed.row(batch, head, position), keys, scores,
               [](T score, uint8_t is_allowed) {
                 return is_allowed ? score : -std::numeric_limits<T>::infinity();
               });
  };
  const KeyMask<T> key_mask = hide;
  attend(call, problem, visible, &key_mask);
  return {};
}

/// The mask may be too short for the keys, which hides the last of them.
Status check_mask(const Inference& node, Dims scores) {
  if (!node.has_input(mask_input)) return {};
  if (!is_numeric(node.dtype(mask_input))) {
    return invalid("attn_mask must hold numbers or bool, not {}", node.dtype(mask_input));
  }
  if (node.rank(mask_input) == 0) return {};
  const Dim& width = node.dim(mask_input, -1);
  const Dim spare = scores.back() - width;
  if (spare.is_number() && spare.number() < 0 && width != 1) {
    return invalid("attn_mask covers {} keys, but there are {}", width, scores.back());
  }
  scores.back() = width;
  return expect_broadcast_to(node, mask_input, "attn_mask", scores);
}

Status infer_attention(Inference& node) {
  const int64_t mode = node.attributes().integer("qk_matmul_output_mode");
  if (mode < 0 || mode > 3) return invalid("qk_matmul_output_mode must be 0 to 3, not {}", mode);
  for (const std::string_view side : {"left_window_size", "right_window_size"}) {
    const int64_t size = node.attributes().integer(side);
    if (size < -1) return invalid("{} must be -1 or more, not {}", side, size);
  }
  if ((node.dtype(0) == DataType::float64) != (node.dtype(2) == DataType::float64)) {
    return unsupported("{} values for {} queries are not supported", node.dtype(2), node.dtype(0));
  }
  MI_ASSIGN(const HeadDims query, HeadDims::of(node, 0, "the query", "q_num_heads"));
  MI_ASSIGN(const HeadDims key, HeadDims::of(node, 1, "the key", "kv_num_heads"));
  MI_ASSIGN(const HeadDims value, HeadDims::of(node, 2, "the value", "kv_num_heads"));
  MI_ASSIGN(const Dim past, past_length(node, past_input, key, value));
  const Dim total = past + key.length;
  const Dims scores = {query.batch, query.heads, query.length, total};
  MI_TRY(infer_heads(node, query, key, value, total));
  MI_TRY(check_mask(node, scores));
  MI_TRY(expect_shape(node, lengths_input, "nonpad_kv_seqlen", {query.batch}));

  node.set_shape(0,
                 HeadDims{query.batch, query.heads, query.length, value.size}.shape(node.rank(0)));
  set_present_shapes(node, key, value, total);
  node.set_shape(3, scores);
  return {};
}

// "broadcast_mask" is ours, for opset 23, in which a mask of one column serves all keys.
MI_REGISTER_OPERATOR({
    .name = "Attention",
    .signature = "(query: T, key: T, value: V, attn_mask: tensor?, past_key: T?, past_value: V?, "
                 "nonpad_kv_seqlen: int64?) -> "
                 "(y: T, present_key: T?, present_value: V?, qk_matmul_output: T?)",
    .types = "T: float32 float64; V: float32 float64",
    .attributes = "broadcast_mask: int = 0; is_causal: int = 0; kv_num_heads: int?; "
                  "left_window_size: int = -1; q_num_heads: int?; qk_matmul_output_mode: int = 0; "
                  "right_window_size: int = -1; scale: float?; softcap: float = 0; "
                  "softmax_precision: type?",
    .infer = infer_attention,
    .forward = by_precision<attention<float>, attention<double>>,
    .traits = {.batch = {.axis = batching::attention<0, 1, 2, 6>},
               .appends = {.count = 2, .first_input = 4, .first_output = 1, .axis = 2},
               .reads_caches = true},
});

}  // namespace
}  // namespace mi
