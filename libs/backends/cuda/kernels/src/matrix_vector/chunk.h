#pragma once

// What a thread of the matrix-vector kernel does with a chunk of B.

#include "matrix_vector/job.h"

namespace mi::cuda {

/// 2^23 plus one of the bytes. The mantissa takes it as it is, which is faster than a conversion.
MI_DEVICE float lifted(uint32_t bytes, int index) {
  constexpr uint32_t two_to_23 = 0x4b000000;
  return bit_cast<float>(with_lowest_byte(two_to_23, bytes, index));
}

/// With the terms of A that it multiplies.
template <Weights weights, int rows>
struct Chunk {
  static constexpr int terms = terms_per_word(weights);
  static constexpr int terms_per_load = lesser(terms, 4);

  MI_DEVICE void read_terms(const float* const (&rows_of_a)[rows], int first) {
    MI_UNROLL
    for (int row = 0; row < rows; ++row) {
      MI_UNROLL
      for (int i = 0; i < terms; i += terms_per_load) {
        x[row][i / terms_per_load] = load<terms_per_load>(rows_of_a[row] + first + i);
      }
    }
  }

  /// Without its scale.
  MI_DEVICE float weight(int term, int column) const {
    const uint32_t word = words.at[column];
    if constexpr (weights == Weights::float32) {
      return bit_cast<float>(word);
    } else if constexpr (weights == Weights::bfloat16) {
      return bit_cast<float>(term == 0 ? word << 16 : word & 0xffff0000);
    } else if constexpr (weights == Weights::blocks_of_4_bits) {
      return lifted(word >> term % 2 * 4 & 0x0f0f0f0f, term / 2) - centres.at[column];
    } else {
      return lifted(weights == Weights::int8 ? word ^ 0x80808080 : word, term) - centres.at[column];
    }
  }

  MI_DEVICE void add_to(Floats (&sums)[rows]) const {
    MI_UNROLL
    for (int i = 0; i < 4 * rows; ++i) {
      const int column = i / rows;
      float& total = sums[i % rows].at[column];
      float sum = has_blocks(weights) ? 0 : total;
      MI_UNROLL
      for (int term = 0; term < terms; ++term) {
        sum += x[i % rows][term / terms_per_load].at[term % terms_per_load] * weight(term, column);
      }
      total = has_blocks(weights) ? total + sum * scales.at[column] : sum;
    }
  }

  Words words;
  /// Of integers: each column's zero point, `lifted`.
  Floats centres;
  /// Of blocks.
  Floats scales;
  Vector<float, terms_per_load> x[rows][terms / terms_per_load];
};

}  // namespace mi::cuda
