#pragma once

// The sizes of tiled attention, which the kernel and its planning share.

#include "layer/layer.h"
#include "mi/cuda/attention.h"

namespace mi::cuda {

inline constexpr int queries_per_warp = 16;
inline constexpr int most_warps = 8;
inline constexpr int keys_per_step = 32;
inline constexpr int widest_tiled_head = 128;

/// A block's warps form `splits` groups, which have the same queries and take turns at the keys.
struct TileForm {
  /// The size to which heads are padded.
  int width;
  int element_bytes;
  /// Elements from one row in shared memory to the next.
  int pitch;
  /// Of a block whose warps do not split the keys.
  int unsplit_warps;
  /// So many blocks of `most_warps` fit in a multiprocessor's registers without spilling.
  int resident;
  int fewest_staged_keys;

  constexpr int warps(int splits) const { return splits == 1 ? unsplit_warps : most_warps; }
  constexpr int queries(int splits) const { return warps(splits) * queries_per_warp / splits; }
  /// Of each of the two stages in shared memory.
  constexpr int staged_keys(int splits) const {
    return greater(splits * keys_per_step, fewest_staged_keys);
  }
  /// In the end each warp leaves, for each query: the sums, the highest score and the total weight.
  constexpr int part_pitch() const { return width + 8; }

  constexpr int shared_bytes(int splits, int keys) const {
    const int staged =
        lesser(2 * staged_keys(splits), ceil_div(keys, keys_per_step) * keys_per_step);
    return greater((queries(splits) + 2 * staged) * pitch * element_bytes,
                   queries(splits) * splits * part_pitch() * static_cast<int>(sizeof(float)));
  }
};

constexpr TileForm tile_form(int width, bool is_narrow) {
  if (is_narrow) return {width, 2, width + 8, 8, width <= 64 ? 2 : 1, 64};
  return {width, 4, width, 4, 1, 32};
}

inline TileForm tile_form(const Attention& attention, bool is_narrow) {
  const int size = greater(attention.key_size, attention.value_size);
  return tile_form(size <= 32 ? 32 : size <= 64 ? 64 : widest_tiled_head, is_narrow);
}

inline int64_t count_tiles(const Attention& attention, const TileForm& form, int splits) {
  const int64_t tiles =
      ceil_div(attention.sequences.queries * attention.group, form.queries(splits));
  return tiles * attention.sequences.count * (attention.heads / attention.group);
}

}  // namespace mi::cuda
