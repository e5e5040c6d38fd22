#include "mi/kernels/scalar_formulas.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace mi::kernels {
namespace {

/// Passes NaN on, and gives `high` when the bounds cross.
double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

double apply(Unary function, double x) {
  using Kind = Unary::Kind;
  switch (function.kind) {
    case Kind::identity: return x;
    case Kind::relu: return std::max(x, 0.0);
    case Kind::clip: return clip(x, function.alpha, function.beta);
    case Kind::leaky_relu: return x < 0 ? function.alpha * x : x;
    case Kind::sigmoid: return sigmoid(x);
    case Kind::hard_sigmoid: return clip(function.alpha * x + function.beta, 0, 1);
    case Kind::silu: return x * sigmoid(x);
    case Kind::hard_swish: return x * clip(x / 6 + 0.5, 0, 1);
    case Kind::gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Kind::gelu_tanh:
      return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case Kind::tanh: return std::tanh(x);
    case Kind::erf: return std::erf(x);
    case Kind::exp: return std::exp(x);
    case Kind::sqrt: return std::sqrt(x);
  }
  return x;
}

double apply(Binary function, double a, double b) {
  switch (function) {
    case Binary::add: return a + b;
    case Binary::subtract: return a - b;
    case Binary::multiply: return a * b;
    case Binary::divide: return a / b;
    case Binary::min: return std::isnan(b) ? b : std::min(a, b);
    case Binary::max: return std::isnan(b) ? b : std::max(a, b);
  }
  return a;
}

float identity_of(Binary function) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (function == Binary::min) return infinity;
  if (function == Binary::max) return -infinity;
  return function == Binary::multiply ? 1 : 0;
}

}  // namespace mi::kernels
