// Activations, which are stored as float32 or as bfloat16.
#pragma once

#include "layer/layer.h"
#include "mi/runtime/device_floats.h"

namespace mi::cuda {

/// `count` elements as they are loaded into registers. Two bfloat16 share one.
template <class T, int count>
using Packed = std::conditional_t<std::is_same_v<T, Bf16>, Vector<uint32_t, (count + 1) / 2>,
                                  Vector<T, count>>;

template <int count, class T>
MI_DEVICE Packed<T, count> load_packed(const T* address) {
  if constexpr (sizeof(T) * count < sizeof(uint32_t)) {
    return {address->bits};
  } else {
    expect_aligned(address, sizeof(T) * count);
    return *reinterpret_cast<const Packed<T, count>*>(address);
  }
}

template <int count>
MI_DEVICE Vector<float, count> unpack(const Vector<float, count>& x) {
  return x;
}

template <int count>
MI_DEVICE Vector<float, count> unpack(const Packed<Bf16, count>& pairs) {
  Vector<float, count> x;
  MI_UNROLL
  for (int i = 0; i < count; ++i) {
    x.at[i] = bit_cast<float>(i % 2 == 0 ? pairs.at[i / 2] << 16 : pairs.at[i / 2] & ~0xffffU);
  }
  return x;
}

/// Vectors at equal distances in an array. Only the first `count` exist.
struct Places {
  int32_t first;
  int32_t step;
  int32_t count;

  /// In this form it is one instruction.
  template <class T>
  MI_DEVICE T* at(T* data, int i) const {
    using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
    const uint32_t bytes = step * static_cast<uint32_t>(sizeof(T));
    return reinterpret_cast<T*>(reinterpret_cast<Byte*>(data + first) + uint64_t{bytes} * i);
  }
};

/// Those that do not exist become zeros. All reads are under way before the first is used.
template <int count, int vectors>
MI_DEVICE void load_floats(device::Floats array, Places places,
                           Vector<float, count> (&x)[vectors]) {
  const auto load_from = [&]<class T>(const T* data) {
    Packed<T, count> packed[vectors] = {};
    MI_UNROLL
    for (int i = 0; i < vectors; ++i) {
      if (i < places.count) packed[i] = load_packed<count>(places.at(data, i));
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

template <int count, int vectors>
MI_DEVICE void store_floats(device::Floats array, Places places,
                            const Vector<float, count> (&x)[vectors]) {
  const auto store_to = [&]<class T>(T* data) {
    MI_UNROLL
    for (int i = 0; i < vectors; ++i) {
      if (i < places.count) store_floats({places.at(data, i), std::is_same_v<T, Bf16>}, 0, x[i]);
    }
  };
  array.is_narrow ? store_to(static_cast<Bf16*>(array.data))
                  : store_to(static_cast<float*>(array.data));
}

}  // namespace mi::cuda
