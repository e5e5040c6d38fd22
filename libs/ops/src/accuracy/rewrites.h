#pragma once

#include "mi/graph/graph.h"

namespace mi {

// The parts of `keep_accuracy`.

Status widen_halves(Graph& graph);
Status take_logarithms_early(Graph& graph);

}  // namespace mi
