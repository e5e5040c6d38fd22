#pragma once

// The stages in shared memory, which the producer and the consumers go round.

#include "layer/hopper.h"
#include "products/warpgroups/job.h"

namespace mi::cuda::warpgroups {

/// Each ends a phase once in every round.
struct Gates {
  /// The copies have landed. Only floats need it, since the producer still has to convert those.
  Gate landed;
  Gate filled;
  Gate emptied;
};

static_assert(sizeof(Gates) * most_stages == 4 * gate_words);

/// A thread's position in the ring.
class Cursor {
 public:
  /// By one thread for each stage.
  MI_DEVICE static void set_up_gates(const Job& job, int stage, int consumers) {
    Gates& own = gates(job, stage);
    set_up(own.landed, group_threads);
    set_up(own.filled, group_threads);
    set_up(own.emptied, consumers * group_threads / warp_size);
  }

  MI_DEVICE uint32_t* words(const Job& job) const {
    return shared_memory<uint32_t>() + stage_ * job.stage_words;
  }
  MI_DEVICE Gates& gates(const Job& job) const { return gates(job, stage_); }

  /// For the phase of this round, or of the one before it. That before the first has ended.
  MI_DEVICE void wait_for(Gate& gate) const { wait_for_end_of_phase(gate, parity_); }
  MI_DEVICE void wait_for_last_round(Gate& gate) const { wait_for_end_of_phase(gate, parity_ ^ 1); }

  MI_DEVICE void advance(const Job& job) {
    if (++stage_ < job.stages) return;
    stage_ = 0;
    parity_ ^= 1;
  }

 private:
  MI_DEVICE static Gates& gates(const Job& job, int stage) {
    return reinterpret_cast<Gates*>(shared_memory<uint32_t>() + job.gates_at)[stage];
  }

  int stage_ = 0;
  int parity_ = 0;
};

}  // namespace mi::cuda::warpgroups
