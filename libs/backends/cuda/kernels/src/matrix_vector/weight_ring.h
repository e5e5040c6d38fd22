#pragma once

// How B reaches a thread of the matrix-vector kernel. The thread copies its own chunks into a ring
// in shared memory, so it needs no barrier, and the first stages arrive before A exists.

#include "matrix_vector/job.h"

namespace mi::cuda {

template <Weights weights>
class WeightRing {
 public:
  static constexpr int terms = terms_per_word(weights);

  MI_DEVICE WeightRing(const VectorJob& job, int32_t offset)
      : job_(job),
        matrix_(job.matrices[job.has_gate ? thread_index() / (VectorJob::threads / 2) : 0]),
        words_(matrix_.words + offset),
        first_row_(thread_index() >> job.log_quads & (job.sweep - 1)),
        next_{block_x(), 0} {}

  /// Starts the copies of all stages.
  MI_DEVICE void fill() {
    MI_NO_UNROLL
    for (int stage = 0; stage < VectorJob::stages; ++stage) {
      fetch(stage);
    }
    Stage later = next_;
    MI_NO_UNROLL
    for (int i = 0; i < job_.prefetched_stages && later.group < job_.groups; ++i) {
      for_each_chunk(later, 0, [&](int, int column, int row) { prefetch_to_l2(at(column, row)); });
      advance(later);
    }
  }

  /// Adds the thread's terms of the block's next group. `x` has each row of A.
  template <int rows>
  MI_DEVICE void multiply(int group, const float* const (&x)[rows], Floats (&sums)[rows]) {
    const Floats centres = centres_of(column_of(group));
    MI_NO_UNROLL
    for (Stage stage = {group, 0}; stage.group == group; advance(stage)) {
      wait_for_copies<VectorJob::stages - 1>();
      for_each_chunk(stage, oldest_, [&](int slot, int column, int row) {
        add_chunk(slot, column, row, centres, x, sums);
      });
      fetch(oldest_);
      oldest_ = (oldest_ + 1) % VectorJob::stages;
    }
  }

 private:
  /// Its mantissa takes a small integer as it is, which is faster than a conversion.
  static constexpr uint32_t two_to_23 = 0x4b000000;

  struct Stage {
    int32_t group;
    int32_t word_row;
  };

  MI_DEVICE int column_of(int group) const {
    return 4 * ((group << job_.log_quads) + (thread_index() & ((1 << job_.log_quads) - 1)));
  }

  MI_DEVICE const uint32_t* at(uint32_t column, int row) const {
    return words_ + (column / 16 * job_.panel_stride + column % 16) + row * job_.word_row_stride;
  }

  MI_DEVICE void advance(Stage& stage) const {
    stage.word_row += job_.chunks_per_stage * job_.sweep;
    if (stage.word_row >= job_.word_rows) stage = {stage.group + grid_x(), 0};
  }

  /// Calls `visit(slot, column, row)` for the thread's chunks of a stage at `place` in the ring.
  template <class Visit>
  MI_DEVICE void for_each_chunk(Stage stage, int place, const Visit& visit) const {
    const int column = column_of(stage.group);
    if (column >= job_.n) return;
    const int end = lesser(stage.word_row + job_.chunks_per_stage * job_.sweep, job_.word_rows);
    int slot = place * job_.chunks_per_stage * VectorJob::threads + thread_index();
    MI_NO_UNROLL
    for (int row = stage.word_row + first_row_; row < end; row += job_.sweep) {
      visit(slot, column, row);
      slot += VectorJob::threads;
    }
  }

  MI_DEVICE uint32_t* in_ring(int32_t start, int slot, int words = 4) const {
    return shared_memory<uint32_t>() + start + slot * words;
  }

  MI_DEVICE void fetch(int place) {
    for_each_chunk(next_, place, [&](int slot, int column, int row) {
      copy_async<16>(in_ring(job_.shared.words, slot), at(column, row));
      if constexpr (has_blocks(weights)) fetch_scales(slot, column, row);
    });
    commit_copies();
    if (next_.group < job_.groups) advance(next_);
  }

  /// Scales in bfloat16 come with those of four more columns.
  MI_DEVICE void fetch_scales(int slot, uint32_t column, int row) const {
    const uint32_t block = quotient(row * terms, job_.block_size);
    const uint32_t index = (column / 16 * job_.blocks_per_column + block) * 16 + column % 16;
    const uint32_t word = job_.has_bfloat16_scales ? index / 8 * 4 : index;
    copy_async<16>(in_ring(job_.shared.scales, slot),
                   static_cast<const uint32_t*>(matrix_.scales) + word);
    if (matrix_.zero_points == nullptr) return;
    copy_async<4>(in_ring(job_.shared.zero_points, slot, 1),
                  static_cast<const uint8_t*>(matrix_.zero_points) + index);
  }

  MI_DEVICE static float lifted(uint32_t bytes, int index) {
    return bit_cast<float>(with_lowest_byte(two_to_23, bytes, index));
  }

  /// What is subtracted from each column's `lifted` integers, unless its blocks have zero points.
  MI_DEVICE Floats centres_of(int column) const {
    const float middle = lifted(weights == Weights::blocks_of_4_bits ? 8 : 128, 0);
    Floats centres = {middle, middle, middle, middle};
    if constexpr (weights == Weights::int8) {
      const auto* const zero_points = static_cast<const int32_t*>(matrix_.zero_points);
      MI_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (zero_points != nullptr && column + i < job_.n)
          centres.at[i] += static_cast<float>(zero_points[column + i]);
      }
    }
    return centres;
  }

  /// Without its scale.
  MI_DEVICE static float weight_at(uint32_t word, int term, float centre) {
    if constexpr (weights == Weights::float32) {
      return bit_cast<float>(word);
    } else if constexpr (weights == Weights::bfloat16) {
      return bit_cast<float>(term == 0 ? word << 16 : word & 0xffff0000);
    } else if constexpr (weights == Weights::blocks_of_4_bits) {
      return lifted(word >> term % 2 * 4 & 0x0f0f0f0f, term / 2) - centre;
    } else {
      return lifted(weights == Weights::int8 ? word ^ 0x80808080 : word, term) - centre;
    }
  }

  template <int rows>
  MI_DEVICE void add_terms(int slot, int row, const Floats& centres, const float* const (&x)[rows],
                           Floats (&sums)[rows]) const {
    constexpr int at_once = lesser(terms, 4);
    const Words words = load<4>(in_ring(job_.shared.words, slot));
    MI_UNROLL
    for (int first = 0; first < terms; first += at_once) {
      MI_UNROLL
      for (int r = 0; r < rows; ++r) {
        const auto some = load<at_once>(x[r] + row * terms + first);
        MI_UNROLL
        for (int i = 0; i < 4 * at_once; ++i) {
          const float weight = weight_at(words.at[i % 4], first + i / 4, centres.at[i % 4]);
          sums[r].at[i % 4] += some.at[i / 4] * weight;
        }
      }
    }
  }

  MI_DEVICE Floats block_scales(int slot, int column) const {
    const uint32_t* const copied = in_ring(job_.shared.scales, slot);
    if (!job_.has_bfloat16_scales) return bit_cast<Floats>(load<4>(copied));
    const auto [first, second] = load<2>(copied + (column & 4) / 2).at;
    return bit_cast<Floats>(
        Words{first << 16, first & 0xffff0000, second << 16, second & 0xffff0000});
  }

  template <int rows>
  MI_DEVICE void add_chunk(int slot, int column, int row, Floats centres,
                           const float* const (&x)[rows], Floats (&sums)[rows]) const {
    if constexpr (has_blocks(weights)) {
      if (matrix_.zero_points != nullptr) {
        const uint32_t bytes = *in_ring(job_.shared.zero_points, slot, 1);
        centres = {lifted(bytes, 0), lifted(bytes, 1), lifted(bytes, 2), lifted(bytes, 3)};
      }
      const Floats scales = block_scales(slot, column);
      Floats unscaled[rows] = {};
      add_terms(slot, row, centres, x, unscaled);
      MI_UNROLL
      for (int i = 0; i < 4 * rows; ++i) {
        sums[i / 4].at[i % 4] += unscaled[i / 4].at[i % 4] * scales.at[i % 4];
      }
    } else {
      add_terms(slot, row, centres, x, sums);
    }
  }

  const VectorJob& job_;
  const VectorJob::Matrix matrix_;
  const uint32_t* words_;
  int first_row_;
  /// The first that has not been fetched.
  Stage next_;
  /// The place of the next stage to multiply.
  int oldest_ = 0;
};

}  // namespace mi::cuda
