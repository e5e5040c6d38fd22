#pragma once

#include <vector>

#include "mi/ops/arithmetic.h"

namespace mi {

/// Quantises floats to uint8 with a scale and a zero point that just cover them and zero. With a
/// NaN among them the scale is NaN.
class DynamicQuantizer {
 public:
  DynamicQuantizer(const kernels::KernelSet& kernels, std::span<const float> reals);

  float scale() const { return scale_; }
  int32_t zero_point() const { return zero_point_; }

  void quantize(std::span<const float> reals, uint8_t* bytes) const;

 private:
  float scale_;
  int32_t zero_point_;
};

/// A matrix of bytes that multiplies floats, which are quantised anew for each product.
class DynamicProduct {
 public:
  /// Takes one of the matrices in `weights`, which is [matrices, depth, width]. Its scales and zero
  /// points are [matrices] or [matrices, width].
  DynamicProduct(const Tensor& weights, const Tensor& scales, const Tensor& zero_points,
                 int64_t matrix);

  /// c += a weights, where the rows of both are dense. All of `a` shares one scale.
  void accumulate(const Arithmetic& math, const float* a, int64_t rows, float* c) const;

 private:
  int64_t depth_;
  int64_t width_;
  /// Less their zero points, and packed as `kernels::IntegerGemm` takes them.
  std::vector<int16_t> columns_;
  std::vector<float> scales_;
};

}  // namespace mi
