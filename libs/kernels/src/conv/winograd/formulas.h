// Winograd's transforms along one axis. The interpolation's denominators are left to the outputs,
// so that transforming weights only evaluates a polynomial.
#pragma once

#include <array>
#include <numbers>

#include "isa/simd.h"

namespace mi::kernels {

/// F(2, 3), at the points 0, 1, -1 and infinity.
template <class Isa>
struct TwoOutputs {
  static constexpr int outputs = 2;
  using V = Vec<Isa>;
  using Points = std::array<V, outputs + 2>;
  using Outputs = std::array<V, outputs>;

  /// For each point, the square of the largest factor that takes it to an output.
  static constexpr std::array<float, 4> reach = {1, 0.25F, 0.25F, 1};

  MI_INLINE static Points of_inputs(const Points& d) {
    return {d[0] - d[2], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
  }

  MI_INLINE static Points of_weights(V g0, V g1, V g2) {
    const V even = g0 + g2;
    return {g0, even + g1, even - g1, g2};
  }

  MI_INLINE static Outputs to_outputs(const Points& m) {
    return {fma<Isa>(0.5F, m[1] + m[2], m[0]), fma<Isa>(0.5F, m[1] - m[2], m[3])};
  }
};

/// F(4, 3), at the points 0, a, -a, b, -b and infinity, with a = sqrt(1/2) and b = sqrt(2). Those
/// round less than the usual 1 and 2 do.
template <class Isa>
struct FourOutputs {
  static constexpr int outputs = 4;
  using V = Vec<Isa>;
  using Points = std::array<V, outputs + 2>;
  using Outputs = std::array<V, outputs>;

  static constexpr float b = std::numbers::sqrt2_v<float>;
  static constexpr float a = b / 2;
  static constexpr std::array<float, 6> reach = {1, 4.0F / 9, 4.0F / 9, 2.0F / 9, 2.0F / 9, 1};

  MI_INLINE static Points of_inputs(const Points& d) {
    const V even_a = fma<Isa>(-2, d[2], d[4]);
    const V odd_a = fma<Isa>(-2, d[1], d[3]);
    const V even_b = fma<Isa>(-0.5F, d[2], d[4]);
    const V odd_b = fma<Isa>(-0.5F, d[1], d[3]);
    return {fma<Isa>(-2.5F, d[2], d[0] + d[4]), fma<Isa>(a, odd_a, even_a),
            fma<Isa>(-a, odd_a, even_a),        fma<Isa>(b, odd_b, even_b),
            fma<Isa>(-b, odd_b, even_b),        fma<Isa>(-2.5F, d[3], d[1] + d[5])};
  }

  MI_INLINE static Points of_weights(V g0, V g1, V g2) {
    const V even_a = fma<Isa>(0.5F, g2, g0);
    const V even_b = fma<Isa>(2, g2, g0);
    return {g0,
            fma<Isa>(a, g1, even_a),
            fma<Isa>(-a, g1, even_a),
            fma<Isa>(b, g1, even_b),
            fma<Isa>(-b, g1, even_b),
            g2};
  }

  MI_INLINE static Outputs to_outputs(const Points& m) {
    const V even_a = (m[1] + m[2]) * (-2.0F / 3);
    const V odd_a = (m[1] - m[2]) * (-2 * a / 3);
    const V even_b = (m[3] + m[4]) * (1.0F / 6);
    const V odd_b = (m[3] - m[4]) * (b / 6);
    return {m[0] + even_a + even_b, odd_a + odd_b, fma<Isa>(0.5F, even_a, even_b + even_b),
            fma<Isa>(0.5F, odd_a, fma<Isa>(2, odd_b, m[5]))};
  }
};

}  // namespace mi::kernels
