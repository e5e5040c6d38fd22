#pragma once

#include "conv/winograd/winograd_routines.h"
#include "gemm/settling.h"

namespace mi::kernels {

template <class Isa>
[[gnu::flatten]] void add_squares(WinogradTaps taps, float* squares) {
  using V = Vec<Isa>;
  constexpr int vectors = panel_width / Isa::lanes;
  V sums[vectors][3] = {};
  Bits<Isa> bits[vectors] = {};
  for (int64_t row = 0; row < taps.depth * panel_width; row += panel_width) {
    MI_UNROLL
    for (int i = 0; i < 3 * vectors; ++i) {
      const int v = i % vectors;
      const V weight =
          loaded_once(load<Isa>(taps.first + i / vectors * taps.step + row + v * Isa::lanes));
      sums[v][i / vectors] = Isa::fma(weight, weight, sums[v][i / vectors]);
      bits[v] |= as<Bits<Isa>>(weight);
    }
  }
  const float underflow = static_cast<float>(3 * taps.depth) * std::numeric_limits<float>::min();
  MI_UNROLL
  for (int v = 0; v < vectors; ++v, squares += Isa::lanes) {
    const V sum = sums[v][0] + sums[v][1] + sums[v][2] + underflow;
    store<Isa>(squares, load<Isa>(squares) + (bits[v] << 1U == 0 ? V{} : sum));
  }
}

/// Takes one vector of channels of a patch's sums through the check and the epilogue.
template <class Isa, int outputs>
class WinogradFinisher {
 public:
  using V = Vec<Isa>;

  /// `squares` is of the sums at the points, as far as they reach the outputs.
  template <class Lanes>
  MI_INLINE static void run(const WinogradOutput& described, int64_t channel, Lanes lanes,
                            const std::array<V, outputs * outputs>& sums, V squares) {
    const V bias = described.bias != nullptr ? lanes.load(described.bias + channel) : V{};
    const V norms = Isa::sqrt(lanes.load(described.filter.squares + channel));
    const V needed = size_for(described.patch->peak * norms, squares) - Maths<Isa>::abs(bias);
    const float* const addends = described.addend;
    float* const output = described.output;
    const float low = described.low;
    const float high = described.high;
    for (int i = 0; i < outputs * outputs; ++i) {
      if (described.pixels[i] < 0) continue;
      const int64_t offset = described.pixels[i] + channel;
      const V addend = addends != nullptr ? lanes.load(addends + offset) : V{};
      const V missing = needed - Maths<Isa>::abs(addend);
      V result = sums[i] + bias + addend;
      // An error of 1e-4 of its distance below the clamp cannot show.
      const V shown = Isa::max((low - result) * 1e4F, Maths<Isa>::abs(sums[i]));
      if (!suffices<Isa>(shown, missing)) [[unlikely]] {
        result = settle_output(described, i, channel, sums[i], in_doubt<Isa>(shown, missing)) +
                 bias + addend;
      }
      lanes.store(output + offset, clamp<Isa>(result, low, high));
    }
  }

 private:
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

  MI_INLINE static V settle_output(const WinogradOutput& described, int number, int64_t channel,
                                   V sum, V needed) {
    constexpr int side = outputs + 2;
    const float* const* const corner =
        &described.patch->pixels[number / outputs * side + number % outputs];
    std::array<const float*, 9> window;
    MI_UNROLL
    for (int tap = 0; tap < 9; ++tap) {
      window[tap] = corner[tap / 3 * side + tap % 3];
    }
    const auto& [panels, channels, parts, squares] = described.filter;
    const int64_t rows = 9 * (parts == 1 ? channels : channels / 2);
    const int64_t lane = channel % panel_width;
    return settle<Isa>(
        {window, channels, panels + (channel - lane) * rows + lane, panel_width, parts}, sum,
        needed);
  }
};

}  // namespace mi::kernels
