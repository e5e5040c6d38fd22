#pragma once

// What both forms of attention do with scores, and the plain form that they fall back on.

#include "attention/sequences.h"
#include "common/fragments.h"
#include "common/offsets.h"
#include "common/stored_floats.h"

namespace mi::cuda {

struct AttentionJob : Attention {
  Divisor group_size;
  Divisor splits;
  Meeting meeting;
  /// Whether the rows of the query, key, value and output can be taken 16 bytes at a time.
  bool is_aligned;
};

inline constexpr int attention_threads = 128;
/// Of the form for one query, in which each thread scores a key.
inline constexpr int keys_per_round = attention_threads;

/// Whether all rows start at a multiple of 16 bytes, which hold `elements`.
template <class T>
bool are_aligned(const Rows<T>& rows, int elements) {
  return reinterpret_cast<uintptr_t>(rows.data) % 16 == 0 &&
         (rows.sequence_stride | rows.head_stride | rows.position_stride) % elements == 0;
}

void launch_tiled(const AttentionJob& job, const Launcher& launcher);
void launch_one_query(const AttentionJob& job, const Launcher& launcher);

/// Floats that a split of one query's keys leaves: the values, the highest score and the weights'
/// sum.
MI_HOST_DEVICE int part_size(const Attention& attention) {
  return ceil_div(attention.value_size, 4) * 4 + 4;
}

struct Query {
  int32_t sequence;
  int32_t head;
  int32_t position;
  /// The keys that it sees. The range may be empty, but is not reversed.
  int32_t begin;
  int32_t end;
};

MI_DEVICE Query query_at(const Attention& job, const Sequence& keys, int32_t sequence, int32_t head,
                         int32_t position) {
  const int32_t own = keys.first_query + position;
  const bool sees_all = job.last_query_sees_all && position + 1 == job.sequences.queries;
  const int32_t limit = lesser(keys.end, keys.counts.seen);
  const int32_t end = sees_all ? limit : greater(lesser(limit, own + job.right_reach + 1), 0);
  return {sequence, head, position, lesser(greater(own - job.left_reach, 0), end), end};
}

MI_DEVICE_CALL float capped(float score, float bound) { return bound * tanhf(score / bound); }

MI_DEVICE_CALL float padding_filter(const Attention& job, Query query, int32_t key) {
  using Form = Attention::Padding::Form;
  const auto& [entries, layout, form, filter] = job.padding;
  if (form == Form::flags) {
    const int32_t row = layout.offset(query.sequence, query.head, query.position);
    return entries[row + key * layout.element_stride] > 0 ? 0 : filter;
  }
  const int64_t start = form == Form::ends ? 0 : entries[job.sequences.count + query.sequence];
  return key >= start && key < entries[query.sequence] ? 0 : filter;
}

/// Of the keys from `first`. Those that the query does not see get minus infinity.
template <int count>
MI_DEVICE void apply_masks(const Attention& job, const Query& query, int32_t first,
                           float (&scores)[count]) {
  const auto for_each_seen = [&](const auto& update) {
    MI_UNROLL
    for (int i = 0; i < count; ++i) {
      if (first + i < query.end) scores[i] = update(scores[i], first + i);
    }
  };
  if (job.visible.data != nullptr) {
    const uint8_t* const row = job.visible.row(query.sequence, query.head, query.position);
    for_each_seen(
        [&](float x, int key) { return row[key * job.visible.element_stride] ? x : job.fill; });
  }
  if (job.padding.entries.data != nullptr) {
    for_each_seen([&](float x, int key) { return x + padding_filter(job, query, key); });
  }
  if (job.bias.data != nullptr) {
    const float* const row = job.bias.row(query.sequence, query.head, query.position);
    for_each_seen([&](float x, int key) { return x + row[key * job.bias.element_stride]; });
  }
  MI_UNROLL
  for (int i = 0; i < count; ++i) {
    if (first + i < query.begin || first + i >= query.end) scores[i] = -INFINITY;
  }
}

/// Turns products of the query and keys into scores.
template <int count>
MI_DEVICE void score(const Attention& job, const Query& query, int32_t first, float (&x)[count]) {
  MI_UNROLL
  for (int i = 0; i < count; ++i) {
    x[i] *= job.scale;
    if (job.softcap > 0) x[i] = capped(x[i], job.softcap);
  }
  apply_masks(job, query, first, x);
}

MI_DEVICE_CALL Floats scores_of(const Attention& job, Query query, int32_t first, Floats products) {
  score(job, query, first, products.at);
  return products;
}

/// e^(score - highest). While all scores are minus infinity, so is `highest`, and this gives 0. The
/// subtraction comes first because masks hold the lowest float.
MI_DEVICE float weight_of(float score, float highest) {
  return fast_exp(score - (highest == -INFINITY ? 0 : highest));
}

MI_DEVICE float sink_of(const Attention& job, int32_t head) {
  return job.sinks != nullptr ? job.sinks[head] : -INFINITY;
}

MI_DEVICE float input_at(const Attention& job, const Rows<const float>& rows, int32_t offset) {
  return job.has_narrow_inputs ? to_float(reinterpret_cast<const Bf16*>(rows.data)[offset])
                               : rows.data[offset];
}

MI_DEVICE device::Floats output_of(const Attention& job) {
  return {job.output.data, job.has_narrow_output};
}

struct PlainScore {
  float score;
  bool is_masked;
};

MI_DEVICE_CALL PlainScore score_plainly(const Attention& job, Query query, int32_t key) {
  if (key >= query.end) return {-INFINITY, true};
  const int32_t q = job.query.offset(query.sequence, query.head, query.position);
  const int32_t k = job.key.offset(query.sequence, query.head / job.group, key);
  float sum = 0;
  MI_NO_UNROLL
  for (int i = 0; i < job.key_size; ++i) {
    sum += input_at(job, job.query, q + i) * job.scale * input_at(job, job.key, k + i);
  }
  float x[] = {job.softcap > 0 ? capped(sum, job.softcap) : sum};
  float masks[] = {0};
  apply_masks(job, query, key, x);
  apply_masks(job, query, key, masks);
  return {x[0], masks[0] == -INFINITY};
}

/// A whole warp does one query again, whose output is not finite. `Attention::Masking` then decides
/// the result, or else an infinity that the tensor cores have turned into NaN.
MI_DEVICE_CALL void attend_plainly(const Attention& job, Query query) {
  using Masking = Attention::Masking;
  const float sink = sink_of(job, query.head);
  float highest = sink;
  bool has_unmasked = false;
  for (int key = query.begin + lane_index(); key < query.end; key += warp_size) {
    const PlainScore plain = score_plainly(job, query, key);
    highest = fmaxf(highest, plain.score);
    has_unmasked |= !plain.is_masked;
  }
  highest = max_of_lanes(highest);
  has_unmasked = any_lane(has_unmasked);
  float total = lane_index() == 0 ? weight_of(sink, highest) : 0;
  for (int key = query.begin + lane_index(); key < query.end; key += warp_size) {
    total += weight_of(score_plainly(job, query, key).score, highest);
  }
  total = sum_of_lanes(total);
  const bool hides = job.masking == Masking::hides;
  const bool is_zeroed =
      !(total > 0) && (hides ? !has_unmasked : job.masking == Masking::spelled_out_with_guard);

  for (int column = lane_index(); column - lane_index() < job.value_size; column += warp_size) {
    float sum = 0;
    for (int first = query.begin; first < query.end; first += warp_size) {
      const PlainScore own = score_plainly(job, query, first + lane_index());
      const float weight = is_zeroed ? 0 : weight_of(own.score, highest) / total;
      MI_NO_UNROLL
      for (int lane = 0; lane < lesser(warp_size, query.end - first); ++lane) {
        const float factor = shuffle(hides && own.is_masked ? -1 : weight, lane);
        if (factor < 0 || column >= job.value_size) continue;
        const int32_t row = job.value.offset(query.sequence, query.head / job.group, first + lane);
        sum += factor * input_at(job, job.value, row + column);
      }
    }
    if (column < job.value_size) {
      const int32_t row = job.output.offset(query.sequence, query.head, query.position);
      store_floats<1>(output_of(job), row + column, {sum});
    }
  }
}

}  // namespace mi::cuda
