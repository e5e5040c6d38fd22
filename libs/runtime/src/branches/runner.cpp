#include "branches/runner.h"

#include <mutex>
#include <thread>

namespace mi {

class StreamRunner::Run {
 public:
  Run(StreamRunner& runner, const StreamSchedule& fork, Workspace& first_workspace,
      RunStep run_step)
      : runner_(runner), fork_(fork), first_workspace_(first_workspace), run_step_(run_step) {}

  /// Returns once the event has been recorded. Each call inside waits for an earlier step than the
  /// one outside it, so no two threads wait for each other.
  void reach(StreamSchedule::Wait event) {
    Stream& stream = runner_.streams_[event.stream];
    for (int spins = 1; stream.steps_done.load(std::memory_order_acquire) < event.count; ++spins) {
      if (!stream.is_taken.load(std::memory_order_relaxed) &&
          !stream.is_taken.exchange(true, std::memory_order_acquire)) {
        advance(stream, event);
        stream.is_taken.store(false, std::memory_order_release);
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

  void advance(Stream& stream, StreamSchedule::Wait event) {
    const kernels::Resources resources{runner_.no_helpers_,
                                       event.stream == 0 ? first_workspace_ : stream.workspace};
    for (size_t next = stream.steps_done.load(std::memory_order_relaxed); next < event.count;
         ++next) {
      const StreamSchedule::Entry& entry = fork_.streams[event.stream][next];
      for (const StreamSchedule::Wait wait : entry.waits) {
        reach(wait);
      }
      if (entry.step < failed_step_.load(std::memory_order_relaxed)) {
        if (const Status status = run_step_(entry.step, resources); !status.ok())
          fail(entry.step, status);
      }
      stream.steps_done.store(next + 1, std::memory_order_release);
    }
  }

  void fail(size_t step, const Status& status) {
    const std::scoped_lock lock(failure_mutex_);
    if (step > failed_step_) return;
    failed_step_ = step;
    failure_ = status;
  }

  StreamRunner& runner_;
  const StreamSchedule& fork_;
  Workspace& first_workspace_;
  RunStep run_step_;
  /// Steps after this one are skipped.
  std::atomic<size_t> failed_step_ = SIZE_MAX;
  std::mutex failure_mutex_;
  Status failure_;
};

Status StreamRunner::run(const StreamSchedule& fork, const kernels::Resources& session,
                         RunStep run_step) {
  while (streams_.size() < fork.streams.size()) {
    streams_.emplace_back();
  }
  for (Stream& stream : streams_) {
    stream.steps_done.store(0, std::memory_order_relaxed);
  }
  Run run(*this, fork, session.workspace, run_step);
  session.pool.for_each(std::ssize(fork.streams), [&](int64_t stream, int /*worker*/) {
    run.reach({static_cast<size_t>(stream), fork.streams[stream].size()});
  });
  return run.status();
}

int64_t StreamRunner::memory_size() const {
  int64_t total = 0;
  for (const Stream& stream : streams_) {
    total += stream.workspace.capacity();
  }
  return total;
}

}  // namespace mi
