#include "mi/tables/local_numbers.h"

#include <algorithm>

#include "mi/io/excerpt.h"
#include "mi/io/number_text.h"
#include "mi/io/short_decimal.h"
#include "mi/io/unicode.h"

namespace mi {
namespace {

constexpr std::string_view digits = "0123456789";

/// `cell` in ASCII, with a space for each kind of space or apostrophe that groups digits.
std::string simplified(std::string_view cell) {
  constexpr std::u32string_view groupers = U"\u00A0\u2009\u202F'\u2019";
  constexpr char32_t minus_sign = U'\u2212';
  std::string text;
  while (!cell.empty()) {
    const char32_t character = take_code_point(cell);
    const bool groups = groupers.find(character) != std::string_view::npos;
    append_utf8(text, groups ? ' ' : character == minus_sign ? '-' : character);
  }
  return std::string(trim(text));
}

/// Whether `text` is digits with `mark` before each three of them: "1,234,567".
bool is_grouped(std::string_view text, char mark) {
  if (text.find_first_of("+-") == 0) text.remove_prefix(1);
  const size_t lead = text.find_first_not_of(digits);
  if (lead == 0 || lead > 3 || text[0] == '0' || (text.size() - lead) % 4 != 0) return false;
  for (size_t i = lead; i < text.size(); ++i) {
    if ((i - lead) % 4 == 0 ? text[i] != mark : digits.find(text[i]) == std::string_view::npos)
      return false;
  }
  return true;
}

NumberMarks marks_in(std::string_view text) {
  const size_t last = text.find_last_of(".,");
  if (last == std::string_view::npos) return {};
  const char mark = text[last];
  if (!is_grouped(text, mark)) return {.decimal = mark};
  if (text.find(mark) == last) return {.unclear = mark};
  return {.decimal = mark == '.' ? ',' : '.'};
}

/// The number as C writes it, or anything else if it is malformed.
std::string standard_form(std::string_view text, char decimal_mark) {
  const size_t mark = std::min(text.find(decimal_mark), text.size());
  std::string whole(text.substr(0, mark));
  for (const char grouper : {'.', ',', ' '}) {
    if (is_grouped(whole, grouper)) std::erase(whole, grouper);
  }
  return mark == text.size() ? whole : whole + '.' + std::string(text.substr(mark + 1));
}

bool is_number(std::string_view text) {
  double value = 0;
  const char mark = marks_in(text).decimal == ',' ? ',' : '.';
  return parse_number(standard_form(text, mark), DataType::float64, &value).ok();
}

}  // namespace

bool is_local_number(std::string_view cell) { return is_number(simplified(cell)); }

bool is_missing_value(std::string_view cell) {
  constexpr std::string_view words[] = {"", "na", "n/a", "#n/a", "<na>", "null", "none"};
  return std::ranges::any_of(words, [&](std::string_view word) { return is_word(cell, word); });
}

NumberMarks marks_of_number(std::string_view cell) {
  if (std::ranges::none_of(cell, [](char c) { return c == '.' || c == ','; })) return {};
  if (float value = 0; parse_short_decimal(cell, value)) return marks_in(cell);
  const std::string text = simplified(cell);
  return is_number(text) ? marks_in(text) : NumberMarks();
}

Status parse_local_number(std::string_view cell, char decimal_mark, DataType dtype, void* element) {
  const bool is_plain = decimal_mark == '.' || cell.find_first_of(".,") == std::string_view::npos;
  if (is_plain && parse_number(cell, dtype, element).ok()) return {};

  const std::string text = simplified(cell);
  if (!is_number(text)) {
    MI_TRY(check_utf8(cell));
    return invalid("{} is not a number", excerpt(cell));
  }
  if (const char shown = marks_in(text).decimal; shown != 0 && shown != decimal_mark) {
    return invalid("{} contradicts the table's decimal {}; --decimal sets the mark", excerpt(cell),
                   decimal_mark == '.' ? "point" : "comma");
  }
  return parse_number(standard_form(text, decimal_mark), dtype, element);
}

size_t parse_plain_floats(std::span<const std::string_view> cells, std::span<const size_t> columns,
                          float* values) {
  size_t count = 0;
  while (count < columns.size() && parse_short_decimal(cells[columns[count]], values[count])) {
    ++count;
  }
  return count;
}

}  // namespace mi
