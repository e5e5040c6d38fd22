#pragma once

#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "mi/tables/columns.h"
#include "mi/tables/csv.h"
#include "mi/tables/decimals.h"

namespace mi {

/// Cuts one table into records, and turns these into tensors. Any number of threads may `read` at
/// once, beside one that cuts.
class TableReader {
 public:
  /// Learns the table's layout from the start of its text; null if that takes more text. `request`
  /// must outlive the reader.
  static Result<std::unique_ptr<TableReader>> create(std::string_view text, bool complete,
                                                     const TableRequest& request);

  size_t data_start() const { return head_.data_start; }

  /// See `csv_row_length`.
  size_t row_length(std::string_view text, bool complete) const;

  /// False for a blank row, and for the header again, as in files that were joined. It must be
  /// given each row once, in order. After an error, no row can be trusted.
  Result<bool> take_row(std::string_view row);

  /// Splits a record into `cells` and reads it into `values`, which has a place for each port, the
  /// optional ones last. Tensors that are there already are reused.
  Status read(std::string_view record, CsvRow& cells, std::vector<Tensor>& values) const;

  /// The cell for `request.keep[index]`, as far as a bad record has one.
  std::string_view kept_cell(const CsvRow& cells, size_t index) const;

 private:
  struct Input {
    const Value* port = nullptr;
    Columns columns;
    Shape shape;
    InputHints hints;
    bool is_optional = false;
  };

  TableReader(TableHead head, const TableRequest& request);

  Status bind(TableLayout layout);

  bool stands_alone(std::string_view line) const;
  bool is_blank(std::string_view row);
  Result<bool> repeats_header(std::string_view row, std::string_view first_cell);
  void warn(fmt::format_string<std::string> message, std::string_view row) const;
  void warn_of_empty_cells(std::string_view row_below);

  bool may_have_shifted(const CsvRow& row) const;
  Status check_width(const CsvRow& row) const;
  Status read_input(const Input& input, const CsvRow& row, Tensor& value) const;
  Status read_number(const Input& input, size_t index, std::string_view cell, DataType dtype,
                     void* element) const;
  Status in_column(const Status& status, size_t column) const;

  const TableRequest& request_;
  TableHead head_;
  DecimalMark decimal_mark_;
  std::vector<Input> inputs_;
  Columns numeric_;
  Columns kept_;
  size_t width_ = 0;
  /// The cells of the first record, with the empty ones at its end unless a stray separator may
  /// have put them there. 0 until it is taken.
  size_t first_record_width_ = 0;
  /// Whether a record may have nothing in its last column.
  bool may_end_empty_ = true;
  /// Whether a record may have nothing in any cell.
  bool takes_empty_record_ = false;
  /// As a word above a lone column of text may, or a row of numbers.
  bool header_may_be_record_ = false;
  /// The `first_word` of each name, by which another header shows.
  std::unordered_set<std::string_view> names_;

  // For the thread that cuts.
  CsvRow scratch_;
  bool follows_carriage_return_ = false;
  bool has_passed_empty_cells_ = false;
  bool has_warned_of_empty_line_ = false;
};

}  // namespace mi
