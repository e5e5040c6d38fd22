#include "branches/runner.h"

#include <mutex>
#include <thread>

namespace mi {

class BranchRunner::Run {
 public:
  Run(BranchRunner& runner, const BranchSchedule& fork, Workspace& first_workspace,
      RunStep run_step)
      : runner_(runner), fork_(fork), first_workspace_(first_workspace), run_step_(run_step) {}

  /// Returns once the event has been recorded. Each call inside waits for an earlier step than the
  /// one outside it, so no two threads wait for each other.
  void reach(BranchSchedule::Wait event) {
    Branch& branch = runner_.branches_[event.branch];
    for (int spins = 1; branch.steps_done.load(std::memory_order_acquire) < event.count; ++spins) {
      if (!branch.is_taken.load(std::memory_order_relaxed) &&
          !branch.is_taken.exchange(true, std::memory_order_acquire)) {
        advance(branch, event);
        branch.is_taken.store(false, std::memory_order_release);
      } else {
        relax(spins);
      }
    }
  }

  const Status& status() const { return failure_; }

 private:
  /// Yields now and then, because the thread that is waited for may need this CPU.
  static void relax(int spins) {
    if (spins % 512 == 0) std::this_thread::yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }

  void advance(Branch& branch, BranchSchedule::Wait event) {
    const kernels::Resources resources{runner_.no_helpers_,
                                       event.branch == 0 ? first_workspace_ : branch.workspace};
    for (size_t next = branch.steps_done.load(std::memory_order_relaxed); next < event.count;
         ++next) {
      const BranchSchedule::Entry& entry = fork_.branches[event.branch][next];
      for (const BranchSchedule::Wait wait : entry.waits) {
        reach(wait);
      }
      if (entry.step < failed_step_.load(std::memory_order_relaxed)) {
        if (const Status status = run_step_(entry.step, resources); !status.ok())
          fail(entry.step, status);
      }
      branch.steps_done.store(next + 1, std::memory_order_release);
    }
  }

  void fail(size_t step, const Status& status) {
    const std::scoped_lock lock(failure_mutex_);
    if (step > failed_step_) return;
    failed_step_ = step;
    failure_ = status;
  }

  BranchRunner& runner_;
  const BranchSchedule& fork_;
  Workspace& first_workspace_;
  RunStep run_step_;
  /// Steps after this one are skipped.
  std::atomic<size_t> failed_step_ = SIZE_MAX;
  std::mutex failure_mutex_;
  Status failure_;
};

Status BranchRunner::run(const BranchSchedule& fork, const kernels::Resources& session,
                         RunStep run_step) {
  while (branches_.size() < fork.branches.size()) {
    branches_.emplace_back();
  }
  for (Branch& branch : branches_) {
    branch.steps_done.store(0, std::memory_order_relaxed);
  }
  Run run(*this, fork, session.workspace, run_step);
  session.pool.for_each(std::ssize(fork.branches), [&](int64_t branch, int /*worker*/) {
    run.reach({static_cast<size_t>(branch), fork.branches[branch].size()});
  });
  return run.status();
}

int64_t BranchRunner::memory_size() const {
  int64_t total = 0;
  for (const Branch& branch : branches_) {
    total += branch.workspace.capacity();
  }
  return total;
}

}  // namespace mi
