#pragma once

#include <vector>

#include "mi/runtime/plan.h"

namespace mi {

struct Segment;
struct Target;

/// For each step of a segment, the earlier steps that must end before it starts.
using Dependencies = std::vector<std::vector<size_t>>;

/// Which branch runs each step of a fork. A step only ever waits for earlier ones, so running them
/// all in the segment's order is right too.
struct BranchSchedule : Fork {
  /// The event that `branch` records when it has run `count` of its steps.
  struct Wait {
    size_t branch;
    size_t count;
  };

  struct Entry {
    size_t step;
    std::vector<Wait> waits;
  };

  std::vector<std::vector<Entry>> branches;
};

/// Finds the stretches of small steps that should end sooner on several branches than one after the
/// other, with each one split between the threads. `dependencies` need not have the ordering edges.
std::vector<BranchSchedule> schedule_branches(const Segment& segment, Dependencies dependencies,
                                              const Target& target);

}  // namespace mi
