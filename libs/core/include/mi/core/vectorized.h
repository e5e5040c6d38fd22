// Plain loops on the CPU's widest vectors. The compiler makes a copy of a loop for each instruction
// set, and all copies give the same bits.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace mi {

/// The baseline is SSE2 or NEON.
enum class Vectors { baseline, avx2, avx512 };

Vectors vectors_in_use();

/// Keeps all loops of the process to these vectors, or to the CPU's widest if it lacks them.
void limit_vectors(Vectors widest);

/// The size of a vector in bytes, as a type.
template <int bytes>
using VectorSize = std::integral_constant<int, bytes>;

namespace detail {

#if defined(__x86_64__)
template <class Code>
[[gnu::flatten, gnu::target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]] auto on_avx512(
    Code code) {
  return code(VectorSize<64>());
}

template <class Code>
[[gnu::flatten, gnu::target("avx2,fma")]] auto on_avx2(Code code) {
  return code(VectorSize<32>());
}
#endif

}  // namespace detail

/// Gives `code(VectorSize)`, with all that it calls inlined. It should capture by value, or else
/// the compiler must assume that a store changes what it has captured.
template <class Code>
auto with_vector_size(Code code) {
#if defined(__x86_64__)
  const Vectors vectors = vectors_in_use();
  if (vectors == Vectors::avx512) return detail::on_avx512(code);
  if (vectors == Vectors::avx2) return detail::on_avx2(code);
#endif
  return code(VectorSize<16>());
}

/// The same for `code()`.
template <class Code>
auto vectorized(Code code) {
  return with_vector_size([code](auto /*size*/) { return code(); });
}

/// Calls `step(i)` for each `i` below `count`. No step may touch what another one writes.
template <class Step>
void vectorized_for(int64_t count, Step step) {
  vectorized([=] {
#if !defined(__clang__)
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < count; ++i) {
      step(i);
    }
  });
}

/// Whether `holds(i)` for every `i` below `count`. It does not stop early.
template <class Predicate>
bool vectorized_all(int64_t count, Predicate holds) {
  return vectorized([=] {
    unsigned failures = 0;
    for (int64_t i = 0; i < count; ++i) {
      failures |= holds(i) ? 0U : 1U;
    }
    return failures == 0;
  });
}

/// The unsigned integer that is as large as a type of 1, 4 or 8 bytes.
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 1, uint8_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

/// `condition ? a : b` on the bits. GCC turns the plain form into a branch around the arithmetic,
/// which it then cannot vectorise.
template <class T>
T blend(bool condition, T a, std::type_identity_t<T> b) {
  const BitsOf<T> mask = BitsOf<T>{0} - condition;
  const BitsOf<T> chosen =
      (std::bit_cast<BitsOf<T>>(a) & mask) | (std::bit_cast<BitsOf<T>>(b) & ~mask);
  return std::bit_cast<T>(chosen);
}

}  // namespace mi
