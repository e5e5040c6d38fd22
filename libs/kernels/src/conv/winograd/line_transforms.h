// Winograd's F(4, 4), at infinity and at three points and their negatives. As in formulas.h, the
// interpolation's denominators are left to the outputs.
#pragma once

#include "conv/winograd/finisher.h"

namespace mi::kernels {

/// The numbers that go with one of the positive points.
struct PointPair {
  /// These round least among small binary fractions, and less than F(4x4, 3x3) does.
  static constexpr double points[] = {0.375, 0.875, 2};

  consteval explicit PointPair(int number) : point(static_cast<float>(points[number])) {
    const double own = points[number] * points[number];
    const double first = points[(number + 1) % 3] * points[(number + 1) % 3];
    const double second = points[(number + 2) % 3] * points[(number + 2) % 3];
    others_sum = static_cast<float>(first + second);
    others_product = static_cast<float>(first * second);
    double factor = 1 / (2 * points[number] * (own - first) * (own - second));
    for (float& to_output : to_outputs) {
      to_output = static_cast<float>(factor);
      reach = std::max(reach, to_output * to_output);
      factor *= points[number];
    }
  }

  float point;
  /// Of the squares of the other two.
  float others_sum;
  float others_product;
  float to_outputs[LineWinogradMethod::outputs] = {};
  /// The square of the largest of those.
  float reach = 0;
};

template <class Isa>
struct LineWinograd {
  using V = Vec<Isa>;
  static constexpr int outputs = LineWinogradMethod::outputs;
  static constexpr int last = LineWinogradMethod::points - 1;
  static constexpr PointPair pairs[] = {PointPair(0), PointPair(1), PointPair(2)};

  [[gnu::flatten]] static float transform_input(const float* const* pixels, int64_t channels,
                                                float* points, int64_t step) {
    V peaks{};
    for_each_vector<Isa>(channels, [&](int64_t channel, auto lanes) {
      V d[last + 1];
      MI_UNROLL
      for (int i = 0; i <= last; ++i) {
        d[i] = lanes.load(pixels[i] + channel);
        peaks = larger_size<Isa>(peaks, Maths<Isa>::abs(d[i]));
      }
      // The polynomial whose roots are the points of the other pairs, applied from `first` on.
      const auto without = [&](const PointPair& pair, int first) {
        return fma<Isa>(pair.others_product, d[first],
                        fma<Isa>(-pair.others_sum, d[first + 2], d[first + 4]));
      };
      MI_UNROLL
      for (int i = 0; i < 3; ++i) {
        const V even = without(pairs[i], 0);
        const V odd = without(pairs[i], 1);
        lanes.store(points + 2 * i * step + channel, fma<Isa>(pairs[i].point, even, odd));
        lanes.store(points + (2 * i + 1) * step + channel, fma<Isa>(-pairs[i].point, even, odd));
      }
      lanes.store(
          points + last * step + channel,
          fma<Isa>(-pairs[0].point * pairs[0].point, without(pairs[0], 0), without(pairs[0], 2)));
    });
    return fold_lanes<Isa>(peaks, [](V a, V b) { return larger_size<Isa>(a, b); });
  }

  [[gnu::flatten]] static void transform_weights(WinogradTaps taps, int count, float* points,
                                                 int64_t step) {
    for (int64_t at = 0; at < taps.depth * panel_width; at += Isa::lanes) {
      V g[LineWinogradMethod::piece_taps];
      MI_UNROLL
      for (int tap = 0; tap < LineWinogradMethod::piece_taps; ++tap) {
        g[tap] = tap < count ? load<Isa>(taps.first + tap * taps.step + at) : V{};
      }
      MI_UNROLL
      for (int i = 0; i < 3; ++i) {
        const float point = pairs[i].point;
        const V even = fma<Isa>(point * point, g[2], g[0]);
        const V odd = fma<Isa>(point * point, g[3], g[1]);
        store<Isa>(points + 2 * i * step + at, fma<Isa>(point, odd, even));
        store<Isa>(points + (2 * i + 1) * step + at, fma<Isa>(-point, odd, even));
      }
      store<Isa>(points + last * step + at, g[3]);
    }
  }

  [[gnu::flatten]] static void transform_output(const WinogradOutput& patch) {
    for_each_vector<Isa>(patch.channels, [&](int64_t channel, auto lanes) {
      const auto sum_at = [&](int point) {
        return lanes.load(patch.points + point * patch.point_step + channel);
      };
      std::array<V, outputs> sums = {V{}, V{}, V{}, sum_at(last)};
      V squares = sums[3] * sums[3];
      MI_UNROLL
      for (int i = 0; i < 3; ++i) {
        const V plus = sum_at(2 * i);
        const V minus = sum_at(2 * i + 1);
        squares = fma<Isa>(pairs[i].reach, Isa::fma(plus, plus, minus * minus), squares);
        MI_UNROLL
        for (int output = 0; output < outputs; ++output) {
          sums[output] = fma<Isa>(pairs[i].to_outputs[output],
                                  output % 2 == 0 ? plus - minus : plus + minus, sums[output]);
        }
      }
      WinogradFinisher<Isa, outputs, 1>::run(patch, channel, lanes, sums, squares);
    });
  }
};

template <class Isa>
constexpr LineWinogradMethod line_winograd_for() {
  using Line = LineWinograd<Isa>;
  return {Line::transform_input, Line::transform_weights, Line::transform_output,
          add_squares<Isa, 1>};
}

}  // namespace mi::kernels
