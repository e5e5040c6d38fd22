#pragma once

// A warp's two products in tiled attention, for 16 queries and 32 keys, in each precision. `width`
// is the size to which heads are padded.
//
// The keys are dealt to the columns so that, of each 16, lane 4g + t gets the products with those
// from 4t to 4t + 3. The second product needs just those as its terms.

#include "attention/scores.h"
#include "attention/tile_form.h"
#include "layer/matrix_loads.h"

namespace mi::cuda {

/// By half of the keys, and then for rows g and g + 8.
using KeyQuads = Floats[2][2];

template <int head_width>
struct Float32Products {
  using Element = float;
  static constexpr int width = head_width;
  static constexpr TileForm form = tile_form(width, false);
  using Sums = float[width / 32][4][4];

  // Where rows lie in shared memory.
  MI_DEVICE static int query_index(int row, int column) { return left_index<width>(row, column); }
  MI_DEVICE static int key_index(int row, int column) { return left_index<width>(row, column); }
  MI_DEVICE static int value_index(int row, int column) { return right_index<width>(row, column); }

  MI_DEVICE static void multiply_keys(const float* queries, const float* keys, int size,
                                      float (&products)[4][4]) {
    MI_NO_UNROLL
    for (int first = 0; first < size; first += 16) {
      const int column = first + 4 * lane_in_row();
      SplitProduct product;
      MI_UNROLL
      for (int tile = 0; tile < 4; ++tile) {
        const int key = tile / 2 * 16 + lane_row() / 2 * 4 + tile % 2 * 2 + lane_row() % 2;
        const Floats x = load<4>(keys + key_index(key, column));
        MI_UNROLL
        for (int term = 0; term < 4; ++term) {
          product.set(term, tile, x.at[term]);
        }
      }
      product.add_to(products, load<4>(queries + query_index(lane_row(), column)),
                     load<4>(queries + query_index(lane_row() + 8, column)));
    }
  }

  MI_DEVICE static void add_values(const float* values, int size, const KeyQuads& weights,
                                   Sums& sums) {
    MI_UNROLL
    for (int i = 0; i < width / 16; ++i) {
      if (i / 2 * 32 >= size) break;
      SplitProduct product;
      product.read<width>(values, i % 2 * 16, i / 2 * 32);
      product.add_to(sums[i / 2], weights[i % 2][0], weights[i % 2][1]);
    }
  }

  /// Writes the lane's share of row g, or of row g + 8.
  MI_DEVICE static void store_row(const Sums& sums, int lower, float* row) {
    MI_UNROLL
    for (int i = 0; i < width / 16; ++i) {
      store(row + i / 2 * 32 + quad_column(i % 2), quad_of(sums[i / 2], 2 * lower + i % 2));
    }
  }
};

/// The softmax's weights are rounded to bfloat16 too.
template <int head_width>
class Bfloat16Products {
 public:
  using Element = Bf16;
  static constexpr int width = head_width;
  static constexpr TileForm form = tile_form(width, true);
  using Sums = float[width / 32][4][4];

  MI_DEVICE static int query_index(int row, int column) { return row * form.pitch + column; }
  /// Key 4t + 2j + i of each 16 lies in row 8j + 2t + i.
  MI_DEVICE static int key_index(int row, int column) {
    return query_index((row & ~14) | (row & 2) << 2 | (row & 12) >> 1, column);
  }
  MI_DEVICE static int value_index(int row, int column) { return key_index(row, column); }

  MI_DEVICE static void multiply_keys(const Bf16* queries, const Bf16* keys, int /*size*/,
                                      float (&products)[4][4]) {
    MI_UNROLL
    for (int step = 0; step < width / 16; ++step) {
      const Bf16* const first = keys + across_then_down() + 16 * step;
      add_product(products, load_matrices(queries + down_then_across() + 16 * step),
                  load_matrices(first), load_matrices(first + 16 * form.pitch));
    }
  }

  MI_DEVICE static void add_values(const Bf16* values, int /*size*/, const KeyQuads& weights,
                                   Sums& sums) {
    MI_UNROLL
    for (int half = 0; half < 2; ++half) {
      Words rounded;
      MI_UNROLL
      for (int i = 0; i < 4; ++i) {
        const float* const pair = weights[half][i % 2].at + i / 2 * 2;
        rounded.at[i] = to_bf16_pair(pair[0], pair[1]);
      }
      MI_UNROLL
      for (int i = 0; i < width / 32; ++i) {
        const Bf16* const first = values + down_then_across() + query_index(16 * half, 32 * i);
        add_product(sums[i], rounded, load_matrices<true>(first), load_matrices<true>(first + 16));
      }
    }
  }

  MI_DEVICE static void store_row(const Sums& sums, int lower, float* row) {
    MI_UNROLL
    for (int i = 0; i < width / 8; ++i) {
      const float* const pair = sums[i / 4][i % 4] + 2 * lower;
      store<2>(row + 8 * i + 2 * lane_in_row(), {pair[0], pair[1]});
    }
  }

 private:
  // The lane's row for `load_matrices`, in the two orders of the quarters of 16 by 16 elements.
  MI_DEVICE static int down_then_across() {
    return query_index(lane_index() & 15, (lane_index() & 16) >> 1);
  }
  MI_DEVICE static int across_then_down() {
    return query_index((lane_index() & 7) | (lane_index() & 16) >> 1, lane_index() & 8);
  }

  /// `left` and `right` each hold 16 columns of B.
  MI_DEVICE static void add_product(float (&sums)[4][4], const Words& a, const Words& left,
                                    const Words& right) {
    const uint32_t a_words[1][4] = {{a.at[0], a.at[1], a.at[2], a.at[3]}};
    const uint32_t b_words[1][4][2] = {{{left.at[0], left.at[1]},
                                        {left.at[2], left.at[3]},
                                        {right.at[0], right.at[1]},
                                        {right.at[2], right.at[3]}}};
    multiply_add<Word::bf16_pair>(sums, a_words, b_words);
  }
};

}  // namespace mi::cuda
