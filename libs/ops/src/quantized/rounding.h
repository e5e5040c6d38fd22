#pragma once

#include <span>

#include "mi/core/data_type.h"
#include "mi/core/vectorized.h"

namespace mi {

inline bool is_signed(DataType dtype) {
  return info_of(dtype).family == TypeFamily::signed_integer;
}

/// The values of an integer type of at most 16 bits.
struct IntegerRange {
  explicit IntegerRange(DataType dtype) {
    const auto count = static_cast<float>(1 << info_of(dtype).bits);
    lowest = is_signed(dtype) ? -count / 2 : 0;
    highest = lowest + count - 1;
  }

  /// round(value) + zero_point, with ties to even, saturated. NaN gives the lowest value.
  int32_t quantize(float value, float zero_point) const {
    // Adding this pushes the fraction out of the mantissa. Unlike nearbyint, it vectorises on every
    // CPU. A value too large for it to work stays too large, and saturates.
    constexpr float rounder = 0x1.8p23F;
    const float rounded = (value + rounder) - rounder + zero_point;
    const float raised = rounded > lowest ? rounded : lowest;
    return static_cast<int32_t>(raised < highest ? raised : highest);
  }

  float lowest;
  float highest;
};

/// bytes = range.quantize(reals / scale, zero_point)
inline void quantize_to_bytes(std::span<const float> reals, float scale, float zero_point,
                              IntegerRange range, uint8_t* bytes) {
  vectorized_for(std::ssize(reals),
                 [=](int64_t i) { bytes[i] = range.quantize(reals[i] / scale, zero_point); });
}

}  // namespace mi
