// For the fusions that end with a LayerNorm or RMSNorm.
#pragma once

#include "lowering.h"
#include "mi/cuda/lines.h"

namespace mi::cuda {

/// Whether `norm` is such a node that one kernel can run, and has `input` as its first input only.
bool normalizes_rows_of(const Node& norm, const Operand& input);

int64_t row_length(const Node& node);

/// All but its `x`.
NormalizationJob normalization_job(Step& step, const Node& node);

}  // namespace mi::cuda
