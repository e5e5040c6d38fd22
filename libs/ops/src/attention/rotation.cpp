#include "attention/rotation.h"

#include "mi/ops/operator.h"
#include "nn/checks.h"

namespace mi {
namespace {

template <bool interleaved>
void rotate_head(const float* cosines, const float* sines, int64_t pairs, const float* x,
                 float* y) {
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const int64_t first = interleaved ? 2 * pair : pair;
    const int64_t second = interleaved ? first + 1 : first + pairs;
    const float real = x[first];
    const float imaginary = x[second];
    y[first] = cosines[pair] * real - sines[pair] * imaginary;
    y[second] = sines[pair] * real + cosines[pair] * imaginary;
  }
}

/// The tables must cover "rotary_embedding_dim" elements, or else the whole head.
Status check_turning_size(const Inference& node, size_t tables, const Dim& head_size) {
  const int64_t stated = node.attributes().integer("rotary_embedding_dim");
  const Dim turning = stated != 0 ? stated : head_size;
  if (may_equal(node.dim(tables, -1) * 2, turning)) return {};
  return invalid("cos_cache has shape {}, but must turn {} elements in pairs", node.shape(tables),
                 turning);
}

Status rotary_embedding(Call& call) {
  const int64_t heads = call.attributes().integer("num_heads");
  const Heads<const float> x = input_heads<float>(call, 0, heads);
  const auto* positions = call.input(3).data<int64_t>();
  const auto row_of = [&](int64_t sequence, int64_t token) {
    // An axis of one sequence serves them all.
    const bool shared = call.input(positions ? 3 : 1).dim(0) == 1;
    const int64_t index = (shared ? 0 : sequence) * x.length + token;
    if (positions == nullptr) return index;
    return positions[index] < 0 ? positions[index] + call.input(1).dim(0) : positions[index];
  };
  return rotate(call, {call.input(1), call.input(2), call.attributes().flag("interleaved"), row_of},
                x, output_heads<float>(call, 0, heads));
}

/// An input whose first two axes are for the sequences and their tokens.
Status expect_tokens(const Inference& node, size_t input, std::string_view name,
                     const HeadDims& x) {
  Dims shape = node.shape(input);
  if (!may_equal(shape[0], 1)) shape[0] = x.batch;
  shape[1] = x.length;
  return expect_shape(node, input, name, shape);
}

Status infer_rotary_embedding(Inference& node) {
  MI_ASSIGN(const HeadDims x, HeadDims::of(node, 0, "the input", "num_heads"));
  MI_TRY(check_rotation_tables(node, 1, node.has_input(3) ? 2 : 3, x.size));
  MI_TRY(check_turning_size(node, 1, x.size));
  MI_TRY(expect_rank(node, 3, "position_ids", 2));
  MI_TRY(node.has_input(3) ? expect_tokens(node, 3, "position_ids", x)
                           : expect_tokens(node, 1, "cos_cache", x));
  node.set_flops(product(node.shape(0)) * 3);
  return infer_same_shape(node);
}

batching::Answer rotary_embedding_batch_axis(const batching::Question& node) {
  return node.rank() > 2 ? batching::answer_if(node.axis == 0, 0)
                         : batching::first_axis_of<3>(node);
}

MI_REGISTER_OPERATOR({
    .name = "RotaryEmbedding",
    .signature = "(x: T, cos_cache: T, sin_cache: T, position_ids: int64?) -> (y: T)",
    .types = "T: float32",
    .attributes = "interleaved: int = 0; num_heads: int?; rotary_embedding_dim: int = 0",
    .infer = infer_rotary_embedding,
    .forward = rotary_embedding,
    .traits = {.overwrites = 0, .batch = {.axis = rotary_embedding_batch_axis}},
});

// onnxruntime's form may give only the first position, and may leave the tables to say how large
// the heads are. Its tables may be as wide as the head where only a part of that turns.

Status microsoft_rotary_embedding(Call& call) {
  const Attributes& attributes = call.attributes();
  const Tensor& positions = call.input(1);
  const int64_t heads = attributes.flag("rotary_embedding_dim")
                            ? attributes.integer("num_heads")
                            : call.input(0).dim(-1) / (2 * call.input(2).dim(1));
  const Heads<const float> x = input_heads<float>(call, 0, heads);
  const auto row_of = [&](int64_t sequence, int64_t token) {
    if (positions.rank() < 2) return std::min(positions.data<int64_t>()[0], max_elements) + token;
    return positions.data<int64_t>()[(positions.dim(0) == 1 ? 0 : sequence) * x.length + token];
  };
  Rotation rotation = {call.input(2), call.input(3), attributes.flag("interleaved"), row_of};
  if (attributes.flag("rotary_embedding_dim")) {
    rotation.pairs = attributes.integer("rotary_embedding_dim") / 2;
  }
  return rotate(call, rotation, x, output_heads<float>(call, 0, heads));
}

Result<HeadDims> microsoft_heads(const Inference& node) {
  if (node.rank(0) != 3 || node.attributes().flag("rotary_embedding_dim")) {
    return HeadDims::of(node, 0, "the input", "num_heads");
  }
  MI_TRY(expect_rank(node, 2, "cos_cache", 2));
  const Dim size = node.dim(2, 1) * 2;
  const Dim heads = floor_div(node.dim(0, 2), size);
  if (size == 0 || !may_equal(heads * size, node.dim(0, 2))) {
    return invalid("the input, of shape {}, has no heads of size {}", node.shape(0), size);
  }
  return HeadDims{node.dim(0, 0), heads, node.dim(0, 1), size};
}

Status infer_microsoft_rotary_embedding(Inference& node) {
  if (node.attributes().flag("is_packed_batching") || node.attributes().real("scale") != 1) {
    return unsupported("is_packed_batching, and a scale other than 1, are not supported");
  }
  MI_ASSIGN(const HeadDims x, microsoft_heads(node));
  MI_TRY(check_rotation_tables(node, 2, 2, x.size));
  const int64_t stated = node.attributes().integer("rotary_embedding_dim");
  const Dim still = x.size - stated;
  if (stated < 0 || stated % 2 != 0 || (still.is_number() && still.number() < 0)) {
    return invalid("rotary_embedding_dim must be even and at most {}, not {}", x.size, stated);
  }
  if (!may_equal(node.dim(2, 1), floor_div(x.size, 2))) MI_TRY(check_turning_size(node, 2, x.size));
  MI_TRY(expect_rank(node, 1, "position_ids", 0, 2));
  MI_TRY(node.rank(1) == 2 ? expect_tokens(node, 1, "position_ids", x)
                           : expect_broadcast_to(node, 1, "position_ids", {1}));
  node.set_flops(product(node.shape(0)) * 3);
  return infer_same_shape(node);
}

batching::Answer microsoft_rotary_batch_axis(const batching::Question& node) {
  return node.rank() > 1 ? batching::first_axis_of<0, 1>(node) : batching::Answer();
}

MI_REGISTER_OPERATOR({
    .name = "com.microsoft.RotaryEmbedding",
    .signature = "(x: T, position_ids: int64, cos_cache: T, sin_cache: T) -> (y: T)",
    .types = "T: float32",
    .attributes = "interleaved: int = 0; is_packed_batching: int = 0; num_heads: int = 0; "
                  "rotary_embedding_dim: int = 0; scale: float = 1",
    .infer = infer_microsoft_rotary_embedding,
    .forward = microsoft_rotary_embedding,
    .traits = {.overwrites = 0, .batch = {.axis = microsoft_rotary_batch_axis}},
});

}  // namespace

Status rotate(Call& call, const Rotation& rotation, const Heads<const float>& x,
              const Heads<float>& y) {
  const Shape& table = rotation.cosines.shape();
  const int64_t pairs = rotation.pairs;
  const int64_t known = table.product(0, table.rank() - 1);
  const std::span<int64_t> rows = call.scratch<int64_t>(call.input(0).dim(0) * x.length);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    rows[i] = rotation.row_of(i / x.length, i % x.length);
    if (rows[i] < 0 || rows[i] >= known) {
      return invalid("position {} is outside the {} rows of cos_cache", rows[i], known);
    }
  }
  const auto turn = rotation.interleaved ? rotate_head<true> : rotate_head<false>;
  call.pool().for_ranges(std::ssize(rows), x.count * x.size, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      for (int64_t head = 0; head < x.count; ++head) {
        const float* from = x.row(i / x.length, head, i % x.length);
        float* to = y.row(i / x.length, head, i % x.length);
        turn(rotation.cosines.data<float>() + rows[i] * pairs,
             rotation.sines.data<float>() + rows[i] * pairs, pairs, from, to);
        if (from != to) std::copy(from + 2 * pairs, from + x.size, to + 2 * pairs);
      }
    }
  });
  return {};
}

Status check_rotation_tables(const Inference& node, size_t input, int64_t rank,
                             const Dim& head_size) {
  if (!node.has_input(input) || !node.has_input(input + 1)) {
    return invalid("rotary embedding needs cos_cache and sin_cache");
  }
  MI_TRY(expect_rank(node, input, "cos_cache", rank));
  MI_TRY(expect_shape(node, input + 1, "sin_cache", node.shape(input)));
  const Dim still = head_size - node.dim(input, -1) * 2;
  if (!still.is_number() || still.number() >= 0) return {};
  return invalid("cos_cache, of shape {}, is too wide for heads of {}", node.shape(input),
                 head_size);
}

}  // namespace mi
