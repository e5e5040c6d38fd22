#pragma once

#include <string>
#include <string_view>

#include "mi/core/tensor.h"

namespace mi {

/// Appends `value` in quotes, escaped and as valid UTF-8.
void append_json_string(std::string& text, std::string_view value);

/// Appends text that is JSON already. Characters that a terminal or a reader of lines would act on
/// become escapes.
void append_json_text(std::string& text, std::string_view json);

/// Appends one element of a numeric or string tensor. JSON has no NaN or infinity, so these are the
/// strings "NaN", "Infinity" and "-Infinity".
void append_json_element(std::string& text, const Tensor& tensor, int64_t index);

/// Appends a tensor as nested arrays, a sequence as an array, a map as an object, and an optional
/// as its member or null.
void append_json(std::string& text, const Tensor& tensor);

}  // namespace mi
