#include "text/letter_case.h"

#include <clocale>
#include <cwctype>

#include "mi/core/utf8.h"

namespace mi {
namespace {

/// The C library's tables of characters, or null.
locale_t unicode_locale() {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return unicode;
}

}  // namespace

Status check_case_tables() {
  if (unicode_locale() != nullptr) return {};
  return unsupported("this system lacks the locale C.UTF-8, which has the cases of letters");
}

std::string with_case(std::string_view text, Case wanted) {
  const auto change = wanted == Case::lower ? towlower_l : towupper_l;
  const locale_t locale = unicode_locale();
  std::string changed;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (code) {
      append_utf8(changed, change(*code, locale));
    } else {
      changed += text.front();
    }
    text.remove_prefix(length);
  }
  return changed;
}

}  // namespace mi
