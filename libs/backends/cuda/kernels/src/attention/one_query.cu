// Attention for one query at a time, as in decoding, and for heads that the tiled form cannot take.
// Several blocks may split the keys. The last to arrive joins their parts in order.

#include "attention/query_part.h"

namespace mi::cuda {
namespace {

constexpr int warps = attention_threads / warp_size;

struct Shared {
  float query[Attention::most_head_size];
  Floats sums[attention_threads];
  float weights[keys_per_round];
  float of_warps[warps];
};

class OneQuery {
 public:
  MI_DEVICE explicit OneQuery(const AttentionJob& job)
      : job_(job), shared_(*shared_memory<Shared>()), quads_(ceil_div(job.value_size, 4)) {
    uint32_t rest = block_x();
    split_ = take_coordinate(rest, job.splits);
    number_ = rest;
    const int queries = job.sequences.queries;
    const int sequence = number_ / job.heads / queries;
    query_ = query_at(job, sequence_at(job.sequences, sequence), sequence, number_ % job.heads,
                      number_ / job.heads % queries);
    key_head_ = quotient(query_.head, job.group_size);
  }

  MI_DEVICE void run() {
    const int rounds = greater(ceil_div(query_.end - query_.begin, keys_per_round), 1);
    const int share = ceil_div(rounds, job_.splits.value);
    const int splits = ceil_div(rounds, share);
    if (split_ >= splits) return;

    const float* const query = job_.query.row(query_.sequence, query_.head, query_.position);
    for (int i = thread_index(); i < job_.key_size; i += attention_threads) {
      shared_.query[i] = query[i];
    }
    part_.highest = split_ == 0 ? sink_of(job_, query_.head) : -INFINITY;
    part_.total = thread_index() == 0 ? weight_of(part_.highest, part_.highest) : 0;
    MI_NO_UNROLL
    for (int round = split_ * share; round < lesser(rounds, (split_ + 1) * share); ++round) {
      add_keys(query_.begin + round * keys_per_round);
    }
    join_threads();
    if (splits > 1 && !join_splits(job_, number_, split_, splits, part_)) return;
    float* const output = job_.output.row(query_.sequence, query_.head, query_.position);
    if (!write_output(job_, output, part_) && warp_index() == 0) attend_plainly(job_, query_);
  }

 private:
  /// Threads take a quad of the values' columns each. Those left over take other keys.
  MI_DEVICE int own_column() const { return thread_index() % quads_ * 4; }
  MI_DEVICE int slices() const { return attention_threads / quads_; }

  MI_DEVICE Floats read(const float* row, int column, int size) const {
    if (job_.is_aligned) return load<4>(row + column);
    Floats x = {};
    MI_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (column + i < size) x.at[i] = row[column + i];
    }
    return x;
  }

  MI_DEVICE float product_with(int key) const {
    const float* const row = job_.key.row(query_.sequence, key_head_, key);
    float sum = 0;
    int first = 0;
    for (; job_.is_aligned && first + 32 <= job_.key_size; first += 32) {
      MI_UNROLL
      for (int i = first; i < first + 32; i += 4) {
        const Floats k = load<4>(row + i);
        const Floats q = load<4>(shared_.query + i);
        sum += q.at[0] * k.at[0] + q.at[1] * k.at[1] + q.at[2] * k.at[2] + q.at[3] * k.at[3];
      }
    }
    for (; first < job_.key_size; ++first) {
      sum += shared_.query[first] * row[first];
    }
    return sum;
  }

  MI_DEVICE void add_keys(int first) {
    const int key = first + thread_index();
    if (key < query_.end) prefetch_to_l2(job_.value.row(query_.sequence, key_head_, key));
    sync_block();
    float x[] = {key < query_.end ? product_with(key) : 0};
    score(job_, query_, key, x);
    float highest = max_of_lanes(x[0]);
    if (lane_index() == 0) shared_.of_warps[warp_index()] = highest;
    sync_block();
    MI_UNROLL
    for (const float of_warp : shared_.of_warps) {
      highest = fmaxf(highest, of_warp);
    }
    part_.raise_highest(highest);
    const float weight = weight_of(x[0], part_.highest);
    shared_.weights[thread_index()] = weight;
    part_.total += weight;
    sync_block();
    add_values(first);
  }

  MI_DEVICE void add_values(int first) {
    constexpr int at_once = 8;
    const int slice = thread_index() / quads_;
    const int count = slice < slices() ? lesser(keys_per_round, query_.end - first) : 0;
    MI_NO_UNROLL
    for (int key = slice; key < count; key += at_once * slices()) {
      Floats values[at_once];
      MI_UNROLL
      for (int i = 0; i < at_once; ++i) {
        const int position = first + lesser(key + i * slices(), count - 1);
        values[i] = read(job_.value.row(query_.sequence, key_head_, position), own_column(),
                         job_.value_size);
      }
      MI_UNROLL
      for (int i = 0; i < at_once; ++i) {
        if (key + i * slices() < count) part_.add(shared_.weights[key + i * slices()], values[i]);
      }
    }
  }

  /// Leaves the block's total in all threads, and its sums in the first `quads_`.
  MI_DEVICE void join_threads() {
    part_.total = sum_of_lanes(part_.total);
    if (lane_index() == 0) shared_.of_warps[warp_index()] = part_.total;
    shared_.sums[thread_index()] = part_.sums;
    sync_block();
    part_.total = 0;
    MI_UNROLL
    for (const float of_warp : shared_.of_warps) {
      part_.total += of_warp;
    }
    for (int slice = 1; thread_index() < quads_ && slice < slices(); ++slice) {
      part_.add(1, shared_.sums[slice * quads_ + thread_index()]);
    }
  }

  const AttentionJob& job_;
  Shared& shared_;
  int quads_;
  int split_;
  int number_;
  int key_head_;
  Query query_;
  QueryPart part_;
};

MI_DEVICE void attend_from_one_query(const AttentionJob& job) { OneQuery(job).run(); }

}  // namespace

void launch_one_query(const AttentionJob& job, const Launcher& launcher) {
  const int64_t queries = int64_t{job.sequences.count} * job.sequences.queries * job.heads;
  launch<attend_from_one_query, attention_threads, 4>(
      launcher, {blocks_for(queries * job.splits.value, 1), sizeof(Shared)}, job);
}

}  // namespace mi::cuda
