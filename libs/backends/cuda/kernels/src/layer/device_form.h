#pragma once

// layer.h for nvcc. Before Ampere, asynchronous copies and bfloat16 have plain forms.

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define MI_FROM_AMPERE
#endif
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define MI_FROM_HOPPER
#endif

namespace mi::cuda {

inline constexpr unsigned all_lanes = 0xffffffff;

MI_DEVICE int thread_index() { return threadIdx.x; }
MI_DEVICE int block_x() { return blockIdx.x; }
MI_DEVICE int block_y() { return blockIdx.y; }
MI_DEVICE int block_z() { return blockIdx.z; }
MI_DEVICE int grid_x() { return gridDim.x; }

template <class T>
MI_DEVICE T* shared_memory() {
  extern __shared__ __align__(1024) uint4 all_shared_memory[];
  return reinterpret_cast<T*>(all_shared_memory);
}

MI_DEVICE void sync_block() { __syncthreads(); }
MI_DEVICE bool sync_block_any(bool vote) { return __syncthreads_or(vote) != 0; }
MI_DEVICE void sync_warp() { __syncwarp(); }
MI_DEVICE bool any_lane(bool vote) { return __any_sync(all_lanes, vote) != 0; }

template <class T>
MI_DEVICE T shuffle(T value, int from_lane) {
  std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long> bits;
  static_assert(sizeof(bits) == sizeof(T));
  memcpy(&bits, &value, sizeof(T));
  bits = __shfl_sync(all_lanes, bits, from_lane);
  memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class T>
MI_DEVICE T atomic_add(T* address, T value) {
  return atomicAdd(address, value);
}

template <class T>
MI_DEVICE T atomic_max(T* address, T value) {
  return atomicMax(address, value);
}

template <class T>
MI_DEVICE T atomic_compare_swap(T* address, T expected, T value) {
  return atomicCAS(address, expected, value);
}

MI_DEVICE void fence_device() { __threadfence(); }

MI_DEVICE Vector<float, 4> load_fresh(const float* address) {
  Vector<float, 4> x;
  asm volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(x.at[0]), "=f"(x.at[1]), "=f"(x.at[2]), "=f"(x.at[3])
               : "l"(__cvta_generic_to_global(address))
               : "memory");
  return x;
}

MI_DEVICE void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

MI_DEVICE void expect_aligned(const void* /*address*/, int /*bytes*/) {}
MI_DEVICE void note_transfer(const void* /*to*/, const void* /*from*/, int64_t /*bytes*/) {}

template <int bytes>
MI_DEVICE void copy_async(void* to, const void* from, bool is_inside) {
  static_assert(bytes == 4 || bytes == 16);
#ifdef MI_FROM_AMPERE
  const auto target = static_cast<uint32_t>(__cvta_generic_to_shared(to));
  const size_t source = __cvta_generic_to_global(from);
  const int read = is_inside ? bytes : 0;
  // Only copies of 16 bytes may pass the L1 cache by.
  if constexpr (bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
                 "r"(read)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(target), "l"(source),
                 "r"(read)
                 : "memory");
  }
#else
  using Words = std::conditional_t<bytes == 16, uint4, uint32_t>;
  *static_cast<Words*>(to) = is_inside ? *static_cast<const Words*>(from) : Words{};
#endif
}

MI_DEVICE void commit_copies() {
#ifdef MI_FROM_AMPERE
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int pending>
MI_DEVICE void wait_for_copies() {
#ifdef MI_FROM_AMPERE
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}

// The next kernel starts only after the wait, so that waiting blocks do not crowd the chip.
MI_DEVICE void wait_for_previous_kernel() {
  wait_holding_next_kernel();
  let_next_kernel_start();
}

MI_DEVICE void wait_holding_next_kernel() {
#ifdef MI_FROM_HOPPER
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

MI_DEVICE void let_next_kernel_start() {
#ifdef MI_FROM_HOPPER
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// The compiler drops loads that nothing depends on, so one sum in 2^32 leads to a short sleep.
template <class Job>
MI_DEVICE void prefetch_job(const Job& job) {
  constexpr int words_per_line = 16;
  constexpr int words = sizeof(Job) / sizeof(uint32_t);
  const auto* const all = reinterpret_cast<const uint32_t*>(&job);
  uint32_t sum = all[words - 1];
  MI_UNROLL
  for (int word = 0; word < words; word += words_per_line) {
    sum += all[word];
  }
  if (sum == 0x9e3779b9) __nanosleep(0);
}

template <class T>
MI_DEVICE T kept(T value) {
  return shuffle(value, threadIdx.x % warp_size);
}

template <class T>
MI_DEVICE T* kept_shared(T* address) {
  const uint32_t offset = kept(static_cast<uint32_t>(__cvta_generic_to_shared(address)));
  return static_cast<T*>(__cvta_shared_to_generic(offset));
}

MI_DEVICE Bf16 to_bf16(float x) { return {static_cast<uint16_t>(to_bf16_pair(x, 0))}; }

MI_DEVICE uint32_t to_bf16_pair(float low, float high) {
#ifdef MI_FROM_AMPERE
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return rounded_to_bf16(__float_as_uint(low)) | rounded_to_bf16(__float_as_uint(high)) << 16;
#endif
}

MI_DEVICE Half to_half(float x) {
  Half half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
  return half;
}

MI_DEVICE float to_float(Half x) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x.bits));
  return value;
}

MI_DEVICE uint32_t with_lowest_byte(uint32_t word, uint32_t bytes, int index) {
  return __byte_perm(bytes, word, 0x7650 + index);
}

MI_DEVICE float exact_multiply(float a, float b) { return __fmul_rn(a, b); }
MI_DEVICE float exact_add(float a, float b) { return __fadd_rn(a, b); }

MI_DEVICE float fast_quotient(float a, float b) { return __fdividef(a, b); }

MI_DEVICE float fast_exp2(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

template <auto kernel, int threads, int resident, Start start, class Job>
__global__ void __launch_bounds__(threads, resident) entry(const __grid_constant__ Job job) {
  if constexpr (start == Start::after_previous) wait_for_previous_kernel();
  kernel(job);
}

template <auto kernel, int threads, int resident, Start start, class Job>
const void* entry_of() {
  void (*const function)(Job) = entry<kernel, threads, resident, start, Job>;
  return reinterpret_cast<const void*>(function);
}

}  // namespace mi::cuda
