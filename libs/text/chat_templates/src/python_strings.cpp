#include "python_strings.h"

#include <utf8proc.h>

#include <algorithm>

#include "mi/core/utf8.h"
#include "mi/text/characters.h"

namespace mi::jinja {
namespace {

using text::code_point_at;
using text::code_point_before;
using text::skip_back_while;
using text::skip_while;

bool is_absent(const Value& value) { return value.is(Kind::none) || value.is(Kind::undefined); }

utf8proc_category_t category_of(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool has_case(char32_t code) {
  return category_of(code) >= UTF8PROC_CATEGORY_LU && category_of(code) <= UTF8PROC_CATEGORY_LT;
}

/// Unicode's Case_Ignorable.
bool is_ignored_by_case(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK ||
         std::u32string_view(
             U"'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52"
             U"\uFE55\uFF07\uFF0E\uFF1A")
                 .find(code) != std::string_view::npos;
}

bool ends_word(std::string_view text, size_t start, size_t end) {
  start = skip_back_while(text, start, is_ignored_by_case);
  end = skip_while(text, end, is_ignored_by_case);
  return start > 0 && has_case(code_point_before(text, start).code) &&
         (end == text.size() || !has_case(code_point_at(text, end).code));
}

void append_capital(std::string& text, char32_t code, bool is_title) {
  if (code == U'ß') return append(text, is_title ? "Ss" : "SS");
  // utf8proc lacks the capitals that are several letters. Their letters fold into several too.
  const auto letter = static_cast<utf8proc_int32_t>(code);
  utf8proc_int32_t folded[4];
  if (code != U'İ' && utf8proc_decompose_char(letter, folded, 4, UTF8PROC_CASEFOLD, nullptr) > 1) {
    refuse("the capital of U+{:04X}", letter);
  }
  append_utf8(text, is_title ? utf8proc_totitle(letter) : utf8proc_toupper(letter));
}

bool takes_capital(std::string_view text, size_t at, LetterCase wanted) {
  if (wanted == LetterCase::lower) return false;
  if (wanted == LetterCase::upper || at == 0) return true;
  const char32_t before = code_point_before(text, at).code;
  if (wanted == LetterCase::title_method) return !has_case(before);
  return wanted == LetterCase::title_filter &&
         (is_blank(before) || std::u32string_view(U"-({[<").find(before) != std::string_view::npos);
}

/// The start and end of the first or last separator. An empty one stands for a blank.
std::pair<size_t, size_t> find_separator(std::string_view text, std::string_view separator,
                                         bool from_end) {
  if (!separator.empty()) {
    const size_t at = from_end ? text.rfind(separator) : text.find(separator);
    return {at, at + separator.size()};
  }
  const auto is_solid = [](char32_t code) { return !is_blank(code); };
  const size_t at =
      from_end ? skip_back_while(text, text.size(), is_solid) : skip_while(text, 0, is_solid);
  return {at == (from_end ? 0 : text.size()) ? std::string_view::npos : at, at};
}

}  // namespace

bool is_blank(char32_t code) { return text::is_space(code) || (code >= 0x1C && code <= 0x1F); }

std::vector<std::string_view> characters_of(std::string_view text) {
  spend(sizeof(std::string_view) * text.size());
  std::vector<std::string_view> characters;
  for (size_t at = 0; at < text.size(); at += characters.back().size()) {
    characters.push_back(text.substr(at, code_point_at(text, at).length));
  }
  return characters;
}

std::string_view stripped(std::string_view text, Ends ends, const Value& characters) {
  const auto is_stripped = [&](char32_t code) {
    if (is_absent(characters)) return is_blank(code);
    std::string character;
    append_utf8(character, code);
    return characters.as_string().find(character) != std::string_view::npos;
  };
  if (ends != Ends::end) text.remove_prefix(skip_while(text, 0, is_stripped));
  return ends == Ends::start ? text
                             : text.substr(0, skip_back_while(text, text.size(), is_stripped));
}

Values split_text(std::string_view text, const Value& separator, int64_t most, bool from_end) {
  const bool at_blanks = is_absent(separator);
  const std::string_view mark = at_blanks ? std::string_view() : separator.as_string();
  if (!at_blanks && mark.empty()) fail("the separator is empty");
  Values parts;
  while (true) {
    if (at_blanks) text = stripped(text, from_end ? Ends::end : Ends::start);
    const auto [start, end] = find_separator(text, mark, from_end);
    if (start == std::string_view::npos || std::ssize(parts) == most) break;
    parts.push_back(Value::string(from_end ? text.substr(end) : text.substr(0, start)));
    text = from_end ? text.substr(0, start) : text.substr(end);
  }
  if (!at_blanks || !text.empty()) parts.push_back(Value::string(text));
  if (from_end) std::ranges::reverse(parts);
  return parts;
}

Values split_lines(std::string_view text) {
  const auto is_in_line = [](char32_t code) {
    return std::u32string_view(U"\n\v\f\r\x1C\x1D\x1E\x85\u2028\u2029").find(code) ==
           std::string_view::npos;
  };
  Values lines;
  while (!text.empty()) {
    const size_t end = skip_while(text, 0, is_in_line);
    lines.push_back(Value::string(text.substr(0, end)));
    text.remove_prefix(end);
    if (!text.empty())
      text.remove_prefix(text.starts_with("\r\n") ? 2 : code_point_at(text, 0).length);
  }
  return lines;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to,
                     int64_t most) {
  if (from.empty()) refuse("replacing an empty string");
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos && most != 0;
       at = text.find(from)) {
    append(result, text.substr(0, at));
    append(result, to);
    text.remove_prefix(at + from.size());
    if (most > 0) --most;
  }
  append(result, text);
  return result;
}

std::string in_case(std::string_view text, LetterCase wanted) {
  spend(value_cost / 4 * text.size());
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const auto [code, length] = code_point_at(text, at);
    if (takes_capital(text, at, wanted)) {
      append_capital(result, code,
                     wanted == LetterCase::capitalized || wanted == LetterCase::title_method);
    } else if (code == U'Σ' && ends_word(text, at, at + length)) {
      result += "ς";
    } else {
      text::append_lower_case(result, code);
    }
    at += length;
  }
  return result;
}

std::string html_escaped(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> entities[] = {
      {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {"\"", "&#34;"}};
  std::string result(text);
  for (const auto& [character, entity] : entities) {
    result = replaced(result, character, entity, -1);
  }
  return result;
}

void append(std::string& text, std::string_view more) {
  spend(more.size() + 1);
  text += more;
}

}  // namespace mi::jinja
