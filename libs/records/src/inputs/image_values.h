#pragma once

#include <string_view>

#include "mi/records/inputs.h"

namespace mi {

/// Decodes and preprocesses an image. The port's shape says how many channels it wants, and where.
Result<Tensor> read_image(std::string_view bytes, const Value& port, const InputOptions& options);

}  // namespace mi
