#pragma once

// The part of the thin layer that only Hopper has: clusters of blocks, barriers that count arrivals
// (mbarrier), and the products of a warpgroup (wgmma). Code that uses it goes under
// `#ifdef MI_ON_HOPPER`.

#include "layer/matrix.h"

#if !defined(__CUDACC__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define MI_ON_HOPPER

namespace mi::cuda {

// A warpgroup is four neighbouring warps, of which the first has a number that four divides.

/// A whole warpgroup gives registers back to its block, or waits for more.
template <int count>
MI_DEVICE void lower_registers();
template <int count>
MI_DEVICE void raise_registers();

/// Every thread of the cluster that has not returned must reach it.
MI_DEVICE void sync_cluster();
/// Writes to the shared memory of a block of the cluster, at the place of `own` in this block's.
/// That block must have started, and must not have ended.
MI_DEVICE void store_in_block(float* own, int block, const Vector<float, 4>& values);

/// Lies in shared memory. A phase ends with the last of its arrivals, and the next one begins.
struct alignas(8) Gate {
  uint64_t state;
};

/// Others may use it after a `sync_block`.
MI_DEVICE void set_up(Gate& gate, int arrivals);
MI_DEVICE void arrive(Gate& gate);
/// The arrival counts once the thread's asynchronous copies so far have landed.
MI_DEVICE void arrive_when_copied(Gate& gate);
/// Waits while the current phase is even (0) or odd (1). The first is even.
MI_DEVICE void wait_for_end_of_phase(Gate& gate, int parity);

/// Warpgroup products see shared memory by another path than loads and stores. This must stand
/// between a store and the product that reads it.
MI_DEVICE void fence_for_products();

/// The value, but the compiler no longer knows where it is from. So it cannot work out what depends
/// on it before a loop, and keep that in registers.
MI_DEVICE int32_t computed_here(int32_t value);

// Accesses to global memory without a branch, for which the compiler would otherwise make one.

MI_DEVICE void load_if(bool condition, const float* address, float& value);
MI_DEVICE void store_if(bool condition, uint32_t* address, uint32_t value);
MI_DEVICE void store_if(bool condition, float* address, float first, float second);

/// A tile of rows of 128 bytes, at a multiple of 1,024 bytes in shared memory, has the 16-byte
/// chunks of each row permuted. This gives a chunk's place, in words.
MI_DEVICE int swizzled_index(int row, int chunk) { return 32 * row + 4 * (chunk ^ (row & 7)); }

/// One term of a warpgroup's product. Each warp has its own 16 by 8 words of A, as in matrix.h.
/// All share B, whose columns are the rows of a swizzled tile.
struct Factors {
  const uint32_t* a;
  const uint32_t* tile;
  /// Which 8 of the 32 words in those rows.
  int quarter;
};

/// A whole warpgroup adds the products, in order, to `tiles` tiles of 8 columns, or sets those if
/// `starts_anew`. Each addition is truncated. `meanwhile` runs while the tensor cores work, and
/// must not touch the sums or A.
template <Word word, bool starts_anew, int tiles, int count, class Meanwhile>
MI_DEVICE void multiply_as_warpgroup(float (&sums)[tiles][4], const Factors (&terms)[count],
                                     const Meanwhile& meanwhile);

}  // namespace mi::cuda

#ifdef __CUDACC__
#include "layer/hopper_device_form.h"
#else
#include "cuda/hopper_host_form.h"
#endif

#endif
