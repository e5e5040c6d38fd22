// Which float32 activations of a model in reduced precision are stored as bfloat16.
#pragma once

#include "device/device_plan.h"

namespace mi {

/// Follows the rule at `device::Step::read_floats`, and says whether anything has become narrow.
/// The steps that use such elements then need another trial.
bool choose_narrow_elements(DevicePlan& plan);

}  // namespace mi
