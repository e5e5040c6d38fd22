// The instructions of word_arithmetic.h, on portable vectors.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "portable_isa.h"
#include "quantized/word_arithmetic.h"

namespace mi::testing {

using kernels::as;

template <class Base, class SignedInts, class SignedShorts>
struct ReducedPortable : Base {
  using typename Base::Bits;
  using typename Base::Vec;
  using Ints = SignedInts;
  using Shorts = SignedShorts;

  static Ints load_bytes(const uint8_t* p) {
    Ints v;
    for (int lane = 0; lane < Base::lanes; ++lane) {
      v[lane] = p[lane];
    }
    return v;
  }

  static void store_low(void* p, Bits v, size_t size) {
    for (int lane = 0; lane < Base::lanes; ++lane) {
      const uint32_t word = v[lane];
      std::memcpy(static_cast<char*>(p) + lane * size, &word, size);
    }
  }
  static void store_bytes(void* p, Bits v) { store_low(p, v, 1); }
  static void store_halves(void* p, Bits v) { store_low(p, v, 2); }

  /// The least integer stands for what does not fit, as on x86.
  [[gnu::noinline]] static Ints nearest(Vec v) {
    Ints whole;
    for (int lane = 0; lane < Base::lanes; ++lane) {
      whole[lane] =
          std::abs(v[lane]) < 0x1p31F ? static_cast<int32_t>(std::lrint(v[lane])) : INT32_MIN;
    }
    return whole;
  }

  [[gnu::noinline]] static Vec saturated(const Vec (&v)[4], int32_t zero_point) {
    std::array<uint8_t, sizeof(Vec)> bytes{};
    for (int i = 0; i < 4; ++i) {
      const Ints whole = nearest(v[i]);
      for (int lane = 0; lane < Base::lanes; ++lane) {
        bytes[i * Base::lanes + lane] = std::clamp(int64_t{whole[lane]} + zero_point, 0L, 255L);
      }
    }
    return std::bit_cast<Vec>(bytes);
  }

  static Vec dot_bf16(Vec a, Vec b, Vec sum) {
    const auto low = [](Vec words) { return as<Vec>(as<Bits>(words) << 16); };
    const auto high = [](Vec words) { return as<Vec>(as<Bits>(words) >> 16 << 16); };
    return sum + high(a) * high(b) + low(a) * low(b);
  }

  /// Field `i` of each word, with or without its sign.
  template <class Lanes>
  static Ints field(Vec words, int bits, int i) {
    return as<Ints>(as<Lanes>(as<Bits>(words) << (32 - bits * (i + 1))) >> (32 - bits));
  }

  template <class LeftLanes>
  static Vec dot(Vec a, Vec b, Vec sum, int bits) {
    auto total = as<Bits>(sum);
    for (int i = 0; i < 32 / bits; ++i) {
      total += as<Bits>(field<LeftLanes>(a, bits, i) * field<Ints>(b, bits, i));
    }
    return as<Vec>(total);
  }
  static Vec dot_shorts(Vec a, Vec b, Vec sum) { return dot<Ints>(a, b, sum, 16); }
  static Vec dot_bytes(Vec a, Vec b, Vec sum) { return dot<Bits>(a, b, sum, 8); }

  /// Wraps around at 16 bits, as the instructions do.
  static Vec add_pairs_of_bytes(Vec a, Vec b, Vec sums) {
    const auto half = [&](int i) {
      return as<Bits>(field<Ints>(sums, 16, i) +
                      field<Bits>(a, 8, 2 * i) * field<Ints>(b, 8, 2 * i) +
                      field<Bits>(a, 8, 2 * i + 1) * field<Ints>(b, 8, 2 * i + 1));
    };
    return as<Vec>((half(0) & 0xffffU) | half(1) << 16);
  }
  static Vec pairs_of_bytes(Vec a, Vec b, Vec /*replaced*/) {
    return add_pairs_of_bytes(a, b, Vec{});
  }
  static Vec add_widened(Vec sums, Vec total) {
    return as<Vec>(as<Ints>(total) + field<Ints>(sums, 16, 0) + field<Ints>(sums, 16, 1));
  }
};

using Ints16 = int32_t __attribute__((vector_size(64)));
using Shorts32 = int16_t __attribute__((vector_size(64)));
using Ints8 = int32_t __attribute__((vector_size(32)));
using Shorts16 = int16_t __attribute__((vector_size(32)));
using ReducedPortable16 = ReducedPortable<Portable<Floats16, Integers16, 32>, Ints16, Shorts32>;
using ReducedPortable8 = ReducedPortable<Portable<Floats8, Integers8, 16>, Ints8, Shorts16>;

}  // namespace mi::testing
