#pragma once

#include <gtest/gtest.h>

#include <array>

#include "isa/simd.h"
#include "quantized/amx/amx_routines.h"

namespace mi::testing {

/// AMX's registers and instructions on any CPU. It touches the same memory as the real unit.
template <class Isa>
class PortableAmx {
 public:
  explicit PortableAmx(int height) : height_(height) {
    EXPECT_TRUE(height >= 1 && height <= kernels::amx_size) << height;
  }

  template <int r>
  void zero() {
    registers_[r] = {};
  }
  template <int r>
  void load(const float* p, int64_t stride, bool /*keeps*/) {
    copy_rows(registers_[r].data(), kernels::amx_size, p, stride,
              r < 6 ? height_ : kernels::amx_size);
  }
  template <int r>
  void store(float* p) {
    copy_rows(p, kernels::amx_size, registers_[r].data(), kernels::amx_size, height_);
  }
  template <int sums, int a, int b>
  void dot_bf16() {
    dot(registers_[sums], registers_[a], registers_[b], Isa::dot_bf16);
  }
  template <int sums, int a, int b>
  void dot_bytes() {
    dot(registers_[sums], registers_[a], registers_[b], Isa::dot_bytes);
  }

 private:
  using V = kernels::Vec<Isa>;
  using Register = std::array<float, kernels::amx_size * kernels::amx_size>;

  [[gnu::noinline]] static void copy_rows(float* to, int64_t to_stride, const float* from,
                                          int64_t from_stride, int64_t rows) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(to + row * to_stride, from + row * from_stride, sizeof(V));
    }
  }

  [[gnu::noinline]] void dot(Register& sums, const Register& a, const Register& b,
                             V (*multiply_add)(V, V, V)) const {
    constexpr int64_t size = kernels::amx_size;
    for (int64_t row = 0; row < height_; ++row) {
      V sum = kernels::load<Isa>(&sums[row * size]);
      for (int64_t k = 0; k < size; ++k) {
        sum = multiply_add(kernels::broadcast<Isa>(&a[row * size + k]),
                           kernels::load<Isa>(&b[k * size]), sum);
      }
      kernels::store<Isa>(&sums[row * size], sum);
    }
  }

  int64_t height_;
  std::array<Register, 8> registers_{};
};

}  // namespace mi::testing
