#pragma once

#include <cstdint>
#include <cstring>

// The routines are templates over an instruction set `Isa`, which supplies:
//   Vec, Bits     vector types of floats and of 32-bit unsigned integers, with C++'s operators
//   lanes, registers
//   fma(a, b, c), sqrt(a)
//   min(a, b), max(a, b)                         b if either is NaN
//   load_first(p, n), store_first(p, v, n)       the first n lanes, 0 < n < lanes; others load 0
//   load_halves(p), load_float16(p)              16 bits for each lane, as Bits or as their values
// Each `Isa` lives in an unnamed namespace, so that no instance is shared with code for another.

#define MI_INLINE [[gnu::always_inline]] inline
/// Before a loop whose variable indexes an array that has to live in registers.
#define MI_UNROLL _Pragma("GCC unroll 32")

namespace mi::kernels {

template <class Isa>
using Vec = typename Isa::Vec;

template <class Isa>
MI_INLINE Vec<Isa> splat(float x) {
  return x - Vec<Isa>{};  // Subtracting zero, unlike adding it, keeps -0 and so costs nothing.
}

template <class Isa>
MI_INLINE Vec<Isa> load(const float* p) {
  Vec<Isa> v;
  std::memcpy(&v, p, sizeof v);
  return v;
}

template <class Isa>
MI_INLINE void store(float* p, Vec<Isa> v) {
  std::memcpy(p, &v, sizeof v);
}

/// Keeps the compiler from loading a vector anew in each instruction that uses it, as x86 can.
template <class V>
MI_INLINE V loaded_once(V v) {
#if defined(__AVX2__)
  asm("" : "+v"(v));
#endif
  return v;
}

/// `Isa::fma` in the sum's own register and in program order, for loops that have no register to
/// spare and that GCC would otherwise rearrange.
template <class Isa>
MI_INLINE Vec<Isa> fma_in_place(Vec<Isa> a, Vec<Isa> b, Vec<Isa> sum) {
#if defined(__AVX2__)
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return Isa::fma(a, b, sum);
#endif
}

/// The word at `p` in every lane, for inner loops. As an integer it is only a load, whereas on
/// AMD's Zen 4 a float's broadcast also takes a turn in an arithmetic unit.
template <class Isa>
MI_INLINE Vec<Isa> broadcast(const float* p) {
  uint32_t word = 0;
  std::memcpy(&word, p, sizeof word);
  return reinterpret_cast<Vec<Isa>>(loaded_once(typename Isa::Bits{} + word));
}

/// Takes a number, because the address may lie past the end of an array, as no pointer may.
MI_INLINE void prefetch_to_l2(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

MI_INLINE void prefetch_to_l1(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

/// Loads and stores whole vectors.
template <class Isa>
struct AllLanes {
  MI_INLINE Vec<Isa> load(const float* p) const { return kernels::load<Isa>(p); }
  MI_INLINE void store(float* p, Vec<Isa> v) const { kernels::store<Isa>(p, v); }
  MI_INLINE int size() const { return Isa::lanes; }
  MI_INLINE bool has(int /*lane*/) const { return true; }
  /// `v` where there are elements, and `other` past their end.
  MI_INLINE Vec<Isa> select(Vec<Isa> v, Vec<Isa> /*other*/) const { return v; }
};

/// The same for the vector in which an array ends.
template <class Isa>
struct FirstLanes {
  int count;

  MI_INLINE Vec<Isa> load(const float* p) const { return Isa::load_first(p, count); }
  MI_INLINE void store(float* p, Vec<Isa> v) const { Isa::store_first(p, v, count); }
  MI_INLINE int size() const { return count; }
  MI_INLINE bool has(int lane) const { return lane < count; }
  MI_INLINE Vec<Isa> select(Vec<Isa> v, Vec<Isa> other) const {
    constexpr float lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return kernels::load<Isa>(lane_numbers) < static_cast<float>(count) ? v : other;
  }
};

/// Calls `body(index, lanes)` for each vector of an array, with `AllLanes` or `FirstLanes`.
template <class Isa, class Body>
MI_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + Isa::lanes <= count; index += Isa::lanes) {
    body(index, AllLanes<Isa>());
  }
  if (index < count) body(index, FirstLanes<Isa>{static_cast<int>(count - index)});
}

/// Passes NaN on, and gives `high` when the bounds cross.
template <class Isa>
MI_INLINE Vec<Isa> clamp(Vec<Isa> x, float low, float high) {
  return Isa::min(splat<Isa>(high), Isa::max(splat<Isa>(low), x));
}

/// a * b + c for a constant `a`.
template <class Isa>
MI_INLINE Vec<Isa> fma(float a, Vec<Isa> b, Vec<Isa> c) {
  return Isa::fma(splat<Isa>(a), b, c);
}

}  // namespace mi::kernels
