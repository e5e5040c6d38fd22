#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mi/graph/ports.h"
#include "mi/tables/names.h"

namespace mi {

/// How many values of a row an input takes. Nothing if its type leaves that open.
std::optional<int64_t> row_width(const Value& port);

/// Those of `options` for this input, or empty ones.
const InputHints& hints_for(const Value& port, const TableOptions& options);

/// What is wanted of a table.
struct TableRequest {
  Ports ports;
  /// Inputs that take columns only where a header names them.
  Ports optional_ports;
  std::vector<std::string> keep;
  TableOptions options;
};

/// Where the wanted cells lie in a row.
struct TableLayout {
  /// For each port, and then for each optional one, which may have none.
  std::vector<Columns> inputs;
  Columns kept;
  /// The cells in a record. Only empty ones may follow.
  size_t width = 0;
};

inline constexpr std::string_view advice_on_spare_columns =
    "; name the others with --keep, or choose with --columns";

/// How many of the names in `request` these cells hold, if they are a header.
Naming naming_of(Cells cells, const TableRequest& request);

/// The inputs take the columns that the user has given, or else those that the model has stored, or
/// else those that are named after them, or else all that are not kept, in order. No column is
/// dropped or shared to make the count fit.
Result<TableLayout> lay_out(const TableHead& head, const TableRequest& request);

}  // namespace mi
