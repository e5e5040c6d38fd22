// Products of a few rows, whose time is that of reading B, with the steps around them in a decoder.
#pragma once

#include <optional>

#include "mi/cuda/product.h"

namespace mi::cuda {

struct VectorProduct {
  static constexpr int most_rows = 4;

  /// RMSNorm or LayerNorm of the rows of A. They are dense, and their length is a multiple of 4.
  struct Normalization {
    /// Null if A is taken as it is.
    const float* scale = nullptr;
    const float* bias = nullptr;
    /// Null, or where the normalised rows are also written.
    float* y = nullptr;
    float epsilon = 0;
    bool subtracts_mean = false;
  };

  /// A holds floats in every format, also in `int8`.
  Product product;
  /// Its result multiplies that of `product`. The two differ only in their weights, biases and
  /// activations, and have no residual.
  std::optional<Product> gate = {};
  Normalization normalization = {};
  /// Whether no kernel writes B or the normalisation's parameters, so that they can be read early.
  bool has_constant_weights = false;
};

/// `shared_bytes` is the most that a block may have.
bool suits_matrix_vector(const VectorProduct& vector, int64_t shared_bytes);

/// One launch. Equal operands give equal bits.
void launch_matrix_vector(const VectorProduct& vector, int multiprocessors, int64_t shared_bytes,
                          const Launcher& launcher);

}  // namespace mi::cuda
