#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mi/core/status.h"
#include "mi/io/text_decoder.h"

namespace mi {

/// Reads a file or pipe a piece at a time, and never waits longer than it is told to.
class InputStream {
 public:
  InputStream() = default;
  InputStream(const InputStream&) = delete;
  InputStream& operator=(const InputStream&) = delete;
  ~InputStream();

  /// "-" is standard input.
  Status open(const std::string& path);

  /// What has been read and not consumed. It moves at the next `fill`.
  std::string_view pending() const { return {buffer_.data() + begin_, end_ - begin_}; }
  void consume(size_t count) { begin_ += count; }

  /// Whether `pending` is all that is left.
  bool has_ended() const { return ended_; }

  /// Reads more, or finds the end. False if neither happened in time.
  Result<bool> fill(std::chrono::milliseconds patience);

  /// From here on, and for what is pending, see `TextDecoder`.
  void decode_as_text(const Encoding& encoding);

 private:
  /// Makes room for `count` bytes after the pending ones.
  void reserve(size_t count);
  /// Passes the last `count` pending bytes through the decoder.
  void decode_last(size_t count);

  int descriptor_ = -1;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool ended_ = false;
  std::optional<TextDecoder> decoder_;
};

}  // namespace mi
