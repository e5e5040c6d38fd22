#pragma once

// How the stand-in runs a kernel: one block at a time, with a fiber for each thread that waits.

#include <cstddef>
#include <cstdint>

namespace cuda_stand_in {

constexpr int lanes = 32;  ///< The threads of a warp.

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
