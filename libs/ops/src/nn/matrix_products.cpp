#include <algorithm>

#include "epilogue.h"
#include "mi/core/arithmetic.h"
#include "mi/core/vectorized.h"
#include "mi/kernels/sum_order.h"
#include "mi/ops/activation.h"
#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"
#include "nn/batch_rules.h"

namespace mi {
namespace {

using kernels::BatchOffsets;
using kernels::Layout;

/// Dense matrices, each stored as it is or transposed.
struct DenseProduct {
  int64_t m, n, k;
  bool a_transposed = false;
  bool b_transposed = false;
  std::span<const BatchOffsets> batch;
};

template <class T>
MatrixOf<T> dense(const Tensor& tensor, int64_t rows, int64_t columns, bool transposed) {
  if (transposed) return {tensor.data<T>(), rows, Layout::transposed};
  return {tensor.data<T>(), columns};
}

template <class T>
void multiply_as(Call& call, const DenseProduct& product) {
  const auto [m, n, k, a_transposed, b_transposed, batch] = product;
  Arithmetic(call).multiply(GemmOf<T>{.m = m,
                                      .n = n,
                                      .k = k,
                                      .a = dense<T>(call.input(0), m, k, a_transposed),
                                      .b = dense<T>(call.input(1), k, n, b_transposed),
                                      .c = call.output(0).mutable_data<T>(),
                                      .c_stride = n,
                                      .batch = batch});
}

/// Output 0 = input 0 times input 1. Integers of either sign are multiplied as unsigned, and wrap.
void multiply(Call& call, const DenseProduct& product) {
  switch (call.output(0).dtype()) {
    case DataType::float32: return multiply_as<float>(call, product);
    case DataType::float64: return multiply_as<double>(call, product);
    default: return multiply_as<uint64_t>(call, product);
  }
}

Status mismatch(const Inference& node) {
  return invalid("shapes {} and {} cannot be multiplied", node.shape(0), node.shape(1));
}

Status infer_matmul(Inference& node) {
  const Dims& a = node.shape(0);
  const Dims& b = node.shape(1);
  if (a.empty() || b.empty() || !may_equal(a.back(), b[b.size() > 1 ? b.size() - 2 : 0])) {
    return mismatch(node);
  }
  const auto leading = [](const Dims& dims) {
    return Dims(dims.begin(), dims.end() - std::min<int64_t>(std::ssize(dims), 2));
  };
  MI_ASSIGN(Dims shape, broadcast(leading(a), leading(b)));
  if (a.size() > 1) shape.push_back(node.dim(0, -2));
  if (b.size() > 1) shape.push_back(b.back());
  node.set_flops(product(shape) * a.back() * 2);
  node.set_shape(0, std::move(shape));
  return {};
}

/// The offset of the matrix that `index`, a position in the broadcast batch, selects.
int64_t matrix_offset(const Shape& shape, const Shape& index) {
  const int leading = std::max(shape.rank() - 2, 0);
  int64_t matrix = 0;
  for (int axis = 0; axis < leading; ++axis) {
    matrix = matrix * shape[axis] + (shape[axis] == 1 ? 0 : index[axis - leading]);
  }
  return matrix * shape.product(leading, shape.rank());
}

Status forward_matmul(Call& call) {
  const Shape& a = call.input(0).shape();
  const Shape& b = call.input(1).shape();
  const int64_t n = b.rank() > 1 ? b[-1] : 1;
  if (b.rank() <= 2) {
    multiply(call, {call.output(0).size() / n, n, a[-1]});
    return {};
  }
  const int64_t m = a.rank() > 1 ? a[-2] : 1;
  const Shape leading = call.output(0).shape().slice(0, std::max(a.rank(), b.rank()) - 2);
  const auto batch = call.scratch<BatchOffsets>(leading.element_count());
  Shape index = Shape::filled(leading.rank(), 0);
  for (int64_t i = 0; i < std::ssize(batch); ++i, advance(index, leading)) {
    batch[i] = {matrix_offset(a, index), matrix_offset(b, index), i * m * n};
  }
  multiply(call, {.m = m, .n = n, .k = a[-1], .batch = batch});
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "MatMul",
    .signature = "(a: T, b: T) -> (y: T)",
    .types = "T: float32 float64 int64 uint64",
    .infer = infer_matmul,
    .forward = forward_matmul,
    .traits = {.batch = {.axis = batching::matrix_product<0, 1>}},
});

Status infer_gemm(Inference& node) {
  const int64_t a_inner = node.attributes().flag("transA") ? 0 : 1;
  const int64_t b_inner = node.attributes().flag("transB") ? 1 : 0;
  if (node.rank(0) != 2 || node.rank(1) != 2 ||
      !may_equal(node.dim(0, a_inner), node.dim(1, b_inner))) {
    return mismatch(node);
  }
  const Dims shape{node.dim(0, 1 - a_inner), node.dim(1, 1 - b_inner)};
  if (node.has_input(2)) {
    MI_ASSIGN(const Dims sum, broadcast(shape, node.shape(2)));
    if (!may_equal(sum, shape)) return invalid("{} cannot be added to {}", node.shape(2), shape);
  }
  node.set_flops(product(shape) * node.dim(0, a_inner) * 2);
  node.set_shape(0, shape);
  return {};
}

/// y = alpha * y + beta * c
template <class T>
void scale_and_add(Call& call, T alpha, T beta) {
  const Tensor& c = call.input(2);
  const int64_t columns = call.output(0).dim(1);
  const int64_t column_step = c.rank() > 0 && c.dim(-1) > 1 ? 1 : 0;
  const int64_t row_step = c.rank() > 1 && c.dim(0) > 1 ? c.dim(1) : 0;
  const bool adds = c.defined() && beta != 0;
  if (alpha == 1 && !adds) return;
  call.pool().for_ranges(call.output(0).dim(0), columns, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      T* const y = call.output(0).mutable_data<T>() + row * columns;
      if (adds && column_step == 1) {
        const T* const addends = c.data<T>() + row * row_step;
        vectorized_for(columns, [=](int64_t i) { y[i] = y[i] * alpha + beta * addends[i]; });
      } else {
        const T addend = adds ? beta * c.data<T>()[row * row_step] : T{-0.0};
        vectorized_for(columns, [=](int64_t i) { y[i] = y[i] * alpha + addend; });
      }
    }
  });
}

Status forward_gemm(Call& call) {
  const Attributes& attributes = call.attributes();
  const Tensor& y = call.output(0);
  const bool a_transposed = attributes.flag("transA");
  multiply(call, {y.dim(0), y.dim(1), call.input(0).dim(a_transposed ? 0 : 1), a_transposed,
                  attributes.flag("transB")});
  return dispatch<float, double>(y.dtype(), [&]<class T>(T) {
    scale_and_add<T>(call, attributes.real("alpha"), attributes.real("beta"));
    return Status();
  });
}

batching::Answer gemm_batch_axis(const batching::Question& node) {
  if (node.input == 2) return batching::by_broadcasting(node);
  const bool is_transposed = node.attributes.flag(node.input == 0 ? "transA" : "transB");
  const auto outer = static_cast<int64_t>(node.input);
  return batching::answer_if((node.axis == outer) != is_transposed, outer);
}

MI_REGISTER_OPERATOR({
    .name = "Gemm",
    .signature = "(a: T, b: T, c: T?) -> (y: T)",
    .types = "T: float32 float64",
    .attributes = "alpha: float = 1; beta: float = 1; transA: int = 0; transB: int = 0",
    .infer = infer_gemm,
    .forward = forward_gemm,
    .traits = {.batch = {.axis = gemm_batch_axis}},
});

bool has_panels(const Attributes& attributes) { return attributes.text("layout") == "panels16"; }

Status infer_linear(Inference& node) {
  const int64_t features = node.attributes().integer("features");
  if (node.rank(0) == 0 || features < 0) return mismatch(node);
  const Dim& inputs = node.dim(0, -1);
  const Dims weight = has_panels(node.attributes()) ? Dims{ceil_div(features, kernels::panel_width),
                                                           inputs, kernels::panel_width}
                                                    : Dims{inputs, features};
  if (!may_equal(node.shape(1), weight)) {
    return invalid("an input of {} needs a weight of {}, not {}", node.shape(0), weight,
                   node.shape(1));
  }
  if (node.dtype(1) != DataType::float32 && !has_panels(node.attributes()))
    return invalid("a plain weight must be float32, not {}", node.dtype(1));
  Dims shape = node.shape(0);
  shape.back() = features;
  node.set_flops(product(shape) * inputs * 2);
  return set_epilogue_shape(node, std::move(shape));
}

kernels::Element element_of(const Tensor& weight) {
  switch (weight.dtype()) {
    case DataType::bfloat16: return kernels::Element::bfloat16;
    case DataType::float16: return kernels::Element::float16;
    default: return kernels::Element::float32;
  }
}

Status forward_linear(Call& call) {
  const int64_t n = call.output(0).dim(-1);
  const int64_t k = call.input(0).dim(-1);
  const Layout layout = has_panels(call.attributes()) ? Layout::panels : Layout::plain;
  const Tensor& weight = call.input(1);
  call.kernels().gemm(
      {.m = call.output(0).size() / n,
       .n = n,
       .k = k,
       .a = {call.input(0).data<float>(), k},
       .b = {reinterpret_cast<const float*>(weight.data()), n, layout, element_of(weight)},
       .c = call.output(0).mutable_data<float>(),
       .c_stride = n,
       .epilogue = epilogue_of(call)},
      call.resources());
  return {};
}

/// Packed weights sum each row in one order, up to the size at which other methods may be chosen.
bool is_small_packed_product(const batching::Question& node) {
  const std::optional<Dims>& shape = node.inputs[0].joined->shape;
  return node.attributes.text("layout") != "plain" && node.has_rows(0) &&
         product(std::span(*shape).first(shape->size() - 1)).number() <=
             kernels::most_rows_summed_alike;
}

// activation(x weight + bias + residual)
MI_REGISTER_OPERATOR({
    .name = "Linear",
    .signature = "(x: T, weight: W, bias: T?, residual: T?) -> (y: T)",
    .types = "T: float32; W: float32 float16 bfloat16",
    .attributes = "features: int; layout: string = plain|panels16; " MI_ACTIVATION_ATTRIBUTES,
    .infer = infer_linear,
    .forward = forward_linear,
    .traits = {.overwrites = 3,
               .internal = true,
               .batch = {.axis = batching::linear, .keeps_bits = is_small_packed_product}},
});

}  // namespace
}  // namespace mi
