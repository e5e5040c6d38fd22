#pragma once

#include "isa/avx512.h"
#include "quantized/word_arithmetic.h"

namespace mi::kernels {
namespace {  // NOLINT(cert-dcl59-cpp): see simd.h

/// The dot products are in assembly. So the file needs no flag that would let the compiler use them
/// on a CPU without them, and GCC does not copy each sum between registers.
struct ReducedAvx512 : Avx512 {
  using Ints = int32_t __attribute__((vector_size(64)));
  using Shorts = int16_t __attribute__((vector_size(64)));
  using Halves = uint16_t __attribute__((vector_size(32)));

  MI_INLINE static Ints load_bytes(const uint8_t* p) {
    return as<Ints>(_mm512_maskz_cvtepu8_epi32(mask(lanes), _mm_loadu_epi8(p)));
  }
  MI_INLINE static void store_bytes(void* p, Bits v) {
    _mm_storeu_epi8(p, _mm512_maskz_cvtepi32_epi8(mask(lanes), as<__m512i>(v)));
  }
  MI_INLINE static Vec round(Vec v) {
    return _mm512_maskz_roundscale_ps(mask(lanes), v,
                                      _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  }
  MI_INLINE static Ints nearest(Vec v) {
    return as<Ints>(_mm512_maskz_cvtps_epi32(mask(lanes), v));
  }
  MI_INLINE static Vec saturated(const Vec (&v)[4], int32_t zero_point) {
    const auto whole = [&](int i) { return as<__m512i>(nearest(v[i])); };
    const auto pair = [&](int i) {
      return _mm512_adds_epi16(_mm512_packs_epi32(whole(i), whole(i + 1)),
                               _mm512_set1_epi16(static_cast<int16_t>(zero_point)));
    };
    const auto words = as<Ints>(_mm512_packus_epi16(pair(0), pair(2)));
    return as<Vec>(__builtin_shufflevector(words, words, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3,
                                           7, 11, 15));
  }
  MI_INLINE static void store_halves(void* p, Bits v) {
    const Halves halves = __builtin_convertvector(v, Halves);
    std::memcpy(p, &halves, sizeof halves);
  }

  MI_INLINE static Vec dot_bf16(Vec a, Vec b, Vec sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
  MI_INLINE static Vec dot_bytes(Vec a, Vec b, Vec sum) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
  MI_INLINE static Vec dot_bytes_with_word(Vec a, const float* b, Vec sum) {
    asm("vpdpbusd %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(a), "m"(*b));
    return sum;
  }
  MI_INLINE static Vec dot_shorts(Vec a, Vec b, Vec sum) {
    Vec pairs;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(pairs) : "v"(a), "v"(b));
    return sum;
  }
};

}  // namespace
}  // namespace mi::kernels
