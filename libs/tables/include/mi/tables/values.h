#pragma once

#include <string_view>
#include <vector>

#include "mi/graph/ports.h"
#include "mi/tables/options.h"

namespace mi {

/// A whole table: for each port, its rows along the first axis.
Result<std::vector<Tensor>> read_table(std::string_view text, const Ports& ports,
                                       const TableOptions& options);

}  // namespace mi
