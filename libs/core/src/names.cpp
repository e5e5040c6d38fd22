#include "mi/core/names.h"

#include <algorithm>
#include <bitset>

#include "mi/core/utf8.h"

namespace mi {
namespace {

constexpr size_t most_listed = 12;

/// The bytes in the printable character that starts `text`, or 0 if none does.
size_t printable_length(std::string_view text) {
  const auto [code, length] = first_character(text);
  if (!code) return 0;
  const bool is_control = *code < 0x20 || (*code >= 0x7f && *code < 0xa0);
  const bool is_barred_from_xml = *code == 0xfffe || *code == 0xffff;
  // The separators of lines and paragraphs, and the codes that reorder the text that follows them.
  const bool moves_text =
      (*code >= 0x2028 && *code <= 0x202e) || (*code >= 0x2066 && *code <= 0x2069);
  return is_control || is_barred_from_xml || moves_text ? 0 : length;
}

std::string escape(char byte) {
  switch (byte) {
    case '\n': return "\\n";
    case '\t': return "\\t";
    case '\r': return "\\r";
    default: return fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
}

/// Which pairs of neighbouring characters occur, hashed. Similar names share most of theirs.
std::bitset<1024> character_pairs(std::string_view name) {
  std::bitset<1024> pairs;
  size_t previous = 0;
  for (const unsigned char character : name) {
    pairs.set((previous * 37 + character) % pairs.size());
    previous = character;
  }
  return pairs;
}

/// The positions in `known` of the names to list.
std::vector<size_t> nearest(std::string_view name, const std::vector<std::string>& known) {
  const std::bitset<1024> wanted = character_pairs(name);
  std::vector<std::pair<double, size_t>> ranking;
  for (size_t i = 0; i < known.size(); ++i) {
    const std::bitset<1024> pairs = character_pairs(known[i]);
    const double distance = (pairs ^ wanted).count() / ((pairs | wanted).count() + 1.0);
    ranking.emplace_back(known.size() > most_listed ? distance : 0, i);
  }
  std::sort(ranking.begin(), ranking.end());
  std::vector<size_t> positions(std::min(known.size(), most_listed));
  for (size_t i = 0; i < positions.size(); ++i) {
    positions[i] = ranking[i].second;
  }
  return positions;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) result += escape(text.front());
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string xml_text(std::string_view text) {
  std::string result;
  for (const char character : printable(text)) {
    switch (character) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += character;
    }
  }
  return result;
}

Status unknown_name(std::string_view kind, std::string_view name,
                    const std::vector<std::string>& known) {
  if (known.empty()) return usage_error("there is no {} \"{}\", nor any other", kind, name);
  std::vector<std::string> listed;
  for (const size_t position : nearest(name, known)) {
    listed.push_back(fmt::format("\"{}\"", known[position]));
  }
  const size_t others = known.size() - listed.size();
  return usage_error("there is no {} \"{}\"; the known ones are {}{}", kind, name, join(listed),
                     others > 0 ? fmt::format(" and {} more", others) : "");
}

}  // namespace mi
