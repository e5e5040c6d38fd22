#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <limits>
#include <ostream>

#include "mi/core/tensor.h"

namespace mi::testing {

constexpr float infinity = std::numeric_limits<float>::infinity();

Tensor floats(const Shape& shape, std::initializer_list<float> values);
Tensor int64s(const Shape& shape, std::initializer_list<int64_t> values);
Tensor strings(const Shape& shape, std::initializer_list<const char*> values);

/// A tensor of any numeric type.
Tensor numbers(DataType dtype, const Shape& shape, std::initializer_list<double> values);

/// 0, 1, 2, ... in float32.
Tensor counting(const Shape& shape);

/// Uniform in [-1, 1), and the same for the same seed.
Tensor random_floats(const Shape& shape, unsigned seed = 1);

/// The same type and shape, and each floating element within `tolerance * (1 + |expected|)`. NaN
/// matches NaN, and other types must be equal.
::testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected,
                                    double tolerance = 1e-5);

}  // namespace mi::testing
