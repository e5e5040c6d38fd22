#pragma once

#include "quantized/reduced_routines.h"
#include "quantized/word_arithmetic.h"

namespace mi::kernels {

// Bytes and 32-bit integers under the same `AllLanes` or `FirstLanes` as floats.

template <class Isa>
MI_INLINE Ints<Isa> load_bytes(const uint8_t* p, AllLanes<Isa> /*lanes*/) {
  return Isa::load_bytes(p);
}

template <class Isa>
MI_INLINE Ints<Isa> load_bytes(const uint8_t* p, FirstLanes<Isa> lanes) {
  uint8_t bytes[Isa::lanes] = {};
  std::memcpy(bytes, p, lanes.count);
  return Isa::load_bytes(bytes);
}

template <class Isa>
MI_INLINE void store_bytes(uint8_t* p, Bits<Isa> v, AllLanes<Isa> /*lanes*/) {
  Isa::store_bytes(p, v);
}

template <class Isa>
MI_INLINE void store_bytes(uint8_t* p, Bits<Isa> v, FirstLanes<Isa> lanes) {
  uint8_t bytes[Isa::lanes];
  Isa::store_bytes(bytes, v);
  std::memcpy(p, bytes, lanes.count);
}

template <class Isa>
concept saturates = requires {
  Isa::saturated;
};

/// Unsigned, so that sums may wrap on the way to a result that fits.
template <class Isa, class Lanes>
MI_INLINE Bits<Isa> load_integers(const void* p, Lanes lanes) {
  return as<Bits<Isa>>(lanes.load(static_cast<const float*>(p)));
}

/// The numbers that a `Quantization` can hold, counted in steps of its scale from zero.
template <class Isa>
struct Steps {
  using V = Vec<Isa>;
  /// Adding this pushes the fraction out of the mantissa, whose low bits then hold the integer.
  static constexpr float rounder = 0x1.8p23F;

  MI_INLINE explicit Steps(Quantization how)
      : zero_point(how.zero_point),
        lowest(splat<Isa>(static_cast<float>(-how.zero_point))),
        highest(splat<Isa>(static_cast<float>(255 - how.zero_point))) {}

  /// Only those from the nearest to `low` to the nearest to `high`, which are real numbers.
  MI_INLINE Steps(Quantization how, float low, float high) : Steps(how) {
    const V least = clamped(splat<Isa>(low / how.scale));
    highest = clamped(splat<Isa>(high / how.scale));
    lowest = least;
  }

  MI_INLINE V clamped(V steps) const { return Isa::min(Isa::max(steps, lowest), highest); }
  MI_INLINE static V whole(V clamped) {
    if constexpr (requires { Isa::round(clamped); }) return Isa::round(clamped);
    return (clamped + rounder) - rounder;
  }
  MI_INLINE Bits<Isa> byte_of(V clamped) const {
    return as<Bits<Isa>>(clamped + rounder) + (zero_point - std::bit_cast<uint32_t>(rounder));
  }
  MI_INLINE Bits<Isa> to_bytes(V steps) const { return byte_of(clamped(steps)); }

  int32_t zero_point;
  V lowest;
  V highest;
};

template <class Isa>
[[gnu::flatten]] void quantize(Quantization how, const float* x, uint8_t* y, int64_t count) {
  const Steps<Isa> steps(how);
  for_each_vector<Isa>(count, [&](int64_t i, auto lanes) {
    store_bytes(y + i, steps.to_bytes(lanes.load(x + i) / how.scale), lanes);
  });
}

template <class Isa>
[[gnu::flatten]] void dequantize(Quantization how, const uint8_t* x, float* y, int64_t count) {
  for_each_vector<Isa>(count, [&](int64_t i, auto lanes) {
    lanes.store(y + i, to_floats<Isa>(load_bytes(x + i, lanes) - how.zero_point) * how.scale);
  });
}

/// `encode(destination, vector)` stores a vector's worth of elements, `per_word` to a word.
template <class Isa, int per_word, class Encode>
MI_INLINE void encode_rows(Encoding rows, const Encode& encode) {
  if (rows.columns % per_word == 0) rows = {rows.x, 1, rows.rows * rows.columns, rows.words};
  const int64_t row_words = (rows.columns + per_word - 1) / per_word;
  for (int64_t row = 0; row < rows.rows; ++row, rows.x += rows.columns, rows.words += row_words) {
    for_each_vector<Isa>(rows.columns, [&](int64_t i, auto lanes) {
      float* const words = rows.words + static_cast<uint64_t>(i) / per_word;
      if (lanes.has(Isa::lanes - 1)) return encode(words, lanes.load(rows.x + i));
      float last[Isa::lanes / per_word];
      encode(last, lanes.load(rows.x + i));
      MI_UNROLL
      for (int word = 0; word < Isa::lanes / per_word; ++word) {
        if (lanes.has(word * per_word)) std::memcpy(words + word, last + word, sizeof(float));
      }
    });
  }
}

template <class Isa>
[[gnu::flatten]] void quantize_rows(Quantization how, const Encoding& rows) {
  const Steps<Isa> steps(how);
  encode_rows<Isa, 4>(rows, [&](float* words, Vec<Isa> x) {
    Isa::store_bytes(words, steps.to_bytes(x / how.scale));
  });
}

/// To nearest, with ties to even, in the upper half of each lane.
template <class Isa>
MI_INLINE Bits<Isa> nearest_bf16(Vec<Isa> x) {
  const auto bits = as<Bits<Isa>>(x);
  // NOLINTNEXTLINE(misc-redundant-expression): x != x finds NaN
  return x != x ? Bits<Isa>{} + 0x7fc00000U : bits + 0x7fffU + (bits >> 16 & 1U);
}

template <class Isa>
[[gnu::flatten]] void round_to_bf16(const Encoding& rows) {
  encode_rows<Isa, 2>(
      rows, [](float* words, Vec<Isa> x) { Isa::store_halves(words, nearest_bf16<Isa>(x) >> 16); });
}

template <class Isa>
[[gnu::flatten]] void round_like_bf16(const float* x, float* y, int64_t count) {
  for_each_vector<Isa>(count, [&](int64_t i, auto lanes) {
    lanes.store(y + i, as<Vec<Isa>>(nearest_bf16<Isa>(lanes.load(x + i)) & 0xffff0000U));
  });
}

template <class Isa>
[[gnu::flatten]] Range range(const float* x, int64_t count) {
  using V = Vec<Isa>;
  V low{};
  V high{};
  Bits<Isa> unusual{};
  for_each_vector<Isa>(count, [&](int64_t i, auto lanes) {
    const V v = loaded_once(lanes.load(x + i));
    low = Isa::min(v, low);
    high = Isa::max(v, high);
    unusual |= as<Bits<Isa>>(v - v);  // NOLINT(misc-redundant-expression): NaN unless v is finite
  });
  // Zero or NaN.
  const float flaw = fold_lanes<Isa>(as<V>(unusual), [](V a, V b) { return a + b; });
  return {fold_lanes<Isa>(low, [](V a, V b) { return Isa::min(a, b); }) + flaw,
          fold_lanes<Isa>(high, [](V a, V b) { return Isa::max(a, b); }) + flaw};
}

}  // namespace mi::kernels
