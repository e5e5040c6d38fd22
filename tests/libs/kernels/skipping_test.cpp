#include <cmath>

#include "gemm/product.h"
#include "guarded_floats.h"
#include "tested_kernels.h"

namespace mi::testing {
namespace {

using namespace kernels;

/// Seven rows in turn are zero in the same nine tenths of the columns, as after a ReLU. Some tiles
/// are all zeros and some have none.
void thin_out(std::span<float> values, int64_t columns) {
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t row = i / columns;
    const bool is_kept = (i % columns * 37 + row / 7 * 11) % 41 < 4 && row / 14 != 2;
    if (!is_kept && row != 70) values[i] = 0;
  }
}

struct SparseProduct {
  SparseProduct(int64_t m, int64_t n, int64_t k)
      : m(m), n(n), k(k), a(m * k, 2), b(packed_size(k, n), 3), bias(n, 4) {
    thin_out(a.values(), k);
  }

  /// Some of the rows, onto what `c` holds.
  Gemm rows(int64_t first, int64_t count, const GuardedFloats& c) const {
    float* const corner = c.data() + first * n;
    return {.m = count,
            .n = n,
            .k = k,
            .a = {a.data() + first * k, k},
            .b = {b.data(), 0, Layout::panels},
            .c = corner,
            .c_stride = n,
            .epilogue = {bias.data(), corner, {Unary::Kind::relu}}};
  }

  int64_t m, n, k;
  GuardedFloats a, b, bias;
};

TEST(SavingBySkipping, IsLargeForASparseMatrixAndNothingForADenseOne) {
  const auto saving = [](const GuardedFloats& a) {
    return saving_by_skipping(portable_routines(8).tiles, Rows::of_matrix(a.data(), 60, 64, 64), 60,
                              256);
  };
  EXPECT_GT(saving(SparseProduct(60, 64, 64).a), 0.5);
  EXPECT_EQ(saving(GuardedFloats(60 * 64)), 0);
}

class Skipping : public KernelTest {};

MI_ON_EVERY_KERNEL_SET(Skipping);

TEST_P(Skipping, ChangesNoBitOfAProduct) {
  for (const auto [m, n, k] : {std::array<int64_t, 3>{345, 48, 32},
                               {25, 481, 44},
                               {77, 100, 260},
                               {29, 290, 600},
                               {530, 96, 300},
                               {49, 64, 2100}}) {
    const SparseProduct product(m, n, k);
    const GuardedFloats expected(m * n);
    const GuardedFloats in_parts(m * n);
    const GuardedFloats alone(m * n);
    const GuardedFloats shared(m * n);
    reference_kernels().gemm(product.rows(0, m, expected), serial_);
    constexpr int64_t too_few_to_skip = 12;
    for (int64_t row = 0; row < m; row += too_few_to_skip) {
      tested().gemm(product.rows(row, std::min(too_few_to_skip, m - row), in_parts), serial_);
    }
    tested().gemm(product.rows(0, m, alone), serial_);
    tested().gemm(product.rows(0, m, shared), threaded_);
    EXPECT_TRUE(alone.matches(expected, 3e-5)) << m;
    EXPECT_TRUE(alone.matches(in_parts, 0)) << m;
    EXPECT_TRUE(shared.matches(alone, 0)) << m;
  }
}

TEST_P(Skipping, KeepsZeroTimesAnInfiniteWeight) {
  constexpr int64_t m = 60;
  constexpr int64_t n = 160;
  constexpr int64_t k = 604;
  for (const auto [row, column] : {std::array<int64_t, 2>{0, 0}, {301, 70}, {k - 1, n - 1}}) {
    const SparseProduct product(m, n, k);
    product.b.data()[(column / panel_width * k + row) * panel_width + column % panel_width] =
        INFINITY;
    const GuardedFloats expected(m * n);
    const GuardedFloats actual(m * n);
    reference_kernels().gemm(product.rows(0, m, expected), serial_);
    tested().gemm(product.rows(0, m, actual), threaded_);
    EXPECT_TRUE(std::isnan(actual.data()[30 * n + column]));
    EXPECT_TRUE(actual.matches(expected, 3e-5));
  }
}

TEST_P(Skipping, ConvolvesASparseImage) {
  for (const auto [size, stride, inputs, outputs, groups] :
       {std::array<int64_t, 5>{7, 1, 96, 80, 1}, {13, 2, 12, 128, 1}, {12, 2, 72, 144, 2}}) {
    const WindowAxis axis{size, (size - 1) / stride + 1, 3, stride, 1, 1, 1};
    const Window window{{WindowAxis(), axis, axis}};
    const Filter filter{inputs, outputs, groups, 9};
    const GuardedFloats x(window.input_pixels() * inputs, 2);
    thin_out(x.values(), inputs);
    const GuardedFloats weights(packed_size(filter), 3);
    const auto into = [&](const GuardedFloats& y) {
      return Convolution{1, window, filter, x.data(), weights.data(), y.data()};
    };
    const GuardedFloats expected(window.output_pixels() * outputs);
    const GuardedFloats alone(window.output_pixels() * outputs);
    const GuardedFloats shared(window.output_pixels() * outputs);
    reference_kernels().convolve(into(expected), serial_);
    tested().convolve(into(alone), serial_);
    tested().convolve(into(shared), threaded_);
    EXPECT_TRUE(alone.matches(expected, 3e-5)) << size;
    EXPECT_TRUE(shared.matches(alone, 0)) << size;
  }
}

}  // namespace
}  // namespace mi::testing
