#pragma once

#include <algorithm>
#include <array>

#include "isa/simd.h"
#include "quantized/amx/amx_routines.h"

namespace mi::kernels {
namespace {  // NOLINT(cert-dcl59-cpp): see simd.h

/// The registers of AMX, for as long as this lives. It is in assembly because GCC's intrinsics do
/// not tell the compiler which memory they touch.
class Amx {
 public:
  MI_INLINE explicit Amx(int height) {
    Configuration configuration;
    std::fill_n(configuration.row_sizes.begin(), 8, row_bytes);
    std::fill_n(configuration.heights.begin(), 6, height);
    std::fill_n(configuration.heights.begin() + 6, 2, amx_size);
    asm volatile("ldtilecfg %0" : : "m"(configuration));
  }
  Amx(const Amx&) = delete;
  Amx& operator=(const Amx&) = delete;
  MI_INLINE ~Amx() { asm volatile("tilerelease"); }

  template <int r>
  MI_INLINE void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(r));
  }
  template <int r>
  MI_INLINE void load(const float* p, int64_t stride, bool keeps) {
    if (keeps) {  // NOLINT(bugprone-branch-clone): the check does not read assembly
      asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(p), "r"(stride), "i"(r) : "memory");
    } else {
      asm volatile("tileloaddt1 (%0,%1,4), %%tmm%c2" : : "r"(p), "r"(stride), "i"(r) : "memory");
    }
  }
  template <int r>
  MI_INLINE void store(float* p) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(p), "r"(row_bytes), "i"(r) : "memory");
  }
  template <int sums, int a, int b>
  MI_INLINE void dot_bf16() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b));
  }
  template <int sums, int a, int b>
  MI_INLINE void dot_bytes() {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b));
  }

 private:
  static constexpr int64_t row_bytes = amx_size * sizeof(float);

  struct alignas(64) Configuration {
    uint8_t palette = 1;
    std::array<uint8_t, 15> reserved{};
    std::array<uint16_t, 16> row_sizes{};
    std::array<uint8_t, 16> heights{};
  };
};

}  // namespace
}  // namespace mi::kernels
