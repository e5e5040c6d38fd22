#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "mi/core/convert.h"

namespace mi::testing {

template <class Floats, class Integers, int register_count>
struct Portable {
  using Vec = Floats;
  using Bits = Integers;
  static constexpr int lanes = sizeof(Vec) / sizeof(float);
  static constexpr int registers = register_count;

  /// Rounds once, as the instruction does, because the exponential relies on that.
  static Vec fma(Vec a, Vec b, Vec c) {
    for (int lane = 0; lane < lanes; ++lane) {
      c[lane] = static_cast<float>(static_cast<double>(a[lane]) * b[lane] + c[lane]);
    }
    return c;
  }

  static Vec sqrt(Vec a) {
    for (int lane = 0; lane < lanes; ++lane) {
      a[lane] = std::sqrt(a[lane]);
    }
    return a;
  }

  static Vec min(Vec a, Vec b) { return a < b ? a : b; }
  static Vec max(Vec a, Vec b) { return a > b ? a : b; }

  static unsigned zero_lanes(Bits bits) {
    unsigned zeros = 0;
    for (int lane = 0; lane < lanes; ++lane) {
      zeros |= (bits[lane] == 0 ? 1U : 0U) << lane;
    }
    return zeros;
  }

  static Bits load_halves(const uint16_t* p) {
    Bits bits;
    for (int lane = 0; lane < lanes; ++lane) {
      bits[lane] = p[lane];
    }
    return bits;
  }

  static Vec load_float16(const uint16_t* p) {
    Vec v;
    convert(DataType::float16, p, DataType::float32, &v, lanes);
    return v;
  }

  static Vec load_first(const float* p, int count) {
    Vec v{};
    std::memcpy(&v, p, count * sizeof(float));
    return v;
  }

  static void store_first(float* p, Vec v, int count) { std::memcpy(p, &v, count * sizeof(float)); }
};

using Floats16 = float __attribute__((vector_size(64)));
using Integers16 = uint32_t __attribute__((vector_size(64)));
using Floats8 = float __attribute__((vector_size(32)));
using Integers8 = uint32_t __attribute__((vector_size(32)));

}  // namespace mi::testing
