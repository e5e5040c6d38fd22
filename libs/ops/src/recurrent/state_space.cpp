// The layers of recurrent language models, which carry a state of fixed size from call to call.

#include <algorithm>
#include <cmath>

#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"
#include "nn/checks.h"

namespace mi {
namespace {

/// y += factor * x
void add_scaled(float factor, const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    y[i] += factor * x[i];
  }
}

/// The memory of one head: a row of values for each element of a key.
struct Memory {
  float* state;
  int64_t key_size;
  int64_t value_size;

  /// `logarithms` has one entry for each row, or one for all.
  void decay(std::span<const float> logarithms) const {
    float factor = 1;
    for (int64_t row = 0; row < key_size; ++row) {
      if (row < std::ssize(logarithms)) factor = std::exp(logarithms[row]);
      float* values = state + row * value_size;
      std::transform(values, values + value_size, values, [=](float x) { return x * factor; });
    }
  }

  /// Adds `scale` times what is stored under `key` to `value`.
  void read(const float* key, float scale, float* value) const {
    for (int64_t row = 0; row < key_size; ++row) {
      add_scaled(scale * key[row], state + row * value_size, value, value_size);
    }
  }

  void write(const float* key, float rate, const float* value) const {
    for (int64_t row = 0; row < key_size; ++row) {
      add_scaled(rate * key[row], value, state + row * value_size, value_size);
    }
  }
};

Status linear_attention(Call& call) {
  const Tensor& decay = call.input(4);
  const Tensor& beta = call.input(5);
  Tensor& state = call.output(1);
  const int64_t length = call.input(0).dim(1);
  const int64_t heads = state.dim(1);
  const int64_t key_size = state.dim(2);
  const int64_t value_size = state.dim(3);
  const int64_t group = call.attributes().integer("q_num_heads") / heads;
  const float given_scale = call.attributes().real("scale");
  const float scale = given_scale != 0 ? given_scale : 1 / std::sqrt(key_size);

  if (call.has_input(3)) {
    std::ranges::copy(call.input(3).values<float>(), state.mutable_data<float>());
  } else {
    std::ranges::fill(state.mutable_values<float>(), 0);
  }
  std::ranges::fill(call.output(0).mutable_values<float>(), 0);

  const auto run_head = [&](int64_t task, const Arithmetic& math) {
    const Memory memory = {state.mutable_data<float>() + task * key_size * value_size, key_size,
                           value_size};
    auto* value = math.scratch<float>(value_size);
    for (int64_t token = task / heads * length; token < (task / heads + 1) * length; ++token) {
      const int64_t slot = token * heads + task % heads;
      const float* key = call.input(1).data<float>() + slot * key_size;
      std::copy_n(call.input(2).data<float>() + slot * value_size, value_size, value);
      if (decay.defined()) {
        const int64_t count = decay.dim(2) / heads;
        memory.decay(decay.values<float>().subspan(slot * count, count));
      }
      // The delta rule stores only what the memory does not yet give for this key.
      if (beta.defined()) memory.read(key, -1, value);
      const float rate = beta.defined() ? beta.data<float>()[beta.dim(2) == 1 ? token : slot] : 1;
      memory.write(key, rate, value);
      for (int64_t query = slot * group; query < (slot + 1) * group; ++query) {
        memory.read(call.input(0).data<float>() + query * key_size, scale,
                    call.output(0).mutable_data<float>() + query * value_size);
      }
    }
  };
  Arithmetic(call).for_each_task(state.dim(0) * heads, length * key_size * value_size, run_head);
  return {};
}

/// An input that only some update rules take, whose last axis has one of two sizes.
Status check_gate(const Inference& node, size_t input, std::string_view name, bool wanted,
                  const Dim& size, const Dim& other_size) {
  if (node.has_input(input) != wanted) {
    return invalid("the update rule \"{}\" {} {}", node.attributes().text("update_rule"),
                   wanted ? "needs" : "takes no", name);
  }
  const auto shape = [&](const Dim& last) { return Dims{node.dim(0, 0), node.dim(0, 1), last}; };
  if (expect_shape(node, input, name, shape(other_size)).ok()) return {};
  return expect_shape(node, input, name, shape(size));
}

Status infer_linear_attention(Inference& node) {
  MI_TRY(expect_rank(node, 0, "the query", 3));
  MI_TRY(expect_rank(node, 2, "the value", 3));
  const Dim& batch = node.dim(0, 0);
  const Dim& length = node.dim(0, 1);
  const Dim query_heads = node.attributes().integer("q_num_heads");
  const Dim heads = node.attributes().integer("kv_num_heads");
  MI_ASSIGN(const Dim key_size, divide_evenly(node, node.dim(0, 2), "q_num_heads"));
  MI_ASSIGN(const Dim value_size, divide_evenly(node, node.dim(2, 2), "kv_num_heads"));
  MI_TRY(divide_evenly(node, query_heads, "kv_num_heads"));
  const Dims state = {batch, heads, key_size, value_size};
  MI_TRY(expect_shape(node, 1, "the key", {batch, length, heads * key_size}));
  MI_TRY(expect_shape(node, 2, "the value", {batch, length, node.dim(2, 2)}));
  MI_TRY(expect_shape(node, 3, "past_state", state));
  const std::string_view rule = node.attributes().text("update_rule");
  MI_TRY(check_gate(node, 4, "decay", rule.starts_with("gated"), heads, heads * key_size));
  MI_TRY(check_gate(node, 5, "beta", rule.ends_with("delta"), heads, 1));

  node.set_shape(0, {batch, length, query_heads * value_size});
  node.set_shape(1, state);
  node.set_dtype(1, node.dtype(node.has_input(3) ? 3 : 0));
  node.set_flops(batch * length * key_size * value_size * (heads * 5 + query_heads * 2));
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "LinearAttention",
    .signature = "(query: T, key: T, value: T, past_state: S?, decay: T?, beta: T?) -> "
                 "(output: T, present_state: S)",
    .types = "T: float32; S: float32",
    .attributes = "chunk_size: int = 64; kv_num_heads: int; q_num_heads: int; scale: float = 0; "
                  "update_rule: string = gated_delta|linear|gated|delta",
    .infer = infer_linear_attention,
    .forward = linear_attention,
});

Status causal_conv_with_state(Call& call) {
  const Tensor& x = call.input(0);
  const auto* bias = call.input(2).data<float>();
  const auto* past = call.input(3).data<float>();
  const int64_t channels = x.dim(1);
  const int64_t length = x.dim(2);
  const int64_t taps = call.input(1).dim(2);
  const int64_t kept = taps - 1;
  const bool activates = call.attributes().text("activation") != "none";

  const auto convolve_row = [&](int64_t row, const Arithmetic& math) {
    auto* history = math.scratch<float>(kept + length);
    if (past) {
      std::copy_n(past + row * kept, kept, history);
    } else {
      std::fill_n(history, kept, 0);
    }
    std::copy_n(x.data<float>() + row * length, length, history + kept);
    std::copy_n(history + length, kept, call.output(1).mutable_data<float>() + row * kept);

    const int64_t channel = row % channels;
    float* y = call.output(0).mutable_data<float>() + row * length;
    std::fill_n(y, length, bias ? bias[channel] : 0);
    for (int64_t tap = 0; tap < taps; ++tap) {
      add_scaled(call.input(1).data<float>()[channel * taps + tap], history + tap, y, length);
    }
    if (activates) math.kernels().unary({kernels::Unary::Kind::silu}, y, y, length);
  };
  Arithmetic(call).for_each_task(x.dim(0) * channels, (length + 4) * taps, convolve_row);
  return {};
}

Status infer_causal_conv_with_state(Inference& node) {
  MI_TRY(expect_rank(node, 0, "the input", 3));
  MI_TRY(expect_rank(node, 1, "the weights", 3));
  const Dim& channels = node.dim(0, 1);
  const Dim& taps = node.dim(1, 2);
  if (taps == 0) return invalid("the weights, of shape {}, have no taps", node.shape(1));
  const Dims state = {node.dim(0, 0), channels, taps - 1};
  MI_TRY(expect_shape(node, 1, "the weights", {channels, 1, taps}));
  MI_TRY(expect_shape(node, 2, "the bias", {channels}));
  MI_TRY(expect_shape(node, 3, "past_state", state));
  node.set_shape(1, state);
  node.set_flops(product(node.shape(0)) * taps * 2);
  return infer_same_shape(node);
}

MI_REGISTER_OPERATOR({
    .name = "CausalConvWithState",
    .signature = "(x: T, weights: T, bias: T?, past_state: T?) -> (y: T, present_state: T)",
    .types = "T: float32",
    .attributes = "activation: string = none|silu|swish",
    .infer = infer_causal_conv_with_state,
    .forward = causal_conv_with_state,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

}  // namespace
}  // namespace mi
