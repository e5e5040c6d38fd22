#pragma once

#include <string_view>

#include "mi/records/inputs.h"

namespace mi {

/// Names what people often leave above JSON, such as a comment.
Status check_start_of_json(std::string_view text);

/// Reads JSON as a value of the port's type: a tensor from nested arrays, a sequence from an array,
/// a map from an object, and an optional from its member or null. The shape is not checked. Where
/// the model takes missing values, null in a tensor is NaN.
Result<Tensor> parse_json_value(std::string_view text, const Value& port,
                                const InputOptions& options);

}  // namespace mi
