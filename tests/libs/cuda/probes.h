#pragma once

// Small kernels that each show one part of the thin layer, and some with a mistake in them.

#include <cstdint>

#include "mi/cuda/launcher.h"

namespace mi::cuda::testing {

enum class Instruction { tf32, bf16, bytes };

/// One warp adds A B to 16 by 8 sums. A is 16 by 8 words, and B 8 by 8. All are dense rows.
struct MatrixProbe {
  Instruction instruction;
  /// Whether to take the form for GPUs before Ampere.
  bool is_plain;
  const uint32_t* a;
  const uint32_t* b;
  uint32_t* sums;
};

void launch_probe(const MatrixProbe& probe, const Launcher& launcher);

inline constexpr int probe_threads = 128;

/// For each of `probe_threads` numbers.
struct LaneResults {
  float from_opposite_lane;
  float sum_of_warp;
  float power_of_two;
  float through_half;
  uint32_t bf16_pair_with_one;
  int32_t is_any_in_warp_negative;
  int32_t is_any_in_block_negative;
  int32_t ticket;
};

struct LaneProbe {
  const float* x;
  int32_t* counter;
  LaneResults* results;
};

void launch_probe(const LaneProbe& probe, const Launcher& launcher);

enum class Mistake { none, no_barrier, no_wait, read_past_end, misaligned, lone_shuffle };

/// Reverses `probe_threads` groups of four floats, through asynchronous copies to shared memory.
/// The first group is not read, and becomes zeros.
struct Reversal {
  const float* x;
  float* y;
  Mistake mistake = Mistake::none;
  int shared_bytes = probe_threads * 16;
};

void launch_probe(const Reversal& probe, const Launcher& launcher);

inline constexpr int ring_blocks = 3;

/// Each block of a cluster copies its `probe_threads` groups of four floats to shared memory
/// through a gate, and hands them to the next block, which writes them. Needs Hopper.
struct Ring {
  const float* x;
  float* y;
  /// `no_wait` leaves out the gate, and `no_barrier` the wait for the other blocks to start.
  Mistake mistake = Mistake::none;
};

void launch_probe(const Ring& probe, const Launcher& launcher);

}  // namespace mi::cuda::testing
