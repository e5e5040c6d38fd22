#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mi/core/tensor.h"

// JSON is taken apart in place and numbers go straight to the type that is wanted, where a general
// library would build a tree of doubles: slower, larger, and rounded twice. The words NaN and
// Infinity, which Python writes, are read too.

namespace mi {

/// The length of the value that `text` starts with, or 0 if its brackets or quotes stay open. Only
/// these are looked at.
size_t json_value_length(std::string_view text);

/// Checks that `text` is one value.
Status check_json(std::string_view text);

struct JsonMember {
  /// It need not be UTF-8.
  std::string key;
  /// The text of the value, not yet checked.
  std::string_view value;
};

/// Each of these takes the text of one value, with white space around it or not.
Result<std::vector<JsonMember>> parse_json_object(std::string_view text);
Result<std::vector<std::string_view>> parse_json_array(std::string_view text);
Result<std::string> parse_json_string(std::string_view text);

/// Reads one element, or nested arrays of them, as a numeric or string tensor. A number may be in
/// quotes. If the tensor `takes_missing` values, null is NaN.
Result<Tensor> parse_json_tensor(std::string_view text, DataType dtype, bool takes_missing = false);

}  // namespace mi
