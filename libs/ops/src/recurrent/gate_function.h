#pragma once

#include <vector>

#include "mi/ops/arithmetic.h"

namespace mi {

/// An activation of a recurrent cell.
struct GateFunction {
  enum class Kind {
    relu,
    tanh,
    sigmoid,
    affine,
    leaky_relu,
    thresholded_relu,
    scaled_tanh,
    hard_sigmoid,
    elu,
    softsign,
    softplus,
  };

  Kind kind;
  float alpha = 0;
  float beta = 0;

  /// In place, for float32 and float64.
  template <class T>
  void apply(const Arithmetic& math, T* x, int64_t count) const;
};

/// Reads "activations", "activation_alpha" and "activation_beta". The result has as many functions
/// as `defaults` for each direction.
Result<std::vector<GateFunction>> gate_functions(const Attributes& attributes,
                                                 std::span<const GateFunction> defaults,
                                                 int64_t directions);

}  // namespace mi
