#pragma once

#include "conv/winograd/transforms.h"
#include "quantized/word_arithmetic.h"

namespace mi::kernels {

/// F(4, 3) without rounding, as in conv/winograd/formulas.h. Inputs and weights are bytes that have
/// been widened to pairs of 16 bits, and stay within those: up to 98 times 255, and 49 times 128.
///
/// Sums wrap around at 32 bits, where dividing by an odd number is a multiplication, but dividing
/// by two loses a bit. The points 0, 1, -1, 2, -1/2 and infinity lose one for each axis, and the
/// usual ones three.
template <class Isa>
struct FourIntegers {
  static constexpr int outputs = 4;
  using V = Vec<Isa>;
  using Points = std::array<V, outputs + 2>;
  using Outputs = std::array<V, outputs>;
  using Shorts = typename Isa::Shorts;

  MI_INLINE static Points of_inputs(const Points& words) {
    const auto d = [&](int i) { return as<Shorts>(words[i]); };
    const Shorts rise1 = d(3) - d(1);
    const Shorts rise2 = d(4) - d(2);
    // (x - 2)(2x + 1) at each of the four places.
    const auto quadratic = [&](int i) { return (d(i + 2) - d(i) - d(i + 1)) * 2 - d(i + 1); };
    const Shorts q1 = quadratic(1);
    const Shorts q2 = quadratic(2);
    return {as<V>(q2 - quadratic(0)), as<V>(q2 + q1),           as<V>(q2 - q1),
            as<V>(rise2 * 2 + rise1), as<V>(rise2 - rise1 * 2), as<V>(quadratic(3) - q1)};
  }

  /// The value at -1/2 is taken four times.
  MI_INLINE static Points of_weights(V first, V middle, V last) {
    const auto g0 = as<Shorts>(first);
    const auto g1 = as<Shorts>(middle);
    const auto g2 = as<Shorts>(last);
    const Shorts even = g0 + g2;
    return {first,
            as<V>(even + g1),
            as<V>(even - g1),
            as<V>(g2 * 4 + g0 + g1 * 2),
            as<V>(g0 * 4 + g2 - g1 * 2),
            last};
  }

  /// Gives twice the outputs.
  MI_INLINE static Outputs to_outputs(const Points& sums) {
    constexpr uint32_t third = 0xaaaaaaab;
    constexpr uint32_t fifteenth = 0xeeeeeeef;
    static_assert(third * 3 == 1 && fifteenth * 15 == 1);
    const auto m = [&](int i) { return as<Bits<Isa>>(sums[i]); };
    // Hidden, or the compiler multiplies by shifting and adding.
    const Bits<Isa> by_three = loaded_once(Bits<Isa>{} + third);
    const Bits<Isa> by_fifteen = loaded_once(Bits<Isa>{} + fifteenth);
    const Bits<Isa> even = (m(2) - m(1)) * by_three;
    const Bits<Isa> odd = (m(2) + m(1)) * by_three;
    const Bits<Isa> at_two = m(3) * by_fifteen;
    const Bits<Isa> at_half = m(4) * by_fifteen;
    return {as<V>(m(0) + even + at_two - at_half * 8), as<V>(at_two * 2 + at_half * 4 - odd),
            as<V>(even + at_two * 4 - at_half * 2), as<V>(m(5) + at_two * 8 + at_half - odd)};
  }

  /// After both axes.
  MI_INLINE static V exact_sum(V fourfold) { return as<V>(as<Ints<Isa>>(fourfold) >> 2); }
};

template <class Isa>
constexpr WinogradMethod integer_winograd_for() {
  using Method = Winograd<Isa, FourIntegers<Isa>>;
  return {Method::outputs,
          Method::transform_input,
          Method::transform_weights,
          Method::transform_output,
          nullptr,
          nullptr};
}

}  // namespace mi::kernels
