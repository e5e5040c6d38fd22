#include "buffers.h"

#include <cblas.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "mi/core/units.h"

// OpenBLAS exports these, but declares them in no public header. It keeps a buffer that is freed.
extern "C" void* blas_memory_alloc(int position);
extern "C" void blas_memory_free(void* buffer);

namespace mi::blas {
namespace {

/// The largest buffer of any build, which is 128 MiB, and room for the stack of a thread.
constexpr int64_t bytes_for_a_buffer = int64_t{128 + 10} << 20;

bool is_memory_limited() {
  return std::ranges::any_of(std::vector{RLIMIT_DATA, RLIMIT_AS}, [](auto resource) {
    rlimit limit = {};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  });
}

bool has_room_for(int64_t bytes) {
  void* const room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Status reserve_buffers(int threads) {
  static std::mutex mutex;
  static int reserved = 0;
  const std::scoped_lock lock(mutex);
  // Each thread of the engine may call at once, beside OpenBLAS's own, of which the caller is one.
  const int needed = 2 * threads - 1;
  if (needed <= reserved || !is_memory_limited()) return {};
  if (!has_room_for((needed - reserved) * bytes_for_a_buffer)) {
    return system_failure(
        "OpenBLAS reserves {} of memory for {} thread{}; raise the limit, or use fewer threads",
        format_bytes(needed * bytes_for_a_buffer), threads, threads == 1 ? "" : "s");
  }
  // Its threads that have started already hold theirs.
  std::vector<void*> buffers(needed - reserved / 2);
  std::ranges::generate(buffers, [] { return blas_memory_alloc(0); });
  std::ranges::for_each(buffers, blas_memory_free);
  openblas_set_num_threads(threads);  // While there is room for their stacks.
  reserved = needed;
  return {};
}

}  // namespace mi::blas
