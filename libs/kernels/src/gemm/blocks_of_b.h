#pragma once

#include "gemm/blocking.h"
#include "gemm/packed_index.h"

namespace mi::kernels {

/// A worker's copy of one block of B, and where it came from.
struct PackedBlock {
  float* panels;
  const float* source = nullptr;
  int64_t size = 0;
};

/// Brings some columns of B to the micro-kernel, a block of depth at a time: finds or packs each
/// block, and aims the tiles' prefetches at what comes after it.
class BlocksOfB {
 public:
  BlocksOfB(const Routines& routines, const Product& product, const ProductBlocking& blocking,
            int64_t offset, int64_t first_column, int64_t columns, PackedBlock& packed)
      : routines_(routines),
        product_(product),
        blocking_(blocking),
        data_(product.b.data + offset),
        first_column_(first_column),
        columns_(columns),
        packed_(packed) {}

  /// Weights come from memory, so the next column block is fetched evenly while this one is used.
  /// After the last one come, in a model's file, the weights of the next layer.
  void aim_prefetch(Tile& tile, int64_t first_tile) const {
    constexpr int64_t too_few_to_matter = 4096;
    if (product_.b.layout != Layout::panels || product_.panel_rows != 0 ||
        product_.count() * product_.n * blocking_.k <= too_few_to_matter) {
      tile.prefetch = reinterpret_cast<uintptr_t>(&tile);
      tile.prefetch_step = 0;
      return;
    }
    constexpr int64_t line = buffer_alignment;
    const int64_t tiles = blocking_.heights.count();
    const int64_t row_bytes =
        ceil_div(columns_, panel_width) * panel_row_size(product_.b) * int64_t{sizeof(float)};
    const int64_t visits = tiles * ceil_div(columns_, blocking_.tile_columns);
    const bool reads_halves = product_.b.has_halves() && !product_.make_b;
    tile.prefetch_step =
        row_bytes > visits * line && !reads_halves ? 0 : ceil_div(row_bytes, visits);
    tile.prefetch = reinterpret_cast<uintptr_t>(
        data_ + element_index(product_.b, blocking_.k, 0, first_column_));
    tile.prefetch += blocking_.k * row_bytes * (tiles + first_tile) / tiles;
  }

  /// Gives the block, and sets the tile's steps through it. With `tiles_can_copy`, its whole panels
  /// may be left for `multiply_and_copy`.
  const float* open(int64_t first_k, bool tiles_can_copy, Tile& tile) {
    const int64_t depth = tile.runs * tile.depth;
    next_source_ = nullptr;
    tile.has_ragged_b = false;
    tile.b_row_step = panel_width;
    tile.b_panel_step = depth * panel_width;
    if (product_.make_b) {
      (*product_.make_b)({first_k, depth, first_column_, columns_, packed_.panels});
      return packed_.panels;
    }
    const Matrix& b = product_.b;
    const int64_t rows = product_.panel_rows != 0 ? product_.panel_rows : blocking_.k;
    const float* const source = data_ + element_index(b, rows, first_k, first_column_);
    if (b.layout == Layout::panels) {
      tile.b_row_step = panel_row_size(b);
      tile.b_panel_step = rows * tile.b_row_step;
      return source;
    }
    if (!blocking_.packs) {
      tile.has_ragged_b = true;
      tile.b_row_step = b.stride;
      tile.b_panel_step = panel_width;
      return source;
    }
    if (packed_.source == source && packed_.size == depth * columns_) return packed_.panels;
    packed_.source = source;
    packed_.size = depth * columns_;
    int64_t left = 0;
    if (tiles_can_copy && b.layout == Layout::plain) {
      left = columns_ / panel_width * panel_width;
      uncopied_ = source;
      next_source_ = first_k + depth < blocking_.k ? source + depth * b.stride
                                                   : data_ + first_column_ + columns_;
    }
    if (left < columns_) {
      routines_.pack({source + left, b.stride, b.layout}, depth, columns_ - left,
                     packed_.panels + left * depth);
    }
    return packed_.panels;
  }

  bool awaits_copy() const { return uncopied_ != nullptr; }

  /// Does a row of tiles from the block where it lies, and packs it on the way.
  void multiply_and_copy(Tile tile, int64_t height) {
    tile.b = std::exchange(uncopied_, nullptr);
    tile.b_row_step = product_.b.stride;
    tile.steps.b = panel_width;
    tile.copy_of_b = packed_.panels;
    routines_.copying_tiles[height - least_copying_rows](tile);
  }

  /// After a row of tiles that copies, each of the next four fetches every fourth row of the next
  /// block.
  void aim_prefetch_after_copy(Tile& tile, int64_t turn) const {
    if (next_source_ == nullptr) return;
    const bool fetches = turn >= 1 && turn <= 4;
    tile.prefetch_step = fetches ? product_.b.stride * int64_t{sizeof(float)} : 0;
    tile.prefetch = reinterpret_cast<uintptr_t>(next_source_) + turn % 4 * tile.prefetch_step;
    tile.steps.prefetch = fetches ? buffer_alignment : 0;
  }

 private:
  const Routines& routines_;
  const Product& product_;
  const ProductBlocking& blocking_;
  const float* data_;
  int64_t first_column_;
  int64_t columns_;
  PackedBlock& packed_;
  const float* uncopied_ = nullptr;
  const float* next_source_ = nullptr;
};

}  // namespace mi::kernels
