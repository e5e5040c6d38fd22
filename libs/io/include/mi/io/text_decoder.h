#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "mi/core/status.h"

namespace mi {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The encoding of text that has no byte order mark. The default is UTF-8.
class Encoding {
 public:
  /// A name that iconv does not know is a usage error.
  static Result<Encoding> named(const std::string& name);

  /// Empty for the default.
  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

/// Turns text into UTF-8 as it arrives. A byte order mark, which is dropped, tells UTF-8 or UTF-16;
/// other text has the given encoding.
///
/// Decoding never fails. UTF-8 is not looked at, and what is invalid in another encoding becomes a
/// byte that is invalid in UTF-8. So `check_utf8` finds both, in the text that is really used.
class TextDecoder {
 public:
  explicit TextDecoder(const Encoding& encoding = {}) : encoding_(encoding.name()) {}

  /// Appends the text of `bytes`. A character that they cut short waits for the next call.
  void decode(std::string_view bytes, std::string& text);

  /// Appends what is left when there are no more bytes.
  void finish(std::string& text);

  /// Whether `decode` would only copy from now on.
  bool passes_through() const { return has_started_ && encoding_.empty(); }

 private:
  void start();
  void convert(std::string& text);

  std::string encoding_;
  bool has_started_ = false;
  /// An `iconv_t`.
  std::shared_ptr<void> converter_;
  std::string waiting_;
};

/// The text of a whole file. It lies in `bytes` if it can, and otherwise in `storage`.
std::string_view decode_text(std::string_view bytes, std::string& storage,
                             const Encoding& encoding = {});

}  // namespace mi
