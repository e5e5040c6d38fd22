#pragma once

#include "rewriter.h"

namespace mi::passes {

/// Where the elements of a value lie in another one, out of which it is only reshaped, transposed
/// and cut. So a rule need not know in which order, or with which operators, an exporter does that.
struct StridedView {
  struct Run {
    Dim size;
    Dim stride;
  };
  /// The outermost run first. None has size 1, and no two could be one.
  using Axis = std::vector<Run>;

  ValueId source;
  /// In elements, like the strides.
  Dim offset;
  std::vector<Axis> axes;
  /// Whether any node on the way has to move elements.
  bool is_copied = false;
};

/// The view of the furthest source of which there is one. Needs a value of known rank.
StridedView trace_view(const Graph& graph, ValueId id);

/// `a / b`, if that provably leaves no remainder.
std::optional<Dim> exact_quotient(const Dim& a, const Dim& b);

}  // namespace mi::passes
