#pragma once

#include <span>

#include "mi/ops/operator.h"

namespace mi {

// Scales and zero points are worked with as floats, which hold every zero point exactly.

/// Converts the elements of a numeric tensor from `first` on, as many as `floats` holds.
void to_floats(const Tensor& tensor, int64_t first, std::span<float> floats);

/// Refuses an input that is there and has neither one element nor `count`.
Status check_parameter(const Inference& node, size_t slot, std::string_view name,
                       const Dim& count = 1);

/// Refuses an input that is there and has not `count` elements.
Status check_count(const Inference& node, size_t slot, std::string_view name, const Dim& count);

Status check_numeric_inputs(const Inference& node);

/// Refuses a width that `field_at` cannot read.
Status check_field_bits(int64_t bits);

/// An element of a parameter that has one for each `index`, one for all, or none, which means zero.
float parameter_value(const Tensor& parameter, int64_t index = 0);

/// One of the fields of `bits` bits that fill each byte from its low end.
inline int field_at(const uint8_t* bytes, int64_t index, int bits) {
  return (bytes[index * bits / 8] >> (index * bits % 8)) & ((1 << bits) - 1);
}

}  // namespace mi
