#pragma once

#include <string>
#include <vector>

#include "folding.h"
#include "kinds.h"
#include "mi/report/survey.h"

// What the boxes of a picture say.
namespace mi::report {

struct Box {
  Kind kind;
  /// In bold.
  std::string title;
  /// Under the title, in small print.
  std::vector<std::string> lines;
  /// Last, in bold, if not empty.
  std::string highlight;
  /// In place of the kind's colour and outline, if not empty.
  std::string fill;
  std::string style;
  std::string shape;
};

/// The operator, the name, the attributes that are not at their defaults, and the weights.
Box node_box(const Graph& graph, const Node& node);

/// The scope and its commonest operators.
Box group_box(const Graph& graph, const Group& group);

/// Adds a line with the parameters and FLOPs of a group of the survey's own graph.
void add_costs(const Survey& survey, const Group& group, Box& box);

/// An input or output of a graph.
Box port_box(Kind kind, const Value& value);

/// The names, with a star for each number, and how many tensors they stand for.
Box bundle_box(const Graph& graph, const Bundle& bundle);

}  // namespace mi::report
