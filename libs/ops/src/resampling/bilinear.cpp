#include "resampling/bilinear.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "mi/core/vectorized.h"

namespace mi {

bool BilinearPoints::suit(std::span<const int64_t> image) {
  return image.size() == 2 && image[0] > 1 && image[1] > 1 &&
         image[0] * image[1] <= std::numeric_limits<int32_t>::max();
}

BilinearPoints::BilinearPoints(const Arithmetic& math, std::span<const int64_t> image,
                               int64_t count, const double* y, const double* x, const float* gains)
    : width_(image[1]),
      count_(count / 4 * 4),
      corners_(math.scratch<int32_t>(count)),
      weights_(math.scratch<float>(4 * count)) {
  const auto last_row = static_cast<double>(image[0] - 1);
  const auto last_column = static_cast<double>(image[1] - 1);
  const auto width = static_cast<int32_t>(width_);
  vectorized_for(count_, [=, corners = corners_, weights = weights_](int64_t i) {
    const bool is_inside = (y[i] >= 0) & (y[i] < last_row) & (x[i] >= 0) & (x[i] < last_column);
    const auto row = static_cast<int32_t>(blend(is_inside, y[i], 0));
    const auto column = static_cast<int32_t>(blend(is_inside, x[i], 0));
    corners[i] = blend(is_inside, row * width + column, -1);
    const auto upper = static_cast<float>(row + 1 - y[i]) * gains[i];
    const auto lower = static_cast<float>(y[i] - row) * gains[i];
    const auto left = static_cast<float>(column + 1 - x[i]);
    const auto right = static_cast<float>(x[i] - column);
    weights[4 * i] = upper * left;
    weights[4 * i + 1] = upper * right;
    weights[4 * i + 2] = lower * left;
    weights[4 * i + 3] = lower * right;
  });
}

void BilinearPoints::sample(const float* plane, float* samples) const {
  using Four [[gnu::vector_size(16)]] = float;
  using Pairs [[gnu::vector_size(16)]] = uint64_t;
  const auto terms_of = [plane, below = plane + width_, corners = corners_,
                         all_weights = weights_](int64_t point) {
    const int64_t corner = std::max(corners[point], 0);
    uint64_t upper = 0;
    uint64_t lower = 0;
    Four weights;
    std::memcpy(&upper, plane + corner, sizeof upper);
    std::memcpy(&lower, below + corner, sizeof lower);
    std::memcpy(&weights, all_weights + 4 * point, sizeof weights);
    return reinterpret_cast<Four>(Pairs{upper, lower}) * weights;
  };
  const auto add_neighbours = [](Four a, Four b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  };
  for (int64_t point = 0, end = count_; point < end; point += 4) {
    const Four sums = add_neighbours(add_neighbours(terms_of(point), terms_of(point + 1)),
                                     add_neighbours(terms_of(point + 2), terms_of(point + 3)));
    std::memcpy(samples + point, &sums, sizeof sums);
  }
}

}  // namespace mi
