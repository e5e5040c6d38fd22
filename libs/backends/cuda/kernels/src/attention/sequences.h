#pragma once

#include "common/faults.h"
#include "mi/cuda/attention.h"

namespace mi::cuda {

/// One of `Sequences`.
struct Sequence {
  KeyCounts counts;
  /// Of its keys.
  int32_t end;
  int32_t first_query;
  /// If not, a fault has been raised.
  bool is_valid;
};

MI_DEVICE void raise_with(const device::FaultSlot& slot, int64_t first, int64_t second) {
  if (!raise_fault(slot)) return;
  slot.record->first = first;
  slot.record->second = second;
}

MI_DEVICE Sequence sequence_at(const Sequences& all, int32_t number, const KeyCounts& counts) {
  using Form = Sequences::Form;
  if (all.form == Form::alike) return {counts, counts.keys, counts.past, true};
  const int64_t entry = all.lengths[number];
  const int32_t shortfall = all.form == Form::own_last_positions ? 1 : 0;
  if (entry < 0 || entry > counts.keys - shortfall) {
    raise_with(all.fault, entry, counts.keys);
    return {counts, 0, 0, false};
  }
  const int32_t end = static_cast<int32_t>(entry) + shortfall;
  if (all.form == Form::own_counts) return {counts, end, counts.past, true};
  const int32_t first_query = end - all.queries;
  return {counts, end, shortfall == 1 ? greater(first_query, 0) : first_query, true};
}

MI_DEVICE Sequence sequence_at(const Sequences& all, int32_t number) {
  return sequence_at(all, number, all.stored_counts != nullptr ? *all.stored_counts : all.counts);
}

}  // namespace mi::cuda
