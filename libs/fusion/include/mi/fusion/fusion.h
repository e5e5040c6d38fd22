// Neighbouring nodes that run as one step, so that what passes between them stays in cache. It is
// decided when shapes are bound, and leaves the graph and the file as they are.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "mi/graph/graph.h"
#include "mi/ops/operator.h"

namespace mi {

/// One of a row of nodes that run one after the other. Its tensors have types and shapes but no
/// elements yet, and an input that an earlier node makes is that node's output tensor.
struct FusibleNode {
  const Graph* graph;
  const Node* node;
  const Operator* op;
  Operands operands;
  std::span<const DataType> working_types;
  /// How many nodes further on its output is last read. Anything past the row's end will do for an
  /// output that is needed later.
  size_t reach = 0;

  const Tensor* input(size_t slot) const {
    return slot < operands.inputs.size() ? operands.inputs[slot] : nullptr;
  }
  Tensor* output() const { return operands.outputs[0]; }
};

/// One step for the first `count` nodes of a row. Only the last one's output needs memory.
struct Fusion {
  size_t count = 0;
  /// The inputs whose memory the output may have, if they have its type and size.
  std::vector<const Tensor*> overwritable;
  /// It keeps pointers to the nodes' tensors, and to nothing else of theirs.
  std::function<Status(Call&)> run;
};

/// Whether any fusion may have a use for a node with this one output. None has on the reference
/// kernels, so that they can check the others.
bool is_fusible(const Operator& op, const Tensor& output, const kernels::KernelSet& kernels);

/// Nothing if the row's first node is best run by itself.
std::optional<Fusion> fuse_front(std::span<const FusibleNode> row);

}  // namespace mi
