#include <cmath>

#include "guarded_floats.h"
#include "mi/kernels/expression.h"
#include "mi/kernels/scalar_formulas.h"
#include "support/tensors.h"
#include "tested_kernels.h"

namespace mi::testing {
namespace {

using namespace kernels;
using Kind = Unary::Kind;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

class RowKernel : public KernelTest {
 protected:
  /// Calls `compute(kernels, x, y, count)` at every length around the vectors' and their
  /// multiples'.
  template <class Compute>
  void expect_like_reference(const Compute& compute) {
    for (const int64_t count : {0, 1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 130, 4099}) {
      const GuardedFloats x(count, 2);
      const GuardedFloats expected(count);
      const GuardedFloats actual(count);
      compute(reference_kernels(), x.data(), expected.data(), count);
      compute(tested(), x.data(), actual.data(), count);
      EXPECT_TRUE(actual.matches(expected, 2e-6)) << count << " elements";
    }
  }

  static float unary(Kind kind, float x) {
    tested().unary({kind, 0.25, 0.5}, &x, &x, 1);
    return x;
  }
};

MI_ON_EVERY_KERNEL_SET(RowKernel);

TEST_P(RowKernel, ComputesEveryUnaryFunctionAndPassesNanOn) {
  for (int number = 0; number <= static_cast<int>(Kind::sqrt); ++number) {
    const auto kind = static_cast<Kind>(number);
    expect_like_reference([&](const KernelSet& kernels, const float* x, float* y, int64_t count) {
      kernels.unary({kind, 0.25, 0.5}, x, y, count);
    });
    EXPECT_TRUE(std::isnan(unary(kind, not_a_number))) << number;
  }
}

TEST_P(RowKernel, KeepsElementaryFunctionsAccurateOverTheirRange) {
  for (const Kind kind :
       {Kind::exp, Kind::sigmoid, Kind::silu, Kind::tanh, Kind::erf, Kind::gelu, Kind::gelu_tanh}) {
    const double absolute = kind == Kind::gelu || kind == Kind::gelu_tanh ? 3e-7
                            : kind == Kind::silu                          ? 1e-35
                                                                          : 1e-37;
    for (int step = 0; step < 900; ++step) {
      for (const float sign : {-1.0F, 1.0F}) {
        const float x = sign * 88 * std::pow(0.98F, static_cast<float>(step));
        const double expected = apply({kind}, x);
        ASSERT_NEAR(unary(kind, x), expected, absolute + 2e-6 * std::abs(expected))
            << static_cast<int>(kind) << " at " << x;
      }
    }
  }
}

TEST_P(RowKernel, WorksAnExpressionOutInPlace) {
  // (3 - x) * tanh(x / 3) + x / 3
  const std::vector<Term> terms = {
      {.kind = Term::Kind::load},
      {.kind = Term::Kind::binary, .binary = Binary::divide, .source = 1, .saved_as = 0},
      {.kind = Term::Kind::unary, .unary = {Kind::tanh}, .saved_as = 1},
      {.kind = Term::Kind::load},
      {.kind = Term::Kind::reversed, .binary = Binary::subtract, .source = 1},
      {.kind = Term::Kind::binary,
       .binary = Binary::multiply,
       .source = 1,
       .source_is_saved = true},
      {.kind = Term::Kind::binary, .binary = Binary::add, .source_is_saved = true}};
  const float three = 3;
  for (const int64_t count : {0, 1, 8, 17, 32, 33, 127, 128, 300}) {
    const GuardedFloats y(count);
    const GuardedFloats expected(count);
    for (float& x : expected.values()) {
      x = (3 - x) * std::tanh(x / 3) + x / 3;
    }
    const Operand operands[] = {{y.data()}, {&three, true}};
    expression_routine(tested())(terms, operands, y.data(), count);
    EXPECT_TRUE(y.matches(expected, 2e-6)) << count << " elements";
  }
}

TEST_P(RowKernel, SaturatesAtInfinity) {
  EXPECT_EQ(unary(Kind::exp, 89), infinity);
  EXPECT_EQ(unary(Kind::exp, -infinity), 0);
  EXPECT_EQ(unary(Kind::sigmoid, -infinity), 0);
  EXPECT_EQ(unary(Kind::sigmoid, infinity), 1);
  EXPECT_EQ(unary(Kind::tanh, -infinity), -1);
  EXPECT_EQ(unary(Kind::erf, infinity), 1);
  EXPECT_EQ(unary(Kind::gelu, infinity), infinity);
}

TEST_P(RowKernel, CombinesRowsAndRepeatedValues) {
  for (const Binary function : {Binary::add, Binary::subtract, Binary::multiply, Binary::divide,
                                Binary::min, Binary::max}) {
    for (const float scalar : {0.3F, not_a_number}) {
      expect_like_reference([&](const KernelSet& kernels, const float* x, float* y, int64_t count) {
        kernels.binary(function, {x}, {y}, y, count);
        kernels.binary(function, {&scalar, true}, {y}, y, count / 2);
        kernels.binary(function, {x}, {&scalar, true}, y, count / 4);
      });
    }
  }
}

TEST_P(RowKernel, ReducesRows) {
  for (const Binary function : {Binary::add, Binary::multiply, Binary::min, Binary::max}) {
    expect_like_reference([&](const KernelSet& kernels, const float* x, float* y, int64_t count) {
      if (count > 0)
        y[0] = kernels.reduce(function, x, count) / std::sqrt(static_cast<float>(count));
    });
  }
  const float values[] = {1, not_a_number, 2};
  EXPECT_TRUE(std::isnan(tested().reduce(Binary::max, values, 3)));
  EXPECT_EQ(tested().reduce(Binary::max, values, 0), -infinity);
}

TEST_P(RowKernel, NormalizesAndTakesSoftmax) {
  expect_like_reference([](const KernelSet& kernels, const float* x, float* y, int64_t count) {
    kernels.softmax(x, y, count);
  });
  expect_like_reference([](const KernelSet& kernels, const float* x, float* y, int64_t count) {
    kernels.log_softmax(x, y, count);
  });
  for (const bool centered : {true, false}) {
    expect_like_reference([&](const KernelSet& kernels, const float* x, float* y, int64_t count) {
      kernels.normalize({x, centered ? x : nullptr, 1e-5, centered}, y, y, count);
    });
  }
}

TEST_P(RowKernel, GivesMaskedEntriesExactlyNoWeight) {
  float row[] = {1000, -infinity, std::numeric_limits<float>::lowest(), 1000};
  tested().softmax(row, row, 4);
  EXPECT_EQ(std::vector(row, row + 4), std::vector<float>({0.5, 0, 0, 0.5}));
  float masked[] = {-infinity, -infinity};
  tested().softmax(masked, masked, 2);
  EXPECT_TRUE(std::isnan(masked[0]));
}

TEST_P(RowKernel, TransposesAtEveryEdge) {
  for (const int64_t rows : {1, 7, 8, 16, 19, 33}) {
    for (const int64_t columns : {1, 5, 16, 17, 40}) {
      const GuardedFloats x(rows * columns, 2);
      const GuardedFloats expected(columns * (rows + 1) - 1);
      const GuardedFloats actual(columns * (rows + 1) - 1);
      reference_kernels().transpose(rows, columns, x.data(), columns, expected.data(), rows + 1);
      tested().transpose(rows, columns, x.data(), columns, actual.data(), rows + 1);
      EXPECT_TRUE(actual.matches(expected, 0)) << rows << "x" << columns;
    }
  }
}

}  // namespace
}  // namespace mi::testing
