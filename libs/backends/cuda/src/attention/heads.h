// What the lowerings of attention share.
#pragma once

#include "lowering.h"
#include "mi/cuda/attention.h"
#include "mi/ops/broadcasting.h"

namespace mi::cuda {

/// An operand as [batch, heads, length, size], whichever way it lies.
struct HeadShape {
  /// Of rank 4, or of rank 3 with `count` heads side by side.
  static HeadShape of(const Operand& operand, int64_t count = 1);

  /// As if the second and third axes were the other way round.
  HeadShape interleaved() const;

  /// From the head `first` on.
  template <class T>
  Rows<T> rows(T* data, int64_t first = 0) const {
    return {data == nullptr ? data : data + first * head_stride, sequence_stride, head_stride,
            position_stride};
  }

  Rows<const float> rows(device::Floats input, int64_t first) const {
    const int64_t bytes =
        input.data == nullptr ? 0 : first * head_stride * (input.is_narrow ? 2 : 4);
    return rows(reinterpret_cast<const float*>(static_cast<const std::byte*>(input.data) + bytes));
  }

  int32_t heads = 0;
  int32_t length = 0;
  int32_t size = 0;
  /// A length that a cache can grow to where it lies.
  int32_t capacity = 0;
  /// Zero along an axis of size 1, so that it broadcasts.
  int32_t sequence_stride = 0;
  int32_t head_stride = 0;
  int32_t position_stride = 0;
};

/// Of a mask that broadcasts to [batch, heads, queries, keys].
template <class T>
Rows<const T> mask_rows(const T* data, const Shape& shape) {
  const Shape strides = broadcast_strides(shape, 4);
  return {data, static_cast<int32_t>(strides[0]), static_cast<int32_t>(strides[1]),
          static_cast<int32_t>(strides[2]), static_cast<int32_t>(strides[3])};
}

template <class T>
Rows<const T> read_mask(Step& step, const Operand& mask) {
  return mask ? mask_rows(step.read<T>(mask), mask.shape()) : Rows<const T>();
}

/// Declines a node unless these of its inputs are float32 or left out, and its offsets fit.
Status check_attention(const Node& node, std::initializer_list<size_t> float_inputs);

/// What a FusedAttention node does to its scores: the scale and the masks.
Attention fused_scoring(Step& step, const Node& node);

/// Puts the counts in device memory if the step's last node uses a cache.
void store_counts(Step& step, Sequences& sequences);

/// The attention of an operator that may prepare its heads and extend a cache first.
class CachedAttention {
 public:
  /// Takes the node's first three inputs, and its cache from `past_input` on. If there is no input
  /// 1, input 0 holds all three.
  CachedAttention(Step& step, int64_t query_heads, int64_t key_heads, size_t past_input);

  /// Adds the launches, once the lowering has set what else its operator has.
  Status launch();

  Attention attention;
  /// Its `sequences` place the fresh rows. They get the counts of `attention`.
  HeadPreparation preparation;

 private:
  Rows<const float> prepare(HeadPreparation::Part& part, const Operand& past,
                            const Operand& present);

  Step& step_;
  size_t past_input_;
};

Status add_attention(Step& step, const Attention& attention);

/// For what `is_decoding`. It gives the attention its query, key and value.
void add_decoding(Step& step, Attention attention, HeadPreparation preparation);

}  // namespace mi::cuda
