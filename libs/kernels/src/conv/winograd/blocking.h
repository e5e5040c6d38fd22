#pragma once

#include "conv/methods.h"
#include "even_parts.h"

namespace mi::kernels {

/// A task is a block of patches and a block of output channels. It takes the input channels a chunk
/// at a time. Nothing here depends on the number of threads.
struct WinogradBlocking {
  WinogradBlocking(const Routines& routines, const WinogradOperands& operands,
                   const Convolution& problem, const WinogradMethod& method);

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
  int64_t column_blocks;
  /// Input channels in a chunk.
  int64_t depth;
  // The distances between points.
  int64_t input_step;
  int64_t weight_step;
  int64_t sum_step;
  /// The size of a block's transformed inputs, or of a group's if `in_registers`.
  int64_t group_size;
};

}  // namespace mi::kernels
