#pragma once

#include <atomic>
#include <deque>

#include "branches/schedule.h"
#include "mi/kernels/kernel_set.h"

namespace mi {

/// Runs the branches of a fork as tasks of a pool. The pool may be busy or its helpers asleep, so a
/// thread that needs an event of a branch that nobody is running runs that branch itself.
class BranchRunner {
 public:
  using RunStep = FunctionRef<Status(size_t step, const kernels::Resources& resources)>;

  /// Of several errors it gives that of the earliest step, as a run in order does.
  Status run(const BranchSchedule& fork, const kernels::Resources& session, RunStep run_step);

  /// The bytes of scratch that the branches hold.
  int64_t memory_size() const;

 private:
  class Run;

  struct alignas(buffer_alignment) Branch {
    std::atomic<size_t> steps_done = 0;
    std::atomic<bool> is_taken = false;
    /// The first branch uses the session's instead.
    Workspace workspace;
  };

  std::deque<Branch> branches_;
  /// Tells the kernels that a step has one thread.
  ThreadPool no_helpers_{1};
};

}  // namespace mi
