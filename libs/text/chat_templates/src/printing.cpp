#include "printing.h"

#include <utf8proc.h>

#include <cmath>

#include "mi/text/characters.h"
#include "operators.h"
#include "python_strings.h"

namespace mi::jinja {
namespace {

bool is_visible(uint32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

/// `escape(code)` spells a character that cannot stand as itself, and is empty for any other.
template <class Escape>
void append_quoted(std::string& result, std::string_view text, char quote, const Escape& escape) {
  spend(value_cost / 4 * text.size());
  result += quote;
  for (size_t at = 0; at < text.size();) {
    const auto [code, length] = text::code_point_at(text, at);
    if (const size_t known = std::string_view("\\\n\r\t").find(text[at]);
        known != std::string_view::npos) {
      result += {'\\', "\\nrt"[known]};
    } else if (text[at] == quote) {
      result += {'\\', quote};
    } else {
      const std::string escaped = escape(code);
      result += escaped.empty() ? text.substr(at, length) : escaped;
    }
    at += length;
  }
  result += quote;
}

std::string python_escape(uint32_t code) {
  if (is_visible(code)) return {};
  if (code <= 0xFF) return fmt::format("\\x{:02x}", code);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string json_escape(uint32_t code, bool is_ascii) {
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  if (code >= ' ' && (code < 0x7F || !is_ascii)) return {};
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

std::string printed_real(double number) {
  if (std::isnan(number)) return "nan";
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".ei") == std::string_view::npos ? digits + ".0" : digits;
}

/// Python's `repr`.
void append_literal(std::string& result, const Value& value) {
  spend(value_cost);
  if (value.is(Kind::undefined)) return append(result, "Undefined");
  if (value.is_text()) {
    const std::string& text = value.as_string();
    const bool has_only_single =
        text.find('\'') != std::string_view::npos && text.find('"') == std::string_view::npos;
    return append_quoted(result, text, has_only_single ? '"' : '\'', python_escape);
  }
  const bool is_dict = value.is(Kind::dict);
  if (!is_dict && !value.is(Kind::list) && !value.is(Kind::tuple)) {
    return append(result, printed(value));
  }
  const std::string_view brackets = is_dict ? "{}" : value.is(Kind::list) ? "[]" : "()";
  result += brackets[0];
  for (size_t i = 0; i < value.items->size(); ++i) {
    if (i > 0) result += is_dict && i % 2 == 1 ? ": " : ", ";
    append_literal(result, (*value.items)[i]);
  }
  if (value.is(Kind::tuple) && value.items->size() == 1) result += ',';
  result += brackets[1];
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}

  std::string run(const Value& value) && {
    write(value, 0);
    return std::move(result_);
  }

 private:
  static std::string scalar(const Value& value) {
    if (value.is(Kind::none)) return "null";
    if (value.is(Kind::boolean)) return value.is_true() ? "true" : "false";
    if (!value.is_number()) value.mismatch("JSON");
    if (std::isnan(value.real)) return "NaN";
    if (std::isinf(value.real)) return value.real > 0 ? "Infinity" : "-Infinity";
    return printed(value);
  }

  void write_string(std::string_view text) {
    append_quoted(result_, text, '"',
                  [&](uint32_t code) { return json_escape(code, style_.is_ascii); });
  }

  void start_line(int depth) {
    if (!style_.indent) return;
    result_ += '\n';
    for (int i = 0; i < depth; ++i) {
      append(result_, *style_.indent);
    }
  }

  void write(const Value& value, int depth) {
    if (value.is_text()) return write_string(*value.text);
    const bool is_dict = value.is(Kind::dict);
    if (!is_dict && !value.is(Kind::list) && !value.is(Kind::tuple)) {
      return append(result_, scalar(value));
    }
    Values members = value.elements();
    if (is_dict && style_.sorts_keys) members = sorted_by(members, members, false);
    result_ += is_dict ? '{' : '[';
    for (const Value& member : members) {
      if (&member != members.data()) append(result_, style_.after_item);
      start_line(depth + 1);
      if (is_dict) {
        write_string(member.is_text() ? *member.text : scalar(member));
        append(result_, style_.after_key);
      }
      write(is_dict ? item_of(value, member) : member, depth + 1);
    }
    if (!members.empty()) start_line(depth);
    result_ += is_dict ? '}' : ']';
  }

  const JsonStyle& style_;
  std::string result_;
};

}  // namespace

std::string printed(const Value& value) {
  std::string result;
  switch (value.kind) {
    case Kind::undefined: break;
    case Kind::none: return "None";
    case Kind::boolean: return value.is_true() ? "True" : "False";
    case Kind::integer: return std::to_string(value.integer);
    case Kind::real: return printed_real(value.real);
    case Kind::string:
    case Kind::markup: append(result, *value.text); break;
    case Kind::list:
    case Kind::tuple:
    case Kind::dict: append_literal(result, value); break;
    default: value.mismatch("text");
  }
  return result;
}

std::string as_json(const Value& value, const JsonStyle& style) {
  return JsonWriter(style).run(value);
}

}  // namespace mi::jinja
