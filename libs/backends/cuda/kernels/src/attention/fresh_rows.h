#pragma once

// How a warp prepares the fresh row of one head.

#include "attention/sequences.h"

namespace mi::cuda {

/// Where a token's row starts in the tables of cosines and sines, or -1 if it has none.
MI_DEVICE int angles_of(const HeadPreparation& job, int sequence, int first_query, int token) {
  const HeadPreparation::Rotation& rotation = job.rotation;
  if (rotation.has_own_rows) return sequence * rotation.sequence_stride;
  int64_t position = first_query + token;
  if (rotation.positions.data != nullptr) {
    position = rotation.reads_first_position
                   ? lesser(rotation.positions[0], INT64_MAX / 2) + token
                   : rotation.positions[sequence * job.sequences.queries + token];
  }
  if (position < 0 && rotation.counts_from_end) position += rotation.table_rows;
  if (position >= 0 && position < rotation.table_rows)
    return static_cast<int>(position) * rotation.pairs;
  raise_with(rotation.fault, position, rotation.table_rows);
  return -1;
}

/// Where the fresh rows go in a part's result. A layer that shares another's cache has none. It is
/// -1 after a fault.
MI_DEVICE int fresh_place(const HeadPreparation& job, const HeadPreparation::Part& part,
                          const Sequence& sequence) {
  if (!sequence.is_valid) return -1;
  const int place = !part.is_cache          ? 0
                    : part.fresh_count == 0 ? sequence.end
                                            : sequence.first_query;
  if (place <= sequence.counts.past) return place;
  raise_with(job.past_fault, sequence.end - 1, sequence.counts.past);
  return -1;
}

/// Two elements of a row that RoPE turns together, or two neighbours that it leaves.
struct Pair {
  int32_t elements[2];
  /// Of each in the tables. They are negative if it is not turned.
  int32_t entries[2];
};

MI_DEVICE Pair pair_at(const HeadPreparation::Rotation& rotation, int size, int angles,
                       int number) {
  if (angles < 0 || number >= rotation.pairs)
    return {{2 * number, lesser(2 * number + 1, size - 1)}, {-1, -1}};
  const int first = rotation.is_interleaved ? 2 * number : number;
  const int second = first + (rotation.is_interleaved ? 1 : rotation.pairs);
  if (rotation.has_wide_tables) return {{first, second}, {angles + first, angles + second}};
  return {{first, second}, {angles + number, angles + number}};
}

/// The fresh row `x` of a head, on its way to `y`.
struct FreshRow {
  MI_DEVICE float biased(float element, int index) const {
    return part.bias != nullptr ? element + part.bias[head * part.size + index] : element;
  }

  /// Of its RMSNorm, if it has one. A whole warp calls it.
  MI_DEVICE float norm_factor() const {
    if (part.norm_scale == nullptr) return 1;
    float squares = 0;
    MI_NO_UNROLL
    for (int i = lane_index(); i < part.size; i += warp_size) {
      squares += biased(x[i], i) * biased(x[i], i);
    }
    return 1 / sqrtf(sum_of_lanes(squares) / part.size + part.norm_epsilon);
  }

  MI_DEVICE void write(const HeadPreparation::Rotation& rotation, const Pair& pair,
                       float factor) const {
    const bool is_turned = pair.entries[0] >= 0;
    float values[2];
    float cosines[2];
    float sines[2];
    MI_UNROLL
    for (int i = 0; i < 2; ++i) {
      values[i] = x[pair.elements[i]];
      cosines[i] = is_turned ? rotation.cosines[pair.entries[i]] : 1;
      sines[i] = is_turned ? rotation.sines[pair.entries[i]] : 0;
    }
    MI_UNROLL
    for (int i = 0; i < 2; ++i) {
      values[i] = biased(values[i], pair.elements[i]);
      if (part.norm_scale != nullptr)
        values[i] = values[i] * factor * part.norm_scale[pair.elements[i]];
    }
    const auto [real, imaginary] = values;
    y[pair.elements[0]] = is_turned ? cosines[0] * real - sines[0] * imaginary : real;
    y[pair.elements[1]] = is_turned ? sines[1] * real + cosines[1] * imaginary : imaginary;
  }

  const HeadPreparation::Part& part;
  int head;
  const float* x;
  float* y;
};

}  // namespace mi::cuda
