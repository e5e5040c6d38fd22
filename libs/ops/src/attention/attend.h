#pragma once

#include <cmath>
#include <limits>

#include "attention/heads.h"
#include "mi/ops/window_ranges.h"

namespace mi {

/// What becomes of masked keys, and of a query that has no others.
enum class Masking {
  /// As in ONNX's Attention: their values take no part, and such a query gives zeros.
  hides,
  /// As in a Softmax and a MatMul: their values are multiplied by zero, and such a query gives NaN.
  spelled_out,
  /// The same, but weights that come out as NaN are replaced by zeros.
  spelled_out_with_guard,
};

/// y = softmax(cap(scale * query key^T) + masks) value, for each head. Neighbouring query heads
/// share a key head if there are fewer of those.
template <class T>
struct Attention {
  /// The numbers are those of ONNX's "qk_matmul_output_mode".
  enum class Stage { product = 0, capped = 1, masked = 2, weights = 3 };

  int64_t batch = 0;
  Heads<const T> query;
  Heads<const T> key;
  Heads<const T> value;
  Heads<T> output;
  T scale = 1;
  /// If positive, the bound of a tanh that the scores go through.
  T softcap = 0;

  /// Added to the scores, if it has data. A row of one entry serves all keys.
  Heads<const T> bias;
  /// Null, or for each query head the score of one more key, whose value is zero.
  const T* sinks = nullptr;

  Masking masking = Masking::hides;

  /// Gets the scores as they are at `stage`, if it has data.
  Heads<T> scores;
  Stage stage = Stage::product;
  /// What `Stage::masked` reports for a key that is not visible.
  T unseen_score = -std::numeric_limits<T>::infinity();
};

/// The keys that a query sees. The others count as masked with minus infinity, and cost nothing.
/// The range may be reversed, or reach past the keys.
using VisibleKeys = FunctionRef<Range(int64_t batch, int64_t position)>;

/// Masks one query's scores for some keys, before the bias is added. `scores` starts at the first
/// of them.
template <class T>
using KeyMask =
    FunctionRef<void(int64_t batch, int64_t head, int64_t position, Range keys, T* scores)>;

/// Works on blocks, so its memory grows at most with the number of keys and not with its square.
template <class T>
void attend(Call& call, const Attention<T>& problem, VisibleKeys visible,
            const KeyMask<T>* mask = nullptr);

/// A mask or bias that repeats along the axes that it lacks or has once.
template <class T>
Heads<const T> mask_heads(const Call& call, size_t slot) {
  return Heads<const T>::broadcasting(call.input(slot).data<T>(), call.input(slot).shape());
}

/// Sets each score to `update(score, entry)`, with the entries of `mask` for one query.
template <class Entry, class T, class Update>
void apply_mask(const Heads<const Entry>& mask, const Entry* row, Range keys, T* scores,
                Update update) {
  if (mask.size == 1) {
    std::transform(scores, scores + keys.size(), scores, [&](T x) { return update(x, *row); });
  } else {
    std::transform(scores, scores + keys.size(), row + keys.begin, scores, update);
  }
}

/// The scale that an operator has without the attribute.
inline double default_scale(int64_t head_size) { return 1 / std::sqrt(head_size); }

}  // namespace mi
