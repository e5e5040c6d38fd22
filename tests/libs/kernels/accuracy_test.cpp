// Large products may be computed by an algorithm whose error is not the textbook one. These are the
// operands on which that could show.
#include <algorithm>
#include <cmath>

#include "guarded_floats.h"
#include "tested_kernels.h"

namespace mi::testing {
namespace {

using namespace kernels;

class ProductAccuracy : public KernelTest {
 protected:
  /// Large enough for pairing and for Strassen's method, and ragged for both.
  static constexpr int64_t size = 355;

  float& a(int64_t row, int64_t k) { return a_.data()[row * size + k]; }
  float& b(int64_t k, int64_t column) { return b_.data()[k * size + column]; }

  template <class Change>
  static void for_each_element(const Change& change) {
    for (int64_t i = 0; i < size * size; ++i) {
      change(i / size, i % size);
    }
  }

  /// Each result within a few roundings of the sum of its own terms' sizes.
  void expect_textbook_accuracy() {
    const GuardedFloats c(size * size);
    const GuardedFloats alone(size * size);
    multiply(c.data(), threaded_);
    multiply(alone.data(), serial_);
    EXPECT_TRUE(alone.matches(c, 0));
    for (int64_t i = 0; i < size * size; ++i) {
      const float* const row = &a(i / size, 0);
      const float* const column = &b(0, i % size);
      double sum = residual_;
      double sizes = residual_;
      for (int64_t k = 0; k < size; ++k) {
        const double term = static_cast<double>(row[k]) * column[k * size];
        sum += term;
        sizes += std::abs(term);
      }
      const float result = c.data()[i];
      const bool is_right = std::isfinite(sum)
                                ? std::abs(result - sum) <= 1e-6 * sizes
                                : result == sum || (std::isnan(result) && std::isnan(sum));
      ASSERT_TRUE(is_right) << "[" << i / size << "," << i % size << "] is " << result << ", not "
                            << sum;
    }
  }

  /// If positive, it fills C beforehand and is added in place.
  float residual_ = 0;

 private:
  void multiply(float* c, const Resources& resources) const {
    Gemm problem{size, size, size, {a_.data(), size}, {b_.data(), size}, c, size};
    if (residual_ > 0) problem.epilogue.residual = c;
    std::fill_n(c, size * size, residual_);
    tested().gemm(problem, resources);
  }

  GuardedFloats a_{size * size, 2};
  GuardedFloats b_{size * size, 3};
};

MI_ON_EVERY_KERNEL_SET(ProductAccuracy);

TEST_P(ProductAccuracy, HoldsWhenRowsAndColumnsDifferInScale) {
  for_each_element([&](int64_t i, int64_t j) {
    a(i, j) = std::ldexp(a(i, j), static_cast<int>(i % 60 - 30));
    b(i, j) = std::ldexp(b(i, j), static_cast<int>(j % 50 - 25));
  });
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, HoldsBesideLargeRowsAndColumnsWithAResidualInPlace) {
  for_each_element([&](int64_t i, int64_t j) {
    if (i % 37 == 0) a(i, j) *= 1e4;
    if (j % 41 == 0) b(i, j) *= 1e4;
  });
  residual_ = 1;
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, HoldsWhenOtherColumnsAreAFewTimesAsLarge) {
  for_each_element([&](int64_t i, int64_t j) {
    const int64_t factor = j / 16 % 2 == 0 ? 2 + j / 32 : 1;
    b(i, j) *= static_cast<float>(factor);
  });
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, HoldsWhenOtherRowsAreAFewTimesAsLarge) {
  for_each_element([&](int64_t i, int64_t j) {
    if (i % 2 == 0) a(i, j) *= static_cast<float>(2 + i % 13);
  });
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, HoldsForAFilterBankOnASpectrumWithPeaks) {
  for_each_element([&](int64_t i, int64_t j) {
    a(i, j) = std::exp(12 * a(i, j));
    b(i, j) = std::abs(i - j) <= 1 ? std::abs(b(i, j)) : 0;
  });
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, HoldsWhenEverythingIsPositive) {
  for_each_element([&](int64_t i, int64_t j) {
    a(i, j) += 100;
    b(i, j) += 2;
  });
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, HoldsWhenLargeFeaturesHaveSmallWeights) {
  for_each_element([&](int64_t i, int64_t j) {
    if (j % 2 == 0) a(i, j) *= 1e6;
    if (i % 2 == 0) b(i, j) *= 1e-6;
  });
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, HoldsWhenOneRowHasASentinelThatNoWeightReads) {
  for (int64_t column = 0; column < size; ++column) {
    b(7, column) = 0;
  }
  a(1, 7) = -1e9;
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, HoldsForASelectionMatrix) {
  for_each_element([&](int64_t i, int64_t j) {
    a(i, j) = std::ldexp(a(i, j), static_cast<int>(j % 30));
    b(i, j) = i == j ? 1 : 0;
  });
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, GivesExactZerosForRowsAndColumnsOfZeros) {
  for_each_element([&](int64_t i, int64_t j) {
    if (i % 5 == 0) a(i, j) = 0;
    if (j % 9 == 0) b(i, j) = 0;
  });
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, HoldsAtTheEndsOfTheRange) {
  for (int64_t k = 0; k < size; ++k) {
    a(1, k) *= 1e-25;
    a(size - 1, k) *= 1e30;
    b(k, 50) *= 1e-3;
  }
  expect_textbook_accuracy();
}

TEST_P(ProductAccuracy, TakesSubnormalsAsZeroAndLeavesItsCallerAsItWas) {
  const GuardedFloats tiny(size * size);
  std::ranges::fill(tiny.values(), 1e-39F);
  const GuardedFloats c(size * size);
  tested().gemm({size, size, size, {tiny.data(), size}, {&b(0, 0), size}, c.data(), size},
                threaded_);
  EXPECT_EQ(std::ranges::count(c.values(), 0.0F), size * size);
  tested().binary(Binary::add, {tiny.data()}, {tiny.data()}, c.data(), 1);
  EXPECT_GT(c.data()[0], 1.9e-39F);
}

TEST_P(ProductAccuracy, KeepsInfinitiesAndNanToTheirRowsAndColumns) {
  a(3, 5) = std::numeric_limits<float>::infinity();
  b(40, 70) = -std::numeric_limits<float>::infinity();
  b(90, 2) = std::numeric_limits<float>::quiet_NaN();
  expect_textbook_accuracy();
}

}  // namespace
}  // namespace mi::testing
