#pragma once

#include <span>
#include <vector>

#include "branches/schedule.h"

namespace mi {

/// Where a step runs.
struct Lane {
  /// Null outside every fork.
  const Fork* fork = nullptr;
  int branch = 0;

  bool operator==(const Lane&) const = default;
};

/// One for each step.
std::vector<Lane> lanes_of(std::span<const BranchSchedule> forks, size_t step_count);

/// `place_buffers` for steps that overlap in time. A buffer is private if only one branch of one
/// fork uses it, and then shares memory only with that branch's other private buffers. Any other
/// that a fork uses is kept for the whole fork, and its steps are widened to say so.
int64_t place_buffers_on_branches(std::span<Buffer> buffers, std::span<const Lane> lanes,
                                  const std::vector<bool>& is_private);

}  // namespace mi
