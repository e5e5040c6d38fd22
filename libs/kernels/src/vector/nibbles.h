// One row times 4-bit weights, in integers. Each group of the row becomes whole numbers of 23 bits,
// which is about what float32's sums keep, and those are multiplied a byte at a time. That takes
// under three quarters of the instructions that converting each weight does.
#pragma once

#include "vector/blockwise.h"

namespace mi::kernels {

template <class Isa>
struct Nibbles {
  using V = Vec<Isa>;
  static_assert(Isa::lanes == 8, "a vector of the row meets one word of weights");
  static constexpr int words = DigitGroup::size / Isa::lanes;
  static constexpr int vectors = panel_width / Isa::lanes;

  [[gnu::flatten]] static void to_digits(const float* a, std::span<DigitGroup> groups) {
    for (DigitGroup& group : groups) {
      V values[words];
      Bits<Isa> exponents = Bits<Isa>{} + least_exponent;
      MI_UNROLL
      for (V& value : values) {
        value = load<Isa>(std::exchange(a, a + Isa::lanes));
        exponents = larger(exponents, as<Bits<Isa>>(value) & 0x7f800000U);
      }
      const float power =
          fold_lanes<Isa>(as<V>(exponents), [](V x, V y) { return Isa::max(x, y); });
      group.unit = power * 0x1p-21F;
      V total{};
      MI_UNROLL
      for (int word = 0; word < words; ++word) {
        const V rounded = fma<Isa>(1 / group.unit, values[word], splat<Isa>(rounder));
        total += rounded - rounder;
        store_digits(as<Bits<Isa>>(rounded) - std::bit_cast<uint32_t>(rounder), group.digits[word]);
      }
      group.sum = fold_lanes<Isa>(total, [](V x, V y) { return x + y; });
    }
  }

  [[gnu::flatten]] static void multiply(const BlockwiseRow& described) {
    const BlockwiseRow row = described;
    const int64_t block_groups = row.b.block_size / DigitGroup::size;
    const int64_t panel_size = row.blocks * block_groups * words * panel_width;
    const int64_t first = row.first_column / panel_width;
    const int64_t end = first + blockwise_vectors / vectors;
    for (int64_t panel = first; panel < end && panel < row.panels; ++panel) {
      const uint32_t* weights = row.b.words + panel * panel_size;
      const DigitGroup* group = row.digits;
      V totals[vectors] = {};
      for (int64_t block = panel * row.blocks; block < (panel + 1) * row.blocks; ++block) {
        for (int64_t i = 0; i < block_groups; ++i, ++group, weights += words * panel_width) {
          add_group(*group, weights, row.b, block * panel_width, totals);
        }
      }
      std::memcpy(row.sums + (panel - first) * panel_width, totals, sizeof totals);
    }
  }

 private:
  static constexpr float rounder = 0x1.8p23F;
  /// So that the unit is a normal number.
  static constexpr uint32_t least_exponent = 22U << 23U;
  /// In bytes of weights, which have a byte of scales for every 4, and of zero points for every 16.
  static constexpr uintptr_t prefetch_distance = 4096;

  MI_INLINE static Bits<Isa> larger(Bits<Isa> a, Bits<Isa> b) { return a > b ? a : b; }

  /// Digits from -128 to 127, each first of the even lanes and then of the odd ones.
  MI_INLINE static void store_digits(Bits<Isa> numbers, DigitGroup::Digits& digits) {
    numbers = (numbers + 0x808080U) ^ 0x808080U;
    numbers = __builtin_shufflevector(numbers, numbers, 0, 2, 4, 6, 1, 3, 5, 7);
    MI_UNROLL
    for (int digit = 0; digit < 3; ++digit) {
      Isa::store_bytes(digits[digit].data(), numbers >> 8 * digit);
    }
  }

  /// Sixteen products of a nibble and a digit fit in 16 bits, and a group's whole sum in 32.
  MI_INLINE static void add_group(const DigitGroup& group, const uint32_t* weights,
                                  const BlockwiseMatrix& b, int64_t first_scale,
                                  V (&totals)[vectors]) {
    prefetch_to_l2(reinterpret_cast<uintptr_t>(b.scales + first_scale) + prefetch_distance / 4);
    prefetch_to_l2(reinterpret_cast<uintptr_t>(b.zero_points + first_scale) +
                   prefetch_distance / 16);
    V sums[3][vectors] = {};
    MI_UNROLL
    for (int half = 0; half < 2 * words; ++half) {
      const uint32_t* const line = weights + half / 2 * panel_width;
      if (half % 2 == 0) prefetch_to_l2(reinterpret_cast<uintptr_t>(line) + prefetch_distance);
      V nibbles[vectors];
      MI_UNROLL
      for (int v = 0; v < vectors; ++v) {
        nibbles[v] = as<V>(load_words<Isa>(line + v * Isa::lanes) >> half % 2 * 4 & 0x0f0f0f0fU);
      }
      MI_UNROLL
      for (int digit = 0; digit < 3; ++digit) {
        const V x = broadcast<Isa>(&group.digits[half / 2][digit][half % 2]);
        MI_UNROLL
        for (int v = 0; v < vectors; ++v) {
          V& sum = sums[digit][v];
          sum = half == 0 ? Isa::pairs_of_bytes(nibbles[v], x, sum)
                          : Isa::add_pairs_of_bytes(nibbles[v], x, sum);
        }
      }
    }
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const auto add = [&](int digit, uint32_t factor, V total) {
        return Isa::dot_shorts(sums[digit][v], as<V>(Bits<Isa>{} + factor * 0x10001U), total);
      };
      const V whole = add(0, 1, add(1, 256, as<V>(as<Bits<Isa>>(add(2, 256, V{})) << 8)));
      const int64_t index = first_scale + v * Isa::lanes;
      const V zero_points = to_floats<Isa>(Isa::load_bytes(b.zero_points + index));
      const V centered = fma<Isa>(-group.sum, zero_points, to_floats<Isa>(as<Ints<Isa>>(whole)));
      totals[v] = Isa::fma(centered * group.unit, load<Isa>(b.scales + index), totals[v]);
    }
  }
};

}  // namespace mi::kernels
