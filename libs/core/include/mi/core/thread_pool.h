#pragma once

#include <cstdint>
#include <memory>

#include "mi/core/function_ref.h"

namespace mi {

/// Shares loops between threads. Workers start when there is first work for them; between loops
/// they spin briefly and then sleep.
///
/// Any thread may use a pool. While it is busy, further loops (nested ones too) run on their
/// caller alone. A loop's body must not throw, and runs in its caller's floating-point mode.
class ThreadPool {
 public:
  static constexpr int max_threads = 1024;

  /// `threads` counts the caller. 0 means `available_cpus()`.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `body(task, worker)` for each task below `count`. No two tasks of the loop that run at
  /// once have the same `worker`, which is below `size()`. Each worker starts on its own stretch
  /// of neighbouring tasks and then helps the others.
  void for_each(int64_t count, FunctionRef<void(int64_t task, int worker)> body);

  /// Calls `body(begin, end)` on ranges that cover `count` items, each of which touches about
  /// `item_cost` elements. Too little work is not shared. Ranges do not depend on `size()`.
  void for_ranges(int64_t count, int64_t item_cost,
                  FunctionRef<void(int64_t begin, int64_t end)> body);

 private:
  class Team;

  int size_;
  std::unique_ptr<Team> team_;
};

}  // namespace mi
