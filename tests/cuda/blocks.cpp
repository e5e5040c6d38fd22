// The scheduler. Ready threads are on a stack, so one warp runs as far ahead as barriers let it.

#include "blocks.h"

#include <algorithm>
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>
#include <span>
#include <string_view>
#include <utility>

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

struct Block;

struct Thread {
  Block* block;
  int index;
  /// Null before it has had to wait.
  void* fiber;
  bool has_waited_for_previous;
  bool has_met_cluster;
  int committed_groups;
  std::vector<Copy> copies;
};

struct Warp {
  Collective collective;
  int arrived;
  void* operands[lanes];
};

/// It opens once all threads that it is for have come, or returned.
struct Barrier {
  int living;
  std::vector<Thread*> waiting;
  bool votes;
  bool verdict;
};

struct Gate {
  int arrivals;
  int missing;
  int parity;
  std::vector<Thread*> waiting;
  /// Those of the current phase, and those of phases that have ended.
  std::vector<Copy> copies;
  std::vector<Copy> due_copies;
};

struct Block {
  unsigned number[3];
  char* shared_memory;
  Barrier barrier;
  Warp warps[most_threads / lanes];
  std::vector<Thread> threads = std::vector<Thread>(most_threads);
  char* shared_end = map_guarded(most_shared_bytes) + most_shared_bytes;
};

/// The blocks that run together. In most launches that is one.
struct Cluster {
  const Kernel* kernel;
  const void* job;
  void* scheduler;
  size_t used_stacks;
  int poison;
  Barrier barrier;
  std::map<const void*, Gate> gates;
  std::vector<Thread*> ready;
  Thread* running;
  Block blocks[largest_cluster];
};

Cluster& cluster = *new Cluster();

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

/// Threads come in runs of whole warps, more or less. The runs go on in a random order.
void wake(std::vector<Thread*>& threads) {
  if (threads.empty()) return;
  in_random_order((threads.size() + lanes - 1) / lanes, [&](uint64_t run) {
    const uint64_t flips = random_bits() % lanes;
    for (uint64_t lane = 0; lane < lanes; ++lane) {
      const uint64_t index = run * lanes + (lane ^ flips);
      if (index < threads.size()) cluster.ready.push_back(threads[index]);
    }
  });
  threads.clear();
}

void open_if_full(Barrier& barrier) {
  if (barrier.waiting.empty() || std::ssize(barrier.waiting) < barrier.living) return;
  barrier.verdict = std::exchange(barrier.votes, false);
  wake(barrier.waiting);
}

Thread& take_next_thread() {
  if (cluster.ready.empty()) fault("deadlock: not all threads reach a barrier, shuffle or product");
  Thread& next = *(cluster.running = cluster.ready.back());
  cluster.ready.pop_back();
  position.thread = next.index;
  std::ranges::copy(next.block->number, position.block);
  position.shared_memory = next.block->shared_memory;
  return next;
}

void retire(const Thread& thread) {
  if (!thread.has_waited_for_previous) fault("it never waited for the previous kernel");
  if (!thread.copies.empty()) fault("it never waited for an asynchronous copy");
  for (Barrier* barrier : {&thread.block->barrier, &cluster.barrier}) {
    --barrier->living;
    open_if_full(*barrier);
  }
}

/// One fiber runs thread after thread, for as long as none of them waits.
[[noreturn]] void run_threads() {
  void* next = nullptr;
  while (next == nullptr) {
    cluster.kernel->run(cluster.job);
    retire(*cluster.running);
    next = cluster.barrier.living == 0 ? cluster.scheduler : take_next_thread().fiber;
  }
  void* finished = nullptr;
  switch_fiber(&finished, next);
  std::abort();
}

void yield_to_next_thread(void** self = &cluster.running->fiber) {
  Thread& next = take_next_thread();
  if (self == &next.fiber) return;
  switch_fiber(self, next.fiber ? next.fiber : new_fiber(cluster.used_stacks++, run_threads));
}

bool wait_at(Barrier& barrier, bool vote) {
  barrier.votes |= vote;
  barrier.waiting.push_back(cluster.running);
  open_if_full(barrier);
  yield_to_next_thread();
  return barrier.verdict;
}

void start_block(Block& block, uint64_t number) {
  const Grid& grid = position.grid;
  for (int axis = 0; axis < 3; ++axis) {
    block.number[axis] = number % grid.blocks[axis];
    number /= grid.blocks[axis];
  }
  block.shared_memory = block.shared_end - (grid.shared_bytes + 15) / 16 * 16;
  std::memset(block.shared_memory, cluster.poison, grid.shared_bytes);
  block.barrier.living = grid.threads;
  for (int i = 0; i < grid.threads; ++i) {
    block.threads[i] = {.block = &block, .index = i, .copies = std::move(block.threads[i].copies)};
    cluster.barrier.waiting.push_back(&block.threads[i]);
  }
}

void run_cluster(uint64_t number) {
  const Grid& grid = position.grid;
  cluster.poison = poisons[random_bits() % std::size(poisons)];
  cluster.gates.clear();
  for (int i = 0; i < grid.cluster; ++i) {
    start_block(cluster.blocks[i], number * grid.cluster + i);
  }
  cluster.barrier.living = grid.cluster * grid.threads;
  cluster.used_stacks = 0;
  wake(cluster.barrier.waiting);
  yield_to_next_thread(&cluster.scheduler);
}

void land(std::span<const Copy> copies) {
  for (const Copy& copy : copies) {
    copy.bytes == 16 ? std::memcpy(copy.to, copy.from, 16) : std::memcpy(copy.to, copy.from, 4);
  }
}

Gate& gate_at(const void* address) {
  const auto found = cluster.gates.find(address);
  if (found == cluster.gates.end()) fault("a gate has not been set up");
  return found->second;
}

void move_all(std::vector<Copy>& from, std::vector<Copy>& to) {
  to.insert(to.end(), from.begin(), from.end());
  from.clear();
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
  cluster.kernel = &kernel;
  cluster.job = job;
  position.grid = grid;
  in_random_order(uint64_t{grid.blocks[0]} / grid.cluster * grid.blocks[1] * grid.blocks[2],
                  run_cluster);
  std::fesetenv(&callers_mode);
}

void fault(const char* what) {
  const std::string_view name = name_of(*cluster.kernel);
  std::fprintf(stderr, "emulated GPU: thread %d of block (%u, %u, %u) of %.*s: %s\n",
               position.thread, position.block[0], position.block[1], position.block[2],
               static_cast<int>(name.size()), name.data(), what);
  std::abort();
}

bool barrier(bool vote) { return wait_at(cluster.running->block->barrier, vote); }

void cluster_barrier() {
  wait_at(cluster.barrier, false);
  cluster.running->has_met_cluster = true;
}

void* in_block_of_cluster(void* own, int block) {
  if (block < 0 || block >= position.grid.cluster) fault("the cluster has no such block");
  const Block& other = cluster.blocks[block];
  if (!cluster.running->has_met_cluster) fault("the other block may not have started");
  if (other.barrier.living == 0) fault("the other block has ended");
  const auto offset = static_cast<char*>(own) - cluster.running->block->shared_memory;
  return other.shared_memory + offset;
}

void set_up_gate(const void* gate, int arrivals) { cluster.gates[gate] = {arrivals, arrivals}; }

void arrive_at_gate(const void* gate, bool stands_for_copies) {
  Gate& own = gate_at(gate);
  if (stands_for_copies) move_all(cluster.running->copies, own.copies);
  if (--own.missing > 0) return;
  own.missing = own.arrivals;
  own.parity ^= 1;
  move_all(own.copies, own.due_copies);
  wake(own.waiting);
}

void wait_at_gate(const void* gate, int parity) {
  Gate& own = gate_at(gate);
  while (own.parity == parity) {
    own.waiting.push_back(cluster.running);
    yield_to_next_thread();
  }
  land(own.due_copies);
  own.due_copies.clear();
}

void meet(Collective collective, void* operands) {
  const unsigned self = position.thread;
  Block& block = *cluster.running->block;
  Warp& warp = block.warps[self / lanes];
  if (warp.arrived > 0 && warp.collective != collective) fault("its warp has diverged");
  warp.collective = collective;
  warp.operands[self % lanes] = operands;
  if (++warp.arrived < lanes) return yield_to_next_thread();
  warp.arrived = 0;
  collective(warp.operands);
  for (int flips = 1; flips < lanes; ++flips) {
    cluster.ready.push_back(&block.threads[self ^ flips]);
  }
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
  Thread& thread = *cluster.running;
  if (to < position.shared_memory || to >= thread.block->shared_end)
    fault("a copy misses shared memory");
  static constexpr uint32_t zeros[4] = {};
  bytes == 16 ? std::memset(to, cluster.poison, 16) : std::memset(to, cluster.poison, 4);
  thread.copies.push_back({to, from ? from : zeros, bytes, thread.committed_groups});
}

void commit_copies() { ++cluster.running->committed_groups; }

void wait_for_copies(int pending_groups) {
  Thread& thread = *cluster.running;
  const auto first_pending = std::ranges::find_if(thread.copies, [&](const Copy& copy) {
    return copy.group >= thread.committed_groups - pending_groups;
  });
  land({thread.copies.begin(), first_pending});
  thread.copies.erase(thread.copies.begin(), first_pending);
}

void note_wait_for_previous_kernel() { cluster.running->has_waited_for_previous = true; }

}  // namespace cuda_stand_in
