#pragma once

#include <algorithm>
#include <utility>

#include "gemm/nonzero_terms.h"
#include "gemm/tile_sums.h"
#include "quantized/tile_rescaling.h"
#include "routines.h"

namespace mi::kernels {

/// What the micro-kernel does with A and B. The others are in half_arithmetic.h and
/// word_arithmetic.h.
template <class Isa>
struct FloatArithmetic {
  using V = Vec<Isa>;
  /// How many multiply-adds a vector of B takes, each with the next float of A.
  static constexpr int parts = 1;
  static constexpr bool has_float_sums = true;

  MI_INLINE static V part_of_b(V b, int /*part*/) { return b; }
  MI_INLINE static V multiply_add(V a, V b, V sum) { return Isa::fma(a, b, sum); }
};

template <class Arithmetic>
concept has_short_sums = Arithmetic::has_short_sums;

template <class Arithmetic>
concept has_raw_sums = Arithmetic::has_raw_sums;

template <class Arithmetic>
concept is_rescaled = !Arithmetic::has_float_sums && !has_raw_sums<Arithmetic>;

template <class Arithmetic>
concept reads_halves = requires {
  &Arithmetic::load_halves;
};

template <class Isa, class Arithmetic>
concept takes_terms = finds_zeros<Isa> && Arithmetic::parts == 1 && !has_short_sums<Arithmetic> &&
                      !has_raw_sums<Arithmetic> && !reads_halves<Arithmetic>;

/// Takes the sums of one of a tile's repeats to memory, `offset` floats on in C.
template <class Arithmetic, class Isa, int rows, int vectors>
MI_INLINE void finish_tile(TileSums<Isa, rows, vectors>& sums, const Tile& tile, int64_t repeat,
                           int64_t offset) {
  if constexpr (has_raw_sums<Arithmetic>) {
    if (tile.addend != nullptr) sums.add_integers(tile.addend + offset, tile.c_stride);
    return sums.store_whole(tile.c + offset, tile.c_stride);
  } else if constexpr (is_rescaled<Arithmetic>) {
    if (tile.rescaling == nullptr) return sums.store_whole(tile.c + offset, tile.c_stride);
    TileRescaler rescaler(tile, repeat, sums);
    rescaler.scale();
    if constexpr (tiles_give_bytes<Isa>) {
      if (tile.rescaling->output_bytes != nullptr) return rescaler.store_as_bytes();
    }
  }
  sums.finish(tile, offset, tile.last_lanes);
}

/// What a micro-kernel does besides multiplying.
enum class Chore {
  /// See `Tile::prefetch`.
  prefetch,
  /// See `Tile::prefetches_seldom`.
  prefetch_seldom,
  /// For a tile with nothing to fetch, which is 3% faster for not trying.
  none,
  /// See `Tile::fetches_b_ahead`.
  fetch_b_ahead,
  /// See `Tile::has_ragged_b`.
  mask_b,
  /// See `CopyingTiles`.
  copy_b
};

/// The one micro-kernel behind matrix products, convolution and attention. A is read where it
/// lies, one broadcast at a time, which costs no more than reading a packed copy would.
template <class Isa, class Arithmetic, int rows, int vectors, Chore chore = Chore::prefetch>
class MicroKernel {
 public:
  static void run(const Tile& tile) {
    if constexpr (takes_terms<Isa, Arithmetic> && is_large && chore == Chore::prefetch) {
      if (tile.terms != nullptr) return run_listed(tile);
    }
    if constexpr (is_float32 && chore == Chore::prefetch) {
      if (tile.has_ragged_b && tile.last_lanes < Isa::lanes) return With<Chore::mask_b>::run(tile);
    }
    if constexpr (is_wide_float32 && chore == Chore::prefetch) {
      if (tile.fetches_b_ahead) return With<Chore::fetch_b_ahead>::run(tile);
      if constexpr (is_large) {
        if (tile.prefetches_seldom) return With<Chore::prefetch_seldom>::run(tile);
        if (tile.prefetch_step == 0) return With<Chore::none>::run(tile);
      }
    }
    if constexpr (unrolled > 1 && !copies_b && !masks_b) {
      const bool is_dense = tile.b_row_step == panel_width && tile.last_lanes == Isa::lanes;
      if (is_dense && tile.runs * tile.depth <= longest_chain)
        return tile.runs == 1 ? run_simple<true, true>(tile) : run_simple<false, true>(tile);
    }
    if constexpr (is_float32 && !copies_b) {
      if (tile.runs == 1 && tile.depth <= longest_chain) return run_simple<true, false>(tile);
    }
    if constexpr (has_short_sums<Arithmetic>) {
      if (tile.short_chain > 0) return run_short_chains(tile);
    }
    run_general(tile);
  }

 private:
  using V = Vec<Isa>;
  template <Chore other>
  using With = MicroKernel<Isa, Arithmetic, rows, vectors, other>;

  static constexpr int parts = Arithmetic::parts;
  static constexpr bool prefetches = chore == Chore::prefetch || chore == Chore::prefetch_seldom;
  static constexpr bool masks_b = chore == Chore::mask_b;
  static constexpr bool copies_b = chore == Chore::copy_b;
  static constexpr bool is_float32 = std::is_same_v<Arithmetic, FloatArithmetic<Isa>>;
  /// Integer sums are exact, and the rounding of bfloat16 operands dwarfs that of a long chain.
  static constexpr bool sums_in_chains = is_float32 || reads_halves<Arithmetic>;
  static constexpr bool is_wide_float32 = is_float32 && Isa::lanes == panel_width && vectors >= 3;
  static constexpr bool is_large = rows <= most_listed_rows && 2 * rows * vectors >= Isa::registers;
  /// With few registers a row of B is so little work that the loop's own instructions count.
  static constexpr bool has_short_rows =
      is_float32 && Isa::registers <= 16 && rows > 1 && rows* vectors >= 8;
  static constexpr int unrolled = has_short_rows || chore == Chore::prefetch_seldom ? 4 : 1;
  /// For each row of B. One or two rows of A draw floats from memory at full speed by themselves.
  /// Halves take twice the instructions for each line, so the CPU does not look far enough ahead.
  static constexpr int prefetched_lines = reads_halves<Arithmetic>
                                              ? (vectors * Isa::lanes - 1) / (2 * panel_width) + 1
                                              : (rows > 2 && prefetches ? 1 : 0);

  [[gnu::flatten, gnu::noinline]] static void run_general(const Tile& described) {
    const auto tile = [&]() -> const Tile& { return *opaque(&described); };
    for (int64_t repeat = 0; repeat < described.repeats; ++repeat) {
      MicroKernel kernel;
      kernel.start(tile(), repeat);
      if constexpr (sums_in_chains) {
        kernel.accumulate_in_chains(tile(), [&](int64_t start, int64_t length) {
          kernel.add_stretch(tile(), start + repeat * tile().steps.a + length, length);
        });
      } else {
        kernel.accumulate(tile(), repeat);
      }
      kernel.finish(tile(), repeat);
    }
  }

  /// One chain. If such a tile is shallow, finding its rows and keeping count of chains would take
  /// as long as its arithmetic. A dense one has whole vectors from panels.
  template <bool has_one_run, bool is_dense>
  [[gnu::flatten, gnu::noinline]] static void run_simple(const Tile& tile) {
    const int64_t* const runs = tile.run_offsets;
    const int64_t last_run = has_one_run ? 0 : tile.runs - 1;
    const int64_t depth = tile.depth;
    const int64_t b_row_step = is_dense ? panel_width : tile.b_row_step;
    const int last_lanes = is_dense ? Isa::lanes : tile.last_lanes;
    const int64_t prefetch_step = tile.prefetch_step;
    // From where one tile leaves off to where the next starts.
    const Tile::Steps gaps{
        .a = tile.steps.a + runs[0] - runs[last_run],
        .b = tile.steps.b - tile.runs * depth * b_row_step,
        .c = tile.steps.c,
        .bias = tile.bias != nullptr ? tile.steps.bias : 0,
        .prefetch = tile.steps.prefetch - tile.runs * (depth - depth % unrolled) * prefetch_step};
    alignas(V) static constexpr float zeros[vectors * Isa::lanes] = {};
    const float* bias = tile.bias != nullptr ? tile.bias : zeros;
    MicroKernel kernel;
    kernel.find_rows(tile, runs[0] + depth);
    kernel.b_ = tile.b;
    kernel.last_lanes_ = last_lanes;
    kernel.prefetch_ = tile.prefetch;
    for (int64_t left = tile.repeats, offset = 0; left > 0; --left, offset += gaps.c) {
      is_dense ? kernel.load_sums(bias) : kernel.fill_sums(tile.bias ? bias : nullptr);
      for (int64_t run = 0;; ++run) {
        kernel.add_products(depth, b_row_step, tile.b_panel_step, prefetch_step);
        if (run == last_run) break;
        kernel.move_rows(runs[run + 1] - runs[run]);
      }
      kernel.move_rows(gaps.a);
      kernel.b_ += gaps.b;
      kernel.prefetch_ += gaps.prefetch;
      bias += gaps.bias;
      kernel.sums_.finish(tile, offset, last_lanes);
    }
  }

  /// Leaves out zeros, and so gives the same sums as the other ways do.
  [[gnu::flatten, gnu::noinline]] static void run_listed(const Tile& described) {
    const auto tile = [&]() -> const Tile& { return *opaque(&described); };
    for (int64_t repeat = 0; repeat < described.repeats; ++repeat) {
      MicroKernel kernel;
      kernel.start(tile(), repeat);
      const Terms* terms = tile().terms;
      kernel.accumulate_in_chains(tile(), [&](int64_t start, int64_t length) {
        kernel.find_rows(tile(), start);
        kernel.add_terms(*terms++, tile().b_panel_step, tile().term_prefetch_step);
        kernel.b_ += length * panel_width;
      });
      kernel.finish(tile(), repeat);
    }
  }

  MI_INLINE void add_terms(const Terms& terms, int64_t b_panel_step, int64_t prefetch_step) {
    constexpr int at_once = terms_at_once<Isa>;
    const uint8_t* const end = terms.places.data() + terms.count;
    for (const uint8_t* place = terms.places.data(); place != end; place += at_once) {
      prefetch_to_l2(prefetch_);
      prefetch_ += at_once * prefetch_step;
      MI_UNROLL
      for (int i = 0; i < at_once; ++i) {
        const int64_t k = place[i];
        multiply_row(k, b_ + k * panel_width, b_panel_step, 0, multiply_add);
      }
    }
  }

  /// The registers hold sums of 16 bits, which are widened after each chain and wait in memory.
  [[gnu::flatten, gnu::noinline]] static void run_short_chains(const Tile& described) {
    const auto tile = [&]() -> const Tile& { return *opaque(&described); };
    static constexpr V zeros[rows * vectors] = {};
    for (int64_t repeat = 0; repeat < described.repeats; ++repeat) {
      MicroKernel kernel;
      kernel.start(tile(), repeat);
      kernel.find_rows(tile(), tile().run_offsets[0] + repeat * tile().steps.a + tile().depth);
      V totals[rows * vectors];
      const V* earlier = zeros;
      for (int64_t run = 1, k = -tile().depth;; earlier = totals) {
        k = kernel.add_short_chain(tile(), k, opaque(earlier));
        if (k == 0) {
          if (run == tile().runs) break;
          kernel.move_rows(tile().run_offsets[run] - tile().run_offsets[run - 1]);
          k = -tile().depth;
          ++run;
        }
        kernel.set_aside(opaque(totals));
      }
      kernel.finish(tile(), repeat);
    }
  }

  MI_INLINE int64_t add_short_chain(const Tile& tile, int64_t k, const V* earlier) {
    const int64_t b_panel_step = tile.b_panel_step;
    const int64_t prefetch_step = tile.prefetch_step * shortest_chain;
    const int64_t end = k + tile.short_chain;
    const auto advance = [&](bool starts) {
      prefetch_to_l2(prefetch_);
      prefetch_ += prefetch_step;
      MI_UNROLL
      for (int i = 0; i < shortest_chain; ++i, b_ += panel_width) {
        multiply_row(k + i, b_, b_panel_step, 0, [&](V a, V b, V sum) {
          return starts && i == 0 ? Isa::pairs_of_bytes(a, b, sum)
                                  : Isa::add_pairs_of_bytes(a, b, sum);
        });
      }
      return k + shortest_chain;
    };
    for (k = advance(true); k != end;) {
      k = advance(false);
    }
    MI_UNROLL
    for (int i = 0; i < rows * vectors; ++i) {
      V& sum = sums_.at[i / vectors][i % vectors];
      sum = Isa::add_widened(sum, earlier[i]);
    }
    return k;
  }

  MI_INLINE void start(const Tile& tile, int64_t repeat) {
    last_lanes_ = tile.last_lanes;
    b_ = tile.b + repeat * tile.steps.b;
    if constexpr (copies_b) copy_ = tile.copy_of_b + repeat * tile.depth * panel_width;
    prefetch_ = tile.prefetch + repeat * tile.steps.prefetch;
    const bool has_bias = Arithmetic::has_float_sums && tile.bias != nullptr;
    fill_sums(has_bias ? tile.bias + repeat * tile.steps.bias : nullptr);
  }

  MI_INLINE void fill_sums(const float* bias) {
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const V first = bias == nullptr ? V{} : sums_.load_column(bias, v, last_lanes_);
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        sums_.at[row][v] = first;
      }
    }
  }

  /// On Zen 3 a load is free, whereas a copy of a register takes a multiply-add's turn.
  MI_INLINE void load_sums(const float* bias) {
    MI_UNROLL
    for (int i = 0; i < rows * vectors; ++i) {
      bias = opaque(bias);
      sums_.at[i / vectors][i % vectors] = load<Isa>(bias + i % vectors * Isa::lanes);
    }
  }

  MI_INLINE void accumulate(const Tile& tile, int64_t repeat) {
    int64_t run = 0;
    do {
      const int64_t start = tile.run_offsets[run] + repeat * tile.steps.a;
      add_stretch(*opaque(&tile), start + tile.depth * parts, tile.depth * parts);
    } while (!has_raw_sums<Arithmetic> && ++run < tile.runs);
  }

  /// `add_products(start, length)` takes each stretch of at most `longest_chain`.
  template <class AddProducts>
  MI_INLINE void accumulate_in_chains(const Tile& tile, const AddProducts& add_products) {
    V earlier[rows * vectors];
    bool has_earlier = false;
    int64_t chain = 0;
    for (int64_t run = 0, done = 0;;) {
      const int64_t length = tile.depth - done < longest_chain ? tile.depth - done : longest_chain;
      add_products(tile.run_offsets[run] + done, length);
      done += length;
      if (done == tile.depth) {
        if (++run == tile.runs) break;
        done = 0;
      }
      chain += length;
      if (!sums_in_chains || chain + length <= longest_chain) continue;
      chain = 0;
      if (std::exchange(has_earlier, true)) add(opaque(earlier));
      set_aside(opaque(earlier));
    }
    if (has_earlier) add(opaque(earlier));
  }

  MI_INLINE void add_stretch(const Tile& tile, int64_t end, int64_t length) {
    find_rows(tile, end);
    add_products(length, tile.b_row_step, tile.b_panel_step, tile.prefetch_step);
  }

  /// Each row's pointer is at the `end` of its stretch, so that k counts up to zero.
  MI_INLINE void find_rows(const Tile& tile, int64_t end) {
    MI_UNROLL
    for (int row = 0; row < rows; ++row) {
      a_[row] = tile.a[row] + end;
    }
  }

  MI_INLINE void move_rows(int64_t distance) {
    MI_UNROLL
    for (const float*& row : a_) {
      row = opaque(row + distance);
    }
  }

  MI_INLINE void add_products(int64_t length, int64_t b_row_step, int64_t b_panel_step,
                              int64_t prefetch_step) {
    const auto advance = [&](int64_t k, int b_rows) {
      MI_UNROLL
      for (int line = 0; line < prefetched_lines; ++line) {
        if (b_rows == unrolled) prefetch_to_l2(prefetch_ + line * buffer_alignment);
      }
      if (b_rows == unrolled) prefetch_ += b_rows * prefetch_step;
      MI_UNROLL
      for (int i = 0; i < b_rows * parts; ++i) {
        // Loading B again for each part takes fewer registers than keeping it.
        multiply_row(k + i, i % parts == 0 ? b_ : opaque(b_), b_panel_step, i % parts,
                     multiply_add);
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

  static constexpr auto multiply_add = [](V a, V b, V sum) {
    return unrolled > 1 ? fma_in_place<Isa>(a, b, sum) : Arithmetic::multiply_add(a, b, sum);
  };

  template <class MultiplyAdd>
  MI_INLINE void multiply_row(int64_t k, const float* b, int64_t panel_step, int part,
                              const MultiplyAdd& multiply_add) {
    V b_row[vectors];
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const int column = v * Isa::lanes;
      const float* const row = b + column / panel_width * panel_step;
      if constexpr (reads_halves<Arithmetic>) {
        b_row[v] = Arithmetic::load_halves(row, column % panel_width);
      } else {
        const float* const source = row + column % panel_width;
        b_row[v] = masks_b && v == vectors - 1 ? Isa::load_first(source, last_lanes_)
                                               : Arithmetic::part_of_b(load<Isa>(source), part);
      }
      if constexpr (rows == 2 || rows == 3) b_row[v] = loaded_once(b_row[v]);
      if constexpr (copies_b) store<Isa>(copy_ + column, b_row[v]);
      if constexpr (chore == Chore::fetch_b_ahead)
        prefetch_to_l2(reinterpret_cast<uintptr_t>(b) + (2 * vectors + v) * sizeof(V));
    }
    if constexpr (copies_b) copy_ += panel_width;
    MI_UNROLL
    for (int row = 0; row < rows; ++row) {
      const V element = broadcast<Isa>(a_[row] + k);
      MI_UNROLL
      for (int v = 0; v < vectors; ++v) {
        sums_.at[row][v] = multiply_add(element, b_row[v], sums_.at[row][v]);
      }
    }
  }

  MI_INLINE void finish(const Tile& tile, int64_t repeat) {
    if constexpr (!Arithmetic::has_float_sums) sums_.settle();
    finish_tile<Arithmetic>(sums_, tile, repeat, repeat * tile.steps.c);
  }

  const float* a_[rows];
  const float* b_;
  int last_lanes_;
  float* copy_;
  uintptr_t prefetch_;
  TileSums<Isa, rows, vectors> sums_;
};

}  // namespace mi::kernels
