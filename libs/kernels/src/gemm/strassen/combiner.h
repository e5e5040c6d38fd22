#pragma once

#include <algorithm>
#include <cmath>

#include "gemm/settling.h"
#include "gemm/strassen/strassen_routines.h"

namespace mi::kernels {

/// Makes a unit of C from its seven products, and checks it. Each step gives four vectors: two
/// partner rows of two partner columns.
template <class Isa>
class UnitCombiner {
 public:
  [[gnu::flatten]] static void run(const UnitSums& described) {
    const UnitSums unit = described;  // A copy, which the stores cannot alias.
    for (int64_t number = 0; 2 * number < unit.rows; ++number) {
      const Pair pair = pair_of(unit, number);
      MI_UNROLL
      for (int column = 0; column < panel_width; column += Isa::lanes) {
        combine(unit, described, pair, column);
      }
    }
  }

 private:
  using V = Vec<Isa>;

  struct Pair {
    int64_t number;
    std::array<int64_t, 2> rows;
    /// At least the norm of both rows together, and the worse of each other measure.
    MeasuredRow both;
    bool is_even;
  };

  MI_INLINE static Pair pair_of(const UnitSums& unit, int64_t number) {
    const std::array rows{2 * number, std::min(2 * number + 1, unit.rows - 1)};
    const MeasuredRow& a = unit.a[rows[0]];
    const MeasuredRow& b = unit.a[rows[1]];
    const float norm = 0.71F * (a.norm + b.norm) + 0.29F * std::abs(a.norm - b.norm);
    return {
        number,
        rows,
        {.norm = norm,
         .level = std::max(a.level, b.level),
         .clipped = {std::min(a.clipped[0], b.clipped[0]), std::min(a.clipped[1], b.clipped[1])}},
        norm <= most_unevenness * std::min(a.norm, b.norm)};
  }

  MI_INLINE static void combine(const UnitSums& unit, const UnitSums& described, const Pair& pair,
                                int column) {
    V m[strassen_products];
    V largest{};
    MI_UNROLL
    for (int product = 0; product < strassen_products; ++product) {
      m[product] =
          load<Isa>(unit.sums + product * unit.product_step + pair.number * panel_width + column);
      largest = larger_size<Isa>(largest, Maths<Isa>::abs(m[product]));
    }
    V quarters[2][2] = {{m[6] + m[4] + (m[1] + m[5]), m[0] + m[4]},
                        {m[1] - m[2], m[0] - m[6] - (m[2] + m[3])}};
    const V peaks = larger_size<Isa>(load<Isa>(&unit.panels[0].peaks[column]),
                                     load<Isa>(&unit.panels[1].peaks[column]));
    const V needed = size_for(pair.both.norm * peaks, largest);
    MI_UNROLL
    for (int side = 0; side < 2; ++side) {
      const int place = side * panel_width + column;
      const bool is_plain = unit.is_plain[place / Isa::lanes];
      const bool is_sound = !is_plain && pair.is_even &&
                            suffices<Isa>(least_size(pair.both, unit, side, column), needed);
      const V bias = load<Isa>(unit.bias + place);
      MI_UNROLL
      for (int i = 0; i < 2; ++i) {
        const int64_t row = pair.rows[i];
        const V addend =
            unit.addend != nullptr ? load<Isa>(unit.addend + row * unit.c_stride + place) : V{};
        V& sum = quarters[side][i];
        if (!is_sound) [[unlikely]] {
          sum = is_plain ? load<Isa>(unit.plain_sums + row * unit_columns + place)
                         : settle_result(described, unit.a[row], pair.both.norm, place, sum, needed,
                                         Maths<Isa>::abs(bias) + Maths<Isa>::abs(addend));
        }
        sum = sum + bias + addend;
        if (unit.clamps) sum = clamp<Isa>(sum, unit.low, unit.high);
      }
      store<Isa>(unit.c + pair.rows[0] * unit.c_stride + place, quarters[side][0]);
      store<Isa>(unit.c + pair.rows[1] * unit.c_stride + place, quarters[side][1]);
    }
  }

  /// Errors follow the partial sums. Where terms pile up, the largest product shows how large those
  /// were; where they cancel, the norm of the rows times the peak of the columns does.
  MI_INLINE static V size_for(V of_operands, V largest_product) {
    constexpr float operand_roundings = 28;
    constexpr float sum_roundings = 64;
    return fma<Isa>(operand_roundings * size_per_rounding, of_operands,
                    sum_roundings * size_per_rounding * largest_product);
  }

  MI_INLINE static V least_size(const MeasuredRow& row, const UnitSums& unit, int side,
                                int column) {
    const MeasuredPanel& panel = unit.panels[side];
    return fma<Isa>(row.clipped[side], load<Isa>(&panel.levels[column]),
                    -row.level * load<Isa>(&panel.shortfalls[column]));
  }

  [[gnu::noinline]] static V settle_result(const UnitSums& unit, const MeasuredRow& row,
                                           float norm_of_pair, int place, V sum, V needed,
                                           V size_of_addends) {
    const int side = place / panel_width;
    const int column = place % panel_width;
    if (norm_of_pair > most_unevenness * row.norm) {
      needed = splat<Isa>(std::numeric_limits<float>::infinity());
    } else {
      const V shown = Isa::max(least_size(row, unit, side, column), Maths<Isa>::abs(sum));
      needed = in_doubt<Isa>(shown, needed - size_of_addends);
      if (suffices<Isa>(V{}, needed)) return sum;
    }
    const Strip b = unit.b[side];
    return settle<Isa>({{&row.data, 1}, unit.depth, b.data + column, b.row_step, unit.parts}, sum,
                       needed);
  }
};

}  // namespace mi::kernels
