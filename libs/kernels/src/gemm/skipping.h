#pragma once

#include "gemm/blocking.h"

// After a ReLU, neighbouring pixels are mostly zero in the same channels. A tile needs only those
// rows of B for which one of its rows of A is not zero.

namespace mi::kernels {

/// Finds one worker's `Terms`. Those of a task serve the next too, if that has the same rows.
class Skipper {
 public:
  Skipper(const Tiles& tiles, const Product& product, const ProductBlocking& blocking,
          Workspace& workspace);

  /// Begins a task. Blocks are counted through the whole batch.
  void start(int64_t row_block, int64_t column_block);
  /// Moves on to the task's next block of depth, whose sizes the tile has.
  void open(const float* b, int64_t columns, const Tile& tile);
  /// Gives the next row of tiles its terms.
  void give_terms(Tile& tile, int64_t height);

 private:
  const Tiles* tiles_ = nullptr;
  Terms* lists_ = nullptr;
  bool keeps_lists_ = false;
  /// By column block, how many rows of B are known to be finite.
  int64_t* finite_rows_ = nullptr;

  // Of the task at hand.
  int64_t row_block_ = -1;
  int64_t column_block_ = 0;
  bool has_lists_ = false;
  Terms* next_ = nullptr;
  int64_t rows_opened_ = 0;
};

}  // namespace mi::kernels
