#pragma once

#include <span>

#include "mi/graph/graph.h"

namespace mi {

/// Checks the number of inputs and what their containers hold. It allocates nothing.
Status check_input_contents(const Graph& graph, std::span<const Tensor> inputs);

/// The same in constant time for each input, as a loop needs. Inference has vouched for the members
/// of a sequence being alike, so one of them stands for all.
Status check_body_inputs(const Graph& body, std::span<const Tensor> inputs);

/// Checks the inputs' types and shapes against the declared ones. A symbol has to be the same size
/// wherever it stands, because rewrites rely on that. Two instances of a name may differ.
Status check_input_shapes(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace mi
