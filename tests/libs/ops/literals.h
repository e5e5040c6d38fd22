// Short ways to write the tensors of operator tests.
#pragma once

#include <iterator>
#include <limits>

#include "support/operator_case.h"

namespace mi::testing::literals {

inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float inf = std::numeric_limits<float>::infinity();
inline constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
inline constexpr int64_t highest = std::numeric_limits<int64_t>::max();

// Tensors of one axis.

inline Tensor list(std::initializer_list<int64_t> values) {
  return int64s({std::ssize(values)}, values);
}

inline Tensor reals(std::initializer_list<float> values) {
  return floats({std::ssize(values)}, values);
}

inline Tensor typed(DataType dtype, std::initializer_list<double> values) {
  return numbers(dtype, {std::ssize(values)}, values);
}

inline Tensor truths(std::initializer_list<double> values) {
  return typed(DataType::boolean, values);
}

/// Expects a node with one output to give `output`.
inline void expect(const char* op, const std::vector<Tensor>& inputs, const Tensor& output,
                   const Attributes& attributes = {}) {
  expect_outputs({op, attributes, inputs, {output}});
}

inline void expect_invalid(const char* op, const std::vector<Tensor>& inputs, const char* text,
                           const Attributes& attributes = {}) {
  expect_refusal({op, attributes, inputs}, ErrorCode::invalid, text);
}

}  // namespace mi::testing::literals
