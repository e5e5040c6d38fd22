#pragma once

// The thin layer: all that a kernel may ask of the GPU. nvcc compiles it from device_form.h. The
// host compiler takes tests/cuda/host_form.h, and the stand-in there runs the same kernels.
//
//   MI_DEVICE void negate(const Negation& job) {
//     const int64_t i = int64_t{block_x()} * 256 + thread_index();
//     if (i < job.count) job.y[i] = -job.x[i];
//   }
//   launch<negate, 256>(launcher, {.grid = blocks_for(job.count, 256)}, job);

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "mi/cuda/launcher.h"

#ifdef __CUDACC__
#define MI_DEVICE __device__ __forceinline__
/// For long code that is seldom run, or called from many places.
#define MI_DEVICE_CALL __device__ __noinline__ inline
#define MI_HOST_DEVICE __host__ __device__ __forceinline__
/// A loop over an array in registers must be unrolled.
#define MI_UNROLL _Pragma("unroll")
#define MI_NO_UNROLL _Pragma("unroll 1")
#else
#define MI_DEVICE inline
#define MI_DEVICE_CALL inline
#define MI_HOST_DEVICE inline
#define MI_UNROLL
#define MI_NO_UNROLL
#endif

namespace mi::cuda {

inline constexpr int warp_size = 32;

/// Neighbouring elements that `load` and `store` move as one access, of at most 16 bytes.
template <class T, int count>
struct alignas(sizeof(T) * count) Vector {
  T at[count];
};

struct Bf16 {
  uint16_t bits;
};

struct Half {
  uint16_t bits;
};

// Blocks have one dimension, and grids three.

MI_DEVICE int thread_index();
MI_DEVICE int block_x();
MI_DEVICE int block_y();
MI_DEVICE int block_z();
MI_DEVICE int grid_x();

/// The block's `Launch::shared_bytes`, aligned to 1,024 bytes. There is no static shared memory.
template <class T>
MI_DEVICE T* shared_memory();

/// Every thread of the block that has not returned must reach it.
MI_DEVICE void sync_block();
/// Also tells whether any of them voted true.
MI_DEVICE bool sync_block_any(bool vote);

// All 32 lanes of a warp must reach these together. T has 4 or 8 bytes.

MI_DEVICE void sync_warp();
template <class T>
MI_DEVICE T shuffle(T value, int from_lane);
MI_DEVICE bool any_lane(bool vote);

// On int32_t, uint32_t and unsigned long long. Each returns the old value.

template <class T>
MI_DEVICE T atomic_add(T* address, T value);
template <class T>
MI_DEVICE T atomic_max(T* address, T value);
template <class T>
MI_DEVICE T atomic_compare_swap(T* address, T expected, T value);

/// Other blocks see this thread's earlier writes before its later ones.
MI_DEVICE void fence_device();
/// Reads what another block of this launch wrote, which the L1 cache may not have.
MI_DEVICE Vector<float, 4> load_fresh(const float* address);
/// A hint. The address is that of something in global memory.
MI_DEVICE void prefetch_to_l2(const void* address);

/// The stand-in checks that `address` is a multiple of `bytes`.
MI_DEVICE void expect_aligned(const void* address, int bytes);
/// The stand-in counts it with CUDA's own copies.
MI_DEVICE void note_transfer(const void* to, const void* from, int64_t bytes);

/// Starts to copy `bytes` (4 or 16) from global to shared memory, both aligned to that size. Unless
/// `is_inside`, it reads nothing and writes zeros.
template <int bytes>
MI_DEVICE void copy_async(void* to, const void* from, bool is_inside = true);
/// Makes a group of the copies that this thread has started since its last one.
MI_DEVICE void commit_copies();
/// Waits for all but this thread's `pending` latest groups. Other threads then need a barrier.
template <int pending>
MI_DEVICE void wait_for_copies();

// For a kernel launched with `Start::early`.

/// Once all earlier kernels have finished, it also lets the next one start.
MI_DEVICE void wait_for_previous_kernel();
/// The next kernel starts only when this one ends.
MI_DEVICE void wait_holding_next_kernel();
/// Lets it start sooner. It still waits for this one, and so for all earlier ones.
MI_DEVICE void let_next_kernel_start();
/// Brings the job into the constant cache, so that its first use after the wait is quick.
template <class Job>
MI_DEVICE void prefetch_job(const Job& job);
/// The same value, which the compiler must now keep in a register. It would otherwise work it out
/// again after the wait. All 32 lanes of a warp must reach these together.
template <class T>
MI_DEVICE T kept(T value);
template <class T>
MI_DEVICE T* kept_shared(T* address);

// Conversions round to nearest even.

MI_DEVICE Bf16 to_bf16(float x);
/// With `low` in the lower half.
MI_DEVICE uint32_t to_bf16_pair(float low, float high);
MI_DEVICE Half to_half(float x);
MI_DEVICE float to_float(Half x);

/// `to_bf16` on bits, for where there is no instruction.
MI_DEVICE uint32_t rounded_to_bf16(uint32_t bits) {
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return is_nan ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// `word`, with byte `index` of `bytes` in the place of its lowest one.
MI_DEVICE uint32_t with_lowest_byte(uint32_t word, uint32_t bytes, int index);

// nvcc fuses a * b + c, and the host compiler does not. These are never fused.

MI_DEVICE float exact_multiply(float a, float b);
MI_DEVICE float exact_add(float a, float b);
/// 2^x within 2 ulp, with subnormal results flushed to zero.
MI_DEVICE float fast_exp2(float x);
/// a / b within 2 ulp, but zero for a b over 2^126.
MI_DEVICE float fast_quotient(float a, float b);

/// From Hopper on, a kernel's blocks are placed while the kernel before it still runs
/// (programmatic dependent launch).
enum class Start {
  /// The layer waits for that kernel to finish before it calls this one.
  after_previous,
  /// Every thread calls `wait_for_previous_kernel` itself, before it writes global memory, or
  /// reads what a kernel of this run writes.
  early,
};

/// What the CUDA runtime takes as the kernel's address.
template <auto kernel, int threads, int resident, Start start, class Job>
const void* entry_of();

}  // namespace mi::cuda

#ifdef __CUDACC__
#include "layer/device_form.h"
#else
#include "cuda/host_form.h"
#endif

// What is built on the above, and is the same in both forms.

namespace mi::cuda {

/// Launches `kernel(job)` with `threads` in each block, unless the grid is empty. `resident` blocks
/// must fit in a multiprocessor's registers.
template <auto kernel, int threads, int resident = 1, Start start = Start::after_previous,
          class Job>
void launch(const Launcher& launcher, const Launch& how, const Job& job) {
  static_assert(std::is_trivially_copyable_v<Job> && sizeof(Job) <= 4096);
  if (how.grid.x == 0 || how.grid.y == 0 || how.grid.z == 0) return;
  launcher.add(entry_of<kernel, threads, resident, start, Job>(),
               how.threads > 0 ? how.threads : threads, how, std::as_bytes(std::span(&job, 1)));
}

template <class T>
MI_HOST_DEVICE constexpr T ceil_div(T count, std::type_identity_t<T> size) {
  return (count + size - 1) / size;
}

/// A count too large for a grid stays too large, so that the launch fails.
inline unsigned blocks_for(int64_t count, int64_t per_block) {
  const int64_t blocks = ceil_div(count, per_block);
  return blocks > INT32_MAX ? UINT32_MAX : static_cast<unsigned>(blocks);
}

template <class T>
MI_HOST_DEVICE constexpr T lesser(T a, std::type_identity_t<T> b) {
  return b < a ? b : a;
}

template <class T>
MI_HOST_DEVICE constexpr T greater(T a, std::type_identity_t<T> b) {
  return a < b ? b : a;
}

template <class To, class From>
MI_HOST_DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

MI_DEVICE int lane_index() { return thread_index() & (warp_size - 1); }
MI_DEVICE int warp_index() { return static_cast<unsigned>(thread_index()) / warp_size; }

/// e^x, by `fast_exp2`.
MI_DEVICE float fast_exp(float x) {
  constexpr float log2_of_e = 1.44269504F;
  return fast_exp2(x * log2_of_e);
}

MI_DEVICE float to_float(float x) { return x; }
MI_DEVICE float to_float(Bf16 x) { return bit_cast<float>(uint32_t{x.bits} << 16); }

template <int count, class T>
MI_DEVICE Vector<T, count> load(const T* address) {
  expect_aligned(address, sizeof(T) * count);
  return *reinterpret_cast<const Vector<T, count>*>(address);
}

template <int count, class T>
MI_DEVICE void store(T* address, const Vector<T, count>& vector) {
  expect_aligned(address, sizeof(T) * count);
  *reinterpret_cast<Vector<T, count>*>(address) = vector;
}

template <class T>
MI_DEVICE T shuffle_xor(T value, int mask) {
  return shuffle(value, lane_index() ^ mask);
}

/// The first `distance` lanes keep their own value.
template <class T>
MI_DEVICE T shuffle_up(T value, int distance) {
  return shuffle(value, lane_index() < distance ? lane_index() : lane_index() - distance);
}

/// Gives each of `width` neighbouring lanes their sum, with the same bits in all.
template <int width = warp_size, class T>
MI_DEVICE T sum_of_lanes(T value) {
  MI_UNROLL
  for (int mask = width / 2; mask > 0; mask /= 2) {
    value += shuffle_xor(value, mask);
  }
  return value;
}

/// Passes over NaN.
template <int width = warp_size>
MI_DEVICE float max_of_lanes(float value) {
  MI_UNROLL
  for (int mask = width / 2; mask > 0; mask /= 2) {
    value = fmaxf(value, shuffle_xor(value, mask));
  }
  return value;
}

}  // namespace mi::cuda
