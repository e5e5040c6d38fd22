// Apart from the pool's threads, so that benchmarks/many_cores.cpp can put its own under it.
#include <algorithm>

#include "mi/core/granularity.h"
#include "mi/core/thread_pool.h"

namespace mi {

void ThreadPool::for_ranges(int64_t count, int64_t item_cost,
                            FunctionRef<void(int64_t, int64_t)> body) {
  const int64_t length = items_worth_sharing(item_cost);
  if (count < 2 * length) {
    if (count > 0) body(0, count);
    return;
  }
  for_each(ceil_div(count, length), [&](int64_t range, int) {
    body(range * length, std::min(count, (range + 1) * length));
  });
}

}  // namespace mi
