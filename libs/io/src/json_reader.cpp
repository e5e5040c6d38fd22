#include "mi/io/json_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "mi/core/function_ref.h"
#include "mi/io/excerpt.h"
#include "mi/io/number_text.h"
#include "mi/io/unicode.h"

namespace mi {
namespace {

constexpr int deepest_nesting = 64;

bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
bool ends_word(char c) { return c == ',' || c == ']' || c == '}' || c == ':' || is_blank(c); }

/// The length of the string that `text` starts with, quotes included, or 0 if it stays open.
size_t string_length(std::string_view text) {
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') return i + 1;
    if (text[i] == '\\') ++i;
  }
  return 0;
}

/// Reads tokens from the front of a text.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool next_is(char token) {
    skip_blanks();
    return rest_.starts_with(token);
  }

  bool accept(char token) {
    if (!next_is(token)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Status expect(char token) {
    return accept(token) ? Status() : unexpected(fmt::format("'{}'", token));
  }

  Status expect_end() {
    skip_blanks();
    return rest_.empty() ? Status() : unexpected("nothing more");
  }

  Result<std::string_view> take_value() {
    skip_blanks();
    const std::string_view value = rest_.substr(0, json_value_length(rest_));
    if (value.empty() && !rest_.empty() && !ends_word(rest_[0])) {
      return invalid("malformed JSON: {} is never closed", excerpt(rest_));
    }
    if (value.empty()) return unexpected("a value");
    rest_.remove_prefix(value.size());
    return value;
  }

  /// Calls `read_item` at the start of each item between the brackets.
  Status for_each_item(char open, char close, FunctionRef<Status()> read_item) {
    MI_TRY(expect(open));
    if (accept(close)) return {};
    do {
      MI_TRY(read_item());
    } while (accept(','));
    return accept(close) ? Status() : unexpected(fmt::format("',' or '{}'", close));
  }

 private:
  void skip_blanks() {
    while (!rest_.empty() && is_blank(rest_[0])) {
      rest_.remove_prefix(1);
    }
  }

  Status unexpected(std::string_view wanted) const {
    return invalid("malformed JSON: expected {}, but found {}", wanted,
                   rest_.empty() ? "the end" : excerpt(rest_));
  }

  std::string_view rest_;
};

constexpr bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
constexpr bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }

constexpr char32_t join_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

/// Removes "\uXXXX" from the front of `text`.
std::optional<char32_t> take_utf16_escape(std::string_view& text) {
  constexpr size_t length = 6;
  uint32_t unit = 0;
  if (text.size() < length || !text.starts_with("\\u")) return std::nullopt;
  const char* const end = text.data() + length;
  if (std::from_chars(text.data() + 2, end, unit, 16).ptr != end) return std::nullopt;
  text.remove_prefix(length);
  return unit;
}

/// Removes an escape from the front of `text`, which goes on after the backslash.
Result<char32_t> take_escape(std::string_view& text) {
  if (const std::optional<char32_t> unit = take_utf16_escape(text)) {
    std::string_view after = text;
    const char32_t low = take_utf16_escape(after).value_or(0);
    if (!is_high_surrogate(*unit) || !is_low_surrogate(low)) return *unit;
    text = after;
    return join_surrogates(*unit, low);
  }
  constexpr std::string_view letters = "\"\\/bfnrt";
  constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
  const size_t which = letters.find(text[1]);
  if (which == std::string_view::npos) {
    return invalid("malformed JSON: a bad escape at {}", excerpt(text));
  }
  text.remove_prefix(2);
  return meanings[which];
}

/// The bytes that a string in quotes stands for.
Result<std::string> unquote(std::string_view text) {
  if (!text.starts_with('"') || string_length(text) != text.size()) {
    return invalid("expected a JSON string in double quotes, but found {}", excerpt(text));
  }
  text = text.substr(1, text.size() - 2);
  std::string value;
  while (!text.empty()) {
    if (static_cast<unsigned char>(text[0]) < ' ') {
      return invalid("malformed JSON: a string holds a bare control character");
    }
    if (text[0] == '\\') {
      MI_ASSIGN(const char32_t character, take_escape(text));
      append_utf8(value, character);
    } else {
      value += text[0];
      text.remove_prefix(1);
    }
  }
  return value;
}

/// Gathers the elements of nested arrays, and checks that they form a box.
class TensorReader {
 public:
  TensorReader(std::string_view text, DataType dtype, bool takes_missing)
      : scanner_(text),
        dtype_(dtype),
        element_size_(size_of(dtype)),
        takes_missing_(takes_missing) {}

  Result<Tensor> read() {
    MI_TRY(read_level(0));
    MI_TRY(scanner_.expect_end());
    MI_ASSIGN(const Shape shape, Shape::checked(dims_));
    if (dtype_ == DataType::string) return Tensor::of_strings(shape, std::move(strings_));
    const auto owner = std::make_shared<std::vector<std::byte>>(std::move(numbers_));
    return Tensor::view(dtype_, shape, owner->data(), owner);
  }

 private:
  static Status ragged() { return invalid("its nested arrays differ in length or depth"); }

  Status read_level(size_t axis) {
    if (!scanner_.next_is('[')) {
      if (axis != dims_.size()) return ragged();
      rank_is_known_ = true;
      return read_element();
    }
    if (axis == dims_.size()) {
      if (rank_is_known_) return ragged();
      if (axis == max_rank) return invalid("its rank is past the limit of {}", max_rank);
      dims_.push_back(-1);
    }
    int64_t count = 0;
    MI_TRY(scanner_.for_each_item('[', ']', [&] {
      ++count;
      return read_level(axis + 1);
    }));
    if (dims_[axis] >= 0 && dims_[axis] != count) return ragged();
    dims_[axis] = count;
    return {};
  }

  Status read_element() {
    MI_ASSIGN(std::string_view word, scanner_.take_value());
    if (dtype_ == DataType::string) {
      MI_ASSIGN(strings_.emplace_back(), parse_json_string(word));
      return {};
    }
    if (takes_missing_ && word == "null") word = "NaN";
    if (word.starts_with('"')) word = trim(word.substr(1, word.size() - 2));
    numbers_.resize(numbers_.size() + element_size_);
    return parse_number(word, dtype_, numbers_.data() + numbers_.size() - element_size_);
  }

  Scanner scanner_;
  DataType dtype_;
  size_t element_size_;
  bool takes_missing_;
  std::vector<int64_t> dims_;
  bool rank_is_known_ = false;
  std::vector<std::byte> numbers_;
  std::vector<std::string> strings_;
};

/// Whether `word` follows JSON's own grammar of numbers, which is stricter than C's.
bool is_json_number(std::string_view word) {
  const auto take_digits = [&word] {
    const size_t count = std::min(word.find_first_not_of("0123456789"), word.size());
    word.remove_prefix(count);
    return count;
  };
  const auto take_one_of = [&word](std::string_view characters) {
    const bool found = word.find_first_of(characters) == 0;
    word.remove_prefix(found ? 1 : 0);
    return found;
  };
  take_one_of("-");
  if (!take_one_of("0") && take_digits() == 0) return false;
  if (take_one_of(".") && take_digits() == 0) return false;
  if (take_one_of("eE")) {
    take_one_of("+-");
    if (take_digits() == 0) return false;
  }
  return word.empty();
}

Status check_value(Scanner& scanner, int depth) {
  if (depth > deepest_nesting) return invalid("JSON is nested over {} deep", deepest_nesting);
  if (scanner.next_is('[')) {
    return scanner.for_each_item('[', ']', [&] { return check_value(scanner, depth + 1); });
  }
  if (scanner.next_is('{')) {
    return scanner.for_each_item('{', '}', [&]() -> Status {
      MI_ASSIGN(const std::string_view key, scanner.take_value());
      MI_TRY(parse_json_string(key));
      MI_TRY(scanner.expect(':'));
      return check_value(scanner, depth + 1);
    });
  }
  MI_ASSIGN(const std::string_view word, scanner.take_value());
  if (word.starts_with('"')) return parse_json_string(word).status();
  if (word == "true" || word == "false" || word == "null" || is_json_number(word)) return {};
  return invalid("malformed JSON: {} is no value", excerpt(word));
}

}  // namespace

size_t json_value_length(std::string_view text) {
  if (text.starts_with('"')) return string_length(text);
  if (!text.starts_with('[') && !text.starts_with('{')) {
    return std::ranges::find_if(text, ends_word) - text.begin();
  }
  int64_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      const size_t length = string_length(text.substr(i));
      if (length == 0) return 0;
      i += length - 1;
    } else if (text[i] == '[' || text[i] == '{') {
      ++depth;
    } else if ((text[i] == ']' || text[i] == '}') && --depth == 0) {
      return i + 1;
    }
  }
  return 0;
}

Status check_json(std::string_view text) {
  Scanner scanner(text);
  MI_TRY(check_value(scanner, 0));
  return scanner.expect_end();
}

Result<std::vector<JsonMember>> parse_json_object(std::string_view text) {
  Scanner scanner(text);
  std::vector<JsonMember> members;
  MI_TRY(scanner.for_each_item('{', '}', [&]() -> Status {
    JsonMember& member = members.emplace_back();
    MI_ASSIGN(const std::string_view key, scanner.take_value());
    MI_ASSIGN(member.key, unquote(key));
    MI_TRY(scanner.expect(':'));
    MI_ASSIGN(member.value, scanner.take_value());
    return {};
  }));
  MI_TRY(scanner.expect_end());
  return members;
}

Result<std::vector<std::string_view>> parse_json_array(std::string_view text) {
  Scanner scanner(text);
  std::vector<std::string_view> items;
  MI_TRY(scanner.for_each_item('[', ']', [&]() -> Status {
    MI_ASSIGN(items.emplace_back(), scanner.take_value());
    return {};
  }));
  MI_TRY(scanner.expect_end());
  return items;
}

Result<std::string> parse_json_string(std::string_view text) {
  MI_ASSIGN(std::string value, unquote(trim(text)));
  MI_TRY(check_utf8(value));
  return value;
}

Result<Tensor> parse_json_tensor(std::string_view text, DataType dtype, bool takes_missing) {
  return TensorReader(text, dtype, takes_missing).read();
}

}  // namespace mi
