#include <cmath>

#include "guarded_floats.h"
#include "mi/core/convert.h"
#include "tested_kernels.h"

namespace mi::testing {
namespace {

using namespace kernels;

struct GemmCase {
  int64_t m, n, k;
  Layout a = Layout::plain;
  Layout b = Layout::panels;
  /// Extra floats between the rows of each matrix.
  int64_t gap = 0;
  int64_t batch = 1;
  /// With one, there is also a bias, and a residual that is the output.
  std::optional<Unary> activation;
};

int64_t matrix_size(int64_t lines, int64_t length, int64_t gap) {
  return lines * length == 0 ? 0 : (lines - 1) * (length + gap) + length;
}

void run(const KernelSet& kernels, const Resources& resources, const GemmCase& test, float* c) {
  const auto [m, n, k, a_layout, b_layout, gap, batch, activation] = test;
  const int64_t a_length = a_layout == Layout::plain ? k : m;
  const int64_t b_length = b_layout == Layout::plain ? n : k;
  const int64_t a_size = matrix_size(m + k - a_length, a_length, gap);
  const int64_t b_size =
      b_layout == Layout::panels ? packed_size(k, n) : matrix_size(n + k - b_length, b_length, gap);
  const GuardedFloats a(batch * a_size, 2);
  const GuardedFloats b(batch * b_size, 3);
  const GuardedFloats bias(n, 4);
  std::vector<BatchOffsets> offsets;
  for (int64_t i = 0; batch > 1 && i < batch; ++i) {
    offsets.push_back({i * a_size, i / 2 * b_size, i * matrix_size(m, n, gap)});
  }
  kernels.gemm({.m = m,
                .n = n,
                .k = k,
                .a = {a.data(), a_length + gap, a_layout},
                .b = {b.data(), b_length + gap, b_layout},
                .c = c,
                .c_stride = n + gap,
                .epilogue = activation ? Epilogue{bias.data(), c, *activation} : Epilogue(),
                .batch = offsets},
               resources);
}

class GemmKernel : public KernelTest {
 protected:
  void expect_like_reference(const GemmCase& test) {
    const int64_t size = test.batch * matrix_size(test.m, test.n, test.gap);
    const GuardedFloats expected(size);
    const GuardedFloats alone(size);
    const GuardedFloats shared(size);
    run(reference_kernels(), serial_, test, expected.data());
    run(tested(), serial_, test, alone.data());
    run(tested(), threaded_, test, shared.data());
    EXPECT_TRUE(alone.matches(expected, 3e-5)) << test.m << "x" << test.n << "x" << test.k;
    EXPECT_TRUE(shared.matches(alone, 0))
        << "threads change " << test.m << "x" << test.n << "x" << test.k;
  }
};

MI_ON_EVERY_KERNEL_SET(GemmKernel);

TEST_P(GemmKernel, CoversEveryTileShapeAndTail) {
  for (int64_t m = 0; m <= 13; ++m) {
    for (const int64_t n : {0, 1, 3, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 47, 48, 49, 63, 64, 65}) {
      expect_like_reference({.m = m, .n = n, .k = 3, .activation = Unary{Unary::Kind::relu}});
      expect_like_reference({.m = m, .n = n, .k = 1, .b = Layout::plain});
    }
  }
}

TEST_P(GemmKernel, TakesEveryLayoutAtAStride) {
  for (const Layout a : {Layout::plain, Layout::transposed}) {
    for (const Layout b : {Layout::plain, Layout::transposed, Layout::panels}) {
      for (const int64_t size : {1, 15, 16, 17, 37}) {
        expect_like_reference({.m = size, .n = 48, .k = 19, .a = a, .b = b, .gap = 3, .batch = 3});
        expect_like_reference({.m = 19, .n = size + 2, .k = size, .a = a, .b = b, .gap = 1});
      }
    }
  }
}

/// One product whose B has numbers that both kinds of half can hold, subnormal float16 included.
class HalfPanels : public KernelTest {
 protected:
  void expect_like_floats(int64_t m, int64_t n, int64_t k, double tolerance) {
    const GuardedFloats a(m * k, 2);
    const GuardedFloats b(packed_size(k, n), 3);
    const GuardedFloats bias(n, 4);
    for (float& weight : b.values()) {
      weight = std::abs(weight) < 0.1F ? 0x3p-24F : std::round(weight * 128) / 128;
    }
    const auto multiply = [&](const KernelSet& kernels, const Matrix& weights, float* c) {
      const Epilogue epilogue{bias.data(), c, {Unary::Kind::leaky_relu, 0.5F}};
      kernels.gemm({m, n, k, {a.data(), k}, weights, c, n, epilogue}, threaded_);
    };
    for (const KernelSet* kernels : {&tested(), &reference_kernels()}) {
      const GuardedFloats expected(m * n);
      multiply(*kernels, {b.data(), 0, Layout::panels}, expected.data());
      for (const auto& [element, dtype] : {std::pair(Element::float16, DataType::float16),
                                           std::pair(Element::bfloat16, DataType::bfloat16)}) {
        const GuardedFloats halves(packed_size(k, n) / 2);
        convert(DataType::float32, b.data(), dtype, halves.data(), packed_size(k, n));
        const GuardedFloats found(m * n);
        multiply(*kernels, {halves.data(), 0, Layout::panels, element}, found.data());
        EXPECT_TRUE(found.matches(expected, tolerance)) << m << "x" << n << "x" << k;
      }
    }
  }
};

MI_ON_EVERY_KERNEL_SET(HalfPanels);

TEST_P(HalfPanels, GiveTheBitsOfFloatsUnderFewRows) {
  for (const int64_t m : {1, 2, 3, 4, 5, 6, 7, 8, 13, 32}) {
    for (const int64_t n : {9, 16, 17, 33, 48, 63, 65, 130}) {
      expect_like_floats(m, n, 5, 0);
    }
    expect_like_floats(m, 37, 600, 0);
  }
}

TEST_P(HalfPanels, AreWidenedForEveryMethodUnderManyRows) {
  expect_like_floats(33, 21, 70, 3e-5);
  expect_like_floats(131, 150, 301, 3e-5);
  expect_like_floats(131, 384, 530, 1e-4);
}

TEST_P(HalfPanels, AreSummedInPartsWhenVeryDeep) { expect_like_floats(1, 17, 270'000, 0.002); }

TEST_P(GemmKernel, TakesAFewColumnsAsDotProducts) {
  for (int64_t n = 1; n <= 8; ++n) {
    for (const Layout b : {Layout::plain, Layout::transposed, Layout::panels}) {
      expect_like_reference({.m = n + 1, .n = n, .k = 127 + n, .b = b, .gap = n % 3});
    }
    expect_like_reference(
        {.m = 1030, .n = n, .k = 131, .gap = n % 2, .activation = Unary{Unary::Kind::tanh}});
  }
}

TEST_P(GemmKernel, TakesMoreColumnsAndLessDepthAsDotProductsUnderManyRows) {
  for (int64_t n = 1; n <= 13; ++n) {
    for (const int64_t k : {7, 30, 270}) {
      expect_like_reference({.m = 33 + n, .n = n, .k = k, .b = Layout::plain, .gap = n % 2});
      expect_like_reference({.m = 33 + n, .n = n, .k = k, .b = Layout::panels});
    }
  }
}

TEST_P(GemmKernel, ReadsARaggedBWhereItLiesAndNoFurther) {
  for (int64_t m = 2; m <= 9; ++m) {
    for (const int64_t n : {13, 17, 37, 63, 69}) {
      for (const int64_t k : {1, 5, 300}) {
        expect_like_reference({.m = m, .n = n, .k = k, .b = Layout::plain});
      }
    }
  }
}

TEST_P(GemmKernel, RunsAlongTheRowsOfAShallowProduct) {
  for (int64_t k = 1; k <= 8; ++k) {
    for (const int64_t m : {2, 3, 4, 5, 11}) {
      const Unary activation{m % 2 == 0 ? Unary::Kind::relu : Unary::Kind::tanh};
      expect_like_reference({.m = m, .n = 64 + 3 * k, .k = k, .activation = activation});
      expect_like_reference(
          {.m = m, .n = 80 - k, .k = k, .b = Layout::plain, .gap = 1, .batch = 3});
    }
  }
  expect_like_reference({.m = 203, .n = 1100, .k = 3, .activation = Unary{Unary::Kind::silu}});
  expect_like_reference({.m = 4, .n = 70, .k = 2, .b = Layout::plain, .batch = 300});
}

TEST_P(GemmKernel, StreamsAPlainBUnderAFewRows) {
  for (int64_t m = 1; m <= 7; ++m) {
    expect_like_reference({.m = m, .n = 192 + m, .k = 170 + m, .b = Layout::plain, .gap = 2});
    expect_like_reference(
        {.m = m, .n = 1100, .k = 180, .b = Layout::plain, .activation = Unary{Unary::Kind::relu}});
  }
}

TEST_P(GemmKernel, AppliesTheEpilogueOnceAcrossBlocksOfDepth) {
  for (const Unary activation :
       {Unary{}, Unary{Unary::Kind::clip, -1, 2}, Unary{Unary::Kind::gelu}}) {
    for (const int64_t k : {0, 33, 1100}) {
      expect_like_reference({.m = 7, .n = 21, .k = k, .activation = activation});
      expect_like_reference(
          {.m = 3, .n = 32, .k = k, .b = Layout::plain, .activation = activation});
    }
  }
}

TEST_P(GemmKernel, GivesTheSameBitsWhenThreadsShareBlocks) {
  for (const Layout b : {Layout::plain, Layout::transposed, Layout::panels}) {
    expect_like_reference({.m = 301, .n = 70, .k = 40, .b = b});
    expect_like_reference(
        {.m = 20, .n = 300, .k = 130, .b = b, .activation = Unary{Unary::Kind::silu}});
    expect_like_reference({.m = 1, .n = 336, .k = 1030, .b = b});
  }
}

TEST_P(GemmKernel, CutsLargeOperandsByTheHeightOfA) {
  for (const int64_t m : {9, 40, 131, 515}) {
    expect_like_reference({.m = m, .n = 144, .k = 141, .b = Layout::plain});
  }
  for (const int64_t n : {32, 48, 64}) {
    expect_like_reference({.m = 515, .n = n, .k = 27, .activation = Unary{Unary::Kind::relu}});
  }
}

TEST_P(GemmKernel, MultipliesAVectorOnEitherSide) {
  for (const Layout layout : {Layout::plain, Layout::transposed}) {
    for (const int64_t size : {1, 7, 16, 301}) {
      expect_like_reference({.m = 1,
                             .n = size,
                             .k = 403,
                             .b = layout,
                             .gap = 1,
                             .activation = Unary{Unary::Kind::relu}});
      expect_like_reference({.m = size, .n = 1, .k = 403, .a = layout, .b = Layout::plain});
    }
  }
}

TEST_P(GemmKernel, GivesALoneRowTheBitsThatItHasAmongOthers) {
  constexpr int64_t rows = 32;
  constexpr int64_t k = 1100;
  for (const int64_t n : {33, 41, 50, 57, 64, 600}) {
    const GuardedFloats a(rows * k, 2);
    const GuardedFloats b(packed_size(k, n), 3);
    const GuardedFloats bias(n, 4);
    const auto first_row_of = [&](int64_t m) {
      const GuardedFloats c(m * n);
      tested().gemm(
          {m, n, k, {a.data(), k}, {b.data(), 0, Layout::panels}, c.data(), n, {bias.data()}},
          threaded_);
      return std::vector(c.data(), c.data() + n);
    };
    EXPECT_EQ(first_row_of(1), first_row_of(rows)) << n;
  }
}

TEST_P(GemmKernel, ReadsARaggedMatrixWhereItLiesButNotPastItsEnd) {
  for (const int64_t m : {2, 6, 8, 20}) {
    for (const int64_t n : {1, 3, 41, 70}) {
      for (const int64_t k : {32, 129, 130}) {
        expect_like_reference(
            {.m = m, .n = n, .k = k, .b = Layout::plain, .activation = Unary{Unary::Kind::silu}});
      }
    }
    // So large that it is fetched ahead.
    expect_like_reference({.m = m, .n = 555, .k = 260, .b = Layout::plain, .gap = 1});
  }
}

TEST_P(GemmKernel, PacksAPlainMatrixAsItMultiplies) {
  for (const int64_t m : {7, 9, 12, 31, 40}) {
    for (const int64_t n : {64, 77}) {
      expect_like_reference({.m = m,
                             .n = n,
                             .k = 531,
                             .b = Layout::plain,
                             .gap = 2,
                             .batch = 3,
                             .activation = Unary{Unary::Kind::relu}});
    }
  }
}

TEST_P(GemmKernel, CoversTheEdgesOfProductsLargeEnoughToPair) {
  const Unary gelu{Unary::Kind::gelu};
  expect_like_reference(
      {.m = 145, .n = 129, .k = 149, .b = Layout::plain, .gap = 1, .activation = gelu});
  expect_like_reference({.m = 240, .n = 128, .k = 102, .b = Layout::transposed, .batch = 2});
  expect_like_reference({.m = 96, .n = 143, .k = 531, .activation = Unary{Unary::Kind::relu}});
}

TEST_P(GemmKernel, CoversTheEdgesOfProductsLargeEnoughForStrassen) {
  const Unary gelu{Unary::Kind::gelu};
  expect_like_reference({.m = 223, .n = 367, .k = 387, .activation = Unary{Unary::Kind::relu}});
  expect_like_reference(
      {.m = 101, .n = 357, .k = 537, .b = Layout::plain, .gap = 3, .activation = gelu});
  expect_like_reference({.m = 96, .n = 384, .k = 528, .a = Layout::transposed, .batch = 2});
  expect_like_reference({.m = 97, .n = 397, .k = 541, .b = Layout::transposed, .gap = 1});
}

TEST_P(GemmKernel, SplitsTheDepthOfASmallResult) {
  for (const Layout b : {Layout::plain, Layout::transposed, Layout::panels}) {
    expect_like_reference(
        {.m = 3, .n = 35, .k = 4099, .b = b, .gap = 2, .activation = Unary{Unary::Kind::relu}});
    expect_like_reference({.m = 7, .n = 17, .k = 5120, .b = b});
  }
}

TEST_P(GemmKernel, SumsAVeryDeepProductInParts) {
  const Unary relu{Unary::Kind::relu};
  expect_like_reference(
      {.m = 3, .n = 5, .k = 8203, .b = Layout::plain, .gap = 2, .batch = 2, .activation = relu});
  expect_like_reference(
      {.m = 2, .n = 3, .k = 16401, .a = Layout::transposed, .b = Layout::transposed});
}

TEST(Packing, LaysOutPanelsOfSixteenColumnsPaddedWithZeros) {
  std::vector<float> plain(2 * 17);
  plain[1] = 1;
  plain[17] = 2;
  plain[33] = 3;
  std::vector<float> panels(packed_size(2, 17), -1);
  pack_panels({plain.data(), 17}, 2, 17, panels.data());
  std::vector<float> expected(64);
  expected[1] = 1;
  expected[16] = 2;
  expected[48] = 3;
  EXPECT_EQ(panels, expected);

  std::vector<float> restored(plain.size(), -1);
  unpack_panels(panels.data(), 2, 17, restored.data());
  EXPECT_EQ(restored, plain);
}

}  // namespace
}  // namespace mi::testing
