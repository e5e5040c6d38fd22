// Attention whose scores and weights pass through graphs of the model's own.

#include <algorithm>
#include <memory>

#include "attention/attend.h"
#include "mi/ops/infer.h"
#include "mi/ops/operator.h"
#include "nn/checks.h"

namespace mi {
namespace {

constexpr size_t first_capture = 3;
constexpr std::string_view modifiers[] = {"score_mod", "prob_mod"};

/// The type in which the modifiers see the scores.
DataType modifier_type(const Attributes& attributes, DataType query) {
  if (attributes.has("softmax_precision")) {
    return *data_type_numbered(attributes.integer("softmax_precision"));
  }
  return query == DataType::float64 ? query : DataType::float32;
}

Status modify(Call& call, std::string_view modifier, Tensor& scores) {
  if (!call.attributes().has(modifier)) return {};
  const DataType dtype = modifier_type(call.attributes(), scores.dtype());
  Tensor given = call.scratch_tensor(dtype, scores.shape());
  convert(scores.dtype(), scores.data(), dtype, given.mutable_data(), scores.size());

  // These own nothing, and so need no destructor.
  const std::span<Tensor> inputs = call.scratch<Tensor>(1 + call.input_count() - first_capture);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = i == 0 ? given : call.input(first_capture + i - 1);
    std::construct_at(&inputs[i], Tensor::view(input.dtype(), input.shape(), input.data()));
  }
  MI_ASSIGN(const std::span<const Tensor> results, call.run_body(modifier, inputs));
  if (results.size() != 1 || results[0].dtype() != dtype || results[0].shape() != scores.shape()) {
    return invalid("{} must give one tensor of {}", modifier, describe(given));
  }
  convert(dtype, results[0].data(), scores.dtype(), scores.mutable_data(), scores.size());
  return {};
}

/// The modifiers take all the scores at once, so this cannot work in blocks.
template <class T>
Status attend_with_modifiers(Call& call, const Attention<T>& problem) {
  const auto& [query, key, value] = std::tie(problem.query, problem.key, problem.value);
  MI_ASSIGN(const Shape shape,
            Shape::checked(Shape{problem.batch, query.count, query.length, key.length}.dims()));
  Tensor tensor = call.scratch_tensor(data_type_of<T>, shape);
  const std::span<T> scores = tensor.mutable_values<T>();
  const Arithmetic math(call);

  // The heads that share a key head are neighbours, and so make one matrix.
  const int64_t rows = query.count / key.count * query.length;
  const auto batch = call.scratch<kernels::BatchOffsets>(problem.batch * key.count);
  const auto multiply = [&](GemmOf<T> product) {
    for (int64_t i = 0; i < std::ssize(batch); ++i) {
      batch[i] = {i * rows * product.k, i * product.k * product.n, i * rows * product.n};
    }
    product.batch = batch;
    math.multiply(product);
  };
  multiply({rows,
            key.length,
            key.size,
            {query.data, key.size},
            {key.data, key.size, kernels::Layout::transposed},
            scores.data(),
            key.length});
  std::ranges::transform(scores, scores.begin(), [&](T score) { return score * problem.scale; });
  MI_TRY(modify(call, modifiers[0], tensor));
  math.for_each_task(shape.product(0, 3), key.length, [&](int64_t row, const Arithmetic& own) {
    T* weights = scores.data() + row * key.length;
    own.softmax(weights, weights, key.length);
  });
  MI_TRY(modify(call, modifiers[1], tensor));
  multiply({rows,
            value.size,
            key.length,
            {scores.data(), key.length},
            {value.data, value.size},
            problem.output.data,
            value.size});
  return {};
}

template <class T>
Status flex_attention(Call& call) {
  const Attributes& attributes = call.attributes();
  const Attention<T> problem = {
      .batch = call.input(0).dim(0),
      .query = input_heads<T>(call, 0),
      .key = input_heads<T>(call, 1),
      .value = input_heads<T>(call, 2),
      .output = output_heads<T>(call, 0),
      .scale = static_cast<T>(attributes.has("scale") ? attributes.real("scale")
                                                      : default_scale(call.input(0).dim(3))),
  };
  if (attributes.has(modifiers[0]) || attributes.has(modifiers[1])) {
    return attend_with_modifiers(call, problem);
  }
  attend(call, problem, [&](int64_t, int64_t) { return Range{0, problem.key.length}; });
  return {};
}

Status check_modifiers(const Inference& node, const Dims& scores) {
  const DataType dtype = modifier_type(node.attributes(), node.dtype(0));
  if (!is_floating(dtype))
    return invalid("softmax_precision must be a floating type, not {}", dtype);
  std::vector<Fact> inputs = {{{dtype, scores}}};
  for (size_t input = first_capture; input < node.input_count(); ++input) {
    inputs.push_back(node.fact(input));
  }
  for (const std::string_view modifier : modifiers) {
    const Graph* body = node.attributes().body(modifier);
    if (body == nullptr) continue;
    MI_ASSIGN(const std::vector<Fact> outputs,
              infer_body(*body, inputs).context("in {}", modifier));
    if (outputs.size() != 1 || !may_equal(outputs[0].type.shape.value_or(scores), scores)) {
      return invalid("{} must give one tensor of shape {}", modifier, scores);
    }
  }
  return {};
}

Status infer_flex_attention(Inference& node) {
  constexpr std::string_view names[] = {"the query", "the key", "the value"};
  std::array<HeadDims, 3> dims;
  for (size_t input = 0; input < dims.size(); ++input) {
    MI_TRY(expect_rank(node, input, names[input], 4));
    MI_ASSIGN(dims[input], HeadDims::of(node, input, names[input], ""));
  }
  const auto& [query, key, value] = dims;
  MI_TRY(infer_heads(node, query, key, value, key.length));
  MI_TRY(check_modifiers(node, {query.batch, query.heads, query.length, key.length}));
  node.set_shape(0, {query.batch, query.heads, query.length, value.size});
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "FlexAttention",
    .signature = "(query: T, key: T, value: T, captured: any...) -> (y: T)",
    .types = float_types,
    .attributes = "captures: int = 0; prob_mod: graph?; scale: float?; score_mod: graph?; "
                  "softmax_precision: type?",
    .infer = infer_flex_attention,
    .forward = by_precision<flex_attention<float>, flex_attention<double>>,
});

}  // namespace
}  // namespace mi
