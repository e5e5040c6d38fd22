#include "mi/io/number_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "mi/core/convert.h"
#include "mi/io/conversion.h"
#include "mi/io/excerpt.h"
#include "mi/io/short_decimal.h"
#include "mi/io/unicode.h"

namespace mi {
namespace {

template <class Number>
void append_digits(std::string& text, Number value) {
  char digits[32];
  char* const end = std::to_chars(digits, digits + sizeof digits, value).ptr;
  text.append(digits, end - digits);
  // Readers take "-0" and "3" for integers.
  const auto marks_a_float = [](char c) { return c == '.' || c == 'e'; };
  if (std::is_floating_point_v<Number> && std::none_of(digits, end, marks_a_float)) text += ".0";
}

template <class Float>
void append_float(std::string& text, Float value) {
  // The one float32 whose shortest form gives its neighbour when it is read by way of a double.
  if (std::abs(value) == 7.038531e-26F) return append_digits<double>(text, value);
  if (std::isfinite(value)) return append_digits(text, value);
  text += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

template <class Number>
bool parse_whole(std::string_view text, Number& value) {
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end;
}

template <class Number>
Status store(std::string_view text, Number value, DataType dtype, void* element) {
  if (convert_checked(data_type_of<Number>, &value, dtype, element, 1) == 1) return {};
  return invalid("{} does not fit {}", excerpt(text), dtype);
}

}  // namespace

void append_number(std::string& text, const Tensor& tensor, int64_t index) {
  switch (tensor.dtype()) {
    case DataType::float32: return append_float(text, tensor.data<float>()[index]);
    case DataType::float64: return append_float(text, tensor.data<double>()[index]);
    case DataType::int64: return append_digits(text, tensor.data<int64_t>()[index]);
    case DataType::uint64: return append_digits(text, tensor.data<uint64_t>()[index]);
    case DataType::boolean: text += tensor.data<uint8_t>()[index] != 0 ? "true" : "false"; return;
    default:
      if (is_floating(tensor.dtype())) return append_float(text, element_as<float>(tensor, index));
      return append_digits(text, element_as<int64_t>(tensor, index));
  }
}

std::string element_text(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DataType::string) return excerpt(tensor.data<std::string_view>()[index]);
  std::string text;
  append_number(text, tensor, index);
  return text;
}

Shape position_of(int64_t index, const Shape& shape) {
  Shape position = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

Status parse_number(std::string_view text, DataType dtype, void* element) {
  if (dtype == DataType::float32) {
    // Going through double would round twice.
    float& value = *static_cast<float*>(element);
    if (parse_short_decimal(text, value) || parse_whole(text, value)) return {};
  }
  if (dtype == DataType::int64 && parse_whole(text, *static_cast<int64_t*>(element))) return {};

  std::string_view digits = text;
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  if (!is_floating(dtype)) {
    if (int64_t value = 0; parse_whole(digits, value)) return store(text, value, dtype, element);
    if (uint64_t value = 0; parse_whole(digits, value)) return store(text, value, dtype, element);
  }
  if (double value = 0; parse_whole(digits, value)) {
    // From here on, a double no longer tells neighbouring integers apart.
    if (is_floating(dtype) || std::abs(value) < 0x1p53) return store(text, value, dtype, element);
    return invalid("{} does not fit {} exactly", excerpt(text), dtype);
  }
  if (is_word(text, "true")) return store(text, true, dtype, element);
  if (is_word(text, "false")) return store(text, false, dtype, element);
  return invalid("{} is not a number", excerpt(text));
}

}  // namespace mi
