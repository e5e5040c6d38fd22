#include "escape.h"

#include "mi/core/names.h"
#include "mi/io/json_writer.h"

namespace mi::report {
namespace {

std::string with_backslashes_doubled(std::string_view text) {
  std::string result;
  for (const char character : text) {
    result.append(character == '\\' ? 2 : 1, character);
  }
  return result;
}

}  // namespace

std::string shortened(std::string_view text, size_t length) {
  if (text.size() <= length) return std::string(text);
  const size_t kept_at_each_end = (length - 3) / 2;
  const auto character_start = [&](size_t position) {
    for (int step = 0; step < 3 && (text[position] & 0xc0) == 0x80; ++step) {
      --position;
    }
    return position;
  };
  return fmt::format("{}...{}", text.substr(0, character_start(kept_at_each_end)),
                     text.substr(character_start(text.size() - kept_at_each_end)));
}

std::string tab_field(std::string_view text) {
  // To a spreadsheet these start a formula, or a cell that goes on to the next quote.
  if (text.find_first_of("=+-@\"") != 0) return printable(with_backslashes_doubled(text));
  return fmt::format("\\x{:02x}{}", int{text.front()},
                     printable(with_backslashes_doubled(text.substr(1))));
}

std::string label_text(std::string_view text) {
  constexpr size_t longest = 99;
  // Graphviz refuses an empty element, and one that holds only closing brackets.
  if (text.find_first_not_of(']') == std::string_view::npos)
    return fmt::format(" {} ", shortened(text, longest));
  // It would also replace "\N" and its like with names of its own.
  return with_backslashes_doubled(xml_text(shortened(text, longest)));
}

std::string json_string(std::string_view text) {
  std::string result;
  append_json_string(result, text);
  return result;
}

}  // namespace mi::report
