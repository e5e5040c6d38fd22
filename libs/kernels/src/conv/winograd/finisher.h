#pragma once

#include <bit>

#include "conv/winograd/winograd_routines.h"
#include "gemm/settling.h"

namespace mi::kernels {

/// Of the first `count` of the taps.
template <class Isa, int count = 3>
[[gnu::flatten]] void add_squares(WinogradTaps taps, float* squares) {
  using V = Vec<Isa>;
  constexpr int vectors = panel_width / Isa::lanes;
  V sums[vectors][3] = {};
  Bits<Isa> bits[vectors] = {};
  for (int64_t row = 0; row < taps.depth * panel_width; row += panel_width) {
    MI_UNROLL
    for (int i = 0; i < count * vectors; ++i) {
      const int v = i % vectors;
      const V weight =
          loaded_once(load<Isa>(taps.first + i / vectors * taps.step + row + v * Isa::lanes));
      sums[v][i / vectors] = Isa::fma(weight, weight, sums[v][i / vectors]);
      bits[v] |= as<Bits<Isa>>(weight);
    }
  }
  const float underflow =
      static_cast<float>(count * taps.depth) * std::numeric_limits<float>::min();
  MI_UNROLL
  for (int v = 0; v < vectors; ++v, squares += Isa::lanes) {
    const V sum = sums[v][0] + sums[v][1] + sums[v][2] + underflow;
    store<Isa>(squares, load<Isa>(squares) + (bits[v] << 1U == 0 ? V{} : sum));
  }
}

/// Takes one vector of channels of a patch's sums through the check and the epilogue. The patch is
/// a square of outputs, or one line of them.
template <class Isa, int outputs, int lines = outputs>
class WinogradFinisher {
 public:
  using V = Vec<Isa>;
  using Patch = std::array<V, lines * outputs>;

  /// `squares` is of the sums at the points, as far as they reach the outputs.
  template <class Lanes>
  MI_INLINE static void run(const WinogradOutput& described, int64_t channel, Lanes lanes,
                            Patch& sums, V squares) {
    const V bias = described.bias != nullptr ? lanes.load(described.bias + channel) : V{};
    const V norms = Isa::sqrt(lanes.load(described.filter.squares + channel));
    const V needed = size_for(described.patch->peak * norms, squares) - Maths<Isa>::abs(bias);
    const float* const addends = described.addend;
    float* const output = described.output;
    const float low = described.low;
    const float high = described.high;
    const auto addend_of = [&](int i) {
      return addends != nullptr ? lanes.load(addends + described.pixels[i] + channel) : V{};
    };
    Patch needs;
    unsigned doubts = 0;
    for (int i = 0; i < lines * outputs; ++i) {
      if (described.pixels[i] < 0) continue;
      const V addend = addend_of(i);
      const V missing = needed - Maths<Isa>::abs(addend);
      // An error of 1e-4 of its distance below the clamp cannot show.
      const V shown = Isa::max((low - (sums[i] + bias + addend)) * 1e4F, Maths<Isa>::abs(sums[i]));
      needs[i] = in_doubt<Isa>(shown, missing);
      doubts |= unsigned{!suffices<Isa>(shown, missing)} << i;
    }
    if (doubts != 0) settle_outputs(described, channel, doubts, needs, sums);
    for (int i = 0; i < lines * outputs; ++i) {
      if (described.pixels[i] < 0) continue;
      lanes.store(output + described.pixels[i] + channel,
                  clamp<Isa>(sums[i] + bias + addend_of(i), low, high));
    }
  }

 private:
  static constexpr int side = outputs + 2;
  static constexpr int most_taps = lines == 1 ? LineWinogradMethod::most_taps : 9;

  /// Errors follow the partial sums at the points. Where terms pile up, the final sums show how
  /// large those were; where they cancel, the largest input times the norm of the weights does.
  MI_INLINE static V size_for(V of_operands, V squares) {
    constexpr float operand_roundings = 40;
    constexpr float sum_roundings = 24;
    const V underflow = splat<Isa>(36 * std::numeric_limits<float>::min());
    const V of_sums = Isa::sqrt(squares + (of_operands == 0 ? V{} : underflow));
    return fma<Isa>(operand_roundings * size_per_rounding, of_operands,
                    sum_roundings * size_per_rounding * of_sums);
  }

  MI_INLINE static int taps_of(const WinogradOutput& described) {
    return lines == 1 ? described.filter.taps : most_taps;
  }

  /// The pixel under one tap of an output's window.
  MI_INLINE static const float* pixel_of(const WinogradOutput& described, int number, int tap) {
    if constexpr (lines == 1) return described.patch->pixels[number + tap];
    return described.patch
        ->pixels[(number / outputs + tap / 3) * side + number % outputs + tap % 3];
  }

  /// `doubts` has a bit for each output that its own value does not vouch for.
  [[gnu::noinline, gnu::flatten]] static void settle_outputs(const WinogradOutput& described,
                                                             int64_t channel, unsigned doubts,
                                                             const Patch& needs, Patch& sums) {
    const int64_t channels = described.filter.input_channels;
    const int parts = described.filter.parts;
    const int taps = taps_of(described);
    const int64_t rows = taps * (parts == 1 ? channels : channels / 2);
    const int64_t lane = channel % panel_width;
    const float* const weights = described.filter.panels + (channel - lane) * rows + lane;
    if (parts == 1) doubts = doubts_after_middle_tap(described, weights, doubts, needs);
    for (; doubts != 0; doubts &= doubts - 1) {
      const int i = std::countr_zero(doubts);
      std::array<const float*, most_taps> window;
      _Pragma("GCC unroll 9") for (int tap = 0; tap < taps; ++tap) {
        window[tap] = pixel_of(described, i, tap);
      }
      sums[i] = settle<Isa>({std::span(window).first(taps), channels, weights, panel_width, parts},
                            sums[i], needs[i]);
    }
  }

  /// Without a ReLU most outputs are in doubt, and a few terms clear nearly all. Here they share
  /// the loads of those terms' weights.
  MI_INLINE static unsigned doubts_after_middle_tap(const WinogradOutput& described,
                                                    const float* weights, unsigned doubts,
                                                    const Patch& needs) {
    const int middle = taps_of(described) / 2;
    constexpr int terms = Isa::registers / 2;
    const int64_t channels = described.filter.input_channels;
    Patch sizes;
    for (int64_t first = 0; doubts != 0 && first + terms <= channels; first += terms) {
      V factors[terms];
      MI_UNROLL
      for (int k = 0; k < terms; ++k) {
        factors[k] =
            Maths<Isa>::abs(load<Isa>(weights + (middle * channels + first + k) * panel_width));
      }
      for (unsigned left = std::exchange(doubts, 0); left != 0; left &= left - 1) {
        const int i = std::countr_zero(left);
        const float* const pixel = pixel_of(described, i, middle) + first;
        V chains[2] = {first > 0 ? sizes[i] : V{}, V{}};
        MI_UNROLL
        for (int k = 0; k < terms; ++k) {
          chains[k % 2] =
              Isa::fma(Maths<Isa>::abs(splat<Isa>(pixel[k])), factors[k], chains[k % 2]);
        }
        sizes[i] = chains[0] + chains[1];
        doubts |= unsigned{!suffices<Isa>(sizes[i], needs[i])} << i;
      }
    }
    return doubts;
  }
};

}  // namespace mi::kernels
