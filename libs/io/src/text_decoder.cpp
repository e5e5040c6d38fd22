#include "mi/io/text_decoder.h"

#include <iconv.h>
#include <strings.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <new>

#include "mi/io/excerpt.h"
#include "mi/io/unicode.h"

namespace mi {
namespace {

constexpr char undecodable = '\xFF';

struct Mark {
  std::string_view bytes;
  std::string_view encoding;
};

constexpr Mark marks[] = {
    {byte_order_mark, ""}, {"\xFF\xFE", "UTF-16LE"}, {"\xFE\xFF", "UTF-16BE"}};

std::shared_ptr<void> open_converter(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) return nullptr;
  return {converter, iconv_close};
}

/// The bytes in a code unit.
size_t unit_of(const std::string& encoding) {
  if (strncasecmp(encoding.c_str(), "UTF-32", 6) == 0) return 4;
  return strncasecmp(encoding.c_str(), "UTF-16", 6) == 0 ? 2 : 1;
}

/// One call of iconv, which appends to `text`. Returns its `errno`, or 0.
int convert_some(iconv_t converter, char** bytes, size_t* count, std::string& text) {
  char piece[4096];
  char* end = piece;
  size_t room = sizeof piece;
  const int error = iconv(converter, bytes, count, &end, &room) == SIZE_MAX ? errno : 0;
  text.append(piece, end);
  return error;
}

}  // namespace

Result<Encoding> Encoding::named(const std::string& name) {
  // After a slash come iconv's options, such as the one that drops characters.
  if (name.empty() || name.find('/') != std::string::npos || !open_converter(name)) {
    return usage_error("there is no encoding {}; iconv --list names them", excerpt(name));
  }
  Encoding encoding;
  encoding.name_ = name;
  return encoding;
}

void TextDecoder::start() {
  has_started_ = true;
  for (const Mark& mark : marks) {
    // The mark of UTF-32 starts as that of UTF-16 does.
    if (!waiting_.starts_with(mark.bytes) || unit_of(encoding_) == 4) continue;
    encoding_ = mark.encoding;
    waiting_.erase(0, mark.bytes.size());
    break;
  }
  if (encoding_.empty()) return;
  converter_ = open_converter(encoding_);
  if (!converter_) throw std::bad_alloc();  // The name is known, so nothing else can be amiss.
}

void TextDecoder::convert(std::string& text) {
  constexpr size_t stretch = 1024;
  char* next = waiting_.data();
  char* const end = next + waiting_.size();
  while (next < end) {
    size_t count = std::min<size_t>(end - next, stretch);
    const bool is_last = next + count == end;
    const int error = convert_some(converter_.get(), &next, &count, text);
    if (error == EINVAL && is_last) break;
    if (error == EILSEQ) {
      text += undecodable;
      next += std::min(unit_of(encoding_), count);
    }
  }
  waiting_.erase(0, next - waiting_.data());
}

void TextDecoder::decode(std::string_view bytes, std::string& text) {
  waiting_ += bytes;
  if (!has_started_) {
    const auto may_follow = [&](const Mark& mark) {
      return waiting_.size() < mark.bytes.size() && mark.bytes.starts_with(waiting_);
    };
    if (std::ranges::any_of(marks, may_follow)) return;
    start();
  }
  if (converter_) return convert(text);
  text += waiting_;
  waiting_.clear();
}

void TextDecoder::finish(std::string& text) {
  if (!has_started_) start();
  decode({}, text);
  if (converter_) convert_some(converter_.get(), nullptr, nullptr, text);
  if (!waiting_.empty()) text += undecodable;
  waiting_.clear();
}

std::string_view decode_text(std::string_view bytes, std::string& storage,
                             const Encoding& encoding) {
  const std::string_view start = bytes.substr(0, byte_order_mark.size());
  TextDecoder decoder(encoding);
  storage.clear();
  decoder.decode(start, storage);
  if (decoder.passes_through()) return bytes.substr(start.size() - storage.size());
  decoder.decode(bytes.substr(start.size()), storage);
  decoder.finish(storage);
  return storage;
}

}  // namespace mi
