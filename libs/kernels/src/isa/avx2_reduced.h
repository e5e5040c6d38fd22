#pragma once

#include "isa/avx2.h"
#include "quantized/word_arithmetic.h"

namespace mi::kernels {
namespace {  // NOLINT(cert-dcl59-cpp): see simd.h

/// The dot products are in assembly, because a tile leaves exactly one register for their steps.
struct ReducedAvx2 : Avx2 {
  using Ints = int32_t __attribute__((vector_size(32)));
  using Shorts = int16_t __attribute__((vector_size(32)));
  static constexpr Shorts ones = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

  MI_INLINE static Ints load_bytes(const uint8_t* p) {
    return as<Ints>(_mm256_cvtepu8_epi32(_mm_loadu_si64(p)));
  }
  MI_INLINE static void store_bytes(void* p, Bits v) {
    const __m256i packed = _mm256_shuffle_epi8(as<__m256i>(v), _mm256_set1_epi32(0x0c080400));
    _mm_storeu_si64(
        p, _mm_unpacklo_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1)));
  }
  MI_INLINE static Vec round(Vec v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  }
  MI_INLINE static Ints nearest(Vec v) { return as<Ints>(_mm256_cvtps_epi32(v)); }
  MI_INLINE static Vec saturated(const Vec (&v)[4], int32_t zero_point) {
    const auto pair = [&](int i) {
      return _mm256_adds_epi16(
          _mm256_packs_epi32(_mm256_cvtps_epi32(v[i]), _mm256_cvtps_epi32(v[i + 1])),
          _mm256_set1_epi16(static_cast<int16_t>(zero_point)));
    };
    return as<Vec>(_mm256_permutevar8x32_epi32(_mm256_packus_epi16(pair(0), pair(2)),
                                               _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  MI_INLINE static void store_halves(void* p, Bits v) {
    const __m256i packed =
        _mm256_shuffle_epi8(as<__m256i>(v), _mm256_set1_epi64x(0x0d0c090805040100));
    _mm_storeu_si128(static_cast<__m128i*>(p),
                     _mm256_castsi256_si128(_mm256_permute4x64_epi64(packed, 0b1000)));
  }

  MI_INLINE static Vec dot_shorts(Vec a, Vec b, Vec sum) {
    Vec pairs;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sum), "=&x"(pairs) : "x"(a), "x"(b));
    return sum;
  }

  /// Exact only for small weights: the first step saturates at 16 bits.
  MI_INLINE static Vec dot_bytes(Vec a, Vec b, Vec sum) {
    Vec pairs;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(pairs)
        : "x"(a), "x"(b), "m"(ones));
    return sum;
  }

  /// In the register of `replaced`, or GCC shuffles a tile's sums about.
  MI_INLINE static Vec pairs_of_bytes(Vec a, Vec b, Vec replaced) {
    asm volatile("vpmaddubsw %2, %1, %0" : "+x"(replaced) : "x"(a), "x"(b));
    return replaced;
  }

  MI_INLINE static Vec add_pairs_of_bytes(Vec a, Vec b, Vec sums) {
    Vec pairs;
    asm volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                 : "+x"(sums), "=x"(pairs)
                 : "x"(a), "x"(b));
    return sums;
  }

  MI_INLINE static Vec add_widened(Vec sums, const Vec& total) {
    asm volatile("vpmaddwd %1, %0, %0; vpaddd %2, %0, %0" : "+&x"(sums) : "m"(ones), "m"(total));
    return sums;
  }
};

}  // namespace
}  // namespace mi::kernels
