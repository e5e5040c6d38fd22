#pragma once

#include <map>
#include <string>

#include "mi/kernels/reduced.h"

namespace mi::testing {

/// This CPU's kernels with and without its dot-product instructions and AMX, and each kind on
/// portable vectors, by name.
const std::map<std::string, const kernels::ReducedKernels*>& tested_reduced_kernels();

}  // namespace mi::testing
