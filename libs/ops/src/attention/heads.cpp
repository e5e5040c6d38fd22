#include "attention/heads.h"

#include "nn/checks.h"

namespace mi {

Result<HeadDims> HeadDims::of(const Inference& node, size_t input, std::string_view name,
                              std::string_view count) {
  MI_TRY(expect_rank(node, input, name, 3, 4));
  const Dims& shape = node.shape(input);
  if (shape.size() == 3) {
    MI_ASSIGN(const Dim size, divide_evenly(node, shape[2], count));
    return HeadDims{shape[0], node.attributes().integer(count), shape[1], size};
  }
  const int64_t stated = node.attributes().integer(count);
  if (stated != 0 && !may_equal(shape[1], stated)) {
    return invalid("{} is {}, but {} has shape {}", count, stated, name, shape);
  }
  return HeadDims{shape[0], shape[1], shape[2], shape[3]};
}

Status infer_heads(Inference& node, const HeadDims& query, const HeadDims& key,
                   const HeadDims& value, const Dim& total_keys) {
  if (!may_equal(key.shape(4), {query.batch, key.heads, key.length, query.size}) ||
      !may_equal(value.shape(4), {query.batch, key.heads, key.length, value.size})) {
    return invalid("as [batch,heads,length,size], query {}, key {} and value {} do not go together",
                   query.shape(4), key.shape(4), value.shape(4));
  }
  if (key.heads == 0 || (query.heads.is_number() && key.heads.is_number() &&
                         query.heads.number() % key.heads.number() != 0)) {
    return invalid("{} query heads cannot share {} key heads evenly", query.heads, key.heads);
  }
  node.set_flops(query.batch * query.heads * query.length * total_keys *
                 ((query.size + value.size) * 2 + 5));
  return {};
}

Result<Dim> past_length(const Inference& node, size_t past_input, const HeadDims& key,
                        const HeadDims& value) {
  if (node.has_input(past_input) != node.has_input(past_input + 1)) {
    return invalid("past_key and past_value must be given together");
  }
  if (!node.has_input(past_input)) return Dim(0);
  MI_TRY(expect_rank(node, past_input, "past_key", 4));
  const Dim& length = node.dim(past_input, 2);
  MI_TRY(expect_shape(node, past_input, "past_key", {key.batch, key.heads, length, key.size}));
  MI_TRY(
      expect_shape(node, past_input + 1, "past_value", {key.batch, key.heads, length, value.size}));
  return length;
}

Status check_attention_bias(const Inference& node, size_t input, const HeadDims& query,
                            const Dim& keys) {
  return expect_broadcast_to(node, input, "attention_bias",
                             {query.batch, query.heads, query.length, keys});
}

void set_present_shapes(Inference& node, const HeadDims& key, const HeadDims& value,
                        const Dim& length) {
  node.set_shape(1, {key.batch, key.heads, length, key.size});
  node.set_shape(2, {key.batch, key.heads, length, value.size});
}

}  // namespace mi
