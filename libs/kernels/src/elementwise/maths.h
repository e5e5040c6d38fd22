#pragma once

#include <numbers>

#include "isa/simd.h"

namespace mi::kernels {

/// Elementary functions of a vector. Each passes NaN on.
template <class Isa>
struct Maths {
  using V = Vec<Isa>;
  using Bits = typename Isa::Bits;

  static constexpr float log2e = std::numbers::log2e_v<float>;
  /// Adding it rounds a float to an integer n, and leaves n + 127 in the lowest bits.
  static constexpr float rounder = 0x1.8p23F + 127;

  /// Coefficients from the constant up.
  template <class... Rest>
  MI_INLINE static V polynomial(V x, float first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
      return splat<Isa>(first);
    } else {
      return Isa::fma(polynomial(x, rest...), x, splat<Isa>(first));
    }
  }

  MI_INLINE static V abs(V x) { return V(Bits(x) & 0x7fffffffU); }
  /// `magnitude` must be positive.
  MI_INLINE static V with_sign(V magnitude, V x) {
    return V(Bits(magnitude) | (Bits(x) & 0x80000000U));
  }

  /// 2^n from n + rounder, for n from -127, which gives 0, to 128, which gives infinity.
  MI_INLINE static V power_of_two(V rounded) { return V(Bits(rounded) << 23U); }

  /// 2^f for f from -0.5 to 0.5: a minimax fit with a relative error of 1e-7.
  MI_INLINE static V exp2_fraction(V f) {
    return polynomial(f, 1.0F, 0.693146978F, 0.24022242F, 0.0555073376F, 0.00967151798F,
                      0.00132647423F);
  }

  /// e^x for x <= 0, with a relative error of 2e-7 + 2e-8 |x|. It is exactly 0 below -88.
  MI_INLINE static V exp_nonpositive(V x) {
    x = Isa::max(splat<Isa>(-88), x);
    const V rounded = fma<Isa>(log2e, x, splat<Isa>(rounder));
    return exp2_fraction(fma<Isa>(log2e, x, rounder - rounded)) * power_of_two(rounded);
  }

  /// e^x over the whole range, with a relative error of 3e-7.
  MI_INLINE static V exp(V x) {
    constexpr auto log2e_rest = static_cast<float>(std::numbers::log2e - log2e);
    x = clamp<Isa>(x, -105, 89);
    const V n = fma<Isa>(log2e, x, splat<Isa>(rounder)) - rounder;
    const V fraction = fma<Isa>(log2e_rest, x, fma<Isa>(log2e, x, -n));
    // In two halves, so that the result can overflow or be subnormal.
    const V half = fma<Isa>(0.5F, n, splat<Isa>(rounder));
    return exp2_fraction(fraction) * power_of_two(half) *
           power_of_two(n - (half - rounder) + rounder);
  }

  /// 1 / (1 + 2^n 2^f). It has to divide anyway, so 2^f is a ratio of two quadratics, a minimax fit
  /// with a relative error of 4.4e-7 that takes three operations. Below -86 the result is 0.
  MI_INLINE static V sigmoid(V x) {
    x = clamp<Isa>(x, -89, 88);
    const V rounded = fma<Isa>(-log2e, x, splat<Isa>(rounder));
    const V f = fma<Isa>(-log2e, x, rounder - rounded);
    const V even = Isa::fma(f, f, splat<Isa>(25.039108F));
    constexpr float odd = 8.677839F;
    const V below = fma<Isa>(-odd, f, even);
    return below / Isa::fma(fma<Isa>(odd, f, even), power_of_two(rounded), below);
  }

  MI_INLINE static V tanh(V x) {
    const V e = exp_nonpositive(-2 * abs(x));
    const V series = x * polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315);
    return abs(x) < 0.25F ? series : with_sign((1 - e) / (1 + e), x);
  }

  /// Where the normal distribution's tail is below 1e-18, and its fit ends.
  static constexpr float tail_end = 9;

  /// P(Z > z), for z from 0 to `tail_end`, is 2 to this minimax polynomial: no division, and an
  /// absolute error of 5e-8, also when multiplied by z.
  MI_INLINE static V log_of_tail(V z) {
    // Even and odd terms apart, since one long chain would leave the CPU waiting.
    const V square = z * z;
    const V even = polynomial(square, -1.0F, -0.459189014F, 0.00716733077F, -0.000149759934F,
                              -2.15565941e-06F);
    const V odd =
        polynomial(square, -1.15110698F, -0.0525623779F, -0.000221216089F, 3.1454013e-05F);
    return Isa::fma(z, odd, even);
  }

  MI_INLINE static V exp2(V x) {
    const V rounded = x + rounder;
    return exp2_fraction(x - (rounded - rounder)) * power_of_two(rounded);
  }

  MI_INLINE static V erf(V x) {
    const V z = Isa::min(splat<Isa>(tail_end), abs(x) * std::numbers::sqrt2_v<float>);
    const V series =
        x * (2 * std::numbers::inv_sqrtpi_v<float>)*polynomial(
                x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
    return abs(x) < 0.5F ? series : with_sign(fma<Isa>(-2, exp2(log_of_tail(z)), splat<Isa>(1)), x);
  }

  /// Several vectors take each step together, because the CPU does not look far enough ahead to
  /// overlap them by itself.
  template <int count>
  MI_INLINE static void gelu(V (&x)[count]) {
    V z[count];
    V tail[count];
    const auto step = [](V(&results)[count], const auto& formula) {
      MI_UNROLL
      for (int i = 0; i < count; ++i) {
        results[i] = loaded_once(formula(i));
      }
    };
    step(z, [&](int i) { return Isa::min(splat<Isa>(tail_end), abs(x[i])); });
    step(tail, [&](int i) { return log_of_tail(z[i]); });
    step(tail, [&](int i) { return exp2(tail[i]); });
    step(x, [&](int i) { return Isa::fma(-z[i], tail[i], Isa::max(V{}, x[i])); });
  }

  MI_INLINE static V gelu(V x) {
    V one[] = {x};
    gelu(one);
    return one[0];
  }

  /// x (1 + tanh(u)) / 2 is x sigmoid(2u).
  MI_INLINE static V gelu_tanh(V x) {
    constexpr float scale = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return x * sigmoid(x * polynomial(x * x, scale, scale * 0.044715F));
  }
};

}  // namespace mi::kernels
