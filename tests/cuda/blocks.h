#pragma once

// How the stand-in runs a kernel: one cluster of blocks at a time, with a fiber for each thread
// that waits.

#include <cstddef>
#include <cstdint>

namespace cuda_stand_in {

constexpr int lanes = 32;  ///< The threads of a warp.
constexpr int largest_cluster = 8;

/// What the host form passes to the CUDA runtime as a kernel's address.
struct Kernel {
  void (*run)(const void* job);
  size_t job_bytes;
  int most_threads;
  /// Holds "kernel = NAME".
  const char* signature;
};

struct Grid {
  unsigned blocks[3];
  int threads;
  size_t shared_bytes;
  /// Blocks in a cluster, which are neighbours along x.
  int cluster;
};

void run_grid(const Kernel& kernel, const Grid& grid, const void* job);

/// Of the thread that runs now.
struct Position {
  int thread;
  unsigned block[3];
  Grid grid;
  void* shared_memory;
};

extern Position position;

/// Names the kernel and the thread, and aborts.
[[noreturn]] void fault(const char* what);

/// Returns whether any thread voted true.
bool barrier(bool vote);
void cluster_barrier();
/// The same place in another block's shared memory. A fault unless that block is running.
void* in_block_of_cluster(void* own, int block);

/// Barriers in shared memory that count arrivals. Copies that an arrival stands for land only when
/// a thread has waited for that phase.
void set_up_gate(const void* gate, int arrivals);
void arrive_at_gate(const void* gate, bool stands_for_copies);
void wait_at_gate(const void* gate, int parity);

/// Acts for a whole warp, given each lane's operands.
using Collective = void (*)(void* const* operands);
/// Returns once all lanes have come with the same collective, and it has run.
void meet(Collective collective, void* operands);

struct Exchange {
  uint64_t value;
  int from_lane;
  uint64_t result;
};

/// Both take an `Exchange`.
void shuffle_lanes(void* const* operands);
void combine_votes(void* const* operands);

/// As `multiply_add` in layer/matrix.h takes them.
struct Fragments {
  void* sums;
  const uint32_t* a;
  const uint32_t* b;
  int tiles;
  int steps;
};

void multiply_tf32(void* const* operands);
void multiply_bf16(void* const* operands);
void multiply_bytes(void* const* operands);

/// The target is poisoned until the thread waits for the copy. A null source gives zeros.
void start_copy(void* to, const void* from, int bytes);
void commit_copies();
void wait_for_copies(int pending_groups);

/// Meters and logs an upload, a download or a copy on the device.
void count_copy(const void* to, const void* from, size_t bytes);

/// A thread that ends without this call is a fault.
void note_wait_for_previous_kernel();

}  // namespace cuda_stand_in
