#include "streams/json_frames.h"

#include <algorithm>

#include "mi/io/lines.h"
#include "mi/io/text_decoder.h"

namespace mi {
namespace {

constexpr std::string_view blanks = " \t\r\n\x1a";
constexpr size_t deepest_nesting = 64;

bool is_opener(char c) { return c == '[' || c == '{'; }
bool is_line_break(char c) { return c == '\n' || c == '\r'; }

/// The position of the quote that closes the string at `start`, or of a line break before that.
size_t end_of_string(std::string_view text, size_t start) {
  bool is_escaped = false;
  for (size_t i = start + 1; i < text.size(); ++i) {
    if (is_line_break(text[i]) || (text[i] == '"' && !is_escaped)) return i;
    is_escaped = text[i] == '\\' && !is_escaped;
  }
  return std::string_view::npos;
}

/// The length of the array or object that `text` starts with, or 0 if it goes on. Nothing if a
/// bracket or quote stands where none can.
std::optional<size_t> bracketed_length(std::string_view text) {
  std::string open(1, text[0]);
  char previous = text[0];
  for (size_t i = 1; i < text.size(); ++i) {
    const char c = text[i];
    if (static_cast<unsigned char>(c) <= ' ') continue;
    // After a quote is lost, what looks like the end of a string is the start of one.
    if (previous == '"' && std::string_view(":,]}").find(c) == std::string_view::npos)
      return std::nullopt;
    if (c == '"') {
      i = end_of_string(text, i);
      if (i == std::string_view::npos) break;
      if (text[i] != '"') return std::nullopt;
    } else if (is_opener(c)) {
      const bool fits = open.back() == '{' ? previous == ':' : previous == '[' || previous == ',';
      if (!fits || open.size() == deepest_nesting) return std::nullopt;
      open += c;
    } else if (c == ']' || c == '}') {
      if (open.back() != (c == ']' ? '[' : '{')) return std::nullopt;
      open.pop_back();
      if (open.empty()) return i + 1;
    }
    previous = c;
  }
  return 0;
}

/// The position of the comma that ends a damaged element of an array of objects, or `npos`. Quotes
/// cannot be trusted there, but `,{"` starts an object whatever they are. Unless the element opens
/// an array of objects itself, that object is the next element.
size_t comma_before_object(std::string_view text) {
  for (size_t at = 0; (at = text.find('{', at + 1)) != std::string_view::npos;) {
    const size_t before = text.find_last_not_of(blanks, at - 1);
    const size_t after = text.find_first_not_of(blanks, at + 1);
    if (after == std::string_view::npos || (text[after] != '"' && text[after] != ',')) continue;
    if (text[before] == '[') break;
    if (text[before] == ',') return before;
  }
  return std::string_view::npos;
}

/// Whether the first line holds only opening brackets, as that of indented JSON does.
bool starts_indented(std::string_view text) {
  const size_t after_brackets = text.find_first_not_of("[{ \t");
  return after_brackets != std::string_view::npos && is_line_break(text[after_brackets]);
}

}  // namespace

Frame JsonFrames::next(std::string_view text, bool complete) {
  const Frame frame = measure(text, complete);
  if (frame.is_record && layout_ == Layout::one_line) return frame;  // A line break follows.
  const size_t line_break = text.substr(0, frame.length).find_last_of("\r\n");
  column_ =
      line_break == std::string_view::npos ? column_ + frame.length : frame.length - line_break - 1;
  return frame;
}

Frame JsonFrames::measure(std::string_view text, bool complete) {
  if (text.starts_with(byte_order_mark)) return {byte_order_mark.size(), false};
  if (!complete && byte_order_mark.starts_with(text)) return {};
  const size_t start = text.find_first_not_of(in_array_ ? ", \t\r\n" : blanks);
  if (start != 0) return {std::min(start, text.size()), false};

  if (in_array_ && text[0] == ']') {
    in_array_ = false;
    return {1, false};
  }
  if (in_array_) return element(text, complete);
  if (text[0] == '[' && opens_arrays_ && layout_ != Layout::one_line) {
    const size_t first = text.find_first_not_of(blanks, 1);
    if (first == std::string_view::npos && !complete) return {};
    in_array_ = first != std::string_view::npos && text[first] == '{';
    if (in_array_) return {1, false};
  }
  if (starts_indented(text)) return free_record(text, complete);
  if (layout_ == Layout::free && !is_opener(text[0])) return damaged_record(text, complete);

  // Any other record ends with its line, so that one which is cut short is answered at once.
  const size_t end = find_line_break(text, 0);
  if (end == std::string_view::npos && !complete) return {};
  layout_ = Layout::one_line;
  return {std::min(end, text.size())};
}

Frame JsonFrames::element(std::string_view text, bool complete) {
  if (is_opener(text[0])) return free_record(text, complete);
  // A number or a null in place of an object is one bad record.
  const size_t end = text.find_first_of(",]\"{");
  const bool is_scalar = end != std::string_view::npos && (text[end] == ',' || text[end] == ']');
  return is_scalar ? Frame{end} : damaged_record(text, complete);
}

Frame JsonFrames::free_record(std::string_view text, bool complete) {
  indentation_ = column_;
  const std::optional<size_t> length = bracketed_length(text);
  if (!length || (*length == 0 && complete)) return damaged_record(text, complete);
  if (*length > 0) layout_ = Layout::free;
  return {*length};
}

Frame JsonFrames::damaged_record(std::string_view text, bool complete) const {
  const size_t comma = in_array_ ? comma_before_object(text) : std::string_view::npos;
  const std::string_view own = text.substr(0, comma);
  for (size_t end = find_line_break(own, 0); end != std::string_view::npos;
       end = find_line_break(own, end + 1)) {
    const size_t first = own.find_first_not_of(" \t", end + 1);
    if (first == std::string_view::npos || first - end - 1 > indentation_) continue;
    if (own[first] == '{' || (own[first] == '[' && !in_array_)) return {end};
  }
  if (comma != std::string_view::npos) return {comma};
  if (!complete) return {};
  // The array's own bracket is no part of its last record.
  const std::string_view rest = trim(text);
  const size_t last_line = rest.find_last_of("\r\n") + 1;
  const bool is_closed = in_array_ && (trim(rest.substr(last_line)) == "]" || rest.ends_with("}]"));
  return {is_closed ? rest.size() - 1 : text.size()};
}

}  // namespace mi
