#pragma once

#include <algorithm>

#include "gemm/strassen/combiner.h"
#include "gemm/strassen/measures.h"
#include "gemm/strassen/strassen_routines.h"
#include "gemm/tile_sums.h"

namespace mi::kernels {

template <class Isa>
void stage_left_factors(const RowStaging& described) {
  static_assert(Isa::lanes == staged_run);
  using V = Vec<Isa>;
  const RowStaging tile = described;  // A copy, which the stores cannot alias.
  for (int row = 0; row < 2 * tile.pairs; ++row) {
    add_clipped_halves<Isa>(tile.rows[row], tile.depth, tile.measured[row]);
  }
  float* staged = tile.staged;
  for (int64_t k = 0; k < tile.depth; k += staged_run) {
    for (int pair = 0; pair < tile.pairs; ++pair, staged += staged_run) {
      const V a11 = load<Isa>(tile.rows[2 * pair] + k);
      const V a12 = load<Isa>(tile.rows[2 * pair] + k + tile.depth);
      const V a21 = load<Isa>(tile.rows[2 * pair + 1] + k);
      const V a22 = load<Isa>(tile.rows[2 * pair + 1] + k + tile.depth);
      const V factors[] = {a21 + a22, a11 + a12, a11, a21 - a11, a22, a12 - a22, a11 + a22};
      MI_UNROLL
      for (int product = 0; product < strassen_products; ++product) {
        store<Isa>(staged + product * tile.product_step, factors[product]);
      }
    }
  }
}

/// `Arithmetic` is as in micro_kernel.h, and only says how to read B.
template <class Isa, class Arithmetic>
class StripKernel {
 public:
  [[gnu::flatten]] static void run(const StripProduct& product) {
    StripKernel kernel(product);
    const int64_t first = product.difference != nullptr ? 1 : 0;
    if (first == 1) kernel.multiply_tile<true>(product.tall_tiles > 0);
    for (int64_t tile = first; tile < product.tiles; ++tile) {
      // A tile fetches one row of each next strip for each run of its own.
      if (tile == first + staged_run) kernel.next_steps_ = {};
      kernel.prefetch_output(tile);
      kernel.multiply_tile<false>(tile < product.tall_tiles);
    }
  }

 private:
  using V = Vec<Isa>;
  static constexpr int parts = Arithmetic::parts;
  static constexpr int vectors = panel_width / Isa::lanes;

  MI_INLINE explicit StripKernel(const StripProduct& product)
      : product_(product), a_(product.a), sums_(product.sums), terms_(product.terms) {
    for (int i = 0; i < 2; ++i) {
      next_[i] = reinterpret_cast<uintptr_t>(product.next[i].data);
      next_steps_[i] = product.next[i].row_step * int64_t{sizeof(float)} / parts;
    }
  }

  template <bool subtracts>
  MI_INLINE void multiply_tile(bool is_tall) {
    is_tall ? multiply_rows<subtracts, tile_pairs>() : multiply_rows<subtracts, tile_pairs - 1>();
  }

  template <bool subtracts, int rows>
  MI_INLINE void multiply_rows() {
    V sums[rows * vectors];
    MI_UNROLL
    for (V& sum : sums) {
      sum = V{};
    }
    const float* b = product_.difference != nullptr ? product_.difference : terms_[0].data;
    const float* const end = b + product_.depth * panel_width;
    do {
      if (!subtracts) prefetch();
      MI_UNROLL
      for (int k = 0; k < staged_run; ++k, b += panel_width) {
        const std::array<V, vectors> b_row =
            subtracts ? subtract_row(k % parts, const_cast<float*>(b)) : load_row(b);
        MI_UNROLL
        for (int row = 0; row < rows; ++row) {
          const V element = broadcast<Isa>(a_ + row * staged_run + k);
          MI_UNROLL
          for (int v = 0; v < vectors; ++v) {
            sums[row * vectors + v] = fma_in_place<Isa>(element, b_row[v], sums[row * vectors + v]);
          }
        }
      }
      a_ += rows * staged_run;
    } while (b != end);

    if (product_.adds_to_sums) {
      MI_UNROLL
      for (int i = 0; i < rows * vectors; ++i) {
        sums[i] += load<Isa>(sums_ + i * Isa::lanes);
      }
    }
    MI_UNROLL
    for (int i = 0; i < rows * vectors; ++i, sums_ += Isa::lanes) {
      store<Isa>(sums_, sums[i]);
    }
  }

  MI_INLINE void prefetch() {
    MI_UNROLL
    for (int i = 0; i < 2; ++i) {
      prefetch_to_l2(next_[i]);
      next_[i] += next_steps_[i];
    }
  }

  MI_INLINE void prefetch_output(int64_t tile) const {
    if (product_.output.data == nullptr) return;
    const int64_t step = product_.output.row_step * int64_t{sizeof(float)};
    const uintptr_t first =
        reinterpret_cast<uintptr_t>(product_.output.data) + tile * fetched_rows * step;
    MI_UNROLL
    for (int i = 0; i < 2 * fetched_rows; ++i) {
      prefetch_to_l2(first + i / 2 * step + i % 2 * panel_width * sizeof(float));
    }
  }

  MI_INLINE static std::array<V, vectors> load_row(const float* b) {
    return {load<Isa>(b), load<Isa>(b + Isa::lanes)};
  }

  MI_INLINE std::array<V, vectors> subtract_row(int part, float* difference) {
    std::array<V, vectors> row;
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      row[v] = Arithmetic::part_of_b(load<Isa>(terms_[0].data + v * Isa::lanes), part) -
               Arithmetic::part_of_b(load<Isa>(terms_[1].data + v * Isa::lanes), part);
      store<Isa>(difference + v * Isa::lanes, row[v]);
    }
    MI_UNROLL
    for (Strip& term : terms_) {
      term.data = opaque(term.data + (part == parts - 1 ? term.row_step : 0));
    }
    return row;
  }

  const StripProduct& product_;
  const float* a_;
  float* sums_;
  std::array<Strip, 2> terms_;
  std::array<uintptr_t, 2> next_;
  std::array<int64_t, 2> next_steps_;
};

template <class Isa>
inline constexpr bool has_strassen = Isa::lanes == staged_run;

template <class Isa>
constexpr StrassenRoutines strassen_routines_for() {
  if constexpr (has_strassen<Isa>)
    return {measure_row<Isa>,           start_panel<Isa>,        measure_factor<Isa, true>,
            measure_factor<Isa, false>, stage_left_factors<Isa>, UnitCombiner<Isa>::run};
  return {};
}

}  // namespace mi::kernels
