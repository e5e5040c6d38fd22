#include "quantized/dynamic_product.h"

#include <algorithm>

#include "mi/core/vectorized.h"
#include "quantized/centering.h"
#include "quantized/parameters.h"
#include "quantized/rounding.h"

namespace mi {
namespace {

/// A parameter's entry for each of the `width` columns of one matrix.
std::vector<float> for_each_column(const Tensor& parameter, int64_t matrix, int64_t width) {
  if (parameter.rank() == 1) return std::vector<float>(width, parameter_value(parameter, matrix));
  std::vector<float> entries(width);
  to_floats(parameter, matrix * width, entries);
  return entries;
}

}  // namespace

DynamicQuantizer::DynamicQuantizer(const kernels::KernelSet& kernels,
                                   std::span<const float> reals) {
  const auto extreme = [&](kernels::Binary which) {
    return kernels.reduce(which, reals.data(), std::ssize(reals));
  };
  // In this order, std::min and std::max pass a NaN on.
  const float lowest = std::min(extreme(kernels::Binary::min), 0.0F);
  const float highest = std::max(extreme(kernels::Binary::max), 0.0F);
  const IntegerRange range(DataType::uint8);
  scale_ = lowest == highest ? 1 : (highest - lowest) / range.highest;
  zero_point_ = range.quantize(-lowest / scale_, 0);
}

void DynamicQuantizer::quantize(std::span<const float> reals, uint8_t* bytes) const {
  quantize_to_bytes(reals, scale_, static_cast<float>(zero_point_), IntegerRange(DataType::uint8),
                    bytes);
}

DynamicProduct::DynamicProduct(const Tensor& weights, const Tensor& scales,
                               const Tensor& zero_points, int64_t matrix)
    : depth_(weights.dim(1)),
      width_(weights.dim(2)),
      columns_(kernels::packed_lines_size(width_, kernels::padded_depth(depth_))),
      scales_(for_each_column(scales, matrix, width_)) {
  std::vector<int16_t> lines(width_ * kernels::padded_depth(depth_));
  center_lines(weights, {matrix * depth_ * width_, width_, depth_, true},
               for_each_column(zero_points, matrix, width_).data(), lines.data());
  kernels::pack_lines(lines.data(), width_, kernels::padded_depth(depth_), columns_.data());
}

void DynamicProduct::accumulate(const Arithmetic& math, const float* a, int64_t rows,
                                float* c) const {
  const Workspace::Scope scope(math.resources().workspace);
  const std::span<const float> reals(a, rows * depth_);
  const DynamicQuantizer quantizer(math.kernels(), reals);
  auto* const bytes = math.scratch<uint8_t>(rows * depth_);
  quantizer.quantize(reals, bytes);

  const int64_t depth = kernels::padded_depth(depth_);
  auto* const zero_points = math.scratch<float>(rows);
  std::fill_n(zero_points, rows, static_cast<float>(quantizer.zero_point()));
  auto* const lines = math.scratch<int16_t>(rows * depth);
  center_lines(Tensor::view(DataType::uint8, {rows, depth_}, bytes), {0, rows, depth_}, zero_points,
               lines);

  auto* const sums = math.scratch<int32_t>(rows * width_);
  reduced_kernels(math.kernels())
      .run(kernels::IntegerGemm{rows, width_, depth, lines, columns_.data(), sums, width_, true},
           math.resources());
  const float scale = quantizer.scale();
  for (int64_t first = 0; first < rows * width_; first += width_) {
    for (int64_t column = 0; column < width_; ++column) {
      c[first + column] += static_cast<float>(sums[first + column]) * (scale * scales_[column]);
    }
  }
}

}  // namespace mi
