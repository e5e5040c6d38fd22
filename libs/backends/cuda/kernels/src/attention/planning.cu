// Chooses the form of attention, and its splits.

#include "attention/scores.h"
#include "attention/tile_form.h"

namespace mi::cuda {
namespace {

/// With fewer, the form for one query fills the chip better.
constexpr int fewest_tiled_queries = 5;
constexpr int blocks_wanted_per_multiprocessor = 4;
constexpr int most_splits = 32;

/// `elements` of the inputs make 16 bytes.
bool is_aligned(const Attention& attention, int elements = 4) {
  return (attention.key_size | attention.value_size) % elements == 0 &&
         are_aligned(attention.query, elements) && are_aligned(attention.key, elements) &&
         are_aligned(attention.value, elements) && are_aligned(attention.output, 4);
}

bool suits_tiles(const Attention& attention, bool is_narrow, int64_t shared_bytes) {
  const TileForm form = tile_form(attention, is_narrow);
  return attention.sequences.queries >= fewest_tiled_queries &&
         is_aligned(attention, 16 / form.element_bytes) &&
         greater(attention.key_size, attention.value_size) <= form.width &&
         form.shared_bytes(1, attention.capacity) <= shared_bytes;
}

/// Warps split the keys for as long as that gives idle multiprocessors a tile.
int splits_in_a_tile(const Attention& attention, int multiprocessors, int64_t shared_bytes) {
  const TileForm form = tile_form(attention, attention.has_narrow_inputs);
  int splits = 1;
  while (splits < most_warps && count_tiles(attention, form, 2 * splits) <= multiprocessors &&
         form.shared_bytes(2 * splits, attention.capacity) <= shared_bytes) {
    splits *= 2;
  }
  return splits;
}

int64_t count_queries(const Attention& attention) {
  return int64_t{attention.sequences.count} * attention.sequences.queries * attention.heads;
}

}  // namespace

bool may_be_narrow(const Attention& attention, int64_t shared_bytes) {
  return suits_tiles(attention, false, shared_bytes) && suits_tiles(attention, true, shared_bytes);
}

AttentionPlan plan_attention(const Attention& attention, int multiprocessors,
                             int64_t shared_bytes) {
  if (suits_tiles(attention, attention.has_narrow_inputs, shared_bytes))
    return {true, splits_in_a_tile(attention, multiprocessors, shared_bytes)};
  const int64_t wanted =
      multiprocessors * blocks_wanted_per_multiprocessor / count_queries(attention);
  const int possible = lesser(ceil_div(attention.capacity, keys_per_round), most_splits);
  return {.splits = greater(lesser(possible, wanted), 1)};
}

Meeting::Sizes meeting_sizes(const Attention& attention, AttentionPlan plan) {
  if (plan.is_tiled || plan.splits == 1) return {};
  const int64_t queries = count_queries(attention);
  return {queries * plan.splits * part_size(attention), queries};
}

void launch_attention(const Attention& attention, AttentionPlan plan, Meeting meeting,
                      const Launcher& launcher) {
  const AttentionJob job = {attention, Divisor::of(attention.group), Divisor::of(plan.splits),
                            meeting, is_aligned(attention)};
  plan.is_tiled ? launch_tiled(job, launcher) : launch_one_query(job, launcher);
}

}  // namespace mi::cuda
