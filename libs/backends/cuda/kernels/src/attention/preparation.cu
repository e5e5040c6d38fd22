// A warp writes one row of a head at a time.

#include "attention/fresh_rows.h"

namespace mi::cuda {
namespace {

constexpr int threads = 128;
constexpr int warps = threads / warp_size;
constexpr int most_blocks_per_head = 256;

using Part = HeadPreparation::Part;

struct PreparationJob : HeadPreparation {
  int32_t all_heads;
  int32_t blocks_per_head;
};

MI_DEVICE void prepare_heads(const PreparationJob& job) {
  const int number = block_x() / job.all_heads;
  int head = block_x() % job.all_heads;
  const Part* part = job.parts;
  for (; head >= part->heads; ++part) {
    head -= part->heads;
  }
  const Sequence sequence = sequence_at(job.sequences, number);
  const int place = fresh_place(job, *part, sequence);
  if (place < 0) return;
  const int first = part->past.data == part->result.data ? place : 0;
  const int end = part->is_cache ? sequence.counts.cached : part->fresh_count;
  MI_NO_UNROLL
  for (int row = first + block_y() * warps + warp_index(); row < end;
       row += job.blocks_per_head * warps) {
    float* const y = part->result.row(number, head, row);
    const int token = row - place;
    if (token >= 0 && token < part->fresh_count) {
      const int angles = part->rotates ? angles_of(job, number, sequence.first_query, token) : -1;
      const FreshRow fresh = {*part, head, part->fresh.row(number, head, token), y};
      const float factor = fresh.norm_factor();
      MI_NO_UNROLL
      for (int pair = lane_index(); 2 * pair < part->size; pair += warp_size) {
        fresh.write(job.rotation, pair_at(job.rotation, part->size, angles, pair), factor);
      }
      continue;
    }
    for (int i = lane_index(); i < part->size; i += warp_size) {
      y[i] = token < 0 ? part->past.row(number, head, row)[i] : 0;
    }
  }
}

}  // namespace

void launch_preparation(const HeadPreparation& preparation, const Launcher& launcher) {
  const auto& [query, key, value] = preparation.parts;
  const PreparationJob job = {
      preparation, query.heads + key.heads + value.heads,
      lesser(ceil_div(greater(preparation.expected_rows, 1), warps), most_blocks_per_head)};
  const dim3 grid(blocks_for(int64_t{job.sequences.count} * job.all_heads, 1), job.blocks_per_head);
  launch<prepare_heads, threads>(launcher, {grid}, job);
}

}  // namespace mi::cuda
