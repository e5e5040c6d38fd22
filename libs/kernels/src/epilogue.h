#pragma once

#include <limits>

#include "routines.h"

namespace mi::kernels {

/// An activation as the routines apply it: a clamp while the sums are in registers, or else a pass
/// over them while they are in L1. That keeps the maths out of every micro-kernel instance.
struct SplitActivation {
  explicit SplitActivation(Unary activation)
      : clamps(activation.kind == Unary::Kind::relu || activation.kind == Unary::Kind::clip),
        rest(clamps ? Unary() : activation) {
    if (activation.kind == Unary::Kind::relu) low = 0;
    if (activation.kind != Unary::Kind::clip) return;
    low = activation.alpha;
    high = activation.beta;
  }

  bool has_rest() const { return rest.kind != Unary::Kind::identity; }

  bool clamps;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  Unary rest;
};

/// y = bias + residual, for loops that sum in memory. `y` is at `offset` in the output.
inline void start_sums(const Routines& routines, const Epilogue& epilogue, int64_t column,
                       int64_t offset, float* y, int64_t count) {
  static constexpr float zero = 0;
  const auto or_zero = [](const float* values, int64_t first) {
    return values != nullptr ? Operand{values + first} : Operand{&zero, true};
  };
  routines.binary(Binary::add, or_zero(epilogue.bias, column), or_zero(epilogue.residual, offset),
                  y, count);
}

}  // namespace mi::kernels
