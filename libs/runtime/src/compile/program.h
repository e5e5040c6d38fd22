#pragma once

#include <map>
#include <memory>
#include <vector>

#include "compile/weight_checks.h"
#include "device/weight_store.h"
#include "mi/ops/slot_mask.h"
#include "mi/runtime/backend.h"

namespace mi {

struct Program;

/// What the operator and the backend have made of a node's attributes and constants. An updated
/// program shares it with the one before, if those are the same.
struct Compilation {
  /// A copy, where the graph may not last as long as this does.
  Attributes attributes;
  Prepared prepared;
  std::unique_ptr<CompiledNode> on_backend;
};

/// A node with everything that does not depend on shapes worked out.
struct Instruction {
  /// In the engine's graph.
  NodeId id;
  const Node* node;
  const Operator* op;
  SlotMask has_output;
  StepKind kind;
  std::shared_ptr<const Compilation> compilation;
  /// By the name of their attribute.
  std::map<std::string_view, std::unique_ptr<Program>> bodies;
  /// Input 0, if the rows that it looks up there have to be checked first.
  const StoredWeight* table = nullptr;
  /// Whether it acts on the `NamedObjects` of the session that runs it.
  bool uses_named_objects = false;
};

/// Whether it is an operator's arithmetic, and not a body or one of the nodes of nodes.h.
inline bool computes(const Instruction& instruction) {
  return instruction.kind == StepKind::compute && instruction.bodies.empty();
}

/// A compiled graph. It never changes, so sessions share it.
struct Program {
  Graph graph;
  /// The engine's graph, of which `graph` is a clone if a session has edited it.
  const Graph* original = nullptr;
  /// By value index: the contents, where they are the same in every run.
  std::vector<Tensor> constants;
  /// In the order of execution, without the nodes whose results inference already knows.
  std::vector<Instruction> instructions;
  /// By node index; null for a node that has none.
  std::vector<const Instruction*> instruction_of;
  /// By value index: the position of the last instruction that reads it. For an output of the
  /// graph, the position past the last instruction.
  std::vector<size_t> last_use;
  WeightChecks checks;
  /// Sessions add to it as their steps first need a weight.
  mutable device::HeldWeights device_weights;
};

bool have_same_attributes(const Node& a, const Node& b);

/// If `graph` is an edited clone of the graph of `previous`, what has not changed is shared.
Result<std::unique_ptr<Program>> compile_program(Graph graph, const Backend& backend,
                                                 const Program* previous = nullptr);

}  // namespace mi
