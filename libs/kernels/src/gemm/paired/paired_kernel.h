#pragma once

#include <bit>

#include "elementwise/rows.h"
#include "gemm/paired/paired_routines.h"
#include "gemm/settling.h"
#include "gemm/tile_sums.h"

// Staging negates every fourth element of both sides. That changes no product of the two, but makes
// the corrections alternate in sign, so that they do not pile up when all elements are positive.

namespace mi::kernels {

template <class Isa>
struct Staging {
  static_assert(Isa::lanes == 16);
  using V = Vec<Isa>;
  using Bits = typename Isa::Bits;
  static constexpr auto all_lanes = std::make_integer_sequence<int, 16>();

  /// For a row or column in each lane, the powers of two that bring its norm between 2^30 and 2^31,
  /// and back. Nothing is scaled down, and so nothing underflows.
  struct Scales {
    MI_INLINE Scales(V squares, int64_t depth, float share_of_level)
        : is_tiny(squares <= 0x1p-60F),
          is_in_range(~is_tiny & (squares < 0x1p60F)),
          depth(static_cast<float>(depth)),
          levels(norm_from<Isa>(squares / this->depth, 1) * share_of_level) {
      const Bits exponent =
          (Bits(is_in_range ? squares * 0x1p-60F : splat<Isa>(1)) + (127U << 23U)) >> 24U << 23U;
      back = V(exponent);
      forth = V((254U << 23U) - exponent);
    }

    /// Gives the least fullness. A lane of zeros is full, as a scale of zero makes its results
    /// exact. A tiny one, such as a dead channel's, is empty: it cannot pair, but cannot overflow.
    MI_INLINE float take_clipped(V clipped) {
      back = clipped == 0 ? V{} : back;
      const V out_of_range = is_tiny ? V{} : splat<Isa>(unscaled);
      const V fullness = is_in_range ? clipped / (levels * depth) : out_of_range;
      return fold_lanes<Isa>(clipped == 0 ? splat<Isa>(1) : fullness,
                             [](V a, V b) { return Isa::min(a, b); });
    }

    decltype(V{} == 0) is_tiny;
    decltype(V{} == 0) is_in_range;
    float depth;
    V levels;
    V forth;
    V back;
  };

  /// Adds |x|, clipped at `level`. NaN in x is passed on.
  MI_INLINE static void add_clipped(V& sum, V x, V level) {
    sum += Isa::min(level, Maths<Isa>::abs(x));
  }

  [[gnu::flatten]] static float stage_rows(const std::array<const float*, paired_rows>& sources,
                                           int64_t depth, float* staged, RowFactors* factors) {
    const std::array<const float*, paired_rows> rows =
        sources;  // A copy, which the stores cannot alias.
    V sums[paired_rows] = {};
    for_each_vector<Isa>(depth, [&](int64_t k, auto lanes) {
      MI_UNROLL
      for (int row = 0; row < paired_rows; ++row) {
        const V x = lanes.load(rows[row] + k);
        sums[row] = Isa::fma(x, x, sums[row]);
      }
    });
    Scales scales(take_totals(sums), depth, row_level);

    constexpr V signs = {1, 1, 1, -1, 1, 1, 1, -1, 1, 1, 1, -1, 1, 1, 1, -1};
    V clipped[paired_rows] = {};
    for_each_vector<Isa>(depth, [&](int64_t k, auto lanes) {
      MI_UNROLL
      for (int row = 0; row < paired_rows; ++row) {
        const V x = lanes.load(rows[row] + k);
        add_clipped(clipped[row], x, splat<Isa>(scales.levels[row]));
        const V scaled = x * (signs * scales.forth[row]);
        store<Isa>(staged + row * staged_row_size + k, scaled);
        sums[row] = Isa::fma(scaled, swap_lanes<Isa, 1>(scaled, all_lanes), sums[row]);
      }
    });

    const float fullness = scales.take_clipped(take_totals(clipped));
    const V corrections = take_totals(sums) / 2;
    MI_UNROLL
    for (int row = 0; row < paired_rows; ++row) {
      factors[row] = {corrections[row], scales.back[row]};
    }
    return fullness;
  }

  /// The total of each row in a lane of its own. Leaves zeros.
  MI_INLINE static V take_totals(V (&rows)[paired_rows]) {
    V totals[8] = {};
    MI_UNROLL
    for (int row = 0; row < paired_rows; ++row) {
      totals[row] = std::exchange(rows[row], V{});
    }
    // Each exchange halves the vectors, and the lanes that a row takes up.
    const auto halve = [&]<int size>() {
      MI_UNROLL
      for (int i = 0; i < size; ++i) {
        exchange_blocks<Isa, size>(totals[i], totals[i + size], all_lanes);
        totals[i] += totals[i + size];
      }
    };
    halve.template operator()<4>();
    halve.template operator()<2>();
    halve.template operator()<1>();
    return totals[0] + swap_lanes<Isa, 8>(totals[0], all_lanes);
  }

  /// Calls `visit(first, rows)` for each `paired_step` rows of a panel. Rows past its end are
  /// zeros.
  template <class Visit>
  MI_INLINE static void for_each_step(const float* b, int64_t row_step, int64_t depth,
                                      const Visit& visit) {
    const auto visit_rows = [&](int64_t first, int64_t count) {
      V rows[paired_step];
      MI_UNROLL
      for (int i = 0; i < paired_step; ++i) {
        rows[i] = i < count ? load<Isa>(b + (first + i) * row_step) : V{};
      }
      visit(first, rows);
    };
    int64_t first = 0;
    for (; first + paired_step <= depth; first += paired_step) {
      visit_rows(first, paired_step);
    }
    if (first < depth) visit_rows(first, depth - first);
  }

  [[gnu::flatten]] static float stage_panel(const float* b, int64_t row_step, int64_t depth,
                                            float* staged, ColumnFactors& factors) {
    V squares[paired_step] = {};
    V products[2] = {};
    // Rows that lie apart would not stay in L1 for the second pass, so the first copies them.
    const bool copies = row_step != 16;
    for_each_step(b, row_step, depth, [&](int64_t first, const V(&x)[paired_step]) {
      MI_UNROLL
      for (int i = 0; i < paired_step; ++i) {
        if (copies) store<Isa>(staged + (first + i) * 16, x[i]);
        squares[i] = Isa::fma(x[i], x[i], squares[i]);
        if (i % 2 == 1) products[i / 2] = Isa::fma(x[i - 1], x[i], products[i / 2]);
      }
    });
    Scales scales(squares[0] + squares[1] + (squares[2] + squares[3]), depth, column_level);

    V clipped[paired_step] = {};
    for_each_step(copies ? staged : b, 16, depth, [&](int64_t first, const V(&x)[paired_step]) {
      MI_UNROLL
      for (int i = 0; i < paired_step; ++i) {
        store<Isa>(staged + (first + i) * 16, x[i] * (i == 3 ? -scales.forth : scales.forth));
        add_clipped(clipped[i], x[i], scales.levels);
      }
    });

    const float fullness = scales.take_clipped(clipped[0] + clipped[1] + (clipped[2] + clipped[3]));
    store<Isa>(factors.scales.data(), scales.back);
    store<Isa>(factors.corrections.data(),
               (products[0] - products[1]) * scales.forth * scales.forth);
    return fullness;
  }
};

template <class Isa, int rows, int panels, Pairing pairing>
class PairedKernel {
 public:
  [[gnu::flatten]] static void run(const PairedTile& tile) {
    PairedKernel kernel;
    kernel.accumulate(tile);
    kernel.unstage(*opaque(&tile));
    kernel.sums_.finish(tile, 0, tile.last_lanes);
  }

 private:
  using V = Vec<Isa>;

  static constexpr bool restores = pairing == Pairing::restored;

  /// Four rows, spread between the others.
  static constexpr bool is_paired(int row) {
    return pairing == Pairing::paired && (row + 1) * 4 / rows != row * 4 / rows;
  }

  MI_INLINE void accumulate(const PairedTile& tile) {
    MI_UNROLL
    for (int i = 0; i < rows * panels; ++i) {
      sums_.at[i / panels][i % panels] = V{};
    }
    const float* a = tile.a;
    const float* b = tile.b;
    const float* const end = a + tile.depth;
    const int64_t prefetch_step = tile.prefetch_step;
    uintptr_t prefetch = tile.prefetch;
    do {
      MI_UNROLL
      for (int k = 0; k < paired_step; k += 2) {
        prefetch_to_l2(prefetch + k / 2 * prefetch_step);
        add_pair(tile, a + k, b + k * 16);
      }
      prefetch += paired_step / 2 * prefetch_step;
      a += paired_step;
      b += paired_step * 16;
    } while (a != end);
  }

  MI_INLINE void add_pair(const PairedTile& tile, const float* a, const float* b) {
    V b0[panels];
    V b1[panels];
    MI_UNROLL
    for (int v = 0; v < panels; ++v) {
      b0[v] = loaded_once(load<Isa>(b + v * staged_panel_size));
      b1[v] = loaded_once(load<Isa>(b + v * staged_panel_size + 16));
      if constexpr (restores) {
        b0[v] *= load<Isa>(tile.columns[v].scales.data());
        b1[v] *= load<Isa>(tile.columns[v].scales.data());
      }
    }
    MI_UNROLL
    for (int row = 0; row < rows; ++row) {
      V a0 = broadcast<Isa>(a + row * staged_row_size);
      V a1 = broadcast<Isa>(a + row * staged_row_size + 1);
      if constexpr (restores) {
        a0 *= tile.rows[row].scale;
        a1 *= tile.rows[row].scale;
      }
      MI_UNROLL
      for (int v = 0; v < panels; ++v) {
        V& sum = sums_.at[row][v];
        sum = is_paired(row) ? Isa::fma(b1[v] + a0, a1 + b0[v], sum)
                             : Isa::fma(a1, b1[v], Isa::fma(a0, b0[v], sum));
      }
    }
  }

  MI_INLINE void unstage(const PairedTile& tile) {
    MI_UNROLL
    for (int v = 0; v < panels; ++v) {
      const V bias = tile.bias != nullptr ? sums_.load_column(tile.bias, v, tile.last_lanes) : V{};
      const V corrections = load<Isa>(tile.columns[v].corrections.data());
      const V scales = load<Isa>(tile.columns[v].scales.data());
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        V& sum = sums_.at[row][v];
        if (is_paired(row)) sum -= corrections + tile.rows[row].correction;
        sum = restores ? sum + bias : Isa::fma(sum, scales * tile.rows[row].scale, bias);
      }
    }
  }

  TileSums<Isa, rows, panels> sums_;
};

template <class Isa>
constexpr PairedRoutines paired_routines_for() {
  PairedRoutines routines{Staging<Isa>::stage_rows, Staging<Isa>::stage_panel};
  [&]<int... i>(std::integer_sequence<int, i...>) {
    ((routines.tiles[i / 6][i / 2 % 3][i % 2] =
          PairedKernel<Isa, paired_rows - 1 + i % 2, i / 2 % 3 + 1,
                       static_cast<Pairing>(i / 6)>::run),
     ...);
  }
  (std::make_integer_sequence<int, 18>());
  return routines;
}

}  // namespace mi::kernels
