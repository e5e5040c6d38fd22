#pragma once

#include "compile/program.h"

namespace mi {

/// Stands in for the work of a disabled node; see `Session::set_enabled`.
Status run_disabled(const Instruction& instruction, Call& call);

}  // namespace mi
