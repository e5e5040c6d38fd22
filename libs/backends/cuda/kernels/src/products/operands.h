#pragma once

// Where the elements of a product's operands lie.

#include "common/fragments.h"
#include "common/offsets.h"
#include "mi/cuda/product.h"

namespace mi::cuda {

using Format = Product::Format;

/// A `Product` with what the host can work out for its kernels.
struct ProductJob : Product {
  struct Axis {
    int32_t input;
    Divisor output;
    Divisor kernel;
    int32_t stride;
    int32_t dilation;
    int32_t pad;
  };

  int32_t rows;
  int32_t depth;
  Axis axes[3];
  Divisor pixels;
  /// The taps or the padded channels, whichever are innermost.
  Divisor inner_depth;
  Divisor block_size;
  int32_t blocks_per_column;
  /// Whether 16 bytes at a time can be read or written.
  bool is_a_aligned;
  bool is_b_aligned;
  bool is_c_aligned;
};

ProductJob job_of(const Product& product);

/// Of one product of a batch.
struct BatchOffsets {
  int32_t a;
  int32_t b;
  int32_t c;
  int32_t channel;
};

MI_DEVICE BatchOffsets batch_offsets(const ProductJob& job, uint32_t index) {
  const auto offsets = offsets_at(job.batch, index);
  return {offsets[0], offsets[1], offsets[2], offsets[3]};
}

/// An element of A is at the sum of its row's and its column's places. Offsets may wrap on the way.
struct alignas(16) Place {
  uint32_t offset;
  int32_t at[3];
};

MI_DEVICE uint32_t pixel_offset(const ProductJob& job, const int32_t (&at)[3]) {
  const uint32_t line = static_cast<uint32_t>(at[0]) * job.axes[1].input + at[1];
  return (line * job.axes[2].input + at[2]) * job.a_strides.pixel;
}

MI_DEVICE Place place_of_row(const ProductJob& job, const BatchOffsets& batch, uint32_t row) {
  Place place;
  MI_UNROLL
  for (int i = 2; i >= 0; --i) {
    place.at[i] = take_coordinate(row, job.axes[i].output) * job.axes[i].stride - job.axes[i].pad;
  }
  place.offset = batch.a + row * job.a_strides.image + pixel_offset(job, place.at);
  return place;
}

/// A column past the last, or one that only pads a word, lies outside every image.
MI_DEVICE Place place_of_column(const ProductJob& job, int32_t column) {
  uint32_t outer = column;
  const uint32_t inner = take_coordinate(outer, job.inner_depth);
  uint32_t tap = job.has_taps_innermost ? inner : outer;
  const int32_t channel = job.has_taps_innermost ? outer : inner;
  Place place;
  MI_UNROLL
  for (int i = 2; i > 0; --i) {
    place.at[i] = take_coordinate(tap, job.axes[i].kernel) * job.axes[i].dilation;
  }
  place.at[0] = tap * job.axes[0].dilation;
  place.offset =
      pixel_offset(job, place.at) + static_cast<uint32_t>(channel) * job.a_strides.channel;
  if (column >= job.depth || channel >= job.channels) place.at[0] = 1 << 30;
  return place;
}

MI_DEVICE bool is_inside(const ProductJob& job, const Place& row, const Place& column) {
  bool is_inside = true;
  MI_UNROLL
  for (int i = 0; i < 3; ++i) {
    const uint32_t at = row.at[i] + column.at[i];
    is_inside &= at < static_cast<uint32_t>(job.axes[i].input);
  }
  return is_inside;
}

/// B's word in row 0 of a column.
MI_DEVICE const uint32_t* column_of_b(const ProductJob& job, const BatchOffsets& batch,
                                      uint32_t column) {
  return static_cast<const uint32_t*>(job.b) + batch.b + column / 16 * job.b_layout.panel +
         column % 16 * job.b_layout.column;
}

/// The scales and zero points of four columns of block-wise weights, around one term.
class BlockScales {
 public:
  BlockScales() = default;

  MI_DEVICE BlockScales(const ProductJob& job, uint32_t column, uint32_t term) {
    const Product::Blocks& blocks = job.blocks;
    const uint32_t index =
        (column / 16 * job.blocks_per_column + quotient(term, job.block_size)) * 16 + column % 16;
    if (blocks.has_bfloat16_scales) {
      const auto pairs = load<2>(static_cast<const uint32_t*>(blocks.scales) + index / 2);
      scales = bit_cast<Floats>(Words{pairs.at[0] << 16, pairs.at[0] & ~0xffffU, pairs.at[1] << 16,
                                      pairs.at[1] & ~0xffffU});
    } else {
      scales = load<4>(static_cast<const float*>(blocks.scales) + index);
    }
    zero_points_ =
        blocks.zero_points == nullptr
            ? 0x01010101U << (blocks.bits - 1)
            : load<1>(reinterpret_cast<const uint32_t*>(blocks.zero_points + index)).at[0];
  }

  /// The integer in the lowest `bits` of `field`, less its zero point. The mantissa of 2^23 takes
  /// an integer as it is, which is faster than a conversion.
  MI_DEVICE float centered(uint32_t field, int bits, int column) const {
    constexpr uint32_t two_to_23 = 0x4b000000;
    return bit_cast<float>((field & ((1U << bits) - 1)) | two_to_23) -
           bit_cast<float>((zero_points_ >> 8 * column & 0xff) | two_to_23);
  }

  Floats scales;

 private:
  uint32_t zero_points_;
};

/// One element of B in any format, times its scale. For slow paths.
MI_DEVICE float element_of_b(const ProductJob& job, const BatchOffsets& batch, uint32_t term,
                             uint32_t column) {
  const uint32_t* const words = column_of_b(job, batch, column);
  const int bits = job.format == Format::blocks     ? job.blocks.bits
                   : job.format == Format::bfloat16 ? 16
                   : job.format == Format::int8     ? 8
                                                    : 32;
  const uint64_t bit = uint64_t{term} * bits;
  const uint32_t field = words[bit / 32 * job.b_layout.row] >> bit % 32;
  if (job.format == Format::int8) {
    const Product::Integers& integers = job.integers;
    const uint32_t channel = batch.channel + column;
    const int32_t zero = integers.zero_points != nullptr ? integers.zero_points[channel] : 0;
    return static_cast<float>(static_cast<int8_t>(field) - zero) * integers.scales[channel];
  }
  if (job.format != Format::blocks) return bit_cast<float>(field << (32 - bits));
  const BlockScales block(job, column & ~3U, term);
  const auto& [first, second, third, fourth] = block.scales.at;
  const float scale = column % 4 == 0   ? first
                      : column % 4 == 1 ? second
                      : column % 4 == 2 ? third
                                        : fourth;
  return block.centered(field, bits, column % 4) * scale;
}

/// Splitting a float turns a huge one into NaN, so a sum that is not finite is done again.
MI_DEVICE_CALL float sum_plainly(const ProductJob& job, BatchOffsets batch, int row, int column) {
  const Place row_place = place_of_row(job, batch, row);
  double sum = 0;
  MI_NO_UNROLL
  for (int term = 0; term < job.depth; ++term) {
    const Place place = place_of_column(job, term);
    if (!is_inside(job, row_place, place)) continue;
    const double a = static_cast<const float*>(job.a)[row_place.offset + place.offset];
    sum += a * element_of_b(job, batch, term, column);
  }
  return static_cast<float>(sum);
}

/// Asks for some rows of packed weights, while the kernel that makes A may still be running.
template <int threads>
MI_DEVICE void prefetch_panel(const uint32_t* first, int rows) {
  constexpr int most_rows = 1024;
  constexpr int rows_per_line = 2;
  for (int row = rows_per_line * thread_index(); row < lesser(rows, most_rows);
       row += rows_per_line * threads) {
    prefetch_to_l2(first + 16 * row);
  }
}

MI_DEVICE ByteScale input_scale(const ProductJob& job, uint32_t row) {
  const Product::Integers& integers = job.integers;
  if (integers.measured == nullptr) return integers.input;
  return integers.measured[quotient(row, job.pixels) * integers.measured_step];
}

/// Ties go to even, and NaN to 0.
MI_DEVICE uint8_t to_byte(ByteScale how, float x) {
  const float byte = rintf(x / how.scale) + static_cast<float>(how.zero_point);
  return static_cast<uint8_t>(byte > 0 ? lesser(byte, 255) : 0);
}

MI_DEVICE float to_real(ByteScale how, uint8_t byte) {
  return exact_multiply(static_cast<float>(byte - how.zero_point), how.scale);
}

}  // namespace mi::cuda
