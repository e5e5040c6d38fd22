#pragma once

// layer/layer.h of the GPU's kernels, for the host compiler.

#include <utility>

#include "cuda/blocks.h"

namespace mi::cuda {

inline int thread_index() { return cuda_stand_in::position.thread; }
inline int block_x() { return cuda_stand_in::position.block[0]; }
inline int block_y() { return cuda_stand_in::position.block[1]; }
inline int block_z() { return cuda_stand_in::position.block[2]; }
inline int grid_x() { return cuda_stand_in::position.grid.blocks[0]; }

template <class T>
T* shared_memory() {
  return static_cast<T*>(cuda_stand_in::position.shared_memory);
}

inline void sync_block() { cuda_stand_in::barrier(false); }
inline bool sync_block_any(bool vote) { return cuda_stand_in::barrier(vote); }
inline void sync_warp() { any_lane(false); }

inline bool any_lane(bool vote) {
  cuda_stand_in::Exchange exchange = {vote};
  cuda_stand_in::meet(cuda_stand_in::combine_votes, &exchange);
  return exchange.result != 0;
}

template <class T>
T shuffle(T value, int from_lane) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  cuda_stand_in::Exchange exchange = {0, from_lane};
  memcpy(&exchange.value, &value, sizeof(T));
  cuda_stand_in::meet(cuda_stand_in::shuffle_lanes, &exchange);
  memcpy(static_cast<void*>(&value), &exchange.result, sizeof(T));
  return value;
}

inline void expect_aligned(const void* address, int bytes) {
  if (reinterpret_cast<uintptr_t>(address) % bytes != 0) cuda_stand_in::fault("misaligned access");
}

inline void note_transfer(const void* to, const void* from, int64_t bytes) {
  if (from != nullptr) cuda_stand_in::count_copy(to, from, bytes);
}

template <class T>
T atomic_add(T* address, T value) {
  expect_aligned(address, sizeof(T));
  return std::exchange(*address, *address + value);
}

template <class T>
T atomic_max(T* address, T value) {
  expect_aligned(address, sizeof(T));
  return std::exchange(*address, *address < value ? value : *address);
}

template <class T>
T atomic_compare_swap(T* address, T expected, T value) {
  expect_aligned(address, sizeof(T));
  return std::exchange(*address, *address == expected ? value : *address);
}

inline void fence_device() {}

inline Vector<float, 4> load_fresh(const float* address) {
  expect_aligned(address, 16);
  return *reinterpret_cast<const Vector<float, 4>*>(address);
}

inline void prefetch_to_l2(const void* address) { *static_cast<const volatile char*>(address); }

template <int bytes>
void copy_async(void* to, const void* from, bool is_inside) {
  static_assert(bytes == 4 || bytes == 16);
  expect_aligned(to, bytes);
  expect_aligned(from, bytes);
  cuda_stand_in::start_copy(to, is_inside ? from : nullptr, bytes);
}

inline void commit_copies() { cuda_stand_in::commit_copies(); }

template <int pending>
void wait_for_copies() {
  cuda_stand_in::wait_for_copies(pending);
}

inline void wait_for_previous_kernel() { cuda_stand_in::note_wait_for_previous_kernel(); }
inline void wait_holding_next_kernel() { wait_for_previous_kernel(); }
inline void let_next_kernel_start() {}

template <class Job>
void prefetch_job(const Job& /*job*/) {}

template <class T>
T kept(T value) {
  return value;
}

template <class T>
T* kept_shared(T* address) {
  return address;
}

inline Bf16 to_bf16(float x) {
  return {static_cast<uint16_t>(rounded_to_bf16(__builtin_bit_cast(uint32_t, x)))};
}

inline uint32_t to_bf16_pair(float low, float high) {
  return to_bf16(low).bits | uint32_t{to_bf16(high).bits} << 16;
}

#ifdef __aarch64__
using HostHalf = __fp16;
#else
using HostHalf = _Float16;
#endif

inline Half to_half(float x) { return {__builtin_bit_cast(uint16_t, static_cast<HostHalf>(x))}; }
inline float to_float(Half x) { return __builtin_bit_cast(HostHalf, x.bits); }

inline uint32_t with_lowest_byte(uint32_t word, uint32_t bytes, int index) {
  return (word & ~0xffU) | (bytes >> 8 * index & 0xff);
}

inline float exact_multiply(float a, float b) { return a * b; }
inline float exact_add(float a, float b) { return a + b; }
inline float fast_quotient(float a, float b) { return a / (b > 0x1P126F ? INFINITY : b); }
inline float fast_exp2(float x) { return x < -126 ? 0 : exp2f(x); }

template <auto kernel, int threads, int resident, Start start, class Job>
const void* entry_of() {
  static constexpr cuda_stand_in::Kernel entry = {[](const void* copy) {
                                                    if constexpr (start == Start::after_previous)
                                                      wait_for_previous_kernel();
                                                    kernel(*static_cast<const Job*>(copy));
                                                  },
                                                  sizeof(Job), threads, __PRETTY_FUNCTION__};
  return &entry;
}

}  // namespace mi::cuda

// CUDA has these outside any namespace.
using std::isfinite;
using std::isinf;
using std::isnan;
using std::signbit;
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
