#pragma once

// The job of the matrix-vector kernel. A block takes one group of neighbouring columns after
// another. Each thread reads chunks of B, which are a word from each of four columns.

#include "common/fragments.h"
#include "common/offsets.h"
#include "mi/cuda/matrix_vector.h"

namespace mi::cuda {

enum class Weights : int32_t { float32, bfloat16, int8, blocks_of_8_bits, blocks_of_4_bits };

MI_HOST_DEVICE constexpr int terms_per_word(Weights weights) {
  if (weights == Weights::float32) return 1;
  return weights == Weights::bfloat16 ? 2 : weights == Weights::blocks_of_4_bits ? 8 : 4;
}

MI_HOST_DEVICE constexpr bool has_blocks(Weights weights) {
  return weights == Weights::blocks_of_8_bits || weights == Weights::blocks_of_4_bits;
}

/// A stage of the ring that B passes through in shared memory has this many for each thread.
MI_HOST_DEVICE constexpr int chunks_per_stage(Weights weights) {
  return has_blocks(weights) ? 2 : 4;
}

/// Two kernels with such rings fit a multiprocessor of Hopper.
MI_HOST_DEVICE constexpr int most_stages(Weights weights) { return has_blocks(weights) ? 4 : 5; }

struct VectorJob {
  static constexpr int threads = 256;
  static constexpr int warps = threads / warp_size;
  /// Of a ring, where there is no room for `most_stages`.
  static constexpr int fewest_stages = 2;
  static constexpr int widest_group = 16;

  struct Matrix {
    const uint32_t* words;
    /// For each block, or for each column of `int8`.
    const void* scales;
    const void* zero_points;
    const float* bias;
    kernels::Unary activation;
  };

  /// Where each array starts in shared memory, in words. The warps' sums come first.
  struct Shared {
    int32_t statistics;
    int32_t x;
    int32_t norm_scale;
    int32_t norm_bias;
    int32_t words;
  };

  /// With a gate, each has half of the threads.
  Matrix matrices[2];
  const float* a;
  float* c;
  const float* residual;
  VectorProduct::Normalization normalization;
  int32_t panel_stride;
  int32_t word_row_stride;
  int32_t a_rows[VectorProduct::most_rows];
  int32_t c_rows[VectorProduct::most_rows];
  int32_t c_column_stride;
  int32_t bias_row_stride;
  int32_t bias_column_stride;
  float bias_scale;
  float alpha;

  int32_t n;
  int32_t k;
  float inverse_k;
  int32_t word_rows;
  /// A row of A in shared memory, with zeros up to whole words and quads.
  int32_t padded_k;
  Divisor block_size;
  int32_t blocks_per_column;

  int32_t rows_per_block;
  int32_t groups;
  /// Threads that read one row of words, each for a quad of columns, as a power of two.
  int32_t log_quads;
  /// Rows of words that a matrix's threads read at once.
  int32_t sweep;
  /// How many such sweeps a group takes.
  int32_t sweeps;
  /// Of the ring.
  int32_t stages;
  Shared shared;
  bool has_gate;
  bool has_bfloat16_scales;
  bool has_constant_weights;
  /// Whether its rows are whole quads that need no padding.
  bool is_a_aligned;
};

/// The words of the ring for one chunk of each thread. Blocks also have scales and zero points.
MI_HOST_DEVICE constexpr int sweep_words(Weights weights) {
  return VectorJob::threads * (has_blocks(weights) ? 4 + 4 + 1 : 4);
}

struct BatchedVectorJob : VectorJob {
  Walk<4> batch;
};

void launch_vector_job(const BatchedVectorJob& job, Weights weights, const Launch& how,
                       const Launcher& launcher);

}  // namespace mi::cuda
