// What the passes make of attention that an exporter has spelled out:
// softmax(where(visible, scale q k^T, fill) + mask) v. Each of q, k and v is
// [batch, heads, length, size], or [batch, length, heads, size] if its entry in "interleaved" is 1.
// The output is the latter. So no Transpose is needed on either side. "head_ranges" has the first
// head and the end of each of the three, so that they can share a tensor and need no Split.
// As in the graph that it replaces, an operand or a mask of one sequence or head serves them all,
// and one query or key serves all the rows or columns of a mask.
#include <tuple>

#include "attention/attend.h"
#include "mi/ops/operator.h"
#include "nn/batch_rules.h"
#include "nn/checks.h"

namespace mi {
namespace {

constexpr size_t added_mask_input = 3;
constexpr size_t visible_input = 4;

Status narrow_to_ranges(const Inference& node, std::span<HeadDims> operands) {
  if (!node.attributes().has("head_ranges")) return {};
  const std::span<const int64_t> ranges = node.attributes().integers("head_ranges");
  if (ranges.size() != 6) return invalid("\"head_ranges\" must have 6 entries");
  for (size_t input = 0; input < 3; ++input) {
    const int64_t first = ranges[2 * input];
    const int64_t end = ranges[2 * input + 1];
    Dim& heads = operands[input].heads;
    if (first < 0 || end < first || (heads.is_number() && end > heads.number()))
      return invalid("input {} has {} heads, not those from {} to {}", input, heads, first, end);
    heads = end - first;
  }
  return {};
}

Result<Dim> count_sequences(const Inference& node) {
  Dims batch = {1};
  for (size_t input = 0; input < node.input_count(); ++input) {
    if (!node.has_input(input) || node.rank(input) != 4) continue;
    MI_ASSIGN(batch, broadcast(batch, Dims{node.dim(input, 0)}).context("the batch"));
  }
  return batch[0];
}

/// Lets one head of keys or of values serve all of the other's, and one of queries all of those.
void broadcast_heads(HeadDims& query, HeadDims& key, HeadDims& value) {
  if (const std::optional<Dim> heads = broadcast(key.heads, value.heads))
    key.heads = value.heads = *heads;
  if (query.heads == 1) query.heads = key.heads;
  if (!query.heads.is_number() && query.heads != key.heads && key.heads != 1)
    query.heads = Dim::unknown();
}

Status infer_fused_attention(Inference& node) {
  const std::span<const int64_t> interleaved = node.attributes().integers("interleaved");
  if (interleaved.size() != 3) return invalid("\"interleaved\" must have 3 entries");
  MI_ASSIGN(const Dim batch, count_sequences(node));
  std::vector<HeadDims> operands;
  operands.reserve(3);
  for (size_t input = 0; input < 3; ++input) {
    MI_TRY(expect_rank(node, input, "a query, key or value", 4));
    const int heads = interleaved[input] != 0 ? 2 : 1;
    operands.push_back(
        {batch, node.dim(input, heads), node.dim(input, 3 - heads), node.dim(input, 3)});
  }
  MI_TRY(narrow_to_ranges(node, operands));
  HeadDims& query = operands[0];
  broadcast_heads(query, operands[1], operands[2]);
  Dim& keys = operands[1].length;
  for (const size_t input : {added_mask_input, visible_input}) {
    if (!node.has_input(input)) continue;
    if (node.rank(input) > 0) keys = broadcast(keys, node.dim(input, -1)).value_or(keys);
    if (node.rank(input) > 1) {
      query.length = broadcast(query.length, node.dim(input, -2)).value_or(query.length);
    }
    MI_TRY(
        expect_broadcast_to(node, input, "a mask", {query.batch, query.heads, query.length, keys}));
  }
  MI_TRY(infer_heads(node, query, operands[1], operands[2], keys));
  node.set_shape(0, {query.batch, query.length, query.heads, operands[2].size});
  return {};
}

/// The heads of a tensor whose second and third axes are the other way round.
template <class T>
Heads<T> interleave(Heads<T> heads) {
  std::swap(heads.count, heads.length);
  std::swap(heads.head_stride, heads.row_stride);
  return heads;
}

Attention<float> describe_attention(Call& call) {
  const std::span<const int64_t> ranges = call.attributes().integers("head_ranges");
  const auto input = [&](size_t slot) {
    Heads<const float> heads = input_heads<float>(call, slot);
    if (call.attributes().integers("interleaved")[slot] != 0) heads = interleave(heads);
    if (!ranges.empty() && call.input(slot).size() > 0)
      heads.data = heads.row(0, ranges[2 * slot], 0);
    if (!ranges.empty()) heads.count = ranges[2 * slot + 1] - ranges[2 * slot];
    if (call.input(slot).dim(0) == 1) heads.batch_stride = 0;
    return heads;
  };
  Attention<float> problem{.batch = call.output(0).dim(0),
                           .query = input(0),
                           .key = input(1),
                           .value = input(2),
                           .output = interleave(output_heads<float>(call, 0)),
                           .scale = call.attributes().real("scale"),
                           .bias = mask_heads<float>(call, added_mask_input),
                           .masking = call.attributes().flag("zero_nan")
                                          ? Masking::spelled_out_with_guard
                                          : Masking::spelled_out};
  const auto repeat = [](int64_t& size, int64_t& stride, int64_t wanted) {
    if (size != 1 || wanted == 1) return;
    size = wanted;
    stride = 0;
  };
  auto [query, key, value] = std::tie(problem.query, problem.key, problem.value);
  repeat(query.length, query.row_stride, problem.output.length);
  repeat(query.count, query.head_stride, problem.output.count);
  repeat(key.length, key.row_stride, value.length);
  repeat(key.count, key.head_stride, value.count);
  repeat(value.count, value.head_stride, key.count);
  return problem;
}

Status forward_fused_attention(Call& call) {
  const Attention<float> problem = describe_attention(call);
  const auto all_keys = [&](int64_t, int64_t) { return Range{0, problem.key.length}; };
  const auto visible = mask_heads<uint8_t>(call, visible_input);
  const float fill = call.attributes().real("fill");
  const auto hide = [&](int64_t batch, int64_t head, int64_t position, Range keys, float* scores) {
    apply_mask(visible, visible.row(batch, head, position), keys, scores,
               [fill](float score, uint8_t is_visible) { return is_visible != 0 ? score : fill; });
  };
  const KeyMask<float> key_mask = hide;
  attend(call, problem, all_keys, call.has_input(visible_input) ? &key_mask : nullptr);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "FusedAttention",
    .signature = "(query: T, key: T, value: T, mask: T?, visible: bool?) -> (y: T)",
    .types = "T: float32",
    .attributes = "scale: float = 1; interleaved: ints = 0,0,0; zero_nan: int = 0; fill: float?; "
                  "head_ranges: ints?",
    .infer = infer_fused_attention,
    .forward = forward_fused_attention,
    .traits = {.internal = true,
               .batch = {.axis = batching::attention<0, 1, 2>},
               .reads_caches = true},
});

}  // namespace
}  // namespace mi
