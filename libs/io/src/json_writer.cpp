#include "mi/io/json_writer.h"

#include "mi/io/number_text.h"
#include "mi/io/unicode.h"

namespace mi {
namespace {

/// DEL, the C1 controls and Unicode's own line breaks, all of which JSON allows in a string.
bool is_unsafe(char32_t character) {
  return (character >= 0x7F && character < 0xA0) || character == 0x2028 || character == 0x2029;
}

/// Appends the part of `tensor` that spans the axes from `axis` on and starts at `next`.
void append_nested(std::string& text, const Tensor& tensor, int axis, int64_t& next) {
  if (axis == tensor.rank()) return append_json_element(text, tensor, next++);
  text += '[';
  for (int64_t i = 0; i < tensor.dim(axis); ++i) {
    if (i > 0) text += ',';
    append_nested(text, tensor, axis + 1, next);
  }
  text += ']';
}

void append_sequence(std::string& text, std::span<const Tensor* const> members) {
  text += '[';
  for (size_t i = 0; i < members.size(); ++i) {
    if (i > 0) text += ',';
    append_json(text, *members[i]);
  }
  text += ']';
}

void append_map(std::string& text, const Tensor& keys, const Tensor& values) {
  text += '{';
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (i > 0) text += ',';
    const std::string_view quote = keys.dtype() == DataType::string ? "" : "\"";
    text += quote;
    append_json_element(text, keys, i);
    text += quote;
    text += ':';
    append_json_element(text, values, i);
  }
  text += '}';
}

}  // namespace

void append_json_string(std::string& text, std::string_view value) {
  text += '"';
  while (!value.empty()) {
    const char32_t character = take_code_point(value);
    if (character == '"' || character == '\\') text += '\\';
    if (character == '\n') {
      text += "\\n";
    } else if (character < ' ' || is_unsafe(character)) {
      text += fmt::format("\\u{:04x}", static_cast<int>(character));
    } else {
      append_utf8(text, character);
    }
  }
  text += '"';
}

void append_json_text(std::string& text, std::string_view json) {
  while (!json.empty()) {
    const auto [code, length] = first_character(json);
    if (code && is_unsafe(*code)) {
      text += fmt::format("\\u{:04x}", static_cast<int>(*code));
    } else {
      text += json.substr(0, length);
    }
    json.remove_prefix(length);
  }
}

void append_json_element(std::string& text, const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DataType::string) {
    return append_json_string(text, tensor.data<std::string_view>()[index]);
  }
  if (is_container(tensor.dtype())) return append_json(text, *tensor.members()[index]);
  const size_t start = text.size();
  append_number(text, tensor, index);
  if (text.ends_with("NaN") || text.ends_with("Infinity")) {
    text.insert(start, 1, '"');
    text += '"';
  }
}

void append_json(std::string& text, const Tensor& tensor) {
  if (tensor.dtype() == DataType::sequence) return append_sequence(text, tensor.members());
  if (tensor.dtype() == DataType::map) {
    return append_map(text, *tensor.members()[0], *tensor.members()[1]);
  }
  if (tensor.dtype() == DataType::optional) {
    if (tensor.size() > 0) return append_json(text, *tensor.members()[0]);
    text += "null";
    return;
  }
  int64_t next = 0;
  append_nested(text, tensor, 0, next);
}

}  // namespace mi
