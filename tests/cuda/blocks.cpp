// The scheduler. Ready threads are on a stack, so one warp runs as far ahead as barriers let it.

#include "blocks.h"

#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string_view>

#include "fiber.h"
#include "runtime.h"

namespace cuda_stand_in {

Position position;

namespace {

constexpr int most_threads = 1024;
constexpr size_t most_shared_bytes = 228 << 10;
/// What unwritten shared memory holds, in one block or another. The first makes NaN. The second
/// makes a large float, since products and attention would mend a NaN by doing their work again.
constexpr int poisons[] = {0xff, 0x4b};

struct Copy {
  void* to;
  const void* from;
  int bytes;
  int group;
};

struct Thread {
  /// Null before it has had to wait.
  void* fiber;
  bool has_returned;
  bool has_waited_for_previous;
  int committed_groups;
  std::vector<Copy> copies;
};

struct Warp {
  Collective collective;
  int arrived;
  void* operands[lanes];
};

struct Block {
  const Kernel* kernel;
  const void* job;
  void* scheduler;
  size_t used_stacks;
  int poison;
  int living;
  int at_barrier;
  bool votes;
  bool verdict;
  int ready_count;
  int ready[most_threads];
  Warp warps[most_threads / lanes];
  Thread* threads = new Thread[most_threads];
  char* shared_end = map_guarded(most_shared_bytes) + most_shared_bytes;
};

Block block;

/// Visits each number below `count` once, from a random start and with a random step.
template <class Visit>
void in_random_order(uint64_t count, const Visit& visit) {
  uint64_t step = random_bits() % count;
  while (std::gcd(step, count) != 1) {
    ++step;
  }
  uint64_t next = random_bits() % count;
  for (uint64_t i = 0; i < count; ++i, next = (next + step) % count) {
    visit(next);
  }
}

void wake_all_threads() {
  const int count = position.grid.threads;
  in_random_order((count + lanes - 1) / lanes, [&](uint64_t warp) {
    const uint64_t flips = random_bits() % lanes;
    for (int lane = 0; lane < lanes; ++lane) {
      const int thread = warp * lanes + (lane ^ flips);
      if (thread >= count || block.threads[thread].has_returned) continue;
      block.ready[block.ready_count++] = thread;
    }
  });
}

void open_barrier_if_full() {
  if (block.at_barrier == 0 || block.at_barrier < block.living) return;
  block.at_barrier = 0;
  block.verdict = block.votes;
  block.votes = false;
  wake_all_threads();
}

Thread& take_next_thread() {
  if (block.ready_count == 0)
    fault("deadlock: not all threads reach a barrier, shuffle or product");
  position.thread = block.ready[--block.ready_count];
  return block.threads[position.thread];
}

/// One fiber runs thread after thread, for as long as none of them waits.
[[noreturn]] void run_threads() {
  void* next = nullptr;
  while (next == nullptr) {
    block.kernel->run(block.job);
    Thread& thread = block.threads[position.thread];
    if (!thread.has_waited_for_previous) fault("it never waited for the previous kernel");
    if (!thread.copies.empty()) fault("it never waited for an asynchronous copy");
    thread.has_returned = true;
    --block.living;
    open_barrier_if_full();
    next = block.living == 0 ? block.scheduler : take_next_thread().fiber;
  }
  void* finished = nullptr;
  switch_fiber(&finished, next);
  std::abort();
}

void yield_to_next_thread(void** self) {
  Thread& next = take_next_thread();
  if (self == &next.fiber) return;
  switch_fiber(self, next.fiber ? next.fiber : new_fiber(block.used_stacks++, run_threads));
}

void run_block() {
  block.poison = poisons[random_bits() % std::size(poisons)];
  std::memset(position.shared_memory, block.poison, position.grid.shared_bytes);
  for (int i = 0; i < position.grid.threads; ++i) {
    Thread& thread = block.threads[i];
    thread.fiber = nullptr;
    thread.has_returned = thread.has_waited_for_previous = false;
    thread.committed_groups = 0;
  }
  block.living = position.grid.threads;
  block.used_stacks = 0;
  wake_all_threads();
  yield_to_next_thread(&block.scheduler);
}

std::string_view name_of(const Kernel& kernel) {
  std::string_view name = kernel.signature;
  name.remove_prefix(name.find('=') + 2);
  return name.substr(0, name.find(';'));
}

}  // namespace

void run_grid(const Kernel& kernel, const Grid& grid, const void* job) {
  const std::string_view name = name_of(kernel);
  log_line("kernel %.*s, %u x %u x %u blocks", static_cast<int>(name.size()), name.data(),
           grid.blocks[0], grid.blocks[1], grid.blocks[2]);
  // The caller may flush subnormals, which a GPU does not.
  std::fenv_t callers_mode;
  std::fegetenv(&callers_mode);
  std::fesetenv(FE_DFL_ENV);
  block.kernel = &kernel;
  block.job = job;
  position.grid = grid;
  position.shared_memory = block.shared_end - (grid.shared_bytes + 15) / 16 * 16;
  in_random_order(uint64_t{grid.blocks[0]} * grid.blocks[1] * grid.blocks[2], [&](uint64_t number) {
    for (int axis = 0; axis < 3; ++axis) {
      position.block[axis] = number % grid.blocks[axis];
      number /= grid.blocks[axis];
    }
    run_block();
  });
  std::fesetenv(&callers_mode);
}

void fault(const char* what) {
  const std::string_view name = name_of(*block.kernel);
  std::fprintf(stderr, "emulated GPU: thread %d of block (%u, %u, %u) of %.*s: %s\n",
               position.thread, position.block[0], position.block[1], position.block[2],
               static_cast<int>(name.size()), name.data(), what);
  std::abort();
}

bool barrier(bool vote) {
  block.votes |= vote;
  ++block.at_barrier;
  open_barrier_if_full();
  yield_to_next_thread(&block.threads[position.thread].fiber);
  return block.verdict;
}

void meet(Collective collective, void* operands) {
  const unsigned self = position.thread;
  Warp& warp = block.warps[self / lanes];
  if (warp.arrived > 0 && warp.collective != collective) fault("its warp has diverged");
  warp.collective = collective;
  warp.operands[self % lanes] = operands;
  if (++warp.arrived < lanes) return yield_to_next_thread(&block.threads[self].fiber);
  warp.arrived = 0;
  collective(warp.operands);
  for (int flips = 1; flips < lanes; ++flips) {
    block.ready[block.ready_count + flips - 1] = self ^ flips;
  }
  block.ready_count += lanes - 1;
}

void shuffle_lanes(void* const* operands) {
  for (int lane = 0; lane < lanes; ++lane) {
    auto& exchange = *static_cast<Exchange*>(operands[lane]);
    exchange.result = static_cast<Exchange*>(operands[exchange.from_lane & (lanes - 1)])->value;
  }
}

void combine_votes(void* const* operands) {
  uint64_t votes = 0;
  for (int lane = 0; lane < lanes; ++lane) {
    votes |= static_cast<Exchange*>(operands[lane])->value;
  }
  for (int lane = 0; lane < lanes; ++lane) {
    static_cast<Exchange*>(operands[lane])->result = votes;
  }
}

void start_copy(void* to, const void* from, int bytes) {
  if (to < position.shared_memory || to >= block.shared_end) fault("a copy misses shared memory");
  static constexpr uint32_t zeros[4] = {};
  bytes == 16 ? std::memset(to, block.poison, 16) : std::memset(to, block.poison, 4);
  Thread& thread = block.threads[position.thread];
  thread.copies.push_back({to, from ? from : zeros, bytes, thread.committed_groups});
}

void commit_copies() { ++block.threads[position.thread].committed_groups; }

void wait_for_copies(int pending_groups) {
  Thread& thread = block.threads[position.thread];
  auto copy = thread.copies.begin();
  for (; copy != thread.copies.end() && copy->group < thread.committed_groups - pending_groups;
       ++copy) {
    copy->bytes == 16 ? std::memcpy(copy->to, copy->from, 16)
                      : std::memcpy(copy->to, copy->from, 4);
  }
  thread.copies.erase(thread.copies.begin(), copy);
}

void note_wait_for_previous_kernel() {
  block.threads[position.thread].has_waited_for_previous = true;
}

}  // namespace cuda_stand_in
