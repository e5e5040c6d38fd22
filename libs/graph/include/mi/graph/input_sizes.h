#pragma once

#include <map>
#include <string>

#include "mi/core/function_ref.h"
#include "mi/graph/graph.h"

namespace mi {

/// Puts numbers in the shapes of a graph's inputs: for the symbols in `dims`, and for the inputs in
/// `shapes`. A symbol that one of `shapes` settles is also fixed in the inputs that were given
/// none. Fails on an unknown name, and on a shape that an input cannot have. It infers nothing.
Status fix_input_sizes(Graph& graph, const std::map<std::string, int64_t>& dims,
                       const std::map<std::string, Shape>& shapes);

/// Gives each axis of the inputs, in bodies too, a symbol of its own under the name that it has.
/// Exporters often use one name for sizes that differ. It infers nothing.
Status separate_input_sizes(Graph& graph);

/// Replaces each symbol in the shapes of the inputs. It infers nothing.
Status substitute_input_sizes(Graph& graph, FunctionRef<Dim(const Dim& symbol)> replacement);

/// Notes that a number has taken a name's place, so that `fix_input_sizes` still accepts the two.
void note_implied_size(Graph& graph, const std::string& name, int64_t size);

/// The size to take for an axis that is left open. A picture of one pixel would say nothing about
/// a model, so the sides of an RGB image get ImageNet's size.
int64_t sample_size(const Dims& shape, size_t axis);

}  // namespace mi
