#pragma once

#include <string>

#include "mi/core/status.h"

namespace mi {

/// Goes up with each change to the installed headers that a built plugin would not survive.
inline constexpr int plugin_version = 2;

/// Loads the shared library at `path` for good, and with it the operators and ONNX importers that
/// it registers. It may not redefine an operator. Load plugins before other threads use mini-infer.
Status load_plugin(const std::string& path);

}  // namespace mi
