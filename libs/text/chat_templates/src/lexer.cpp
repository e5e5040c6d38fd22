#include "lexer.h"

#include <algorithm>
#include <charconv>

#include "mi/core/parse.h"
#include "mi/core/utf8.h"
#include "mi/io/excerpt.h"
#include "python_strings.h"

namespace mi::jinja {
namespace {

constexpr std::string_view digits = "0123456789";

bool starts_name(char byte) {
  return byte == '_' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}
bool is_digit(char byte) { return digits.find(byte) != std::string_view::npos; }

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Token> run() && {
    try {
      while (!rest_.empty()) {
        read_text_and_tag();
      }
    } catch (Failure& failure) {
      failure.line = line_;
      throw;
    }
    tokens_.push_back({TokenKind::end, line_});
    return std::move(tokens_);
  }

 private:
  std::string_view take_bytes(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  bool take(std::string_view text) {
    return rest_.starts_with(text) && !take_bytes(text.size()).empty();
  }

  void skip_blanks() { take_bytes(rest_.size() - stripped(rest_, Ends::start).size()); }

  void add_word(std::string_view word) {
    tokens_.push_back({TokenKind::word, line_, std::string(word)});
  }

  void add_literal(Value value) {
    tokens_.push_back({TokenKind::literal, line_, {}, std::move(value)});
  }

  size_t find_tag() const {
    size_t at = rest_.find('{');
    while (at != std::string_view::npos &&
           rest_.substr(at + 1, 1).find_first_of("{%#") == std::string_view::npos) {
      at = rest_.find('{', at + 1);
    }
    return at;
  }

  /// Reads the text before the tag at `at`, less the blanks that the tag takes, and then the tag's
  /// opening, which it returns.
  std::string_view read_up_to_tag(size_t at) {
    const bool starts_line = rest_.size() == source_.size() || rest_.data()[-1] == '\n';
    std::string_view text = take_bytes(at);
    const std::string_view opening = take_bytes(2);
    if (take("-")) {
      text = stripped(text, Ends::end);
    } else if (!take("+") && !opening.empty() && opening != "{{") {
      const size_t line = text.rfind('\n') + 1;
      if ((line > 0 || starts_line) && stripped(text.substr(line), Ends::start).empty()) {
        text = text.substr(0, line);
      }
    }
    if (!text.empty()) tokens_.push_back({TokenKind::text, line_, {}, Value::string(text)});
    return opening;
  }

  /// Takes a tag's `closing` if it is next, with the blanks that go with it.
  bool take_closing(const std::string& closing, bool takes_newline) {
    if (take("-" + closing)) {
      skip_blanks();
      return true;
    }
    if (takes_newline && take("+" + closing)) return true;
    if (!take(closing)) return false;
    if (takes_newline) take("\n");
    return true;
  }

  void read_text_and_tag() {
    const std::string_view opening = read_up_to_tag(find_tag());
    if (opening == "{#") return skip_comment();
    if (opening == "{%" && is_bare_tag(rest_, "raw")) return read_raw();
    if (!opening.empty()) read_tag(opening);
  }

  void skip_comment() {
    const size_t end = rest_.find("#}");
    if (end == std::string_view::npos) fail("a comment does not end");
    const bool has_sign = end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+');
    take_bytes(has_sign ? end - 1 : end);
    take_closing("#}", true);
  }

  /// Whether a tag that goes on with `inside` holds only `name`.
  static bool is_bare_tag(std::string_view inside, std::string_view name) {
    const auto without_sign = [](std::string_view text) {
      return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
    };
    inside = stripped(without_sign(inside), Ends::start);
    return inside.starts_with(name) &&
           without_sign(stripped(inside.substr(name.size()), Ends::start)).starts_with("%}");
  }

  void finish_bare_tag(std::string_view name, bool takes_newline) {
    skip_blanks();
    take(name);
    skip_blanks();
    if (!take_closing("%}", takes_newline)) fail("the tag {} is malformed", name);
  }

  void read_raw() {
    finish_bare_tag("raw", false);
    size_t at = rest_.find("{%");
    while (at != std::string_view::npos && !is_bare_tag(rest_.substr(at + 2), "endraw")) {
      at = rest_.find("{%", at + 1);
    }
    if (at == std::string_view::npos) fail("raw has no endraw");
    read_up_to_tag(at);
    finish_bare_tag("endraw", true);
  }

  void read_tag(std::string_view opening) {
    const std::string closing = opening == "{{" ? "}}" : "%}";
    add_word(opening);
    int open_braces = 0;
    for (skip_blanks(); open_braces > 0 || !take_closing(closing, opening == "{%"); skip_blanks()) {
      if (rest_.empty()) fail("a tag does not end");
      open_braces += rest_[0] == '{' ? 1 : rest_[0] == '}' ? -1 : 0;
      read_token();
    }
    add_word(closing);
  }

  void read_token() {
    if (rest_[0] == '"' || rest_[0] == '\'') return read_string();
    if (is_digit(rest_[0])) return read_number_literal();
    if (starts_name(rest_[0])) {
      const auto is_in_name = [](char byte) { return starts_name(byte) || is_digit(byte); };
      return add_word(take_bytes(std::ranges::find_if_not(rest_, is_in_name) - rest_.begin()));
    }
    for (const std::string_view symbol : {"//", "**", "==", "!=", "<=", ">="}) {
      if (take(symbol)) return add_word(symbol);
    }
    if (rest_.substr(0, 1).find_first_of("+-*/%~[](){}<>=.:|,") == std::string_view::npos) {
      fail("{} is unexpected", excerpt(rest_));
    }
    add_word(take_bytes(1));
  }

  /// If `prefix` and a digit are at `at`, the end of those digits. Otherwise `at`.
  size_t skip_digits(size_t at, std::string_view prefix) const {
    const size_t start = at + prefix.size();
    if (!rest_.substr(at).starts_with(prefix) || start == rest_.size() || !is_digit(rest_[start])) {
      return at;
    }
    return std::min(rest_.find_first_not_of("0123456789_", start), rest_.size());
  }

  void read_number_literal() {
    const size_t whole = skip_digits(0, "");
    size_t end = whole;
    // In a.0.1, the numbers are indices.
    if (rest_.data()[-1] != '.') {
      for (const std::string_view prefix : {".", "e", "e-", "e+", "E", "E-", "E+"}) {
        end = skip_digits(end, prefix);
      }
    }
    std::string spelling(take_bytes(end));
    std::erase(spelling, '_');
    const std::optional<int64_t> integer = read_number<int64_t>(spelling);
    const std::optional<double> real = read_number<double>(spelling);
    if (end == whole ? !integer : !real) refuse("the number {}", excerpt(spelling));
    add_literal(end == whole ? Value::whole(*integer) : Value::fraction(*real));
  }

  void read_string() {
    const std::string_view quote = take_bytes(1);
    std::string text;
    while (!take(quote)) {
      if (rest_.empty()) fail("a string does not end");
      if (take("\\")) {
        read_escape(text);
      } else {
        text += take_bytes(1);
      }
    }
    add_literal(Value::string(text));
  }

  void read_escape(std::string& text) {
    if (rest_.empty() || take("\n")) return;
    if (const size_t at = std::string_view("\\'\"abfnrtv").find(rest_[0]);
        at != std::string_view::npos) {
      text += "\\'\"\a\b\f\n\r\t\v"[at];
      take_bytes(1);
    } else if (rest_[0] >= '0' && rest_[0] <= '7') {
      read_code(text, std::min<size_t>(rest_.substr(0, 3).find_first_not_of("01234567"), 3), 8);
    } else if (const size_t size = std::string_view("xuU").find(rest_[0]);
               size != std::string_view::npos) {
      take_bytes(1);
      read_code(text, size_t{2} << size, 16);
    } else if (rest_[0] == 'N' || (rest_[0] & 0x80) != 0) {
      refuse("a backslash before {}", excerpt(rest_));
    } else {
      text += '\\';
    }
  }

  void read_code(std::string& text, size_t length, int base) {
    const std::string_view spelling = take_bytes(length);
    const char* const end = spelling.data() + spelling.size();
    uint32_t code = 0;
    if (std::from_chars(spelling.data(), end, code, base).ptr != end || code > 0x10FFFF ||
        (code >= 0xD800 && code <= 0xDFFF)) {
      refuse("the escape {}", excerpt(spelling));
    }
    append_utf8(text, code);
  }

  std::string_view source_;
  std::string_view rest_;
  int line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

bool Token::is_name() const { return kind == TokenKind::word && starts_name(spelling[0]); }

std::vector<Token> tokens_of(std::string_view source) {
  std::string text = replaced(replaced(source, "\r\n", "\n", -1), "\r", "\n", -1);
  if (text.ends_with('\n')) text.pop_back();
  return Lexer(text).run();
}

}  // namespace mi::jinja
