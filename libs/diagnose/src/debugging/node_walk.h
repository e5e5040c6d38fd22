#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mi/core/function_ref.h"
#include "mi/diagnose/debugging.h"

namespace mi {

/// Runs a graph one node at a time, each in an engine of its own, and lets go of a value after its
/// last reader. Unlike a session, it skips no view, overwrites no input, and can run a node twice.
class NodeWalk {
 public:
  /// One tensor for each of a node's outputs; undefined for one that is left out.
  using Outputs = std::vector<Tensor>;

  NodeWalk(const Graph& graph, EngineOptions options, std::span<const Tensor> inputs);

  /// Runs each node on `backend` and then calls `inspect`, until that finds something.
  Result<Finding> walk(const std::shared_ptr<const Backend>& backend,
                       FunctionRef<Result<Finding>(const Node&, const Outputs&)> inspect);

  /// For use while `node` is being inspected.
  Result<Outputs> run(const Node& node, const std::shared_ptr<const Backend>& backend) const;
  Result<Tensor> value(ValueId id) const;

 private:
  const Graph& graph_;
  EngineOptions options_;
  /// By the index of each value.
  std::vector<Tensor> values_;
};

}  // namespace mi
