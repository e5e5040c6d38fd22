#pragma once

#include "mi/ops/operator.h"

namespace mi {

/// The axes that the entries of a Resize's roi, scales and sizes are for.
inline Shape resized_axes(const Attributes& attributes, int rank) {
  const std::span<const int64_t> given = attributes.integers("axes");
  Shape axes;
  for (int64_t i = 0; i < (given.empty() ? rank : std::ssize(given)); ++i) {
    axes.push_back(given.empty() ? i : positive_axis(given[i], rank));
  }
  return axes;
}

}  // namespace mi
