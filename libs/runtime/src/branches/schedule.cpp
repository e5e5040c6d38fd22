#include "branches/schedule.h"

#include <algorithm>
#include <unordered_map>

#include "bind/segment.h"

namespace mi {
namespace {

// Rough times in nanoseconds, for a core with wide vectors and operands in its cache. Only their
// ratios matter, and a fork has to win by a wide margin.

/// Above this, splitting a step between threads wastes little.
constexpr double longest_small_step = 20'000;
/// Sharing a loop out, waiting for its end, and moving its results between caches.
constexpr double split_overhead = 2'500;
/// Until a helper thread has joined in.
constexpr double branch_start = 1'000;
constexpr double event_latency = 500;
constexpr double least_saving = 5'000;
constexpr double least_speedup = 1.25;

/// What passes between branches stays in the arena for the whole fork, so forks are kept short.
constexpr size_t most_steps_in_fork = 1024;

double time_alone(const Step& step) { return 50 + step.flops / 100.0 + step.bytes / 50.0; }

double time_split(const Step& step, int threads) {
  return std::min(time_alone(step), time_alone(step) / threads + split_overhead);
}

/// A step with effects, a body or a vendor's library keeps to the calling thread and to its place.
bool may_go_on_branch(const BoundStep& step) {
  const Instruction& instruction = *step.node->instruction;
  const Traits& traits = instruction.op->traits;
  const bool is_built_in = !step.on_backend || !step.step.fused.empty();
  return is_built_in && !traits.impure && !traits.sizes_outputs && instruction.bodies.empty() &&
         time_alone(step.step) <= longest_small_step;
}

void add_ordering_edges(const Segment& segment, Dependencies& dependencies) {
  std::unordered_map<uint32_t, size_t> step_of_node;
  for (size_t step = 0; step < segment.steps.size(); ++step) {
    const Instruction& instruction = *segment.steps[step].node->instruction;
    for (const NodeId earlier : instruction.node->runs_after) {
      const auto found = step_of_node.find(earlier.index);
      if (found != step_of_node.end()) dependencies[step].push_back(found->second);
    }
    if (!instruction.node->runs_before.empty()) step_of_node[instruction.id.index] = step;
  }
}

/// List scheduling: each step in turn goes to the branch on which it can start first.
class Scheduler {
 public:
  Scheduler(size_t first_step, const Dependencies& dependencies, int most_branches)
      : dependencies_(dependencies),
        most_branches_(most_branches),
        schedule_{{first_step, first_step}} {}

  void add(size_t step, double duration) {
    size_t best = 0;
    double best_start = start_on(0, step);
    for (size_t branch = 1; branch < std::min(ends_.size() + 1, most_branches_); ++branch) {
      const double start = start_on(branch, step);
      if (start >= best_start) continue;
      best = branch;
      best_start = start;
    }
    if (best == ends_.size()) {
      ends_.push_back(0);
      schedule_.branches.emplace_back();
    }
    ends_[best] = best_start + duration;
    schedule_.branches[best].push_back({step, waits_of(step, best)});
    schedule_.last_step = step;
    placed_.push_back({{best, schedule_.branches[best].size()}, ends_[best]});
  }

  double duration() const { return ends_.empty() ? 0 : std::ranges::max(ends_) + event_latency; }
  BranchSchedule finish() { return std::move(schedule_); }

 private:
  struct Placed {
    BranchSchedule::Wait event;
    double end;
  };

  /// Null for a step before the fork.
  const Placed* find(size_t step) const {
    return step < schedule_.first_step ? nullptr : &placed_[step - schedule_.first_step];
  }

  double start_on(size_t branch, size_t step) const {
    double start = branch < ends_.size() ? ends_[branch] : branch == 0 ? 0 : branch_start;
    for (const size_t earlier : dependencies_[step]) {
      const Placed* other = find(earlier);
      if (other != nullptr && other->event.branch != branch)
        start = std::max(start, other->end + event_latency);
    }
    return start;
  }

  /// Of each other branch, the latest event that the step needs.
  std::vector<BranchSchedule::Wait> waits_of(size_t step, size_t branch) const {
    std::vector<BranchSchedule::Wait> waits;
    for (const size_t earlier : dependencies_[step]) {
      const Placed* other = find(earlier);
      if (other == nullptr || other->event.branch == branch) continue;
      const auto known =
          std::ranges::find(waits, other->event.branch, &BranchSchedule::Wait::branch);
      if (known == waits.end()) {
        waits.push_back(other->event);
      } else {
        known->count = std::max(known->count, other->event.count);
      }
    }
    return waits;
  }

  const Dependencies& dependencies_;
  size_t most_branches_;
  BranchSchedule schedule_;
  std::vector<Placed> placed_;
  /// When each branch ends.
  std::vector<double> ends_;
};

}  // namespace

std::vector<BranchSchedule> schedule_branches(const Segment& segment, Dependencies dependencies,
                                              const Target& target) {
  add_ordering_edges(segment, dependencies);
  std::vector<BranchSchedule> forks;
  for (size_t first = 0; first < segment.steps.size();) {
    const size_t limit = std::min(segment.steps.size(), first + most_steps_in_fork);
    Scheduler scheduler(first, dependencies, target.branches);
    double in_order = 0;
    size_t step = first;
    for (; step < limit && may_go_on_branch(segment.steps[step]); ++step) {
      scheduler.add(step, time_alone(segment.steps[step].step));
      in_order += time_split(segment.steps[step].step, target.threads);
    }
    const double on_branches = scheduler.duration();
    if (in_order >= std::max(on_branches * least_speedup, on_branches + least_saving)) {
      forks.push_back(scheduler.finish());
    }
    first = std::max(step, first + 1);
  }
  return forks;
}

}  // namespace mi
