#pragma once

#include "mi/cli/encoding_flag.h"
#include "mi/records/inputs.h"

namespace mi::cli {

/// Declares the flags that settle what the content of a text file cannot.
inline void add_text_flags(Flags& flags, InputOptions& input) {
  flags.choice("--input-header", "yes|no", input.table.header,
               "Whether CSV has a header, where its content does not tell it");
  flags.choice("--decimal", "point|comma", input.table.decimal_mark,
               "The decimal mark of CSV, where its content does not tell it");
  add_encoding_flag(flags, input.encoding);
}

}  // namespace mi::cli
