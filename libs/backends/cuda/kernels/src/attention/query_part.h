#pragma once

// What a block knows of one query's output, and how blocks that split its keys join their parts.

#include "attention/scores.h"
#include "common/last_block.h"

namespace mi::cuda {

/// A running softmax over some keys, with a quad of the weighted sum of their values.
struct QueryPart {
  MI_DEVICE void add(float weight, const Floats& values) {
    MI_UNROLL
    for (int i = 0; i < 4; ++i) {
      sums.at[i] += weight * values.at[i];
    }
  }

  MI_DEVICE void raise_highest(float candidate) {
    const float raised = fmaxf(highest, candidate);
    const float factor = weight_of(highest, raised);
    highest = raised;
    total *= factor;
    MI_UNROLL
    for (float& sum : sums.at) {
      sum *= factor;
    }
  }

  template <int count>
  MI_DEVICE void join(const QueryPart (&others)[count]) {
    float candidate = others[0].highest;
    MI_UNROLL
    for (const QueryPart& other : others) {
      candidate = fmaxf(candidate, other.highest);
    }
    raise_highest(candidate);
    MI_UNROLL
    for (const QueryPart& other : others) {
      const float weight = weight_of(other.highest, highest);
      total += weight * other.total;
      add(weight, other.sums);
    }
  }

  float highest = -INFINITY;
  /// Of the weights.
  float total = 0;
  Floats sums = {};
};

// In the following, thread i of the block has quad i of the output. All threads take part.

/// Of query `number`. It is true only in the last block to arrive, which gets them all in order.
MI_DEVICE bool join_splits(const AttentionJob& job, int number, int split, int splits,
                           QueryPart& part) {
  constexpr int at_once = 8;
  const int column = 4 * thread_index();
  const int summary = part_size(job) - 4;
  const auto stored = [&](int index) {
    return job.meeting.parts + (int64_t{number} * job.splits.value + index) * part_size(job);
  };
  if (column < summary) store(stored(split) + column, part.sums);
  if (column == 0) store<4>(stored(split) + summary, {part.highest, part.total});
  if (!is_last_to_arrive(job.meeting.counters + number, splits)) return false;
  part = {};
  MI_NO_UNROLL
  for (int first = 0; first < splits && column < summary; first += at_once) {
    QueryPart others[at_once];
    MI_UNROLL
    for (int i = 0; i < at_once; ++i) {
      if (first + i >= splits) continue;
      const Floats both = load_fresh(stored(first + i) + summary);
      others[i] = {both.at[0], both.at[1], load_fresh(stored(first + i) + column)};
    }
    part.join(others);
  }
  return true;
}

/// To the query's row of the output. False if some of it is not finite.
MI_DEVICE bool write_output(const AttentionJob& job, float* row, const QueryPart& part) {
  bool is_flawed = false;
  if (4 * thread_index() < job.value_size) {
    const float factor = 1 / part.total;
    MI_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int column = 4 * thread_index() + i;
      const float x = part.sums.at[i] * factor;
      if (column < job.value_size) row[column] = x;
      is_flawed |= !isfinite(x);
    }
  }
  return !sync_block_any(is_flawed);
}

}  // namespace mi::cuda
