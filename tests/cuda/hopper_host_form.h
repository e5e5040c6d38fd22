#pragma once

// layer/hopper.h of the GPU's kernels, for the host compiler.

#include "cuda/blocks.h"

namespace mi::cuda {

template <int count>
void lower_registers() {}

template <int count>
void raise_registers() {}

inline void sync_cluster() { cuda_stand_in::cluster_barrier(); }

inline void store_in_block(float* own, int block, const Vector<float, 4>& values) {
  store(static_cast<float*>(cuda_stand_in::in_block_of_cluster(own, block)), values);
}

inline void set_up(Gate& gate, int arrivals) { cuda_stand_in::set_up_gate(&gate, arrivals); }
inline void arrive(Gate& gate) { cuda_stand_in::arrive_at_gate(&gate, false); }
inline void arrive_when_copied(Gate& gate) { cuda_stand_in::arrive_at_gate(&gate, true); }

inline void wait_for_end_of_phase(Gate& gate, int parity) {
  cuda_stand_in::wait_at_gate(&gate, parity);
}

inline void fence_for_products() {}
inline int32_t computed_here(int32_t value) { return value; }

inline void load_if(bool condition, const float* address, float& value) {
  if (condition) value = load<1>(address).at[0];
}

inline void store_if(bool condition, uint32_t* address, uint32_t value) {
  if (condition) store<1>(address, {value});
}

inline void store_if(bool condition, float* address, float first, float second) {
  if (condition) store<2>(address, {first, second});
}

/// The tiles are read after `meanwhile`, as late as the chip may read them.
template <Word word, bool starts_anew, int tiles, int count, class Meanwhile>
void multiply_as_warpgroup(float (&sums)[tiles][4], const Factors (&terms)[count],
                           const Meanwhile& meanwhile) {
  meanwhile();
  uint32_t a[count][4];
  uint32_t b[count][tiles][2];
  for (int i = 0; i < count; ++i) {
    const auto [own, tile, quarter] = terms[i];
    if ((tile - shared_memory<uint32_t>()) % 256 != 0) cuda_stand_in::fault("misaligned tile");
    memcpy(a[i], own, sizeof(a[i]));
    for (int j = 0; j < 2 * tiles; ++j) {
      const int chunk = swizzled_index(j / 2 * 8 + lane_index() / 4, 2 * quarter + j % 2);
      b[i][j / 2][j % 2] = tile[chunk + lane_index() % 4];
    }
  }
  if (starts_anew) memset(sums, 0, sizeof(sums));
  multiply_add<word>(sums, a, b);
}

}  // namespace mi::cuda
