#include "mi/core/tensor.h"

#include <cmath>
#include <limits>

#include "mi/core/convert.h"
#include "support/status.h"
#include "support/tensors.h"

namespace mi::testing {
namespace {

/// The bits that `value` has in a type of one or two bytes.
int bits_in(DataType dtype, double value, ConversionRules rules = {}) {
  uint16_t bits = 0;
  convert(DataType::float64, &value, dtype, &bits, 1, rules);
  return bits;
}

double value_of(DataType dtype, uint16_t bits) {
  return element_as<double>(Tensor::view(dtype, {}, &bits));
}

TEST(Shape, ReadsEverySpelling) {
  for (const char* text : {"1x3x224", "1,3,224", "[1,3,224]", " [1, 3, 224] "}) {
    EXPECT_EQ(must(Shape::parse(text)), Shape({1, 3, 224})) << text;
  }
  EXPECT_EQ(must(Shape::parse("[]")).rank(), 0);
  EXPECT_EQ(must(Shape::parse("0x4")), Shape({0, 4}));
}

TEST(Shape, RefusesTextThatIsNoShape) {
  for (const char* text : {"", "x", "1x", "1x-3", "1,2x3", "[1,2", "1.5", "99999999999999999999"}) {
    EXPECT_TRUE(failed_with(Shape::parse(text).status(), ErrorCode::usage, "not a shape")) << text;
  }
}

TEST(Shape, RefusesSizesPastTheLimitsEvenBesideAZero) {
  const auto check = [](const std::vector<int64_t>& dims) { return Shape::checked(dims).status(); };
  EXPECT_TRUE(failed_with(check({2, -1}), ErrorCode::invalid, "negative"));
  EXPECT_TRUE(failed_with(check(std::vector<int64_t>(17, 1)), ErrorCode::invalid, "rank 17"));
  EXPECT_TRUE(failed_with(check({1LL << 32, 1LL << 32}), ErrorCode::invalid, "limit"));
  EXPECT_TRUE(failed_with(check({0, 1LL << 32, 1LL << 32}), ErrorCode::invalid, "limit"));
  EXPECT_TRUE(succeeded(check({1LL << 20, 1LL << 20})));
}

TEST(Shape, HasRowMajorStridesAndWalksInThatOrder) {
  const Shape shape = {2, 3, 4};
  EXPECT_EQ(shape.strides(), Shape({12, 4, 1}));
  EXPECT_EQ(shape[-1], 4);
  EXPECT_EQ(shape.slice(1, 3), Shape({3, 4}));
  Shape index = Shape::filled(3, 0);
  int64_t visited = 0;
  do {
    EXPECT_EQ(index[0] * 12 + index[1] * 4 + index[2], visited++);
  } while (advance(index, shape));
  EXPECT_EQ(visited, 24);
}

TEST(DataType, IsFoundByNameAndByNumber) {
  EXPECT_EQ(data_type_named("bool"), DataType::boolean);
  EXPECT_EQ(data_type_numbered(16), DataType::bfloat16);
  EXPECT_FALSE(data_type_named("complex64"));
  for (const int64_t number : {-1, 0, 14, 257}) {
    EXPECT_FALSE(data_type_numbered(number)) << number;
  }
}

TEST(DataType, WidensOnlyWhereNoValueIsLost) {
  EXPECT_TRUE(widens_to(DataType::float16, DataType::float32));
  EXPECT_TRUE(widens_to(DataType::uint8, DataType::int16));
  EXPECT_FALSE(widens_to(DataType::uint32, DataType::int32));
  EXPECT_FALSE(widens_to(DataType::int8, DataType::uint64));
  EXPECT_FALSE(widens_to(DataType::float16, DataType::bfloat16));
  EXPECT_FALSE(widens_to(DataType::int8, DataType::float32));
}

TEST(Tensor, CopiesShareElementsAndClonesDoNot) {
  Tensor original = must(Tensor::zeros(DataType::int32, {2, 2}));
  const Tensor copy = original.reshaped({4});
  const Tensor clone = must(original.clone());
  original.mutable_data<int32_t>()[3] = 7;
  EXPECT_EQ(copy.data<int32_t>()[3], 7);
  EXPECT_EQ(clone.data<int32_t>()[3], 0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(clone.data()) % 64, 0U);
}

TEST(Tensor, IsDefinedEvenWhenEmpty) {
  EXPECT_FALSE(Tensor().defined());
  EXPECT_TRUE(must(Tensor::allocate(DataType::float32, {0, 3})).defined());
  EXPECT_TRUE(Tensor::of_strings({0}, {}).defined());
  EXPECT_TRUE(Tensor::container(DataType::optional, {}).defined());
}

TEST(Tensor, ACloneOutlivesTheStringsAndMembersOfItsOriginal) {
  const char* const long_text = "a string too long to be stored in place";
  const Tensor clone =
      must(Tensor::container(DataType::sequence, {strings({2}, {"a", long_text})}).clone());
  EXPECT_EQ(clone.members()[0]->data<std::string_view>()[1], long_text);
}

TEST(Tensor, IdenticalMeansTheSameBitsTypeAndShape) {
  EXPECT_TRUE(identical(floats({1}, {NAN}), floats({1}, {NAN})));
  EXPECT_FALSE(identical(floats({1}, {0.0F}), floats({1}, {-0.0F})));
  EXPECT_FALSE(identical(floats({1}, {0}), floats({}, {0})));
  EXPECT_FALSE(identical(floats({1}, {0}), numbers(DataType::int32, {1}, {0})));
  EXPECT_FALSE(identical(strings({1}, {"a"}), strings({1}, {"b"})));
}

TEST(Convert, RoundsHalfPrecisionToNearestEven) {
  EXPECT_EQ(bits_in(DataType::float16, 1), 0x3c00);
  EXPECT_EQ(bits_in(DataType::float16, 1 + 0x1p-11), 0x3c00);
  EXPECT_EQ(bits_in(DataType::float16, 1 + 0x3p-11), 0x3c02);
  EXPECT_EQ(bits_in(DataType::float16, 65519), 0x7bff);
  EXPECT_EQ(bits_in(DataType::float16, 65520), 0x7c00);
  EXPECT_EQ(bits_in(DataType::float16, -0x1p-24), 0x8001);
  EXPECT_EQ(bits_in(DataType::float16, 0x1p-25), 0);
  EXPECT_EQ(bits_in(DataType::bfloat16, 3.14159), 0x4049);
  EXPECT_EQ(bits_in(DataType::bfloat16, -infinity), 0xff80);
}

TEST(Convert, KnowsTheLargestValueOfEachSmallFloat) {
  EXPECT_EQ(value_of(DataType::float8e4m3fn, 0x7e), 448);
  EXPECT_EQ(value_of(DataType::float8e4m3fnuz, 0x7f), 240);
  EXPECT_EQ(value_of(DataType::float8e5m2, 0x7b), 57344);
  EXPECT_EQ(value_of(DataType::float8e5m2fnuz, 0x7f), 57344);
  EXPECT_EQ(value_of(DataType::float8e8m0, 0xfe), 0x1p127);
  EXPECT_EQ(value_of(DataType::float4e2m1, 0x7), 6);
}

TEST(Convert, SaturatesEightBitFloatsUnlessToldNotTo) {
  EXPECT_EQ(bits_in(DataType::float8e4m3fn, 1e6), 0x7e);
  EXPECT_EQ(bits_in(DataType::float8e4m3fn, 1e6, {.saturate = false}), 0x7f);
  EXPECT_EQ(bits_in(DataType::float8e5m2, -1e6, {.saturate = false}), 0xfc);
  EXPECT_EQ(bits_in(DataType::float8e4m3fnuz, -0.0), 0);
}

TEST(Convert, BringsEverySmallFloatBackToItsBits) {
  for (const DataTypeInfo& type : data_types()) {
    if (type.family != TypeFamily::floating || type.bits > 16) continue;
    for (int bits = 0; bits < 1 << type.bits; ++bits) {
      const double value = value_of(type.dtype, bits);
      const int back = bits_in(type.dtype, value, {.saturate = false});
      ASSERT_TRUE(std::isnan(value) ? std::isnan(value_of(type.dtype, back)) : back == bits)
          << type.name << " " << bits;
    }
  }
}

TEST(Convert, TruncatesFloatsAndWrapsIntegers) {
  const auto as = [](DataType dtype, const Tensor& tensor) {
    return elements_as<int64_t>(must(convert(tensor, dtype)));
  };
  using List = std::vector<int64_t>;
  EXPECT_EQ(as(DataType::int32, floats({3}, {1.9F, -1.9F, NAN})), List({1, -1, 0}));
  EXPECT_EQ(as(DataType::int8, int64s({2}, {200, -129})), List({-56, 127}));
  EXPECT_EQ(as(DataType::int4, int64s({3}, {7, 8, -9})), List({7, -8, 7}));
  EXPECT_EQ(as(DataType::boolean, floats({3}, {0, 0.1F, NAN})), List({0, 1, 1}));
  EXPECT_EQ(as(DataType::uint64, int64s({1}, {(1LL << 62) + 1})), List({(1LL << 62) + 1}));
}

TEST(Convert, WidensEvery16BitFloatToFloat32AsToFloat64) {
  for (const DataType dtype : {DataType::float16, DataType::bfloat16}) {
    for (int pattern = 0; pattern <= 0xffff; ++pattern) {
      const auto bits = static_cast<uint16_t>(pattern);
      const auto found = element_as<float>(Tensor::view(dtype, {}, &bits));
      const double expected = value_of(dtype, bits);
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(found) : found == expected) << pattern;
      ASSERT_EQ(std::signbit(found), std::signbit(expected)) << pattern;
    }
  }
}

TEST(Convert, HandlesLongTensorsAndRefusesStrings) {
  EXPECT_EQ(elements_as<int32_t>(counting({1500})).back(), 1499);
  EXPECT_TRUE(failed_with(convert(strings({1}, {"1"}), DataType::float32).status(),
                          ErrorCode::invalid, "string to float32"));
}

}  // namespace
}  // namespace mi::testing
