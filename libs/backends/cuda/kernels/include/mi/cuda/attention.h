// Attention in one launch, and the launch that brings heads into a KV cache before it. Every array
// has under 2^31 elements.
#pragma once

#include <tuple>

#include "mi/cuda/product.h"
#include "mi/runtime/device_fault.h"

namespace mi::cuda {

/// A row for each head at each position of each sequence. A stride of zero repeats.
template <class T>
struct Rows {
  T* data = nullptr;
  int32_t sequence_stride = 0;
  int32_t head_stride = 0;
  int32_t position_stride = 0;
  /// Other than 1 only in masks.
  int32_t element_stride = 1;

  constexpr int32_t offset(int32_t sequence, int32_t head, int32_t position) const {
    return sequence * sequence_stride + head * head_stride + position * position_stride;
  }
  constexpr T* row(int32_t sequence, int32_t head, int32_t position) const {
    return data + offset(sequence, head, position);
  }
  constexpr Rows<const T> for_reading() const {
    return {data, sequence_stride, head_stride, position_stride, element_stride};
  }
};

/// Of 32 or 64 bits.
struct Integers {
  const void* data = nullptr;
  int64_t bits = 64;

  constexpr int64_t operator[](int32_t i) const {
    return bits == 64 ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

/// What grows with each token. A decoder keeps it in device memory, so that no launch changes.
struct KeyCounts {
  int32_t keys = 0;
  /// The position of the first query among the keys.
  int32_t past = 0;
  /// No query sees a key from here on.
  int32_t seen = 0;
  /// The length of the present cache.
  int32_t cached = 0;
};

/// Where each sequence's keys end, and where its queries lie among them.
struct Sequences {
  enum class Form : int32_t {
    /// All end at `KeyCounts::keys`, and have their first query at `KeyCounts::past`.
    alike,
    /// Each has its count of keys in `lengths`.
    own_counts,
    /// The same, and its last query is at its last key.
    own_counts_with_queries,
    /// As in GroupQueryAttention: `lengths` has the position of the last key. The queries end
    /// there too, unless they are more than the keys. They then start at 0.
    own_last_positions,
  };

  KeyCounts counts;
  /// Takes the place of `counts`, if it is not null.
  const KeyCounts* stored_counts = nullptr;
  Integers lengths;
  /// Raised with an entry of `lengths` that does not fit, and the count of keys.
  device::FaultSlot fault = {};
  Form form = Form::alike;
  int32_t count = 1;
  int32_t queries = 1;
};

/// output = softmax(cap(scale query key^T) + masks) value, for each head.
struct Attention {
  static constexpr int most_head_size = 512;
  static constexpr int32_t unlimited = 1 << 29;

  /// As in the CPU's attention.
  enum class Masking : int32_t { hides, spelled_out, spelled_out_with_guard };

  /// MultiHeadAttention's mask, which adds `filter` to the scores of padding.
  struct Padding {
    enum class Form : int32_t { flags, ends, ends_and_starts };

    Integers entries;
    /// Of flags. It has no data.
    Rows<const char> layout;
    Form form = Form::flags;
    float filter = 0;
  };

  Sequences sequences;
  /// No count of keys is higher.
  int32_t capacity = 0;
  int32_t heads = 1;
  /// How many neighbouring heads share their keys and values.
  int32_t group = 1;
  int32_t key_size = 1;
  int32_t value_size = 1;
  Rows<const float> query;
  Rows<const float> key;
  Rows<const float> value;
  Rows<float> output;
  /// Whether the query, key and value, or the output, hold bfloat16. See `may_be_narrow`.
  bool has_narrow_inputs = false;
  bool has_narrow_output = false;

  float scale = 1;
  /// If positive, the bound of a tanh that the scores go through.
  float softcap = 0;
  /// Where an entry is zero, the score becomes `fill`.
  Rows<const uint8_t> visible;
  float fill = 0;
  Masking masking = Masking::hides;
  Padding padding;
  Rows<const float> bias;
  /// Null, or for each head the score of one more key, whose value is zero.
  const float* sinks = nullptr;

  /// How many keys a query sees on each side of its own.
  int32_t left_reach = unlimited;
  int32_t right_reach = unlimited;
  bool last_query_sees_all = false;
};

struct AttentionPlan {
  /// Tensor cores take many queries at a time. Otherwise each query has blocks of its own.
  bool is_tiled = false;
  /// How many blocks, or warps of a tile, may share the keys of one query.
  int splits = 1;
};

/// Whether it would get the tiled form, which alone takes bfloat16, in either precision.
bool may_be_narrow(const Attention& attention, int64_t shared_bytes);

AttentionPlan plan_attention(const Attention& attention, int multiprocessors, int64_t shared_bytes);
Meeting::Sizes meeting_sizes(const Attention& attention, AttentionPlan plan);
void launch_attention(const Attention& attention, AttentionPlan plan, Meeting meeting,
                      const Launcher& launcher);

/// Copies the fresh query, key and value heads. On the way it may add a bias, normalise (RMSNorm)
/// and rotate (RoPE) them, and put them after the past ones.
struct HeadPreparation {
  struct Part {
    /// It has none if the part is not needed.
    int32_t heads = 0;
    int32_t size = 0;
    int32_t fresh_count = 0;
    Rows<const float> fresh;
    Rows<float> result;
    /// Whether the result has `KeyCounts::cached` rows: past ones, fresh ones and then zeros.
    bool is_cache = false;
    bool rotates = false;
    /// It may be the result.
    Rows<const float> past;
    /// For each element of each head.
    const float* bias = nullptr;
    const float* norm_scale = nullptr;
    float norm_epsilon = 0;
  };

  struct Rotation {
    bool turns_like(const Rotation& other) const {
      const auto settings = [](const Rotation& r) {
        return std::tie(r.cosines, r.sines, r.positions.data, r.pairs, r.sequence_stride,
                        r.is_interleaved, r.counts_from_end, r.has_wide_tables);
      };
      return settings(*this) == settings(other);
    }

    /// Both have a row for each position, and a column for each pair.
    const float* cosines = nullptr;
    const float* sines = nullptr;
    /// Null, or each token's position.
    Integers positions;
    /// Raised with a position that has no row.
    device::FaultSlot fault = {};
    int32_t table_rows = 0;
    int32_t pairs = 0;
    /// Between the tables' rows, if `has_own_rows`.
    int32_t sequence_stride = 0;
    bool is_interleaved = false;
    /// Whether all positions count up from the first in `positions`.
    bool reads_first_position = false;
    bool counts_from_end = false;
    /// Whether the tables have a row for each sequence of one token, and not for each position.
    bool has_own_rows = false;
    /// Whether such a row has a column for each element, and not for each pair.
    bool has_wide_tables = false;
  };

  /// `KeyCounts::past` is the length of the past cache.
  Sequences sequences;
  /// Raised with the entry of `lengths` and that length, if the past cache is too short.
  device::FaultSlot past_fault = {};
  Part parts[3];
  Rotation rotation;
  /// How many rows each head is expected to need written. It only sizes the grid.
  int32_t expected_rows = 1;
};

void launch_preparation(const HeadPreparation& preparation, const Launcher& launcher);

/// Whether one launch can do both. That takes one token for each sequence, and caches that grow in
/// place.
bool is_decoding(const Attention& attention, const HeadPreparation& preparation);
AttentionPlan plan_decoding(const Attention& attention, int multiprocessors);
/// The counts are stored, and all three parts have results, which the attention reads. No earlier
/// kernel of the run may write the counts or the caches, except by a transfer.
void launch_decoding(const Attention& attention, const HeadPreparation& preparation,
                     AttentionPlan plan, Meeting meeting, const Launcher& launcher);

}  // namespace mi::cuda
