#pragma once

#include "conv/winograd/finisher.h"
#include "conv/winograd/formulas.h"
#include "routines.h"

namespace mi::kernels {

/// Applies one of conv/winograd/formulas.h to patches and weights.
template <class Isa, class Formulas>
struct Winograd {
  using V = Vec<Isa>;
  using Points = typename Formulas::Points;
  using Outputs = typename Formulas::Outputs;
  static constexpr int outputs = Formulas::outputs;
  static constexpr int side = outputs + 2;
  static constexpr bool is_exact = requires { Formulas::exact_sum; };

  template <class Row>
  MI_INLINE static Points column_of(const Row (&rows)[side], int x) {
    Points column;
    MI_UNROLL
    for (int y = 0; y < side; ++y) {
      column[y] = rows[y][x];
    }
    return column;
  }

  [[gnu::flatten]] static void transform_input(const WinogradInput& input) {
    WinogradPatch& patch = *input.patch;
    const int64_t step = input.point_step;
    float* chunk = input.points;
    int64_t chunk_start = 0;
    V peaks{};
    for_each_vector<Isa>(input.channels, [&](int64_t channel, auto lanes) {
      Points rows[side];
      MI_UNROLL
      for (int y = 0; y < side; ++y) {
        MI_UNROLL
        for (int x = 0; x < side; ++x) {
          rows[y][x] = lanes.load(patch.pixels[y * side + x] + channel);
          if (!is_exact) peaks = larger_size<Isa>(peaks, Maths<Isa>::abs(rows[y][x]));
        }
        rows[y] = Formulas::of_inputs(rows[y]);
      }
      if (channel == chunk_start + input.chunk) {
        chunk += input.chunk_step;
        chunk_start = channel;
      }
      float* const points = chunk + (channel - chunk_start);
      MI_UNROLL
      for (int x = 0; x < side; ++x) {
        const Points column = Formulas::of_inputs(column_of(rows, x));
        MI_UNROLL
        for (int y = 0; y < side; ++y) {
          lanes.store(points + (y * side + x) * step, column[y]);
        }
      }
    });
    patch.peak = fold_lanes<Isa>(peaks, [](V a, V b) { return larger_size<Isa>(a, b); });
  }

  [[gnu::flatten]] static void transform_weights(WinogradTaps taps, float* points, int64_t step) {
    constexpr int vectors = panel_width / Isa::lanes;
    for (int64_t row = 0; row < taps.depth * panel_width; row += panel_width) {
      Points results[vectors];
      MI_UNROLL
      for (int v = 0; v < vectors; ++v) {
        const auto tap = [&](int number) {
          return loaded_once(load<Isa>(taps.first + number * taps.step + row + v * Isa::lanes));
        };
        results[v] = Formulas::of_weights(tap(0), tap(1), tap(2));
      }
      MI_UNROLL
      for (int i = 0; i < outputs * vectors; ++i) {
        store<Isa>(points + i / vectors * step + row + i % vectors * Isa::lanes,
                   results[i % vectors][i / vectors + 1]);
      }
    }
  }

  [[gnu::flatten]] static void transform_output(const WinogradOutput& patch) {
    const int64_t step = patch.point_step;
    for_each_vector<Isa>(patch.channels, [&](int64_t channel, auto lanes) {
      Outputs rows[side];
      V squares{};
      const float* point = patch.points + channel;
      MI_UNROLL
      for (int y = 0; y < side; ++y) {
        Points points;
        MI_UNROLL
        for (int x = 0; x < side; ++x, point += step) {
          points[x] = lanes.load(point);
        }
        rows[y] = Formulas::to_outputs(points);
        if constexpr (!is_exact)
          squares = fma<Isa>(Formulas::reach[y], squares_of(points), squares);
      }
      std::array<V, outputs * outputs> sums;
      MI_UNROLL
      for (int x = 0; x < outputs; ++x) {
        const Outputs column = Formulas::to_outputs(column_of(rows, x));
        MI_UNROLL
        for (int y = 0; y < outputs; ++y) {
          sums[y * outputs + x] = column[y];
        }
      }
      if constexpr (is_exact) {
        MI_UNROLL
        for (int i = 0; i < outputs * outputs; ++i) {
          lanes.store(patch.output + patch.pixels[i] + channel, Formulas::exact_sum(sums[i]));
        }
      } else {
        WinogradFinisher<Isa, outputs>::run(patch, channel, lanes, sums, squares);
      }
    });
  }

  /// Weighted by `Formulas::reach`, which is the same for a point and its negative.
  MI_INLINE static V squares_of(const Points& m) {
    V squares = Isa::fma(m[0], m[0], m[side - 1] * m[side - 1]);
    MI_UNROLL
    for (int x = 1; x + 1 < side; x += 2) {
      squares = fma<Isa>(Formulas::reach[x], Isa::fma(m[x], m[x], m[x + 1] * m[x + 1]), squares);
    }
    return squares;
  }
};

/// Gives one row of F(4x4, 3x3)'s transformed weights, for any input channel.
template <class Isa>
class WinogradWeightRow {
 public:
  using Formulas = FourOutputs<Isa>;

  MI_INLINE WinogradWeightRow(const WinogradTaps& taps, int row)
      : tap_step_(taps.step),
        taps_(taps.first + (row == most_winograd_points - 1 ? 6 * tap_step_ : 0)) {
    constexpr float abscissae[] = {0, Formulas::a, -Formulas::a, Formulas::b, -Formulas::b, 0};
    point_ = splat<Isa>(abscissae[row]);
    takes_one_line_ = abscissae[row] == 0;
  }

  MI_INLINE auto at(int64_t offset) const {
    const auto tap = [&](int number) { return load<Isa>(taps_ + number * tap_step_ + offset); };
    Vec<Isa> line[3];
    MI_UNROLL
    for (int x = 0; x < 3; ++x) {
      line[x] = tap(x);
      if (takes_one_line_) continue;
      line[x] = Isa::fma(Isa::fma(tap(6 + x), point_, tap(3 + x)), point_, line[x]);
    }
    return Formulas::of_weights(line[0], line[1], line[2]);
  }

 private:
  int64_t tap_step_;
  const float* taps_;
  Vec<Isa> point_;
  /// At zero and at infinity the polynomial is just its first or last coefficient.
  bool takes_one_line_;
};

template <class Isa>
void multiply_winograd_row(const WinogradRow& product) {
  constexpr int count = most_winograd_points * winograd_group;
  const WinogradWeightRow<Isa> row(product.taps, product.row);
  for (int column = 0; column < panel_width; column += Isa::lanes) {
    Vec<Isa> sums[count] = {};
    uintptr_t prefetch = product.prefetch;
    const float* inputs = product.inputs;
    for (int64_t channel = 0; channel < product.taps.depth; ++channel, ++inputs) {
      if (channel % panel_width == 0 && channel > 0)
        inputs += (most_winograd_points * count - 1) * panel_width;
      prefetch_to_l2(prefetch);
      prefetch_to_l2(prefetch + product.prefetch_step);
      prefetch += 2 * product.prefetch_step;
      const auto points = row.at(channel * panel_width + column);
      MI_UNROLL
      for (int i = 0; i < count; ++i) {
        sums[i] =
            Isa::fma(splat<Isa>(inputs[i * panel_width]), points[i / winograd_group], sums[i]);
      }
    }
    MI_UNROLL
    for (int i = 0; i < count; ++i) {
      store<Isa>(product.sums + i / winograd_group * product.point_step +
                     i % winograd_group * product.sum_stride + column,
                 sums[i]);
    }
  }
}

template <class Isa>
constexpr WinogradMethods winograd_methods_for() {
  using Small = Winograd<Isa, TwoOutputs<Isa>>;
  using Large = Winograd<Isa, FourOutputs<Isa>>;
  return {
      {{Small::outputs, Small::transform_input, Small::transform_weights, Small::transform_output,
        add_squares<Isa>, nullptr},
       {Large::outputs, Large::transform_input, Large::transform_weights, Large::transform_output,
        add_squares<Isa>, Isa::registers >= 32 ? multiply_winograd_row<Isa> : nullptr}}};
}

}  // namespace mi::kernels
