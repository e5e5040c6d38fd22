#pragma once

#include <string>
#include <string_view>

#include "mi/core/status.h"

namespace mi::report {

struct Picture {
  std::string bytes;
  /// What Graphviz had to say, such as that it has scaled a large picture down.
  std::string warnings;
};

/// Has Graphviz's `dot`, from the PATH, draw a graph in a format such as "png". Unsupported if it
/// is not installed.
Result<Picture> draw_with_graphviz(std::string_view dot, const std::string& format);

}  // namespace mi::report
