// What the operators of a graph say about the sizes that its inputs leave open.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "mi/graph/equations.h"
#include "mi/graph/graph.h"

namespace mi {

/// Infers a graph, and writes into its inputs what every run needs of their sizes: a number for a
/// size such as a convolution's channels, and one symbol for instances of a name that have to be
/// equal. Binding checks both, so rewrites may rely on them. Gives the equations that are left.
Result<std::vector<Equation>> settle_input_sizes(Graph& graph);

/// For each input, a shape that suits the model, or nothing for a container or an unknown rank.
/// `given` is empty or has a tensor for each input, of which those that are defined keep their
/// shapes. Any other size is that of a given one with its name, or else its `sample_size`, unless
/// the operators need another. A decoder's mask covers the cache and the new tokens.
std::vector<std::optional<Dims>> sample_input_shapes(const Graph& graph,
                                                     std::span<const Tensor> given = {});

}  // namespace mi
