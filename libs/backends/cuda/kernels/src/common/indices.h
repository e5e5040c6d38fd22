// Where the indices of a gather or a scatter point.
#pragma once

#include "common/elements.h"
#include "common/faults.h"
#include "mi/cuda/indexing.h"

namespace mi::cuda {

inline constexpr int64_t nowhere = -1;

MI_DEVICE bool is_inside(int64_t index, int64_t size) { return index >= -size && index < size; }

/// Whichever thread comes first looks for the first bad index, so the error is always the same.
MI_DEVICE void report_bad_index(const Indices& indices) {
  if (indices.fault.record == nullptr || !raise_fault(indices.fault)) return;
  for (int32_t i = 0; i < indices.count; ++i) {
    const auto index = read_number<int64_t>(indices.data, indices.type, i);
    const int32_t size = indices.sizes[i % indices.tuple];
    if (is_inside(index, size)) continue;
    indices.fault.record->first = index;
    indices.fault.record->second = size;
    return;
  }
}

/// `start` plus the offset that the tuple at `first` names, or `nowhere`.
MI_DEVICE int64_t locate(const Indices& indices, int32_t first, int64_t start) {
  MI_NO_UNROLL
  for (int i = 0; i < indices.tuple; ++i) {
    const auto index = read_number<int64_t>(indices.data, indices.type, first + i);
    if (!is_inside(index, indices.sizes[i])) {
      report_bad_index(indices);
      return nowhere;
    }
    start += (index < 0 ? index + indices.sizes[i] : index) * indices.strides[i];
  }
  return start;
}

}  // namespace mi::cuda
