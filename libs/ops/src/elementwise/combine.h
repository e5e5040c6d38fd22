// The six functions of `kernels::Binary`, for every type that arithmetic is done in.
#pragma once

#include <cmath>
#include <type_traits>

#include "mi/core/vectorized.h"
#include "mi/kernels/kernel_set.h"
#include "mi/ops/call.h"

namespace mi {

/// For `Operator::types`. Every other number widens to one of these.
inline constexpr std::string_view arithmetic_types = "T: float32 float64 int32 int64 uint64";

/// Calls `body` with a zero of the one of `arithmetic_types` that `dtype` is.
template <class Body>
void with_arithmetic_type(DataType dtype, const Body& body) {
  switch (dtype) {
    case DataType::float32: return body(float{});
    case DataType::float64: return body(double{});
    case DataType::int32: return body(int32_t{});
    case DataType::int64: return body(int64_t{});
    default: return body(uint64_t{});
  }
}

/// Masks and pictures also stay bytes where each result is made of a few elements.
inline constexpr std::string_view elementwise_types = "T: float32 float64 uint8 int32 int64 uint64";

/// `with_arithmetic_type` for `elementwise_types`.
template <class Body>
void with_elementwise_type(DataType dtype, const Body& body) {
  dtype == DataType::uint8 ? body(uint8_t{}) : with_arithmetic_type(dtype, body);
}

/// A numeric tensor in one of `arithmetic_types`: itself, or a copy in scratch memory.
Tensor widened(Call& call, const Tensor& tensor);

/// The lowest integer over -1 wraps around.
template <class T>
T quotient(T a, T b) {
  if constexpr (std::is_same_v<T, int32_t>) {
    // Doubles divide them exactly enough, and in vectors.
    const bool negates = b == -1;
    const auto result =
        static_cast<uint32_t>(static_cast<T>(a / static_cast<double>(blend(negates, 1, b))));
    return static_cast<T>(blend(negates, -result, result));
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return static_cast<T>(static_cast<float>(a) / static_cast<float>(b));
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return b == -1 ? static_cast<T>(-static_cast<uint64_t>(a)) : a / b;
  } else {
    return a / b;
  }
}

/// Integers wrap around, and the minimum and maximum pass NaN on. An integer divisor is not zero.
template <kernels::Binary function, class T>
T combined(T a, T b) {
  using enum kernels::Binary;
  using Wrapping = std::conditional_t<std::is_integral_v<T>, BitsOf<T>, T>;
  const auto left = static_cast<Wrapping>(a);
  const auto right = static_cast<Wrapping>(b);
  switch (function) {
    case add: return static_cast<T>(left + right);
    case subtract: return static_cast<T>(left - right);
    case multiply: return static_cast<T>(left * right);
    case divide: return quotient(a, b);
    case min:
      return blend((a < b) | (a != a), a, b);  // NOLINT(misc-redundant-expression): finds NaN
    default: return blend((a > b) | (a != a), a, b);  // NOLINT(misc-redundant-expression)
  }
}

template <class T>
T negated(T x) {
  return std::is_integral_v<T> ? combined<kernels::Binary::subtract>(T{}, x) : -x;
}

template <class T>
T magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(x);
  return x < T{} ? negated(x) : x;
}

/// One function on contiguous elements of one of `elementwise_types`, on the calling thread.
struct Combiner {
  /// `y` may be `a` or `b`.
  void combine(const void* a, const void* b, void* y, int64_t count) const;
  /// Combines each of `updates`, in order, into the element of `y` at its position.
  void combine_at(std::span<const int64_t> positions, const void* updates, void* y) const;
  /// Folds a row into the one element at `y`. An empty row gives the function's identity.
  void fold(const void* x, int64_t count, void* y) const;

  const kernels::KernelSet& kernels;
  kernels::Binary function;
  DataType dtype;
};

/// `y = function(a, b)` with broadcasting, on the pool.
void combine(Call& call, kernels::Binary function, const Tensor& a, const Tensor& b, Tensor& y);

/// `y = y / count`.
void divide_by(Call& call, int64_t count, Tensor& y);

}  // namespace mi
