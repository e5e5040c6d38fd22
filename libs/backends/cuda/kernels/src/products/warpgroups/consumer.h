#pragma once

// A warpgroup that multiplies the stages, and writes the results from its registers. The consumers
// wait for no barrier but the ring's, so one's products overlap the other's additions and stores.

#include "products/warpgroups/results.h"
#include "products/warpgroups/ring.h"

namespace mi::cuda::warpgroups {

template <Format format, class Fixed>
class Consumer {
 public:
  MI_DEVICE explicit Consumer(const Job& job) : job_(job), share_(job) {}

  MI_DEVICE void run() {
    Results(job_, place_of_tile<Fixed>(job_, share_.first_tile)).prefetch_bias();
    prefetch_job(job_);
    wait_for_previous_kernel();
    MI_NO_UNROLL
    for (int number = share_.first_tile; number < job_.tiles; number += job_.clusters) {
      multiply_tile(place_of_tile<Fixed>(job_, number));
    }
  }

 private:
  static constexpr bool is_float32 = format == Format::float32;
  static constexpr int fragments = Fixed::fragments;
  static constexpr int threads = Fixed::consumers * group_threads;

  using Sums = Fragments<fragments>;

  /// The thread's words of one step of B, for each of four products.
  struct Weights {
    uint32_t at[4][4];
  };

  MI_DEVICE void multiply_tile(const TilePlace& place) {
    const Results results(job_, place);
    const Vector<float, 2> bias = results.read_bias();
    Sums sums;
    uint32_t flawed = 0;
    int done = 0;
    MI_NO_UNROLL
    do {
      const bool is_first = done == 0;
      const int count = lesser(job_.steps_per_part, share_.steps - done);
      results.start(sums, is_first && share_.split == 0);
      add_steps(sums, count);
      if (job_.splits.value > 1) break;
      if (is_float32 && !is_first) results.add_written(sums);
      done += count;
      if (!is_float32 || done == share_.steps) {
        flawed = not_finite(sums);
        results.finish(sums, bias);
      }
      results.write(sums);
    } while (is_float32 && done < share_.steps);
    if (job_.splits.value > 1) send_to_owners(sums);
    if (job_.splits.value > 1 || flawed != 0) finish_singly(place, flawed, bias);
  }

  MI_DEVICE Weights read_weights() const {
    cursor_.wait_for(cursor_.gates(job_).filled);
    fence_for_products();
    Weights weights;
    MI_UNROLL
    for (int i = 0; i < 8; ++i) {
      const auto pair =
          load<2>(cursor_.words(job_) +
                  weight_index(consumer_warp(), lane_in_row(), 2 * lane_row()) + 4 * 16 * i);
      weights.at[i / 2][i % 2 * 2] = pair.at[0];
      weights.at[i / 2][i % 2 * 2 + 1] = pair.at[1];
    }
    return weights;
  }

  MI_DEVICE void add_steps(Sums& sums, int count) {
    Weights next;
    if (Fixed::reads_ahead) next = read_weights();
    MI_NO_UNROLL
    for (; count > 0; --count) {
      const Weights weights = Fixed::reads_ahead ? next : read_weights();
      const uint32_t* const a = cursor_.words(job_) + Fixed::b_words;
      Gate& emptied = cursor_.gates(job_).emptied;
      cursor_.advance(job_);
      add_step(sums, weights, a, [&] {
        if (Fixed::reads_ahead && count > 1) next = read_weights();
      });
      if (lane_index() == 0) arrive(emptied);
    }
  }

  template <class Meanwhile>
  MI_DEVICE static void add_step(Sums& sums, const Weights& weights, const uint32_t* a,
                                 const Meanwhile& meanwhile) {
    if constexpr (is_float32) {
      add_split_step(sums, weights, a, meanwhile);
    } else {
      const auto& b = weights.at;
      multiply_as_warpgroup<Word::bf16_pair, false>(
          sums, {{b[0], a, 0}, {b[1], a, 1}, {b[2], a, 2}, {b[3], a, 3}}, meanwhile);
    }
  }

  /// As in `SplitProduct`, the chain has the small products first, and is added outside the tensor
  /// cores.
  template <class Meanwhile>
  MI_DEVICE static void add_split_step(Sums& sums, const Weights& weights, const uint32_t* a,
                                       const Meanwhile& meanwhile) {
    Weights high;
    Weights low;
    MI_UNROLL
    for (int i = 0; i < 16; ++i) {
      const Split parts(bit_cast<float>(weights.at[i / 4][i % 4]));
      high.at[i / 4][i % 4] = parts.high;
      low.at[i / 4][i % 4] = parts.low;
    }
    Factors terms[12];
    MI_UNROLL
    for (int i = 0; i < 4; ++i) {
      terms[i] = {low.at[i], a, i};
      terms[4 + i] = {high.at[i], a + Fixed::a_words, i};
      terms[8 + i] = {high.at[i], a, i};
    }
    Sums chain;
    multiply_as_warpgroup<Word::tf32, true>(chain, terms, meanwhile);
    MI_UNROLL
    for (int i = 0; i < 4 * fragments; ++i) {
      sums[i / 4][i % 4] += chain[i / 4][i % 4] * (1 / (Split::scale * Split::scale));
    }
  }

  /// A bit for each fragment of a float32 product that has an infinity or NaN.
  template <int count>
  MI_DEVICE static uint32_t not_finite(const Fragments<count>& sums) {
    uint32_t bits = 0;
    MI_UNROLL
    for (int i = 0; i < (is_float32 ? count : 0); ++i) {
      if (!isfinite(sums[i][0] + sums[i][1] + sums[i][2] + sums[i][3])) bits |= 1U << i;
    }
    return bits;
  }

  /// The fragments are dealt to the blocks of the cluster in turn. `round` counts a block's own.
  MI_DEVICE float* inbox(int round, int sender) const {
    const int slot = round * job_.splits.value + sender;
    return shared_memory<float>() + job_.inbox_at + 4 * (slot * threads + consumer_thread());
  }

  MI_DEVICE void send_to_owners(const Sums& sums) const {
    MI_UNROLL
    for (int i = 0; i < fragments; ++i) {
      uint32_t round = i;
      const int owner = take_coordinate(round, job_.splits);
      store_in_block(inbox(round, share_.split), owner, bit_cast<Floats>(sums[i]));
    }
    sync_cluster();
  }

  /// Finishes the block's own fragments of a split sum, or else those that are `flawed`.
  MI_DEVICE void finish_singly(const TilePlace& place, uint32_t flawed,
                               const Vector<float, 2>& bias) const {
    const int splits = job_.splits.value;
    MI_NO_UNROLL
    for (int i = share_.split, round = 0; i < fragments; i += splits, ++round) {
      if (splits == 1 && (flawed >> i & 1) == 0) continue;
      Fragments<1> sums = {};
      for (int sender = 0; splits > 1 && sender < splits; ++sender) {
        const Floats terms = load<4>(inbox(round, sender));
        MI_UNROLL
        for (int j = 0; j < 4; ++j) {
          sums[0][j] += terms.at[j];
        }
      }
      const Results results(job_, place, i);
      if (is_float32 && (splits == 1 || not_finite(sums) != 0)) results.sum_again(sums);
      results.finish(sums, bias);
      results.write(sums);
    }
  }

  const Job& job_;
  Share share_;
  Cursor cursor_;
};

}  // namespace mi::cuda::warpgroups
