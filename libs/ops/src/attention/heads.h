#pragma once

#include <algorithm>

#include "mi/ops/arithmetic.h"
#include "mi/ops/broadcasting.h"
#include "mi/ops/caches.h"
#include "mi/ops/inference.h"
#include "mi/ops/window_ranges.h"

namespace mi {

// Attention takes its heads either as [batch, heads, length, size] or side by side, as
// [batch, length, heads * size].

/// The sizes of such a tensor, for a shape rule.
struct HeadDims {
  Dim batch;
  Dim heads;
  Dim length;
  Dim size;

  /// `count` is the attribute that says how many heads lie side by side.
  static Result<HeadDims> of(const Inference& node, size_t input, std::string_view name,
                             std::string_view count);

  Dims shape(int64_t rank) const {
    return rank == 4 ? Dims{batch, heads, length, size} : Dims{batch, length, heads * size};
  }
};

/// Checks that the three go together, and counts the flops of attending to `total_keys` of them.
Status infer_heads(Inference& node, const HeadDims& query, const HeadDims& key,
                   const HeadDims& value, const Dim& total_keys);

/// Checks the cache in two inputs from `past_input` on, if it is there, and gives its length.
Result<Dim> past_length(const Inference& node, size_t past_input, const HeadDims& key,
                        const HeadDims& value);

/// Checks a bias for the scores, if it is there. It may repeat along any axis.
Status check_attention_bias(const Inference& node, size_t input, const HeadDims& query,
                            const Dim& keys);

/// Shapes the outputs 1 and 2 as a cache of this length.
void set_present_shapes(Inference& node, const HeadDims& key, const HeadDims& value,
                        const Dim& length);

/// Such a tensor's elements: a row of `size` for each head at each position.
template <class T>
struct Heads {
  T* data = nullptr;
  int64_t count = 0;
  int64_t length = 0;
  int64_t size = 0;
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t row_stride = 0;

  /// `count` matters only for heads that lie side by side.
  static Heads of(T* data, const Shape& shape, int64_t count = 1) {
    if (data == nullptr) return {};
    const Shape strides = shape.strides();
    if (shape.rank() == 4) {
      return {data, shape[1], shape[2], shape[3], strides[0], strides[1], strides[2]};
    }
    return {data, count, shape[1], shape[2] / count, strides[0], shape[2] / count, strides[1]};
  }

  /// The part of a cache's storage that is in use.
  static Heads within(Tensor& storage, const Shape& shape) {
    const Shape strides = storage.shape().strides();
    T* const data = storage.mutable_data<T>();
    return {data, shape[1], shape[2], shape[3], strides[0], strides[1], strides[2]};
  }

  /// A mask or bias of up to four axes, which repeats along those that it lacks or has once.
  static Heads broadcasting(T* data, const Shape& shape) {
    if (data == nullptr) return {};
    const Shape strides = broadcast_strides(shape, 4);
    return {data, 0, 0, shape.rank() > 0 ? shape[-1] : 1, strides[0], strides[1], strides[2]};
  }

  T* row(int64_t batch, int64_t head, int64_t position) const {
    return data + batch * batch_stride + head * head_stride + position * row_stride;
  }

  Heads<const T> readable() const {
    return {data, count, length, size, batch_stride, head_stride, row_stride};
  }
};

template <class T>
Heads<const T> input_heads(const Call& call, size_t slot, int64_t count = 1) {
  if (Tensor* const storage = cache_storage(call, slot)) {
    return Heads<const T>::within(*storage, call.input(slot).shape());
  }
  return Heads<const T>::of(call.input(slot).data<T>(), call.input(slot).shape(), count);
}

/// Without data if the output is left out.
template <class T>
Heads<T> output_heads(Call& call, size_t slot, int64_t count = 1) {
  if (!call.has_output(slot)) return {};
  return Heads<T>::of(call.output(slot).mutable_data<T>(), call.output(slot).shape(), count);
}

/// Scratch memory for heads of the same number and size as `like`.
template <class T>
Heads<T> scratch_heads(Call& call, int64_t batch, const Heads<const T>& like, int64_t length) {
  const Shape shape = {batch, like.count, length, like.size};
  return Heads<T>::of(call.scratch_tensor(data_type_of<T>, shape).template mutable_data<T>(),
                      shape);
}

/// The output `present`, which is the same memory as `past_input` if the session keeps the cache.
template <class T>
Heads<T> present_heads(Call& call, size_t past_input, size_t present) {
  Tensor* const storage = cache_storage(call, past_input);
  return storage != nullptr ? Heads<T>::within(*storage, call.output(present).shape())
                            : output_heads<T>(call, present);
}

/// Fills each head of `cache` with the rows of `past` up to its sequence's place, fresh rows in
/// that place, and zeros after it. Without `places`, all fresh rows follow all past ones.
template <class T>
void join_rows(Call& call, const Heads<const T>& past, const Heads<const T>& fresh,
               const Heads<T>& cache, std::span<const Range> places) {
  const bool is_in_place = past.data == cache.data;
  const int64_t cost = (is_in_place ? fresh.length : cache.length) * cache.size;
  call.pool().for_ranges(call.input(0).dim(0) * cache.count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t sequence = index / cache.count;
      const int64_t head = index % cache.count;
      const Range place =
          places.empty() ? Range{past.length, past.length + fresh.length} : places[sequence];
      if (!is_in_place) {
        std::copy_n(past.row(sequence, head, 0), place.begin * cache.size,
                    cache.row(sequence, head, 0));
      }
      T* next = cache.row(sequence, head, place.begin);
      for (int64_t position = 0; position < place.size(); ++position) {
        next = std::copy_n(fresh.row(sequence, head, position), cache.size, next);
      }
      std::fill(next, cache.row(sequence, head, cache.length), 0);
    }
  });
}

/// The rows of each head in `past_input` and then the fresh ones, in the output `present` if it is
/// there. `places` are as for `join_rows`.
template <class T>
Heads<const T> extend_cache(Call& call, size_t past_input, const Heads<const T>& fresh,
                            size_t present, std::span<const Range> places = {}) {
  const Heads<const T> past = input_heads<T>(call, past_input);
  if (!call.has_output(present) && past.length == 0) return fresh;
  if (!call.has_output(present) && fresh.length == 0) return past;
  const Heads<T> cache = call.has_output(present) ? present_heads<T>(call, past_input, present)
                                                  : scratch_heads(call, call.input(0).dim(0), fresh,
                                                                  past.length + fresh.length);
  join_rows(call, past, fresh, cache, places);
  return cache.readable();
}

}  // namespace mi
