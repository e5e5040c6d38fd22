#include "quantized/packed_product.h"

#include <algorithm>
#include <array>

#include "mi/core/arithmetic.h"

namespace mi {
namespace {

/// A few rows of A use each weight too seldom to pay for a matrix product's packing.
void multiply_few_rows(Call& call, const GemmOf<float>& product, const PackedColumns& weights) {
  constexpr int64_t task_columns = 32;
  const kernels::KernelSet& kernels = call.kernels();
  const int64_t n = product.n;
  const int64_t size = round_up(weights.size, 16);
  float* buffers = call.scratch<float>(call.pool().size() * 2 * size).data();
  call.pool().for_each(ceil_div(n, task_columns), [&](int64_t task, int worker) {
    float* column = buffers + worker * 2 * size;
    float* terms = column + size;
    for (int64_t j = task * task_columns; j < std::min(n, (task + 1) * task_columns); ++j) {
      weights.expand(j, column);
      for (int64_t i = 0; i < product.m; ++i) {
        const float* a = product.a.data + i * product.a.stride;
        kernels.binary(kernels::Binary::multiply, {a}, {column}, terms, product.k);
        const float sum = kernels.reduce(kernels::Binary::add, terms, product.k);
        product.c[i * product.c_stride + j] = product.bias != nullptr ? sum + product.bias[j] : sum;
      }
    }
  });
}

void multiply_many_rows(Call& call, const GemmOf<float>& product, const PackedColumns& weights) {
  constexpr int64_t slab_columns = 256;
  float* slab = call.scratch<float>(std::min(product.n, slab_columns) * weights.size).data();
  GemmOf<float> part = product;
  part.b = {slab, weights.size, kernels::Layout::transposed};
  for (int64_t first = 0; first < product.n; first += slab_columns) {
    part.n = std::min(slab_columns, product.n - first);
    part.c = product.c + first;
    if (product.bias != nullptr) part.bias = product.bias + first;
    call.pool().for_ranges(part.n, weights.size, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        weights.expand(first + j, slab + j * weights.size);
      }
    });
    const Workspace::Scope scope(call.workspace());
    Arithmetic(call).multiply(part);
  }
}

}  // namespace

void multiply_packed(Call& call, const GemmOf<float>& product, const PackedColumns& weights) {
  (product.m <= 4 ? multiply_few_rows : multiply_many_rows)(call, product, weights);
}

GemmOf<float> product_of(Call& call, const Tensor& bias) {
  Tensor& y = call.output(0);
  const int64_t k = call.input(0).dim(-1);
  return {.m = y.size() / y.dim(-1),
          .n = y.dim(-1),
          .k = k,
          .a = {call.input(0).data<float>(), k},
          .c = y.mutable_data<float>(),
          .c_stride = y.dim(-1),
          .bias = bias.data<float>()};
}

Status infer_packed_product(Inference& node, int64_t k, int64_t n) {
  MI_TRY(Shape::checked(std::array{n, k}).context("N and K"));
  Dims shape = node.shape(0);
  if (shape.empty() || !may_equal(shape.back(), k)) {
    return invalid("K is {}, but the input has shape {}", k, shape);
  }
  shape.back() = n;
  node.set_flops(product(shape) * k * 2);
  node.set_shape(0, std::move(shape));
  return {};
}

}  // namespace mi
