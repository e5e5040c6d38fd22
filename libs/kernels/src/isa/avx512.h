#pragma once

#include <immintrin.h>

#include "isa/simd.h"

namespace mi::kernels {
namespace {  // NOLINT(cert-dcl59-cpp): see simd.h

struct Avx512 {
  using Vec = float __attribute__((vector_size(64)));
  using Bits = uint32_t __attribute__((vector_size(64)));
  static constexpr int lanes = 16;
  static constexpr int registers = 32;

  MI_INLINE static __mmask16 mask(int count) { return (1U << count) - 1; }

  // The unmasked forms of these trip GCC 12's warning about uninitialised values.
  MI_INLINE static Vec sqrt(Vec a) { return _mm512_maskz_sqrt_ps(mask(lanes), a); }
  MI_INLINE static Vec min(Vec a, Vec b) { return _mm512_maskz_min_ps(mask(lanes), a, b); }
  MI_INLINE static Vec max(Vec a, Vec b) { return _mm512_maskz_max_ps(mask(lanes), a, b); }

  MI_INLINE static Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
  MI_INLINE static Bits load_halves(const uint16_t* p) {
    return reinterpret_cast<Bits>(_mm512_maskz_cvtepu16_epi32(mask(lanes), _mm256_loadu_epi16(p)));
  }
  MI_INLINE static Vec load_float16(const uint16_t* p) {
    return _mm512_maskz_cvtph_ps(mask(lanes), _mm256_loadu_epi16(p));
  }

  MI_INLINE static Vec load_first(const float* p, int count) {
    return _mm512_maskz_loadu_ps(mask(count), p);
  }
  MI_INLINE static void store_first(float* p, Vec v, int count) {
    _mm512_mask_storeu_ps(p, mask(count), v);
  }

  MI_INLINE static unsigned zero_lanes(Bits bits) {
    const auto words = reinterpret_cast<__m512i>(bits);
    return _mm512_testn_epi32_mask(words, words);
  }
};

}  // namespace
}  // namespace mi::kernels
