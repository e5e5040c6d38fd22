#pragma once

#include <algorithm>

#include "mi/core/arithmetic.h"

namespace mi::kernels {

/// The size that cuts `total` into equal parts of at most about `largest`, a multiple of `unit`.
inline int64_t even_part(int64_t total, int64_t largest, int64_t unit = 1) {
  const int64_t units = ceil_div(total, unit);
  if (total <= largest) return units * unit;
  return ceil_div(units, ceil_div(units, std::max<int64_t>(largest / unit, 1))) * unit;
}

/// As few parts of at most `largest` as cover a positive `total`. They differ by at most one, the
/// larger first, so that none is left too small to be fast.
class EvenParts {
 public:
  EvenParts(int64_t total, int64_t largest)
      : count_((total + largest - 1) / largest), size_(total / count_), larger_(total % count_) {}

  int64_t count() const { return count_; }
  int64_t total() const { return count_ * size_ + larger_; }
  int64_t size(int64_t part) const { return size_ + (part < larger_ ? 1 : 0); }
  int64_t first(int64_t part) const { return part * size_ + std::min(part, larger_); }
  int64_t part_with(int64_t item) const {
    return item < first(larger_) ? item / (size_ + 1) : (item - larger_) / size_;
  }
  /// How many parts from this one on have its size.
  int64_t same_size_from(int64_t part) const { return (part < larger_ ? larger_ : count_) - part; }

 private:
  int64_t count_;
  int64_t size_;
  int64_t larger_;
};

}  // namespace mi::kernels
