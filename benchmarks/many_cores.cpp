// Preloaded into a tool, this shows how far the work divides between more cores than the machine
// has. The calling thread runs and times every task of a loop. The clock is then put back, as if
// each task had gone to the first idle core. Memory bandwidth and the cost of waking threads are
// left out.
#include <dlfcn.h>

#include <algorithm>
#include <ctime>
#include <utility>
#include <vector>

#include "mi/core/thread_pool.h"

namespace {

constexpr int64_t second = 1'000'000'000;

int64_t time_saved = 0;
bool is_in_loop = false;

int read_clock(clockid_t clock, timespec* time) {
  static const auto real =
      reinterpret_cast<decltype(&clock_gettime)>(dlsym(RTLD_NEXT, "clock_gettime"));
  return real(clock, time);
}

int64_t real_now() {
  timespec time{};
  read_clock(CLOCK_MONOTONIC, &time);
  return time.tv_sec * second + time.tv_nsec;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_MONOTONIC) return read_clock(clock, time);
  const int64_t now = real_now() - time_saved;
  *time = {now / second, now % second};
  return 0;
}

void mi::ThreadPool::for_each(int64_t count, FunctionRef<void(int64_t, int)> body) {
  if (count < 2 || size() == 1 || is_in_loop) {
    for (int64_t task = 0; task < count; ++task) {
      body(task, 0);
    }
    return;
  }
  is_in_loop = true;
  const int64_t start = real_now();
  std::vector<int64_t> busy(std::min<int64_t>(size(), count));
  for (int64_t task = 0; task < count; ++task) {
    const int64_t before = real_now();
    body(task, static_cast<int>(task * std::ssize(busy) / count));
    const int64_t taken = real_now() - before;
    *std::ranges::min_element(busy) += taken;
  }
  time_saved += real_now() - start - std::ranges::max(busy);
  is_in_loop = false;
}
