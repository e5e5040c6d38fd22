#pragma once

#include "layer/layer.h"
#include "mi/kernels/formulas.h"

namespace mi::cuda {

/// Passes NaN on, and gives `high` when the bounds cross.
MI_DEVICE float clip(float x, float low, float high) { return lesser(greater(x, low), high); }

MI_DEVICE float sigmoid(float x) { return 1 / (1 + expf(-x)); }

/// x sigmoid(gate)
MI_DEVICE float gated(float x, float gate) { return fast_quotient(x, 1 + fast_exp(-gate)); }

/// x times the normal distribution at x, which is within 2e-7. The polynomial is a minimax fit of
/// the logarithm of that distribution's tail, and keeps falling beyond the range that matters.
MI_DEVICE float gelu(float x) {
  constexpr float coefficients[] = {
      8.85329609e-6F,  -2.92015211e-5F, -5.39819768e-4F, 7.60603044e-3F,
      -5.28669432e-2F, -0.459094822F,   -1.15111625F,    -1};
  float logarithm = -4.99669852e-7F;
  MI_UNROLL
  for (const float coefficient : coefficients) {
    logarithm = logarithm * fabsf(x) + coefficient;
  }
  const float tail = fast_exp2(logarithm);
  return x * (x < 0 ? tail : 1 - tail);
}

/// The formulas of `kernels::apply`, in float32. It is long, so call it from one place in a kernel.
MI_DEVICE float activate(kernels::Unary function, float x) {
  using Kind = kernels::Unary::Kind;
  constexpr float root_of_8_over_pi = 1.59576912F;
  switch (function.kind) {
    case Kind::identity: return x;
    case Kind::relu: return greater(x, 0);
    case Kind::clip: return clip(x, function.alpha, function.beta);
    case Kind::leaky_relu: return x < 0 ? function.alpha * x : x;
    case Kind::sigmoid: return sigmoid(x);
    case Kind::hard_sigmoid: return clip(function.alpha * x + function.beta, 0, 1);
    case Kind::silu: return gated(x, x);
    case Kind::hard_swish: return x * clip(x * (1.0F / 6) + 0.5F, 0, 1);
    case Kind::gelu: return gelu(x);
    case Kind::gelu_tanh: return gated(x, root_of_8_over_pi * (x + 0.044715F * x * x * x));
    case Kind::tanh: return tanhf(x);
    case Kind::erf: return erff(x);
    case Kind::exp: return expf(x);
    case Kind::sqrt: return sqrtf(x);
  }
  return x;
}

}  // namespace mi::cuda
