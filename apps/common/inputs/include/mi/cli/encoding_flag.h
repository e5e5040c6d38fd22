#pragma once

#include "mi/cli/flags.h"
#include "mi/io/text_decoder.h"

namespace mi::cli {

/// Declares --encoding.
inline void add_encoding_flag(Flags& flags, Encoding& encoding) {
  const auto read = [&encoding](std::string_view name) -> Status {
    MI_ASSIGN(encoding, Encoding::named(std::string(name)));
    return {};
  };
  flags.custom("--encoding", "NAME", read,
               "The encoding of text files that are not UTF-8, such as windows-1252");
}

}  // namespace mi::cli
