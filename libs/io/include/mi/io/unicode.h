#pragma once

#include <string>
#include <string_view>

#include "mi/core/status.h"
#include "mi/core/utf8.h"

namespace mi {

/// Removes the first character from `text`, which must not be empty. A byte that is not part of
/// UTF-8 gives U+FFFD, so text that must not change goes through `check_utf8` first.
char32_t take_code_point(std::string_view& text);

/// An error that names `--encoding` unless `text` is UTF-8.
Status check_utf8(std::string_view text);

/// Whether `text` is `word`, in any case of its ASCII letters.
bool is_word(std::string_view text, std::string_view word);

}  // namespace mi
