#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mi {

/// `text` in double quotes for a one-line message: escaped, and cut short if it is long.
std::string excerpt(std::string_view text);

/// An excerpt of each of the first few names, for a message.
std::string list_names(const std::vector<std::string>& names);

}  // namespace mi
