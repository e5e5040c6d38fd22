#pragma once

#include <immintrin.h>

#include "isa/simd.h"

namespace mi::kernels {
namespace {  // NOLINT(cert-dcl59-cpp): see simd.h

struct Avx2 {
  using Vec = float __attribute__((vector_size(32)));
  using Bits = uint32_t __attribute__((vector_size(32)));
  static constexpr int lanes = 8;
  static constexpr int registers = 16;

  MI_INLINE static Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
  MI_INLINE static Vec sqrt(Vec a) { return _mm256_sqrt_ps(a); }
  MI_INLINE static Vec min(Vec a, Vec b) { return _mm256_min_ps(a, b); }
  MI_INLINE static Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }

  MI_INLINE static unsigned zero_lanes(Bits bits) {
    return _mm256_movemask_ps(reinterpret_cast<Vec>(bits == 0));
  }

  MI_INLINE static Bits load_halves(const uint16_t* p) {
    return reinterpret_cast<Bits>(
        _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p))));
  }
  MI_INLINE static Vec load_float16(const uint16_t* p) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p)));
  }

  MI_INLINE static Vec load_first(const float* p, int count) {
    const __m256i lane_numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(p, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lane_numbers));
  }

  /// In pieces, because a masked store is microcoded on AMD's CPUs.
  MI_INLINE static void store_first(float* p, Vec v, int count) {
    __m128 rest = _mm256_castps256_ps128(v);
    if ((count & 4) != 0) {
      _mm_storeu_ps(p, rest);
      rest = _mm256_extractf128_ps(v, 1);
      p += 4;
    }
    if ((count & 2) != 0) {
      _mm_storeu_si64(p, _mm_castps_si128(rest));
      rest = _mm_movehl_ps(rest, rest);
      p += 2;
    }
    if ((count & 1) != 0) _mm_store_ss(p, rest);
  }
};

}  // namespace
}  // namespace mi::kernels
