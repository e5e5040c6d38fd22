#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "mi/report/plan.h"
#include "mi/report/survey.h"

namespace mi::report {

/// Seconds, by the name of the node that took them.
using NodeTimes = std::unordered_map<std::string, double>;

/// Sums the complete events of a trace in Chrome's format, as `mi-run --trace` writes it.
Result<NodeTimes> read_trace(std::string_view json);

/// With none of these set, a large graph's repeated layers are drawn once, and its cache as one
/// box.
struct DotOptions {
  bool all_nodes = false;
  /// Draws only what is within `hops` edges of this node, or of the node that makes this tensor.
  std::optional<std::string> around;
  int hops = 2;
  /// Draws as one box the nodes whose names start with the same this many scopes.
  std::optional<int> collapse;
  /// Colours by time, not by kind.
  const NodeTimes* times = nullptr;
  /// Shows the steps of this plan of the survey's sample.
  const PlannedRun* run = nullptr;
};

struct Drawing {
  /// In Graphviz's language.
  std::string dot;
  size_t box_count = 0;
};

Result<Drawing> draw(const Survey& survey, const DotOptions& options);

}  // namespace mi::report
