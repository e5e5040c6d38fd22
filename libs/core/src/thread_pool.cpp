#include "mi/core/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>
#include <vector>

#include "mi/core/arithmetic.h"
#include "mi/core/cpu.h"
#include "mi/core/float_mode.h"
#include "mi/core/memory.h"
#include "mi/core/placement.h"

namespace mi {
namespace {

using Body = FunctionRef<void(int64_t, int)>;

/// Long enough to bridge the serial steps of a model, short enough not to hog an idle CPU.
constexpr std::chrono::microseconds spin_time{500};

/// Spins until `done`, and gives up after `spin_time`. Yields now and then, because the thread
/// that it waits for may need this CPU.
template <class Condition>
bool spin_until(const Condition& done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int spin = 0; spin < 512; ++spin) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

/// A loop is open while `epoch_` is odd. The caller waits only for the helpers that joined it, so
/// one that is asleep or descheduled holds nothing up.
class ThreadPool::Team {
 public:
  explicit Team(int size) : stretches_(size) {
    const std::scoped_lock lock(all().mutex);
    all().teams.insert(this);
  }

  ~Team() {
    {
      const std::scoped_lock lock(all().mutex);
      all().teams.erase(this);
    }
    stopping_ = true;
    epoch_ += 2;
    epoch_.notify_all();
    for (std::thread& helper : helpers_) {
      helper.join();
    }
  }

  /// False, with nothing done, if another loop is running.
  bool try_run(int64_t count, const Body& body) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const bool must_wake = helpers_.empty() || sleeping_ > 0;
    callers_cpu_.store(sched_getcpu(), std::memory_order_relaxed);
    if (helpers_.empty()) start_helpers();
    const int64_t size = std::ssize(stretches_);
    for (int64_t worker = 0; worker < size; ++worker) {
      stretches_[worker].next.store(ceil_div(count * worker, size), std::memory_order_relaxed);
      stretches_[worker].end = ceil_div(count * (worker + 1), size);
    }
    body_ = &body;
    float_mode_ = FloatMode::current();
    ++epoch_;
    if (sleeping_ > 0) epoch_.notify_all();
    if (must_wake) std::this_thread::yield();  // So that one woken on this CPU can leave it.
    work(0);
    ++epoch_;
    while (!spin_until([this] { return joined_ == 0; })) {
    }
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  struct alignas(buffer_alignment) Stretch {
    std::atomic<int64_t> next;
    int64_t end;
  };

  struct AllTeams {
    AllTeams() {
      pthread_atfork([] { all().mutex.lock(); }, [] { all().mutex.unlock(); }, resume_in_child);
    }

    std::mutex mutex;
    std::set<Team*> teams;
  };

  /// Never destroyed, because a static object may hold a pool.
  static AllTeams& all() {
    static auto* const teams = new AllTeams;
    return *teams;
  }

  /// A child process has none of the helpers, so each team starts new ones for its next loop.
  static void resume_in_child() {
    for (Team* team : all().teams) {
      for (std::thread& helper : team->helpers_) {
        std::construct_at(&helper);  // It can be neither joined nor detached.
      }
      team->helpers_.clear();
      team->epoch_ = 0;
      team->sleeping_ = 0;
      team->joined_ = 0;
      team->busy_ = false;
    }
    all().mutex.unlock();
  }

  void start_helpers() {
    try {
      for (int worker = 1; worker < std::ssize(stretches_); ++worker) {
        helpers_.emplace_back([this, worker] { help(worker); });
      }
    } catch (const std::system_error&) {
      // The threads that did start take over the stretches of those that did not.
      return;
    }
  }

  void work(int worker) {
    for (size_t turn = 0; turn < stretches_.size(); ++turn) {
      Stretch& stretch = stretches_[(worker + turn) % stretches_.size()];
      while (stretch.next.load(std::memory_order_relaxed) < stretch.end) {
        const int64_t task = stretch.next.fetch_add(1, std::memory_order_relaxed);
        if (task < stretch.end) (*body_)(task, worker);
      }
    }
  }

  void help(int worker) {
    uint32_t seen = 0;
    while (!stopping_) {
      if (!spin_until([&] { return epoch_ != seen; })) {
        ++sleeping_;
        epoch_.wait(seen);
        --sleeping_;
      }
      const int cpu = sched_getcpu();
      if (cpu == callers_cpu_.load(std::memory_order_relaxed) && !stopping_)
        leave_cpu(cpu, stretches_.size());
      seen = epoch_;
      if (seen % 2 == 0) continue;
      ++joined_;
      if (epoch_ == seen) {
        const FloatModeScope mode(float_mode_);
        work(worker);
      }
      --joined_;
    }
  }

  std::vector<Stretch> stretches_;
  std::vector<std::thread> helpers_;
  std::atomic<bool> busy_ = false;
  alignas(buffer_alignment) std::atomic<uint32_t> epoch_ = 0;
  const Body* body_ = nullptr;
  FloatMode float_mode_;
  std::atomic<int> callers_cpu_ = -1;
  std::atomic<int> sleeping_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(buffer_alignment) std::atomic<int> joined_ = 0;
};

ThreadPool::ThreadPool(int threads)
    : size_(std::min(threads > 0 ? threads : available_cpus(), max_threads)),
      team_(size_ > 1 ? std::make_unique<Team>(size_) : nullptr) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::for_each(int64_t count, Body body) {
  if (count > 1 && team_ && team_->try_run(count, body)) return;
  for (int64_t task = 0; task < count; ++task) {
    body(task, 0);
  }
}

}  // namespace mi
