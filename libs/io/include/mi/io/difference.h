#pragma once

#include <optional>
#include <string>

#include "mi/core/tensor.h"

namespace mi {

/// A float matches if `|actual - expected| <= absolute + relative * |expected|`. NaN matches NaN,
/// and an infinity only itself. For integers, only `absolute` counts.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
  /// Whether numbers of different types can match.
  bool any_numeric_type = false;
  /// If given, `absolute` is at most this share of the largest finite element that is expected, so
  /// that it does not swallow a tensor of small values whole.
  std::optional<double> share_of_largest;
};

/// One line on how two values differ, or nothing if they match. Containers are compared member by
/// member, and the order of a map's keys does not count.
std::optional<std::string> find_difference(const Tensor& actual, const Tensor& expected,
                                           const Tolerance& tolerance);

}  // namespace mi
