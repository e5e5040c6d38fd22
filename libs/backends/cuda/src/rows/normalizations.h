// For the fusions that end with a LayerNorm or RMSNorm.
#pragma once

#include "lowering.h"
#include "mi/cuda/lines.h"

namespace mi::cuda {

/// Whether `norm` is such a node that one kernel can run, and has `input` as its first input only.
bool normalizes_rows_of(const Node& norm, const Operand& input);

bool subtracts_mean(const Node& node);
int64_t row_length(const Node& node);

/// Whether an operand that broadcasts to `shape` does so only by repeating as a whole.
bool is_tail_of(const Operand& operand, const Shape& shape);

/// An input that is read again later stays float32. It is a residual stream, in which rounding
/// errors would add up.
device::Floats read_rows(Step& step, const Operand& input);

/// All but its addends.
NormalizationJob normalization_job(Step& step, const Node& node);

}  // namespace mi::cuda
