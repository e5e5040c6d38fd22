#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mi/core/function_ref.h"
#include "mi/core/status.h"

namespace mi {

/// The length of the row that `text` starts with, its line break included, or 0 if it may go on.
/// `complete` says that no more text will come. A `separator` of 0 stands for any.
///
/// A quote that is open at the end of its line is a stray one, and the row ends there, unless a
/// later quote ends the cell and that would not join one record to another. `is_record` tells of
/// one line, and is called only for such a quote.
size_t csv_row_length(std::string_view text, char separator, bool complete,
                      FunctionRef<bool(std::string_view line)> is_record);

/// The separator that splits `row` into the most cells: one of `,;|`, a tab, or a space, which
/// stands for any run of white space. 0 if the row is one cell.
char guess_separator(std::string_view row);

/// Whether a row holds nothing but `separator`, empty quotes and white space.
bool is_blank_row(std::string_view row, char separator);

/// The cells of a row, without their quotes and the white space around them.
class CsvRow {
 public:
  /// The cells point into `row` and into this object.
  Status split(std::string_view row, char separator);

  const std::vector<std::string_view>& cells() const { return cells_; }

  /// A cell with the white space around it, unless it has quotes.
  std::string_view padded_cell(size_t index) const;

 private:
  /// For a row with no quotes and no padding.
  void split_plain(std::string_view row, char separator);
  Status take_quoted(std::string_view& rest);

  std::string_view row_;
  char separator_ = 0;
  std::vector<std::string_view> cells_;
  std::vector<char> unquoted_;
};

/// Appends text as one cell. Text that a spreadsheet would run as a formula gets an apostrophe in
/// front; a number with a sign does not. Bytes that are not UTF-8 pass as they are.
void append_csv_text(std::string& row, std::string_view text, char separator);

}  // namespace mi
