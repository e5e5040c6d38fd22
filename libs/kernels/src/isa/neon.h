#pragma once

#include <arm_neon.h>

#include "isa/simd.h"

namespace mi::kernels {
namespace {  // NOLINT(cert-dcl59-cpp): see simd.h

struct Neon {
  using Vec = float __attribute__((vector_size(16)));
  using Bits = uint32_t __attribute__((vector_size(16)));
  static constexpr int lanes = 4;
  static constexpr int registers = 32;

  MI_INLINE static Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
  MI_INLINE static Vec sqrt(Vec a) { return vsqrtq_f32(a); }
  MI_INLINE static Vec min(Vec a, Vec b) { return a < b ? a : b; }
  MI_INLINE static Vec max(Vec a, Vec b) { return a > b ? a : b; }

  MI_INLINE static Bits load_halves(const uint16_t* p) { return vmovl_u16(vld1_u16(p)); }
  MI_INLINE static Vec load_float16(const uint16_t* p) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
  }

  MI_INLINE static Vec load_first(const float* p, int count) {
    return Vec{p[0], count > 1 ? p[1] : 0, count > 2 ? p[2] : 0, 0};
  }

  MI_INLINE static void store_first(float* p, Vec v, int count) {
    p[0] = v[0];
    if (count > 1) p[1] = v[1];
    if (count > 2) p[2] = v[2];
  }
};

}  // namespace
}  // namespace mi::kernels
