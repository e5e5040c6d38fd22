#pragma once

#include "isa/simd.h"

namespace mi::kernels {

/// Hides where a pointer came from. Otherwise the compiler works out the address of every vector of
/// a tile before the loop, and keeps them all on the stack.
template <class T>
MI_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// The registers of a micro-kernel, and their way out to memory.
template <class Isa, int rows, int vectors>
struct TileSums {
  using V = Vec<Isa>;

  /// Vector `v` of a row of the tile's width.
  MI_INLINE static V load_column(const float* row, int v, int last_lanes) {
    row += v * Isa::lanes;
    return v + 1 < vectors || last_lanes == Isa::lanes ? load<Isa>(row)
                                                       : Isa::load_first(row, last_lanes);
  }

  /// Ends the loop's claim on the registers. Otherwise GCC prepares for what follows inside the
  /// loop, with copies of some sums.
  MI_INLINE void settle() {
#if defined(__AVX2__)
    MI_UNROLL
    for (int i = 0; i < rows * vectors; ++i) {
      V sum = at[i / vectors][i % vectors];
      asm volatile("" : "+v"(sum));
      at[i / vectors][i % vectors] = sum;
    }
#endif
  }

  /// Adds the tile's addend, clamps and stores, `offset` floats on from where the tile says.
  template <class Description>
  MI_INLINE void finish(const Description& tile, int64_t offset, int last_lanes) {
    if (tile.addend != nullptr) {
      for_each(tile.addend + offset, tile.c_stride, last_lanes,
               [](V& sum, const float* address, auto lanes) { sum += lanes.load(address); });
    }
    if (tile.clamps) {
      MI_UNROLL
      for (int i = 0; i < rows * vectors; ++i) {
        V& sum = at[i / vectors][i % vectors];
        sum = clamp<Isa>(sum, tile.low, tile.high);
      }
    }
    for_each(tile.c + offset, tile.c_stride, last_lanes,
             [](V& sum, float* address, auto lanes) { lanes.store(address, sum); });
  }

  MI_INLINE void add_integers(const float* corner, int64_t stride) {
    using Bits = typename Isa::Bits;
    for_each(corner, stride, Isa::lanes, [](V& sum, const float* address, auto lanes) {
      sum = reinterpret_cast<V>(reinterpret_cast<Bits>(sum) +
                                reinterpret_cast<Bits>(lanes.load(address)));
    });
  }

  MI_INLINE void store_whole(float* corner, int64_t stride) {
    for_each(corner, stride, Isa::lanes,
             [](V& sum, float* address, auto lanes) { lanes.store(address, sum); });
  }

  /// Calls `visit(sum, address, lanes)` for each vector of the tile, placed at `corner`.
  template <class T, class Visit>
  MI_INLINE void for_each(T* corner, int64_t stride, int last_lanes, const Visit& visit) {
    const auto visit_all = [&](auto last) {
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        if (row > 0) corner = opaque(corner + stride);
        MI_UNROLL
        for (int v = 0; v + 1 < vectors; ++v) {
          visit(at[row][v], corner + v * Isa::lanes, AllLanes<Isa>());
        }
        visit(at[row][vectors - 1], corner + (vectors - 1) * Isa::lanes, last);
      }
    };
    last_lanes == Isa::lanes ? visit_all(AllLanes<Isa>()) : visit_all(FirstLanes<Isa>{last_lanes});
  }

  V at[rows][vectors];
};

}  // namespace mi::kernels
