#pragma once

#include "conv/methods.h"
#include "even_parts.h"

namespace mi::kernels {

/// A distance between points that spreads them over the sets of the cache.
inline int64_t skewed(int64_t floats) { return round_up(floats, 2 * panel_width) + panel_width; }

/// A task is a block of patches and a block of output channels. It takes the input channels a chunk
/// at a time. Only the sizes of the blocks depend on the threads, and they do not change the
/// rounding.
struct WinogradBlocking {
  WinogradBlocking(const Routines& routines, const WinogradOperands& operands,
                   const Convolution& problem, const WinogradMethod& method, int threads);

  int points() const { return side * side; }

  const WinogradMethod& method;
  /// Points along a side.
  int side;
  int64_t patches_down;
  int64_t patches_across;
  EvenParts patches;
  /// Whether the weights are transformed by `multiply_row`.
  bool in_registers;
  int64_t columns;
  int64_t column_blocks = 0;
  /// Input channels in a chunk.
  int64_t depth;
  // The distances between points.
  int64_t input_step = 0;
  int64_t weight_step = 0;
  int64_t sum_step = 0;
  /// The size of a block's transformed inputs, or of a group's if `in_registers`.
  int64_t group_size = 0;

 private:
  void share(const Filter& filter, int threads);
};

}  // namespace mi::kernels
