#include "mi/io/excerpt.h"

#include <fmt/core.h>

#include <cstdint>

#include "mi/core/text.h"
#include "mi/core/utf8.h"

namespace mi {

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

std::string list_names(const std::vector<std::string>& names) {
  constexpr size_t most_listed = 12;
  std::vector<std::string> quoted;
  for (size_t i = 0; i < names.size() && i < most_listed; ++i) {
    quoted.push_back(excerpt(names[i]));
  }
  if (names.size() <= most_listed) return names.empty() ? "none" : join(quoted);
  return fmt::format("{} and {} more", join(quoted), names.size() - most_listed);
}

}  // namespace mi
