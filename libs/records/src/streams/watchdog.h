#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "mi/core/status.h"

namespace mi {

/// Acts, on a thread of its own, if it is still alive some time after a flag was set. A signal
/// handler may set that flag.
class Watchdog {
 public:
  Watchdog() = default;
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// At most once.
  Status start(const std::atomic<bool>& flag, std::chrono::milliseconds grace,
               std::function<void()> action);

 private:
  /// False if the watchdog's life ends meanwhile.
  bool sleep_for(std::chrono::milliseconds time);

  std::function<void()> watch_;
  pthread_t thread_ = {};
  std::mutex mutex_;
  std::condition_variable dismissed_;
  bool is_dismissed_ = false;
};

}  // namespace mi
