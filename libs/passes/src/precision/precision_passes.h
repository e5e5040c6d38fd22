#pragma once

#include "rewriter.h"

namespace mi::passes {

/// Turns the ways in which a model may arrive quantised into int8 and block-wise layers. It must
/// come before `fold_constants`, which would make floats of the weights.
Status recognise_quantized_layers(Graph& graph);

/// Moves biases, residuals, activations and conversions from and to bytes into those layers.
Rules quantized_epilogue_rules();

/// Makes one table of the element-wise nodes that lead from bytes to bytes.
Rules byte_table_rules();

}  // namespace mi::passes
