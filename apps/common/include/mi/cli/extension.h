#pragma once

#include <span>
#include <string>
#include <string_view>

#include "mi/core/status.h"

namespace mi::cli {

/// What follows the last dot of a file's name, in lower case. Empty if there is none.
std::string extension_of(std::string_view path);

/// Refuses a name that promises another format than the one that is written. `fitting` lists the
/// extensions that suit it, the usual one first.
Status check_extension(const std::string& path, std::span<const std::string_view> fitting);

}  // namespace mi::cli
