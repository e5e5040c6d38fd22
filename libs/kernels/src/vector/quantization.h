#pragma once

#include "reduced_routines.h"
#include "vector/word_arithmetic.h"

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

  MI_INLINE V clamped(V steps) const { return Isa::min(Isa::max(steps, lowest), highest); }
  MI_INLINE V nearest(V steps) const { return (clamped(steps) + rounder) - rounder; }
  MI_INLINE Bits<Isa> to_bytes(V steps) const {
    return as<Bits<Isa>>(clamped(steps) + rounder) + static_cast<uint32_t>(zero_point);
  }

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
  Vec<Isa> low{};
  Vec<Isa> high{};
  Bits<Isa> unusual{};
  for_each_vector<Isa>(count, [&](int64_t i, auto lanes) {
    const Vec<Isa> v = lanes.load(x + i);
    low = Isa::min(v, low);
    high = Isa::max(v, high);
    unusual |= as<Bits<Isa>>(v - v);  // NOLINT(misc-redundant-expression): NaN unless v is finite
  });
  Range result{0, 0};
  uint32_t any_unusual = 0;
  for (int lane = 0; lane < Isa::lanes; ++lane) {
    result.low = low[lane] < result.low ? low[lane] : result.low;
    result.high = high[lane] > result.high ? high[lane] : result.high;
    any_unusual |= unusual[lane];
  }
  return any_unusual == 0 ? result : Range{__builtin_nanf(""), __builtin_nanf("")};
}

/// Turns integer sums into a layer's outputs. Most layers only scale them, and take a loop that has
/// no tests for the rest.
template <class Isa, bool only_scales, bool gives_bytes>
[[gnu::flatten, gnu::noinline]] void rescale_rows(const Rescaling& described) {
  using V = Vec<Isa>;
  const Rescaling r = described;  // A copy, which the stores cannot alias.
  const Quantization rounding = r.rounding != nullptr ? *r.rounding : Quantization();
  const Steps<Isa> rounding_steps(rounding);
  const float per_rounding_step = 1 / rounding.scale;
  const float per_output_step = 1 / r.output.quantization.scale;
  Steps<Isa> output_steps(r.output.quantization);
  const Steps<Isa> whole_range = output_steps;
  output_steps.lowest = whole_range.clamped(splat<Isa>(r.low * per_output_step));
  output_steps.highest = whole_range.clamped(splat<Isa>(r.high * per_output_step));

  // Down the columns, so that what belongs to them stays in registers.
  for_each_vector<Isa>(r.columns, [&](int64_t column, auto lanes) {
    const V bias = lanes.load(r.bias + column);
    V scale{};
    Bits<Isa> offset{};
    const auto take_input = [&](Quantization input) {
      scale = lanes.load(r.weights.scales + column) * input.scale;
      offset = load_integers<Isa>(r.weights.sums + column, lanes) *
               static_cast<uint32_t>(input.zero_point - r.byte_offset);
    };
    take_input(r.inputs[0]);
    for (int64_t row = 0; row < r.rows; ++row) {
      if (r.input_step != 0) take_input(r.inputs[row]);
      Bits<Isa> sum = load_integers<Isa>(r.sums + row * r.sums_stride + column, lanes) - offset;
      if (!only_scales && r.row_sums != nullptr) {
        sum -= load_integers<Isa>(r.weights.zero_points + column, lanes) *
               static_cast<uint32_t>(r.row_sums[row]);
      }
      V y = Isa::fma(to_floats<Isa>(as<Ints<Isa>>(sum)), scale, bias);
      if constexpr (!only_scales) {
        const int64_t at = row * r.residual_stride + column;
        if (r.rounding != nullptr)
          y = rounding_steps.nearest(y * per_rounding_step) * rounding.scale;
        if (r.residual.floats != nullptr) y += lanes.load(r.residual.floats + at);
        if (r.residual.bytes != nullptr) {
          const auto [step, zero_point] = r.residual.quantization;
          y += step * to_floats<Isa>(load_bytes(r.residual.bytes + at, lanes) - zero_point);
        }
      }
      const int64_t at = row * r.output_stride + column;
      if constexpr (gives_bytes) {
        store_bytes(r.output.bytes + at, output_steps.to_bytes(y * per_output_step), lanes);
      } else {
        lanes.store(r.output.floats + at, clamp<Isa>(y, r.low, r.high));
      }
    }
  });
}

template <class Isa>
void rescale(const Rescaling& r) {
  const bool only_scales = r.row_sums == nullptr && r.rounding == nullptr &&
                           r.residual.floats == nullptr && r.residual.bytes == nullptr;
  if (r.output.bytes != nullptr) {
    return only_scales ? rescale_rows<Isa, true, true>(r) : rescale_rows<Isa, false, true>(r);
  }
  return only_scales ? rescale_rows<Isa, true, false>(r) : rescale_rows<Isa, false, false>(r);
}

}  // namespace mi::kernels
