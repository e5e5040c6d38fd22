#include "mi/io/unicode.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdint>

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

std::string excerpt(std::string_view text) {
  constexpr size_t longest = 60;
  std::string shown = "\"";
  while (!text.empty() && shown.size() < longest) {
    const auto [code, length] = first_character(text);
    const char32_t character = code.value_or(static_cast<uint8_t>(text[0]));
    if (!code || character < ' ' || (character >= 0x7F && character < 0xA0)) {
      shown += fmt::format("\\x{:02x}", static_cast<int>(character));
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return shown + (text.empty() ? "\"" : "...\"");
}

}  // namespace mi
