#pragma once

#include <span>

#include "mi/core/tensor.h"

namespace mi {

/// Weights of 2, 4 or 8 bits, packed into bytes from the low end, with a scale and a zero point for
/// each block of neighbours in a row. A row is whole blocks, and a block whole bytes.
class PackedRows {
 public:
  /// `zero_points` may be undefined, floats, or packed like the weights.
  PackedRows(const Tensor& data, const Tensor& scales, const Tensor& zero_points, int bits,
             int64_t block_size, int64_t blocks)
      : data_(data.data<uint8_t>()),
        scales_(scales.data<float>()),
        zero_points_(zero_points),
        bits_(bits),
        block_bytes_(block_size * bits / 8),
        blocks_(blocks) {}

  int64_t row_size() const { return blocks_ * block_bytes_ * 8 / bits_; }

  void expand(int64_t row, float* values) const;

  /// For weights that GPTQ has reordered: `groups` says in which block each of them counts.
  void expand_by_groups(int64_t row, std::span<const int32_t> groups, float* values) const;

 private:
  float zero_point(int64_t row, int64_t block) const;

  const uint8_t* data_;
  const float* scales_;
  const Tensor& zero_points_;
  int bits_;
  int64_t block_bytes_;
  int64_t blocks_;
};

}  // namespace mi
