#pragma once

#include <map>
#include <string>
#include <vector>

#include "mi/graph/graph.h"
#include "mi/tables/options.h"

namespace mi {

/// The hints for each of the graph's inputs, by its name.
std::map<std::string, InputHints> find_input_hints(const Graph& graph,
                                                   const std::vector<std::string>& stored_columns);

}  // namespace mi
