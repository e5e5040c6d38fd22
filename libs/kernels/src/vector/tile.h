#pragma once

#include <algorithm>
#include <utility>

#include "routines.h"
#include "vector/strassen.h"
#include "vector/tile_sums.h"

namespace mi::kernels {

/// What the micro-kernel does with A and B. The others are in word_arithmetic.h.
template <class Isa>
struct FloatArithmetic {
  using V = Vec<Isa>;
  /// How many multiply-adds a vector of B takes, each with the next float of A.
  static constexpr int parts = 1;
  static constexpr bool has_float_sums = true;

  MI_INLINE static V part_of_b(V b, int /*part*/) { return b; }
  MI_INLINE static V multiply_add(V a, V b, V sum) { return Isa::fma(a, b, sum); }
};

/// The one micro-kernel behind matrix products, convolution and attention. A is read where it
/// lies, one broadcast at a time, which costs no more than reading a packed copy would.
template <class Isa, class Arithmetic, int rows, int vectors>
class MicroKernel {
 public:
  static void run(const Tile& tile) {
    if constexpr (unrolled > 1) {
      if (tile.runs * tile.depth <= longest_chain && tile.last_lanes == Isa::lanes)
        return run_repeats<true>(tile);
    }
    run_repeats<false>(tile);
  }

 private:
  using V = Vec<Isa>;
  static constexpr int parts = Arithmetic::parts;
  static constexpr bool is_float32 = std::is_same_v<Arithmetic, FloatArithmetic<Isa>>;
  /// With few registers a row of B is so little work that the loop's own instructions count.
  static constexpr int unrolled = is_float32 && Isa::registers <= 16 && rows * vectors >= 8 ? 4 : 1;

  /// A simple tile is one chain of whole vectors. If it is shallow too, keeping count of chains
  /// and lanes would be a tenth of its instructions.
  template <bool is_simple>
  [[gnu::flatten, gnu::noinline]] static void run_repeats(const Tile& described) {
    const auto tile = [&]() -> const Tile& { return *opaque(&described); };
    const auto last_lanes = [&] { return is_simple ? Isa::lanes : tile().last_lanes; };
    for (int64_t repeat = 0; repeat < described.repeats; ++repeat) {
      MicroKernel kernel;
      kernel.start(tile(), repeat, last_lanes());
      // Integer sums are exact, and the rounding of bfloat16 dwarfs that of a long chain.
      if constexpr (is_simple || !is_float32) {
        kernel.accumulate(tile(), repeat);
      } else {
        kernel.accumulate_in_chains(tile(), repeat);
      }
      kernel.finish(tile(), repeat, last_lanes());
    }
  }

  MI_INLINE void start(const Tile& tile, int64_t repeat, int last_lanes) {
    b_ = tile.b + repeat * tile.steps.b;
    prefetch_ = tile.prefetch + repeat * tile.steps.prefetch;
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const V bias = !Arithmetic::has_float_sums || tile.bias == nullptr
                         ? V{}
                         : sums_.load_column(tile.bias + repeat * tile.steps.bias, v, last_lanes);
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        sums_.at[row][v] = bias;
      }
    }
  }

  MI_INLINE void accumulate(const Tile& tile, int64_t repeat) {
    int64_t run = 0;
    do {
      const int64_t start = tile.run_offsets[run] + repeat * tile.steps.a;
      add_products(*opaque(&tile), start + tile.depth * parts, tile.depth * parts);
    } while (++run < tile.runs);
  }

  MI_INLINE void accumulate_in_chains(const Tile& tile, int64_t repeat) {
    V earlier[rows * vectors];
    bool has_earlier = false;
    int64_t chain = 0;
    for (int64_t run = 0, done = 0;;) {
      const int64_t length = tile.depth - done < longest_chain ? tile.depth - done : longest_chain;
      done += length;
      add_products(*opaque(&tile), tile.run_offsets[run] + repeat * tile.steps.a + done, length);
      if (done == tile.depth) {
        if (++run == tile.runs) break;
        done = 0;
      }
      chain += length;
      if (chain + length <= longest_chain) continue;
      chain = 0;
      if (std::exchange(has_earlier, true)) add(opaque(earlier));
      set_aside(opaque(earlier));
    }
    if (has_earlier) add(opaque(earlier));
  }

  /// Each row's pointer is at the `end` of its stretch, so that k counts up to zero.
  MI_INLINE void add_products(const Tile& tile, int64_t end, int64_t length) {
    const int64_t b_row_step = tile.b_row_step;
    const int64_t b_panel_step = tile.b_panel_step;
    const int64_t prefetch_step = tile.prefetch_step;
    const float* a[rows];
    MI_UNROLL
    for (int row = 0; row < rows; ++row) {
      a[row] = tile.a[row] + end;
    }
    const auto advance = [&](int64_t k, int b_rows) {
      if (rows > 2) prefetch_to_l2(prefetch_);  // Fewer rows are bound by memory as it is.
      prefetch_ += b_rows * prefetch_step;
      MI_UNROLL
      for (int i = 0; i < b_rows * parts; ++i) {
        // Loading B again for each part takes fewer registers than keeping it.
        add_row(a, k + i, i % parts == 0 ? b_ : opaque(b_), b_panel_step, i % parts);
        if (i % parts == parts - 1) b_ += b_row_step;
      }
      return k + b_rows * parts;
    };
    int64_t k = -length;
    if constexpr (unrolled > 1) {
      while (k % unrolled != 0)
        k = advance(k, 1);
      if (k == 0) return;
    }
    do {
      k = advance(k, unrolled);
    } while (k != 0);
  }

  MI_INLINE void add(const V* earlier) {
    MI_UNROLL
    for (int i = 0; i < rows * vectors; ++i) {
      sums_.at[i / vectors][i % vectors] += earlier[i];
    }
  }

  MI_INLINE void set_aside(V* earlier) {
    MI_UNROLL
    for (int i = 0; i < rows * vectors; ++i) {
      earlier[i] = std::exchange(sums_.at[i / vectors][i % vectors], V{});
    }
  }

  MI_INLINE void add_row(const float* const* a, int64_t k, const float* b, int64_t panel_step,
                         int part) {
    V b_row[vectors];
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const int column = v * Isa::lanes;
      b_row[v] = Arithmetic::part_of_b(
          load<Isa>(b + column / panel_width * panel_step + column % panel_width), part);
    }
    MI_UNROLL
    for (int row = 0; row < rows; ++row) {
      const V element = broadcast<Isa>(a[row] + k);
      MI_UNROLL
      for (int v = 0; v < vectors; ++v) {
        V& sum = sums_.at[row][v];
        sum = unrolled > 1 ? fma_in_place<Isa>(element, b_row[v], sum)
                           : Arithmetic::multiply_add(element, b_row[v], sum);
      }
    }
  }

  MI_INLINE void finish(const Tile& tile, int64_t repeat, int last_lanes) {
    const int64_t offset = repeat * tile.steps.c;
    if constexpr (!Arithmetic::has_float_sums) {
      if (tile.scales == nullptr) {
        return sums_.for_each(
            tile.c + offset, tile.c_stride, Isa::lanes,
            [](V& sum, float* address, auto lanes) { lanes.store(address, sum); });
      }
      scale_integers(tile, repeat * tile.steps.bias);
    }
    sums_.finish(tile, offset, last_lanes);
  }

  MI_INLINE void scale_integers(const Tile& tile, int64_t column) {
    // By way of memory, or GCC spills sums inside the loop.
    V aside[rows * vectors];
    set_aside(opaque(aside));
    const V* const integers = opaque(aside);
    const auto* const offsets = reinterpret_cast<const float*>(tile.offsets);
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const V offset = sums_.load_column(offsets + column, v, tile.last_lanes);
      const V scale = sums_.load_column(tile.scales + column, v, tile.last_lanes);
      const V bias = sums_.load_column(tile.bias + column, v, tile.last_lanes);
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        const V product = Arithmetic::difference(integers[row * vectors + v], offset);
        sums_.at[row][v] = Isa::fma(product, scale, bias);
      }
    }
  }

  const float* b_;
  uintptr_t prefetch_;
  TileSums<Isa, rows, vectors> sums_;
};

/// The registers hold the sums, one row of B and one element of A.
template <class Isa>
constexpr int rows_that_fit(int vectors) {
  return std::min(max_tile_rows, (Isa::registers - vectors - 1) / vectors);
}

template <class Isa, class Arithmetic, int vectors>
constexpr std::array<void (*)(const Tile&), max_tile_rows> tiles_of_width() {
  return []<int... rows>(std::integer_sequence<int, rows...>) {
    return std::array<void (*)(const Tile&), max_tile_rows>{
        MicroKernel<Isa, Arithmetic, rows + 1, vectors>::run...};
  }
  (std::make_integer_sequence<int, rows_that_fit<Isa>(vectors)>());
}

template <class Isa, class Arithmetic>
constexpr Tiles tiles_for() {
  Tiles tiles{{tiles_of_width<Isa, Arithmetic, 1>(), tiles_of_width<Isa, Arithmetic, 2>(),
               tiles_of_width<Isa, Arithmetic, 3>(), tiles_of_width<Isa, Arithmetic, 4>()},
              Arithmetic::parts};
  constexpr bool multiplies_floats = std::is_same_v<Arithmetic, FloatArithmetic<Isa>> ||
                                     (Arithmetic::has_float_sums && Arithmetic::parts > 1);
  if constexpr (has_strassen<Isa> && multiplies_floats)
    tiles.multiply_strip = StripKernel<Isa, Arithmetic>::run;
  return tiles;
}

}  // namespace mi::kernels
