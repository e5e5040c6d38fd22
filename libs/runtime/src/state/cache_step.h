#pragma once

#include <functional>

#include "bind/segment.h"

namespace mi {

/// Runs a node's forward on the storage of the caches among its operands, once there is room for
/// what it adds. Empty if it uses none.
std::function<Status(Call&)> cache_step(const BoundNode& bound, const Caches& caches);

}  // namespace mi
