#include "streams/watchdog.h"

#include <cstring>

namespace mi {
namespace {

constexpr std::chrono::milliseconds interval(100);
/// The usual stack of 8 MiB would count against --max-memory.
constexpr size_t stack_size = 512 << 10;

}  // namespace

Watchdog::~Watchdog() {
  if (!watch_) return;
  {
    const std::lock_guard lock(mutex_);
    is_dismissed_ = true;
  }
  dismissed_.notify_one();
  pthread_join(thread_, nullptr);
}

bool Watchdog::sleep_for(std::chrono::milliseconds time) {
  std::unique_lock lock(mutex_);
  return !dismissed_.wait_for(lock, time, [&] { return is_dismissed_; });
}

Status Watchdog::start(const std::atomic<bool>& flag, std::chrono::milliseconds grace,
                       std::function<void()> action) {
  watch_ = [this, &flag, grace, action = std::move(action)] {
    while (!flag) {
      if (!sleep_for(interval)) return;
    }
    if (sleep_for(grace)) action();
  };
  const auto run = [](void* self) -> void* {
    static_cast<Watchdog*>(self)->watch_();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  const int error = pthread_create(&thread_, &attributes, run, this);
  pthread_attr_destroy(&attributes);
  if (error == 0) return {};
  watch_ = nullptr;
  return system_failure("cannot start a thread: {}", std::strerror(error));
}

}  // namespace mi
