// Activations, which are stored as float32 or as bfloat16.
#pragma once

#include "layer/layer.h"
#include "mi/runtime/device_floats.h"

namespace mi::cuda {

/// `count` elements as `load` leaves them in registers. Two bfloat16 share one.
template <class T, int count>
using Packed = std::conditional_t<std::is_same_v<T, Bf16> && count % 2 == 0,
                                  Vector<uint32_t, (count + 1) / 2>, Vector<T, count>>;

template <int count, class T>
MI_DEVICE Packed<T, count> load_packed(const T* address) {
  expect_aligned(address, sizeof(T) * count);
  return *reinterpret_cast<const Packed<T, count>*>(address);
}

template <int count, class Word, int words>
MI_DEVICE Vector<float, count> unpack(const Vector<Word, words>& packed) {
  Vector<float, count> x;
  MI_UNROLL
  for (int i = 0; i < count; ++i) {
    if constexpr (words == count) {
      x.at[i] = to_float(packed.at[i]);
    } else {
      x.at[i] = bit_cast<float>(i % 2 == 0 ? packed.at[i / 2] << 16 : packed.at[i / 2] & ~0xffffU);
    }
  }
  return x;
}

/// Reads vector i from `offset_of(i)`, or makes it zeros if that is negative. All reads are under
/// way before the first is used.
template <int count, int vectors, class OffsetOf>
MI_DEVICE void load_floats(device::Floats array, Vector<float, count> (&x)[vectors],
                           const OffsetOf& offset_of) {
  const auto load_from = [&]<class T>(const T* data) {
    Packed<T, count> packed[vectors] = {};
    MI_UNROLL
    for (int i = 0; i < vectors; ++i) {
      if (const int32_t offset = offset_of(i); offset >= 0)
        packed[i] = load_packed<count>(data + offset);
    }
    MI_UNROLL
    for (int i = 0; i < vectors; ++i) {
      x[i] = unpack<count>(packed[i]);
    }
  };
  array.is_narrow ? load_from(static_cast<const Bf16*>(array.data))
                  : load_from(static_cast<const float*>(array.data));
}

template <int count>
MI_DEVICE Vector<float, count> load_floats(device::Floats array, int32_t offset) {
  if (!array.is_narrow) return load<count>(static_cast<const float*>(array.data) + offset);
  return unpack<count>(load_packed<count>(static_cast<const Bf16*>(array.data) + offset));
}

template <int count>
MI_DEVICE void store_floats(device::Floats array, int32_t offset, const Vector<float, count>& x) {
  if (!array.is_narrow) return store<count>(static_cast<float*>(array.data) + offset, x);
  Bf16* const address = static_cast<Bf16*>(array.data) + offset;
  if constexpr (count == 1) {
    *address = to_bf16(x.at[0]);
  } else {
    Packed<Bf16, count> packed;
    MI_UNROLL
    for (int i = 0; i < count / 2; ++i) {
      packed.at[i] = to_bf16_pair(x.at[2 * i], x.at[2 * i + 1]);
    }
    store(reinterpret_cast<uint32_t*>(address), packed);
  }
}

/// Leaves out the vectors whose offset is negative.
template <int count, int vectors, class OffsetOf>
MI_DEVICE void store_floats(device::Floats array, const Vector<float, count> (&x)[vectors],
                            const OffsetOf& offset_of) {
  const auto store_as = [&](bool is_narrow) {
    MI_UNROLL
    for (int i = 0; i < vectors; ++i) {
      if (const int32_t offset = offset_of(i); offset >= 0)
        store_floats({array.data, is_narrow}, offset, x[i]);
    }
  };
  array.is_narrow ? store_as(true) : store_as(false);
}

}  // namespace mi::cuda
