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

MI_DEVICE void write_fresh(const HeadPreparation& job, const HeadPreparation::Part& part, int head,
                           int angles, const float* x, float* y) {
  const auto biased = [&](int i) {
    return part.bias != nullptr ? x[i] + part.bias[head * part.size + i] : x[i];
  };
  float factor = 1;
  if (part.norm_scale != nullptr) {
    float squares = 0;
    MI_NO_UNROLL
    for (int i = lane_index(); i < part.size; i += warp_size) {
      squares += biased(i) * biased(i);
    }
    factor = 1 / sqrtf(sum_of_lanes(squares) / part.size + part.norm_epsilon);
  }
  const auto element = [&](int i) {
    return part.norm_scale != nullptr ? biased(i) * factor * part.norm_scale[i] : biased(i);
  };

  // A lane takes two elements at a time, also where they are not turned.
  const HeadPreparation::Rotation& rotation = job.rotation;
  const int turned = angles >= 0 ? rotation.pairs : 0;
  MI_NO_UNROLL
  for (int pair = lane_index(); 2 * pair < part.size; pair += warp_size) {
    const bool is_apart = pair < turned && !rotation.is_interleaved;
    const int first = is_apart ? pair : 2 * pair;
    const int second = is_apart ? pair + turned : lesser(first + 1, part.size - 1);
    float cosines[2];
    float sines[2];
    MI_UNROLL
    for (int i = 0; i < 2; ++i) {
      const int entry = angles + (!rotation.has_wide_tables ? pair : i == 0 ? first : second);
      cosines[i] = pair < turned ? rotation.cosines[entry] : 1;
      sines[i] = pair < turned ? rotation.sines[entry] : 0;
    }
    const float real = element(first);
    const float imaginary = element(second);
    y[first] = pair < turned ? cosines[0] * real - sines[0] * imaginary : real;
    y[second] = pair < turned ? sines[1] * real + cosines[1] * imaginary : imaginary;
  }
}

}  // namespace mi::cuda
