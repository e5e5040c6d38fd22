#pragma once

#include <numbers>

#include "routines.h"
#include "vector/tile.h"

namespace mi::kernels {

/// The transforms of F(4x4, 3x3) at the points 0, a, -a, b, -b and infinity, with a = sqrt(1/2)
/// and b = sqrt(2). Those round less than the usual 1 and 2 do. The interpolation's denominators
/// are left to the outputs, so that transforming weights only evaluates a polynomial.
template <class Isa>
struct Winograd {
  using V = Vec<Isa>;
  using Points = std::array<V, winograd_points>;
  using Outputs = std::array<V, winograd_outputs>;

  static constexpr float b = std::numbers::sqrt2_v<float>;
  static constexpr float a = b / 2;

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

  [[gnu::flatten]] static void transform_input(const WinogradInput& patch) {
    constexpr int side = winograd_points;
    const int64_t step = patch.point_step;
    for_each_vector<Isa>(patch.channels, [&](int64_t channel, auto lanes) {
      Points rows[side];
      MI_UNROLL
      for (int y = 0; y < side; ++y) {
        MI_UNROLL
        for (int x = 0; x < side; ++x) {
          rows[y][x] = lanes.load(patch.pixels[y * side + x] + channel);
        }
        rows[y] = of_inputs(rows[y]);
      }
      float* const points =
          patch.points + channel / panel_width * patch.chunk_step + channel % panel_width;
      MI_UNROLL
      for (int x = 0; x < side; ++x) {
        const Points column =
            of_inputs({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]});
        MI_UNROLL
        for (int y = 0; y < side; ++y) {
          lanes.store(points + (y * side + x) * step, column[y]);
        }
      }
    });
  }

  /// Gives one row of the transformed weights of any input channel.
  class WeightRow {
   public:
    MI_INLINE explicit WeightRow(const WinogradWeights& weights)
        : tap_step_(weights.tap_step),
          taps_(weights.taps + (weights.row == winograd_points - 1 ? 6 * tap_step_ : 0)) {
      constexpr float abscissae[] = {0, a, -a, b, -b, 0};
      point_ = splat<Isa>(abscissae[weights.row]);
      takes_one_line_ = abscissae[weights.row] == 0;
    }

    /// `Arithmetic` and `part` say how to read the weights, as in tile.h.
    template <class Arithmetic = FloatArithmetic<Isa>>
    MI_INLINE Points at(int64_t offset, int part = 0) const {
      const auto tap = [&](int number) {
        return Arithmetic::part_of_b(load<Isa>(taps_ + number * tap_step_ + offset), part);
      };
      V line[3];
      MI_UNROLL
      for (int x = 0; x < 3; ++x) {
        line[x] = tap(x);
        if (takes_one_line_) continue;
        line[x] = Isa::fma(Isa::fma(tap(6 + x), point_, tap(3 + x)), point_, line[x]);
      }
      return of_weights(line[0], line[1], line[2]);
    }

   private:
    int64_t tap_step_;
    const float* taps_;
    V point_;
    /// At zero and at infinity the polynomial is just its first or last coefficient.
    bool takes_one_line_;
  };

  template <class Arithmetic>
  [[gnu::flatten]] static void transform_weights(const WinogradWeights& described) {
    constexpr int parts = Arithmetic::parts;
    const WinogradWeights weights = described;  // A copy, which the stores cannot alias.
    const WeightRow row(weights);
    for (int64_t first = 0; first < weights.depth / parts * panel_width; first += panel_width) {
      MI_UNROLL
      for (int i = 0; i < parts * panel_width; i += Isa::lanes) {
        const Points points = row.template at<Arithmetic>(first + i % panel_width, i / panel_width);
        MI_UNROLL
        for (int x = 0; x < winograd_points; ++x) {
          store<Isa>(weights.points + x * weights.point_step + parts * first + i, points[x]);
        }
      }
    }
  }

  static void multiply_row(const WinogradRow& product) {
    constexpr int count = winograd_points * winograd_group;
    const WinogradWeights& weights = product.weights;
    const WeightRow row(weights);
    for (int column = 0; column < panel_width; column += Isa::lanes) {
      V sums[count] = {};
      uintptr_t prefetch = product.prefetch;
      const float* inputs = product.inputs;
      for (int64_t channel = 0; channel < weights.depth; ++channel, ++inputs) {
        if (channel % panel_width == 0 && channel > 0)
          inputs += (winograd_points * count - 1) * panel_width;
        prefetch_to_l2(prefetch);
        prefetch_to_l2(prefetch + product.prefetch_step);
        prefetch += 2 * product.prefetch_step;
        const Points points = row.at(channel * panel_width + column);
        MI_UNROLL
        for (int i = 0; i < count; ++i) {
          sums[i] =
              Isa::fma(splat<Isa>(inputs[i * panel_width]), points[i / winograd_group], sums[i]);
        }
      }
      MI_UNROLL
      for (int i = 0; i < count; ++i) {
        store<Isa>(weights.points + i / winograd_group * weights.point_step +
                       i % winograd_group * product.sum_stride + column,
                   sums[i]);
      }
    }
  }

  [[gnu::flatten]] static void transform_output(const WinogradOutput& patch) {
    constexpr int side = winograd_outputs;
    const int64_t step = patch.point_step;
    for_each_vector<Isa>(patch.channels, [&](int64_t channel, auto lanes) {
      Outputs rows[winograd_points];
      const float* point = patch.points + channel;
      MI_UNROLL
      for (Outputs& row : rows) {
        Points points;
        MI_UNROLL
        for (int x = 0; x < winograd_points; ++x, point += step) {
          points[x] = lanes.load(point);
        }
        row = to_outputs(points);
      }
      const V bias = patch.bias != nullptr ? lanes.load(patch.bias + channel) : V{};
      MI_UNROLL
      for (int x = 0; x < side; ++x) {
        const Outputs column =
            to_outputs({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]});
        MI_UNROLL
        for (int y = 0; y < side; ++y) {
          const int64_t pixel = patch.pixels[y * side + x];
          if (pixel < 0) continue;
          V sum = column[y] + bias;
          if (patch.addend != nullptr) sum += lanes.load(patch.addend + pixel + channel);
          lanes.store(patch.output + pixel + channel, clamp<Isa>(sum, patch.low, patch.high));
        }
      }
    });
  }
};

}  // namespace mi::kernels
