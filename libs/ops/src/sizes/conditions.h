#pragma once

#include <vector>

#include "mi/graph/graph.h"
#include "mi/graph/symbols.h"

namespace mi {

/// Something that a run asks of the inputs' sizes: `excess` is zero, or else may also be more.
struct Condition {
  Dim excess;
  bool is_exact = true;
};

/// Settles the inputs of a graph, and gives what its nodes need of the sizes that remain, in their
/// order. Of an If it takes the first branch, which in a merged decoder is that with a cache.
Result<std::vector<Condition>> find_conditions(Graph& graph);

}  // namespace mi
