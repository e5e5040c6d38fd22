#pragma once

// How B reaches a thread of the matrix-vector kernel. The thread copies its own chunks into a ring
// in shared memory, so it needs no barrier, and the first stages arrive before A exists.

#include "matrix_vector/chunk.h"

namespace mi::cuda {

template <Weights weights, int rows>
class WeightRing {
 public:
  /// `offset` is that of B in its batch.
  MI_DEVICE WeightRing(const VectorJob& job, int32_t offset)
      : job_(job),
        matrix_(job.matrices[job.has_gate ? thread_index() / (threads / 2) : 0]),
        ring_(kept_shared(shared_memory<uint32_t>() + job.shared.words + 4 * thread_index())),
        first_row_(kept(thread_index() >> job.log_quads & (job.sweep - 1))),
        chunks_(kept(ceil_div(job.word_rows - first_row_, job.sweep))),
        column_(kept(4 * ((block_x() << job.log_quads) + thread_index() % (1 << job.log_quads)))),
        words_(kept(matrix_.words + offset + first_row_ * job.word_row_stride)),
        terms_per_sweep_(kept(job.sweep * terms)),
        next_{column_, 0} {
    MI_UNROLL
    for (int row = 0; row < rows; ++row) {
      const int start = job.shared.x + lesser(row, job.rows_per_block - 1) * job.padded_k;
      x_[row] = kept_shared(shared_memory<float>() + start + first_row_ * terms);
    }
  }

  /// Starts the copies of all stages.
  MI_DEVICE void fill() {
    MI_NO_UNROLL
    for (int place = 0; place < job_.stages; ++place) {
      fetch(place);
    }
  }

  /// Adds the thread's terms of the block's next group.
  MI_DEVICE void multiply(Floats (&sums)[rows]) {
    const int chunks = column_ < job_.n ? chunks_ : 0;
    const Floats centres = usual_centres();
    MI_NO_UNROLL
    for (int first = 0; first < job_.sweeps; first += per_stage) {
      wait_for_oldest();
      add_stage(first, chunks - first, centres, sums);
      fetch(oldest_);
      oldest_ = oldest_ + 1 == job_.stages ? 0 : oldest_ + 1;
    }
    column_ += columns_of_grid();
  }

 private:
  static constexpr int threads = VectorJob::threads;
  static constexpr int terms = terms_per_word(weights);
  static constexpr int per_stage = chunks_per_stage(weights);

  struct Stage {
    int32_t column;
    int32_t first_chunk;
  };

  MI_DEVICE int columns_of_grid() const { return 4 * grid_x() << job_.log_quads; }

  MI_DEVICE void advance(Stage& stage) const {
    stage.first_chunk += per_stage;
    if (stage.first_chunk >= job_.sweeps) stage = {stage.column + columns_of_grid(), 0};
  }

  /// Calls `visit(chunk, words)` for those of the stage's chunks that exist.
  template <class Visit>
  MI_DEVICE void for_each_chunk(Stage stage, const Visit& visit) const {
    const uint32_t column = stage.column;
    const uint32_t stride = job_.sweep * job_.word_row_stride;
    const uint32_t first =
        column / 16 * job_.panel_stride + column % 16 + stage.first_chunk * stride;
    MI_UNROLL
    for (int i = 0; i < per_stage; ++i) {
      if (stage.first_chunk + i < chunks_) visit(i, words_ + (first + i * stride));
    }
  }

  // The thread's part of the ring, for a chunk of the stage at `place`.

  MI_DEVICE uint32_t* words_at(int place, int chunk) const {
    return ring_ + (place * per_stage + chunk) * sweep_words(weights);
  }
  MI_DEVICE static uint32_t* scales_after(uint32_t* words) { return words + 4 * threads; }
  MI_DEVICE static uint32_t* zero_points_after(uint32_t* words) {
    return words + 8 * threads - 3 * thread_index();
  }

  MI_DEVICE void fetch(int place) {
    if (next_.column < job_.n) {
      for_each_chunk(next_, [&](int chunk, const uint32_t* words) {
        copy_async<16>(words_at(place, chunk), words);
        if constexpr (has_blocks(weights))
          fetch_scales(words_at(place, chunk), next_.column, next_.first_chunk + chunk);
      });
      advance(next_);
    }
    commit_copies();
  }

  /// Scales in bfloat16 come with those of four more columns.
  MI_DEVICE void fetch_scales(uint32_t* words, uint32_t column, int chunk) const {
    const uint32_t block = quotient((first_row_ + chunk * job_.sweep) * terms, job_.block_size);
    const uint32_t index = (column / 16 * job_.blocks_per_column + block) * 16 + column % 16;
    const uint32_t word = job_.has_bfloat16_scales ? index / 8 * 4 : index;
    copy_async<16>(scales_after(words), static_cast<const uint32_t*>(matrix_.scales) + word);
    if (matrix_.zero_points == nullptr) return;
    copy_async<4>(zero_points_after(words),
                  static_cast<const uint8_t*>(matrix_.zero_points) + index);
  }

  MI_DEVICE void wait_for_oldest() const {
    if (job_.stages != most_stages(weights)) wait_for_copies<VectorJob::fewest_stages - 1>();
    wait_for_copies<most_stages(weights) - 1>();
  }

  /// Of the thread's columns, unless their blocks have zero points.
  MI_DEVICE Floats usual_centres() const {
    const float middle = lifted(weights == Weights::blocks_of_4_bits ? 8 : 128, 0);
    Floats centres = {middle, middle, middle, middle};
    if constexpr (weights == Weights::int8) {
      const auto* const zero_points = static_cast<const int32_t*>(matrix_.zero_points);
      MI_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (zero_points != nullptr && column_ + i < job_.n)
          centres.at[i] += static_cast<float>(zero_points[column_ + i]);
      }
    }
    return centres;
  }

  MI_DEVICE void read_scales(Chunk<weights, rows>& chunk, uint32_t* words) const {
    if (matrix_.zero_points != nullptr) {
      const uint32_t bytes = *zero_points_after(words);
      chunk.centres = {lifted(bytes, 0), lifted(bytes, 1), lifted(bytes, 2), lifted(bytes, 3)};
    }
    if (job_.has_bfloat16_scales) {
      const auto [first, second] = load<2>(scales_after(words) + (column_ & 4) / 2).at;
      chunk.scales = bit_cast<Floats>(
          Words{first << 16, first & 0xffff0000, second << 16, second & 0xffff0000});
    } else {
      chunk.scales = bit_cast<Floats>(load<4>(scales_after(words)));
    }
  }

  /// Of the oldest stage, which starts with the group's chunk `first`.
  MI_DEVICE void add_stage(int first, int count, const Floats& centres,
                           Floats (&sums)[rows]) const {
    const auto add_chunk = [&](int i) {
      uint32_t* const words = words_at(oldest_, i);
      Chunk<weights, rows> chunk = {load<4>(words), centres};
      if constexpr (has_blocks(weights)) read_scales(chunk, words);
      chunk.read_terms(x_, (first + i) * terms_per_sweep_);
      chunk.add_to(sums);
    };
    if (count >= per_stage) {
      MI_UNROLL
      for (int i = 0; i < per_stage; ++i) {
        add_chunk(i);
      }
    } else {
      MI_NO_UNROLL
      for (int i = 0; i < count; ++i) {
        add_chunk(i);
      }
    }
  }

  const VectorJob& job_;
  const VectorJob::Matrix& matrix_;
  uint32_t* ring_;
  /// Of words, in each group.
  int first_row_;
  int chunks_;
  /// The thread's first in the next group to multiply.
  int column_;
  const uint32_t* words_;
  const float* x_[rows];
  int terms_per_sweep_;
  /// The first that has not been fetched.
  Stage next_;
  /// The place of the next stage to multiply.
  int oldest_ = 0;
};

}  // namespace mi::cuda
