#pragma once

#include "attention/heads.h"

namespace mi {

/// Rotary position embedding: pairs of elements at the start of each head turn by angles that
/// depend on the position.
struct Rotation {
  /// Tables with a row for each position and a column for each pair.
  const Tensor& cosines;
  const Tensor& sines;
  /// Whether the elements of a pair are neighbours, and not one from each half of those that turn.
  bool interleaved = false;
  /// The row of the tables for each token of each sequence.
  FunctionRef<int64_t(int64_t sequence, int64_t token)> row_of;
  /// How many pairs turn, which is also how far apart the rows are read.
  int64_t pairs = cosines.dim(-1);
};

/// `y` may be `x`. Refuses a row that the tables do not have.
Status rotate(Call& call, const Rotation& rotation, const Heads<const float>& x,
              const Heads<float>& y);

/// Checks the two tables from `input` on: the same shape, and a last axis that fits the heads.
Status check_rotation_tables(const Inference& node, size_t input, int64_t rank,
                             const Dim& head_size);

}  // namespace mi
