#include "mi/io/unicode.h"

#include <algorithm>
#include <cctype>

#include "mi/io/excerpt.h"

namespace mi {

char32_t take_code_point(std::string_view& text) {
  const auto [code, length] = first_character(text);
  text.remove_prefix(length);
  return code.value_or(0xFFFD);
}

Status check_utf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const auto [code, length] = first_character(text.substr(at));
    if (!code) {
      constexpr size_t lead = 20;
      return invalid("{} cannot be decoded; name its encoding, as in --encoding windows-1252",
                     excerpt(text.substr(at < 2 * lead ? 0 : at - lead)));
    }
    at += length;
  }
  return {};
}

bool is_word(std::string_view text, std::string_view word) {
  const auto lower = [](unsigned char character) { return std::tolower(character); };
  return std::ranges::equal(text, word, {}, lower, lower);
}

}  // namespace mi
