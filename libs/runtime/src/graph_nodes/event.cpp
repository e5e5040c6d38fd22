#include "mi/runtime/event.h"

#include <condition_variable>
#include <mutex>

namespace mi {

struct Event::State {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_recorded = false;
  /// So that a record wakes its waiters even if a reset follows at once.
  uint64_t records = 0;
};

Event::Event() : state_(std::make_shared<State>()) {}

void Event::record() {
  const std::scoped_lock lock(state_->mutex);
  state_->is_recorded = true;
  ++state_->records;
  state_->changed.notify_all();
}

void Event::reset() {
  const std::scoped_lock lock(state_->mutex);
  state_->is_recorded = false;
}

bool Event::is_recorded() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->is_recorded;
}

void Event::wait() const {
  std::unique_lock lock(state_->mutex);
  const uint64_t seen = state_->records;
  state_->changed.wait(lock, [&] { return state_->is_recorded || state_->records != seen; });
}

}  // namespace mi
