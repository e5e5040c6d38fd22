#include "quantized/packed_rows.h"

#include "mi/core/arithmetic.h"
#include "quantized/parameters.h"

namespace mi {
namespace {

template <int Bits>
void expand_bytes(const uint8_t* bytes, int64_t count, float zero_point, float scale,
                  float* values) {
  constexpr int per_byte = 8 / Bits;
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (int field = 0; field < per_byte; ++field) {
      const int quantized = (bytes[i] >> (field * Bits)) & ((1 << Bits) - 1);
      values[i * per_byte + field] = (static_cast<float>(quantized) - zero_point) * scale;
    }
  }
}

}  // namespace

float PackedRows::zero_point(int64_t row, int64_t block) const {
  if (!zero_points_.defined()) return static_cast<float>(1 << (bits_ - 1));
  if (zero_points_.dtype() != DataType::uint8)
    return parameter_value(zero_points_, row * blocks_ + block);
  const uint8_t* packed = zero_points_.data<uint8_t>() + row * ceil_div(blocks_ * bits_, 8);
  return static_cast<float>(field_at(packed, block, bits_));
}

void PackedRows::expand(int64_t row, float* values) const {
  const auto expand_block = bits_ == 4   ? expand_bytes<4>
                            : bits_ == 8 ? expand_bytes<8>
                                         : expand_bytes<2>;
  const uint8_t* const bytes = data_ + row * blocks_ * block_bytes_;
  for (int64_t block = 0; block < blocks_; ++block) {
    const int64_t first = block * block_bytes_;
    expand_block(bytes + first, block_bytes_, zero_point(row, block),
                 scales_[row * blocks_ + block], values + first * 8 / bits_);
  }
}

void PackedRows::expand_by_groups(int64_t row, std::span<const int32_t> groups,
                                  float* values) const {
  const uint8_t* const bytes = data_ + row * blocks_ * block_bytes_;
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    const auto quantized = static_cast<float>(field_at(bytes, i, bits_));
    values[i] = (quantized - zero_point(row, groups[i])) * scales_[row * blocks_ + groups[i]];
  }
}

}  // namespace mi
