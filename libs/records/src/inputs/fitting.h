#pragma once

#include <string_view>

#include "mi/graph/ports.h"

namespace mi {

/// Gives a tensor from `source` the type and rank of a graph's input, where that keeps its meaning:
/// values are converted without loss, and a missing batch axis is added.
Result<Tensor> fit_input(const Value& input, const Tensor& given, std::string_view source);

/// Gives its default to each of the graph's inputs that has one and is undefined in `inputs`.
Status fill_defaults(const Graph& graph, std::vector<Tensor>& inputs);

}  // namespace mi
