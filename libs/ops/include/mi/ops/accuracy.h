#pragma once

#include "mi/graph/graph.h"

namespace mi {

/// The few rewrites that decide results, not speed, and so are made of every graph that runs:
///
/// - float16 and bfloat16 values stay float32 from node to node. A Cast and an output still round.
/// - The logarithm of a Softmax or Sigmoid is taken before that can underflow.
///
/// It needs an inferred graph, and leaves one. Doing it again changes nothing. Whoever compiles or
/// optimises a body does it for that body.
Status keep_accuracy(Graph& graph);

}  // namespace mi
