#pragma once

#include <cstdint>
#include <span>

namespace mi::kernels {

/// Rows of floats. A stride of zero repeats one row.
template <class T>
struct StridedRows {
  T* data = nullptr;
  int64_t stride = 0;

  T* row(int64_t number) const { return data + number * stride; }
};

/// The keys from `begin` up to, not including, `end`.
struct KeyRange {
  int64_t begin = 0;
  int64_t end = 0;
};

/// One head's output = softmax(scale * query key^T + bias) value. No size may be zero. A query
/// whose keys are all masked gives NaN.
struct HeadAttention {
  int64_t queries = 0;
  int64_t keys = 0;
  /// The length of a query or a key, and that of a value or an output.
  int64_t key_size = 0;
  int64_t value_size = 0;
  StridedRows<const float> query;
  StridedRows<const float> key;
  StridedRows<const float> value;
  StridedRows<float> output;
  float scale = 1;
  /// A row for each query, if it has data.
  StridedRows<const float> bias;
  /// For each query. The other keys count as masked with minus infinity.
  std::span<const KeyRange> visible;
};

}  // namespace mi::kernels
