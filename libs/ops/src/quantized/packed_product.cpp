#include "quantized/packed_product.h"

#include <algorithm>
#include <array>

#include "mi/core/arithmetic.h"
#include "mi/kernels/kernel_set.h"

namespace mi {
namespace {

/// A few rows of A use each weight too seldom to pay for a matrix product's packing.
void multiply_few_rows(Call& call, const PackedColumns& weights, const float* bias, int64_t m,
                       int64_t n, int64_t k) {
  constexpr int64_t task_columns = 32;
  const kernels::KernelSet& kernels = call.kernels();
  const auto* a = call.input(0).data<float>();
  auto* y = call.output(0).mutable_data<float>();
  const int64_t size = round_up(weights.size, 16);
  float* buffers = call.scratch<float>(call.pool().size() * 2 * size).data();
  call.pool().for_each(ceil_div(n, task_columns), [&](int64_t task, int worker) {
    float* column = buffers + worker * 2 * size;
    float* products = column + size;
    for (int64_t j = task * task_columns; j < std::min(n, (task + 1) * task_columns); ++j) {
      weights.expand(j, column);
      for (int64_t i = 0; i < m; ++i) {
        kernels.binary(kernels::Binary::multiply, {a + i * k}, {column}, products, k);
        const float sum = kernels.reduce(kernels::Binary::add, products, k);
        y[i * n + j] = bias != nullptr ? sum + bias[j] : sum;
      }
    }
  });
}

void multiply_many_rows(Call& call, const PackedColumns& weights, const float* bias, int64_t m,
                        int64_t n, int64_t k) {
  constexpr int64_t slab_columns = 256;
  const int64_t size = weights.size;
  float* slab = call.scratch<float>(std::min(n, slab_columns) * size).data();
  for (int64_t first = 0; first < n; first += slab_columns) {
    const int64_t count = std::min(slab_columns, n - first);
    call.pool().for_ranges(count, size, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        weights.expand(first + j, slab + j * size);
      }
    });
    const Workspace::Scope scope(call.resources().workspace);
    call.kernels().gemm({.m = m,
                         .n = count,
                         .k = k,
                         .a = {call.input(0).data<float>(), k},
                         .b = {slab, size, kernels::Layout::transposed},
                         .c = call.output(0).mutable_data<float>() + first,
                         .c_stride = n,
                         .epilogue = {.bias = bias != nullptr ? bias + first : nullptr}},
                        call.resources());
  }
}

}  // namespace

void multiply_packed(Call& call, const PackedColumns& weights, const float* bias) {
  const int64_t n = call.output(0).dim(-1);
  const int64_t m = call.output(0).size() / n;
  const auto multiply = m <= 4 ? multiply_few_rows : multiply_many_rows;
  multiply(call, weights, bias, m, n, call.input(0).dim(-1));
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
