#include <cmath>
#include <cstdlib>
#include <random>

#include "mi/core/convert.h"
#include "mi/io/json_reader.h"
#include "mi/io/json_writer.h"
#include "mi/io/number_text.h"
#include "mi/io/preview.h"
#include "mi/io/text_decoder.h"
#include "mi/io/unicode.h"
#include "support/status.h"
#include "support/tensors.h"

namespace mi::testing {
namespace {

using namespace std::string_view_literals;

std::string json_of(const Tensor& tensor) {
  std::string text;
  append_json(text, tensor);
  return text;
}

template <class T>
Result<T> parsed(std::string_view text) {
  T value{};
  MI_TRY(parse_number(text, data_type_of<T>, &value));
  return value;
}

TEST(NumberText, DecimalsGiveTheSameFloatAsStrtof) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases each time
  // The first lies halfway between two floats.
  std::vector<std::string> texts = {"16777217", "-0.0", "5.", "007"};
  for (int i = 0; i < 20000; ++i) {
    std::string digits = std::to_string(random()).substr(0, 1 + random() % 17);
    texts.push_back((i % 2 == 0 ? "-" : "") + digits.insert(1 + random() % digits.size(), "."));
  }
  for (const std::string& text : texts) {
    const Tensor expected = Tensor::scalar(std::strtof(text.c_str(), nullptr));
    ASSERT_TRUE(identical(Tensor::scalar(must(parsed<float>(text))), expected)) << text;
  }
}

TEST(NumberText, EveryFloat16ReadsBackFromItsText) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; bits += 7) {
    const auto stored = static_cast<uint16_t>(bits);
    const Tensor value = Tensor::view(DataType::float16, {}, &stored);
    if (std::isnan(element_as<float>(value))) continue;
    uint16_t read = 0;
    must(parse_number(element_text(value, 0), DataType::float16, &read));
    ASSERT_EQ(read, stored);
  }
}

TEST(NumberText, AnIntegerIsTakenOnlyIfItStaysWhatItWas) {
  EXPECT_EQ(must(parsed<int64_t>("9007199254740993")), 9007199254740993);
  EXPECT_EQ(must(parsed<uint64_t>("18446744073709551615")), UINT64_MAX);
  EXPECT_EQ(must(parsed<int8_t>("-1.28e2")), -128);
  EXPECT_TRUE(must(parsed<bool>("TRUE")));
  for (const char* text : {"9223372036854775808", "9007199254740993.0", "0.5", "nan", "", "1x"}) {
    EXPECT_FALSE(parsed<int64_t>(text).ok()) << text;
  }
  EXPECT_TRUE(failed_with(parsed<uint8_t>("256").status(), ErrorCode::invalid, "does not fit"));
}

TEST(Json, ContainersAndOddValuesAreWrittenAsValidJson) {
  EXPECT_EQ(json_of(floats({2, 2}, {1, -0.0F, NAN, -INFINITY})),
            R"([[1.0,-0.0],["NaN","-Infinity"]])");
  EXPECT_EQ(json_of(floats({2, 0}, {})), "[[],[]]");
  EXPECT_EQ(json_of(strings({}, {"\"\té"})), R"("\"\u0009é")");
  EXPECT_EQ(json_of(Tensor::container(DataType::optional, {})), "null");
  const Tensor map = Tensor::container(DataType::map, {int64s({1}, {7}), floats({1}, {0.5})});
  EXPECT_EQ(json_of(Tensor::container(DataType::sequence, {map})), R"([{"7":0.5}])");
}

TEST(Json, NestedArraysMustFormABox) {
  const Tensor read =
      must(parse_json_tensor(" [[1, \"NaN\"],\n[-Infinity, 4e0]] ", DataType::float32));
  EXPECT_TRUE(is_close(read, floats({2, 2}, {1, NAN, -INFINITY, 4})));
  for (const char* text : {"[[1],2]", "[1,[2]]", "[[],[1]]", "[[],1]", "[[1],[[2]]]", "[1,]",
                           "[1 2]", "[1]]", "[{}]", "\"", ""}) {
    EXPECT_FALSE(parse_json_tensor(text, DataType::float32).ok()) << text;
  }
}

TEST(Json, EscapesAndSurrogatePairsAreDecoded) {
  EXPECT_EQ(must(parse_json_string(R"("\ud83d\ude00\u00e9\n\/\ud800")")), "😀é\n/\uFFFD");
  for (const char* text : {R"("\x")", R"("\u12")", R"("a\")", "'a'"}) {
    EXPECT_FALSE(parse_json_string(text).ok()) << text;
  }
}

TEST(Json, CheckingFollowsTheStrictGrammar) {
  EXPECT_TRUE(succeeded(check_json(R"({"a":[-0.5e+3,null,"}"],"b":{}})")));
  for (const char* text : {"01", "1.", "+1", "NaN", "[1}", "{a:1}", "{\"a\"}"}) {
    EXPECT_FALSE(check_json(text).ok()) << text;
  }
  EXPECT_FALSE(check_json(std::string(100000, '[')).ok());
}

/// Expects `bytes` to give `expected` wherever they are cut in two.
void expect_decoded(std::string_view bytes, const std::string& encoding,
                    std::string_view expected) {
  for (size_t cut = 0; cut <= bytes.size(); ++cut) {
    TextDecoder decoder(encoding.empty() ? Encoding() : must(Encoding::named(encoding)));
    std::string text;
    decoder.decode(bytes.substr(0, cut), text);
    decoder.decode(bytes.substr(cut), text);
    decoder.finish(text);
    ASSERT_EQ(text, expected) << cut;
  }
}

TEST(TextDecoder, AByteOrderMarkComesBeforeTheNamedEncoding) {
  for (const char* encoding : {"", "windows-1252"}) {
    expect_decoded("\xFF\xFEx\0\x3D\xD8\x00\xDE\xE9\0"sv, encoding, "x😀é");
    expect_decoded("\xFE\xFF\0\xE9"sv, encoding, "é");
    expect_decoded("\uFEFFé", encoding, "é");
  }
}

TEST(TextDecoder, NothingButTheMarkIsDetected) {
  for (const std::string_view bytes : {"a\0b\0"sv, "K\xF6ln"sv, "\xEF\xBB"sv, "\xFF"sv, ""sv}) {
    expect_decoded(bytes, "", bytes);
  }
}

TEST(TextDecoder, ANamedEncodingGivesUtf8) {
  expect_decoded("\x80\xE9", "windows-1252", "€é");
  expect_decoded("\xFF\xFE\0\0\xE9\0\0\0"sv, "utf-32", "é");
  std::string bytes = "x";
  std::string text = "x";
  for (int i = 0; i < 300; ++i) {
    bytes += "\x93\x8C\x8B\x9E";
    text += "東京";
  }
  expect_decoded(bytes, "shift_jis", text);
  for (const char* name : {"klingon", "ascii//IGNORE", ""}) {
    EXPECT_TRUE(failed_with(Encoding::named(name).status(), ErrorCode::usage, "iconv"));
  }
}

TEST(TextDecoder, WhatCannotBeDecodedSpoilsOnlyItself) {
  expect_decoded("\xFF\xFE\x3D\xD8\n\0x\0y"sv, "", "\xFF\nx\xFF");
  expect_decoded("\x81\n\xE9", "windows-1252", "\xFF\né");
  EXPECT_TRUE(succeeded(check_utf8("x😀é")));
  EXPECT_TRUE(failed_with(check_utf8("K\xF6ln"), ErrorCode::invalid, R"("K\xf6ln")"));
  EXPECT_TRUE(failed_with(check_utf8("\xC0\xAF"), ErrorCode::invalid, "--encoding"));
}

TEST(Preview, ALargeTensorShowsItsCornersAndRange) {
  EXPECT_EQ(preview("y", counting({1, 100})),
            "y: float32 [1,100]\n"
            "  0.0  1.0  2.0  ...  97.0  98.0  99.0\n"
            "  min 0.0, mean 49.5, max 99.0 at [0,99]\n");
}

}  // namespace
}  // namespace mi::testing
