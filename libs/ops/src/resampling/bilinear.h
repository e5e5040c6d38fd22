#pragma once

#include <span>

#include "mi/ops/arithmetic.h"

namespace mi {

/// Linear interpolation at those points of a flat float32 image whose four pixels are inside it.
class BilinearPoints {
 public:
  static bool suit(std::span<const int64_t> image);

  /// `y` and `x` are in pixels. Memory comes from `math`'s scratch.
  BilinearPoints(const Arithmetic& math, std::span<const int64_t> image, int64_t count,
                 const double* y, const double* x, const float* gains);

  bool serves(int64_t point) const { return point < count_ && corners_[point] >= 0; }

  /// Writes a sample for each point that it serves, and perhaps any number for the others.
  void sample(const float* plane, float* samples) const;

 private:
  int64_t width_;
  /// A multiple of four.
  int64_t count_;
  /// The upper left pixel of each point, or -1.
  int32_t* corners_;
  /// Four for each point, in the order of its pixels.
  float* weights_;
};

}  // namespace mi
