#include <algorithm>

#include "mi/kernels/for_each_tap.h"
#include "mi/kernels/scalar_formulas.h"
#include "vector_kernels.h"

namespace mi::kernels {
namespace {

void pool_pixel(const Routines& routines, const Pooling& problem, int64_t pixel) {
  const Binary fold = problem.kind == Pooling::Kind::max ? Binary::max : Binary::add;
  float* const y = problem.output + pixel * problem.channels;

  // The taps go to the routine a few at a time; what it has folded so far is the first of the next
  // few.
  std::array<const float*, 16> rows;
  size_t count = 0;
  int64_t taps = 0;
  for_each_tap(problem.window, pixel, [&](int64_t, int64_t source) {
    if (count == rows.size()) {
      routines.fold_rows(fold, rows, y, problem.channels);
      rows[0] = y;
      count = 1;
    }
    rows[count++] = problem.input + source * problem.channels;
    ++taps;
  });
  if (count == 0) {
    std::fill_n(y, problem.channels, identity_of(fold));
  } else {
    routines.fold_rows(fold, std::span(rows).first(count), y, problem.channels);
  }

  if (problem.kind == Pooling::Kind::max) return;
  if (problem.kind != Pooling::Kind::average) taps = taps_with_padding(problem.window, pixel);
  const float scale = 1 / static_cast<float>(taps);
  routines.binary(Binary::multiply, {y}, {&scale, true}, y, problem.channels);
}

}  // namespace

void VectorKernels::pool(const Pooling& problem, const Resources& resources) const {
  const int64_t pixels = problem.batch * problem.window.output_pixels();
  resources.pool.for_ranges(pixels, problem.channels * problem.window.taps(),
                            [&](int64_t begin, int64_t end) {
                              for (int64_t pixel = begin; pixel < end; ++pixel) {
                                pool_pixel(routines_, problem, pixel);
                              }
                            });
}

}  // namespace mi::kernels
