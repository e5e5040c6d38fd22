#pragma once

// The layer's instruction that reads operands of `multiply_add` from shared memory (ldmatrix).

#include "layer/layer.h"

namespace mi::cuda {

/// A whole warp reads four matrices of 8 by 8. Lane 8m + r gives the address of row r of matrix m,
/// which is aligned to 16 bytes. From each, lane 4g + t gets columns 2t and 2t + 1 of row g, or
/// rows 2t and 2t + 1 of column g if `is_transposed`.
template <bool is_transposed = false>
MI_DEVICE Vector<uint32_t, 4> load_matrices(const Bf16* row);

#ifdef __CUDACC__

#define MI_LOAD_MATRICES(order)                                                            \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(x.at[0]), "=r"(x.at[1]), "=r"(x.at[2]), "=r"(x.at[3])                \
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(row)))                 \
               : "memory")

template <bool is_transposed>
MI_DEVICE Vector<uint32_t, 4> load_matrices(const Bf16* row) {
  Vector<uint32_t, 4> x;
  if constexpr (is_transposed) {
    MI_LOAD_MATRICES(".trans");
  } else {
    MI_LOAD_MATRICES("");
  }
  return x;
}

#else

template <bool is_transposed>
MI_DEVICE Vector<uint32_t, 4> load_matrices(const Bf16* row) {
  struct Lane {
    const Bf16* row;
    Vector<Bf16, 8> result;
  };
  const auto for_warp = [](void* const* lanes) {
    for (int i = 0; i < warp_size * 8; ++i) {
      const int lane = i / 8;
      const int matrix = i % 8 / 2;
      const int g = lane / 4;
      const int t = lane % 4 * 2 + i % 2;
      const auto& source = *static_cast<const Lane*>(lanes[8 * matrix + (is_transposed ? t : g)]);
      static_cast<Lane*>(lanes[lane])->result.at[i % 8] = source.row[is_transposed ? g : t];
    }
  };
  expect_aligned(row, 16);
  Lane own = {row, {}};
  cuda_stand_in::meet(for_warp, &own);
  return bit_cast<Vector<uint32_t, 4>>(own.result);
}

#endif

}  // namespace mi::cuda
