// Matrix instructions, for a whole warp at once. Products are exact and added as doubles. The sum
// that each instruction leaves is truncated to a float's precision, as on the chip.

#include <bit>

#include "blocks.h"

#ifdef __x86_64__
#define FOR_EACH_INSTRUCTION_SET [[gnu::target_clones("avx512f", "fma", "default")]]
#else
#define FOR_EACH_INSTRUCTION_SET
#endif

namespace cuda_stand_in {
namespace {

constexpr int most_tiles = 32;

/// Of the eight rows from 0 or from 8.
using Doubles = double __attribute__((vector_size(64)));
using Bits = uint64_t __attribute__((vector_size(64)));

struct Tf32 {
  using Sum = float;
  static constexpr int per_word = 1;
  static double of_a(uint32_t word, int /*part*/) { return std::bit_cast<float>(word & ~0x1fffU); }
  static double of_b(uint32_t word, int part) { return of_a(word, part); }
};

struct Bf16 {
  using Sum = float;
  static constexpr int per_word = 2;
  static double of_a(uint32_t word, int part) {
    return std::bit_cast<float>(word >> 16 * part << 16);
  }
  static double of_b(uint32_t word, int part) { return of_a(word, part); }
};

struct Bytes {
  using Sum = int32_t;
  static constexpr int per_word = 4;
  static double of_a(uint32_t word, int part) { return static_cast<uint8_t>(word >> 8 * part); }
  static double of_b(uint32_t word, int part) { return static_cast<int8_t>(word >> 8 * part); }
};

template <class Format>
class Product {
 public:
  /// There is no constructor, because Clang does not emit one that a cloned function calls.
  [[gnu::always_inline]] void run(void* const* operands) {
    for (int lane = 0; lane < lanes; ++lane) {
      lanes_[lane] = *static_cast<const Fragments*>(operands[lane]);
    }
    if (lanes_[0].tiles > most_tiles) fault("too many tiles in one product");
    move_sums<true>();
    for (int step = 0; step < lanes_[0].steps; ++step) {
      gather_a(step);
      for (int tile = 0; tile < lanes_[0].tiles; ++tile) {
        multiply(step, tile);
      }
    }
    move_sums<false>();
  }

 private:
  using Sum = typename Format::Sum;
  static constexpr int per_word = Format::per_word;

  template <bool is_inward>
  [[gnu::always_inline]] void move_sums() {
    for (int lane = 0; lane < lanes; ++lane) {
      Sum* sums = static_cast<Sum*>(lanes_[lane].sums);
      for (int tile = 0; tile < lanes_[0].tiles; ++tile, sums += 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          double& sum = sums_[tile][lane % 4 * 2 + i % 2][i / 2 * 8 + lane / 4];
          if constexpr (is_inward) {
            sum = sums[i];
          } else {
            sums[i] = static_cast<Sum>(sum);
          }
        }
      }
    }
  }

  [[gnu::always_inline]] void gather_a(int step) {
    for (int lane = 0; lane < lanes; ++lane) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        for (int part = 0; part < per_word; ++part) {
          a_[(lane % 4 + i / 2 * 4) * per_word + part][i % 2 * 8 + lane / 4] =
              Format::of_a(lanes_[lane].a[4 * step + i], part);
        }
      }
    }
  }

  [[gnu::always_inline]] void multiply(int step, int tile) {
    const auto* const a = reinterpret_cast<const Doubles*>(a_);
    for (int column = 0; column < 8; ++column) {
      auto* const sums = reinterpret_cast<Doubles*>(sums_[tile][column]);
      Doubles upper = sums[0];
      Doubles lower = sums[1];
#pragma GCC unroll 8
      for (int word = 0; word < 8; ++word) {
        const uint32_t* const b = lanes_[4 * column + word % 4].b;
        for (int part = 0; part < per_word; ++part) {
          const double factor =
              Format::of_b(b[2 * (step * lanes_[0].tiles + tile) + word / 4], part);
          upper += a[2 * (word * per_word + part)] * factor;
          lower += a[2 * (word * per_word + part) + 1] * factor;
        }
      }
      // A double has 29 bits more than a float.
      constexpr uint64_t kept = per_word == 4 ? ~uint64_t{0} : ~uint64_t{0} << 29;
      sums[0] = Doubles(Bits(upper) & kept);
      sums[1] = Doubles(Bits(lower) & kept);
    }
  }

  Fragments lanes_[lanes];
  /// Both have the row as their last index.
  alignas(64) double a_[8 * per_word][16];
  alignas(64) double sums_[most_tiles][8][16];
};

template <class Format>
[[gnu::always_inline]] inline void run_in(void* const* operands) {
  static Product<Format> product;  // It is too large for the stack of a fiber.
  product.run(operands);
}

FOR_EACH_INSTRUCTION_SET void run_product(int per_word, void* const* operands) {
  if (per_word == Tf32::per_word) return run_in<Tf32>(operands);
  if (per_word == Bf16::per_word) return run_in<Bf16>(operands);
  run_in<Bytes>(operands);
}

}  // namespace

void multiply_tf32(void* const* operands) { run_product(Tf32::per_word, operands); }
void multiply_bf16(void* const* operands) { run_product(Bf16::per_word, operands); }
void multiply_bytes(void* const* operands) { run_product(Bytes::per_word, operands); }

}  // namespace cuda_stand_in
