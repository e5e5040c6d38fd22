#pragma once

#include "isa/neon.h"
#include "quantized/word_arithmetic.h"

namespace mi::kernels {
namespace {  // NOLINT(cert-dcl59-cpp): see simd.h

struct ReducedNeon : Neon {
  using Ints = int32_t __attribute__((vector_size(16)));
  using Shorts = int16_t __attribute__((vector_size(16)));

  MI_INLINE static Ints load_bytes(const uint8_t* p) {
    uint32_t bytes = 0;
    std::memcpy(&bytes, p, sizeof bytes);
    return as<Ints>(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes)))));
  }
  MI_INLINE static void store_bytes(void* p, Bits v) {
    const uint16x4_t halves = vmovn_u32(v);
    const uint8x8_t bytes = vmovn_u16(vcombine_u16(halves, halves));
    std::memcpy(p, &bytes, lanes);
  }
  MI_INLINE static void store_halves(void* p, Bits v) {
    const uint16x4_t halves = vmovn_u32(v);
    std::memcpy(p, &halves, sizeof halves);
  }

  MI_INLINE static Vec dot_shorts(Vec a, Vec b, Vec sum) {
    const auto left = as<int16x8_t>(a);
    const auto right = as<int16x8_t>(b);
    const int32x4_t pairs =
        vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right));
    return as<Vec>(as<Bits>(sum) + as<Bits>(pairs));
  }

  /// Both sides of `dot_bytes` are signed here, so it takes this from each byte of `a`.
  static constexpr int byte_offset = 128;

  /// In assembly, so that the rest of the file stays within the baseline.
  MI_INLINE static Vec dot_bytes(Vec a, Vec b, Vec sum) {
    asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum)
        : "w"(as<Bits>(a) ^ 0x80808080U), "w"(b));
    return sum;
  }
};

}  // namespace
}  // namespace mi::kernels
