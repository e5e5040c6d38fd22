#include "elementwise/transposition.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "mi/core/vectorized.h"

namespace mi::kernels {
namespace {

/// Between the planes of a picture and its pixels. The compiler makes shuffles of these loops.
template <class Element, int channels>
bool transpose_picture(const Transposition& problem) {
  const auto* x = reinterpret_cast<const Element*>(problem.x);
  auto* y = reinterpret_cast<Element*>(problem.y);
  if (problem.rows == channels && problem.y_stride == channels) {
    vectorized_for(problem.columns, [=, plane = problem.x_stride](int64_t pixel) {
#pragma GCC unroll 4
      for (int channel = 0; channel < channels; ++channel) {
        y[pixel * channels + channel] = x[channel * plane + pixel];
      }
    });
    return true;
  }
  if (problem.columns == channels && problem.x_stride == channels) {
    vectorized_for(problem.rows, [=, plane = problem.y_stride](int64_t pixel) {
#pragma GCC unroll 4
      for (int channel = 0; channel < channels; ++channel) {
        y[channel * plane + pixel] = x[pixel * channels + channel];
      }
    });
    return true;
  }
  return false;
}

template <class Element>
bool transpose_any_picture(const Transposition& problem) {
  return transpose_picture<Element, 2>(problem) || transpose_picture<Element, 3>(problem) ||
         transpose_picture<Element, 4>(problem);
}

/// The lanes of `a` and `b` in turn, from `first` on.
template <int first, class Vector, int... lane>
Vector zip(Vector a, Vector b, std::integer_sequence<int, lane...>) {
  return __builtin_shufflevector(a, b, (first + lane / 2 + lane % 2 * sizeof...(lane))...);
}

/// Each round zips the upper half of the rows with the lower half.
template <class Element>
void transpose_small_square(const Element* x, int64_t x_stride, Element* y, int64_t y_stride) {
  using Vector [[gnu::vector_size(16)]] = Element;
  constexpr int side = 16 / sizeof(Element);
  constexpr auto lanes = std::make_integer_sequence<int, side>();
  Vector rows[side];
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) {
    std::memcpy(&rows[i], x + i * x_stride, sizeof(Vector));
  }
#pragma GCC unroll 4
  for (int done = 1; done < side; done *= 2) {
    Vector zipped[side];
#pragma GCC unroll 8
    for (int i = 0; i < side; i += 2) {
      zipped[i] = zip<0>(rows[i / 2], rows[(i + side) / 2], lanes);
      zipped[i + 1] = zip<side / 2>(rows[i / 2], rows[(i + side) / 2], lanes);
    }
    std::copy_n(zipped, side, rows);
  }
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) {
    std::memcpy(y + i * y_stride, &rows[i], sizeof(Vector));
  }
}

/// The last square of a row or column overlaps the one before it.
template <class Element>
bool transpose_in_squares(Transposition problem) {
  constexpr int64_t side = 16 / sizeof(Element);
  if (std::min(problem.rows, problem.columns) < side) return false;
  const auto* x = reinterpret_cast<const Element*>(problem.x);
  auto* y = reinterpret_cast<Element*>(problem.y);
  for (int64_t j = 0; j < problem.columns; j += side) {
    const int64_t column = std::min(j, problem.columns - side);
    for (int64_t i = 0; i < problem.rows; i += side) {
      const int64_t row = std::min(i, problem.rows - side);
      transpose_small_square(x + row * problem.x_stride + column, problem.x_stride,
                             y + column * problem.y_stride + row, problem.y_stride);
    }
  }
  return true;
}

bool transpose_floats(const Transposition& problem, const KernelSet& kernels) {
  // Anything narrower would leave most of a wide vector empty.
  constexpr int64_t least_side = 8;
  if (std::min(problem.rows, problem.columns) < least_side)
    return transpose_in_squares<uint32_t>(problem);
  // The kernel walks along the rows of x. If those of y lie further apart, it gets a few at a time.
  const int64_t width = problem.y_stride > problem.x_stride ? panel_width : problem.columns;
  for (int64_t column = 0; column < problem.columns; column += width) {
    kernels.transpose(problem.rows, std::min(width, problem.columns - column),
                      reinterpret_cast<const float*>(problem.x) + column, problem.x_stride,
                      reinterpret_cast<float*>(problem.y) + column * problem.y_stride,
                      problem.y_stride);
  }
  return true;
}

}  // namespace

bool transpose_in_vectors(const Transposition& problem, const KernelSet& kernels) {
  switch (problem.element_size) {
    case 1:
      return transpose_any_picture<uint8_t>(problem) || transpose_in_squares<uint8_t>(problem);
    case 2: return transpose_in_squares<uint16_t>(problem);
    case 4: return transpose_any_picture<uint32_t>(problem) || transpose_floats(problem, kernels);
    case 8: return transpose_in_squares<uint64_t>(problem);
    default: return false;
  }
}

}  // namespace mi::kernels
