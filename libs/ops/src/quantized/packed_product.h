#pragma once

#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"

namespace mi {

/// Weights of a few bits, which stay packed in memory and are expanded a little at a time.
struct PackedColumns {
  /// Writes the weights of one column of the product.
  FunctionRef<void(int64_t column, float* values)> expand;
  /// How many floats that writes, which may be more than are used.
  int64_t size = 0;
};

/// Computes `product` with `weights` as its right side. It has no residual and no batch.
void multiply_packed(Call& call, const GemmOf<float>& product, const PackedColumns& weights);

/// Output 0 = input 0 times a right side that is left open, plus `bias` if that is defined.
GemmOf<float> product_of(Call& call, const Tensor& bias);

/// The shape of that product, for weights of `k` rows and `n` columns.
Status infer_packed_product(Inference& node, int64_t k, int64_t n);

}  // namespace mi
