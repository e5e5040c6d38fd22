#include "mi/tables/reader.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "mi/io/excerpt.h"
#include "mi/io/number_text.h"
#include "mi/io/text_decoder.h"
#include "mi/io/unicode.h"
#include "mi/tables/local_numbers.h"

namespace mi {
namespace {

/// The shape of one row's `width` values, with an axis for the rows if the port has one.
Result<Shape> row_shape(const Value& port, int64_t width) {
  if (!port.type.shape) return Shape{1, width};
  const Dims& dims = *port.type.shape;
  if (dims.size() <= 1) return dims.empty() ? Shape() : Shape{width};

  std::vector<int64_t> sizes = {1};
  std::optional<size_t> free_axis;
  int64_t rest = width;
  for (const Dim& dim : std::span(dims).subspan(1)) {
    if (!dim.is_number()) free_axis = sizes.size();
    sizes.push_back(dim.is_number() ? dim.number() : 1);
    rest /= std::max<int64_t>(sizes.back(), 1);
  }
  if (free_axis) sizes[*free_axis] = rest;
  MI_ASSIGN(const Shape shape, Shape::checked(sizes));
  if (shape.element_count() == width) return shape;
  return invalid("{} columns do not make up a row of \"{}\", which is {}", width, port.name,
                 port.type);
}

Status check_fits_table(const Value& port) {
  if (!is_container(port.type.dtype)) return {};
  return invalid("a table cannot hold \"{}\", which is {}; use JSON", port.name, port.type);
}

Result<std::optional<TableHead>> find_head(std::string_view text, bool complete,
                                           const TableRequest& request) {
  // ASCII in UTF-16 has a zero in every other byte.
  if (text.substr(0, 2).find('\0') != std::string_view::npos) {
    return invalid(
        "it is not UTF-8 text; for UTF-16 without a byte order mark, give --encoding utf-16le");
  }
  const auto naming = [&](const Cells& cells) { return naming_of(cells, request); };
  RecordOutline outline = {.naming = naming};
  for (const Value* port : request.ports) {
    MI_TRY(check_fits_table(*port));
    const int64_t width = row_width(*port).value_or(1);
    outline.values += width;
    if (port->type.dtype != DataType::string) outline.numbers += width;
  }
  if (request.options.columns.empty()) outline.cells = outline.values + request.keep.size();
  return read_table_head(text, complete, outline, request.options);
}

/// The first cell that holds anything, or its start if it has quotes around a separator. Empty if
/// it starts as a number does, which spares most rows a closer look.
std::string_view first_word(std::string_view row, char separator) {
  if (row.starts_with(byte_order_mark)) row.remove_prefix(byte_order_mark.size());
  const auto is_gap = [&](char c) { return c == separator || c == '"' || c == ' '; };
  row = {std::ranges::find_if_not(row, is_gap), row.end()};
  if (row.empty() || row[0] == '-' || std::isdigit(static_cast<unsigned char>(row[0])) != 0)
    return {};
  const auto ends_cell = [&](char c) { return c == separator || c == '"'; };
  return trim({row.begin(), std::ranges::find_if(row, ends_cell)});
}

bool is_label_of_total(std::string_view cell) {
  constexpr std::string_view words[] = {"total", "totals", "grand total", "subtotal", "sum",
                                        "summe", "gesamt", "totale",      "totaal",   "somme"};
  if (cell.empty()) return false;
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return std::ranges::any_of(words, [&](std::string_view word) { return is_word(cell, word); });
}

/// A cell loses the spaces around it, unless the model knows the category with them.
std::string_view text_for(const InputHints& hints, const CsvRow& row, size_t column) {
  for (const std::string_view cell : {row.padded_cell(column), row.cells()[column]}) {
    const auto known = hints.spellings.find(cell);
    if (known != hints.spellings.end()) return known->second;
  }
  return row.cells()[column];
}

}  // namespace

TableReader::TableReader(TableHead head, const TableRequest& request)
    : request_(request), head_(std::move(head)), decimal_mark_(head_.separator, request.options) {}

Result<std::unique_ptr<TableReader>> TableReader::create(std::string_view text, bool complete,
                                                         const TableRequest& request) {
  MI_ASSIGN(std::optional<TableHead> head, find_head(text, complete, request));
  if (!head) return std::unique_ptr<TableReader>();
  if (head->header.starts_with("{\"") && head->header.ends_with('}')) {
    return invalid("{} is JSON, but the first line is not; give --input-format jsonl",
                   excerpt(head->header));
  }
  std::unique_ptr<TableReader> reader(new TableReader(*std::move(head), request));
  if (reader->head_.width == 0) return reader;
  reader->follows_carriage_return_ = text.substr(0, reader->data_start()).ends_with('\r');
  MI_ASSIGN(TableLayout layout, lay_out(reader->head_, request));
  MI_TRY(reader->bind(std::move(layout)));
  if (request.options.report) {
    // scripts/spark_run.py reads this line.
    request.options.report(fmt::format("the table has {} columns", reader->width_));
  }
  return reader;
}

Status TableReader::bind(TableLayout layout) {
  kept_ = std::move(layout.kept);
  width_ = layout.width;
  const size_t required = request_.ports.size();
  for (size_t i = 0; i < layout.inputs.size(); ++i) {
    const Value& port = i < required ? *request_.ports[i] : *request_.optional_ports[i - required];
    Input& input = inputs_.emplace_back(Input{&port, std::move(layout.inputs[i])});
    input.is_optional = i >= required;
    if (input.is_optional && input.columns.empty()) continue;
    MI_TRY(check_fits_table(port));
    MI_ASSIGN(input.shape, row_shape(port, input.columns.size()));
    input.hints = hints_for(port, request_.options);
    if (port.type.dtype == DataType::string) continue;
    numeric_.insert(numeric_.end(), input.columns.begin(), input.columns.end());
    if (!input.is_optional && !input.hints.takes_missing &&
        std::ranges::count(input.columns, width_ - 1) > 0) {
      may_end_empty_ = false;
    }
  }
  // Where even an id is empty, the row is a spreadsheet's filler.
  takes_empty_record_ =
      numeric_.size() == width_ && std::ranges::all_of(inputs_, [](const Input& input) {
        return input.is_optional || input.hints.takes_missing;
      });
  const bool is_lone_text = head_.names.size() == 1 && numeric_.empty();
  header_may_be_record_ = is_lone_text || std::ranges::all_of(head_.names, is_local_number);
  if (header_may_be_record_) return {};
  for (const std::string& name : head_.names) {
    const std::string_view word = first_word(name, head_.separator);
    if (!word.empty() && !is_local_number(name)) names_.insert(word);
  }
  return {};
}

/// Whether one line is a record of this table if its quotes are mere characters.
bool TableReader::stands_alone(std::string_view line) const {
  std::string bare(line);
  std::ranges::replace(bare, '"', ' ');
  CsvRow row;
  if (!row.split(bare, head_.separator).ok() || !check_width(row).ok()) return false;
  if (!numeric_.empty()) {
    const auto holds_number = [&](size_t column) { return is_local_number(row.cells()[column]); };
    const auto holds_value = [&](size_t column) {
      return holds_number(column) || is_missing_value(row.cells()[column]);
    };
    // A line of prose that ends in a comma has nothing but missing values.
    return std::ranges::all_of(numeric_, holds_value) &&
           std::ranges::any_of(numeric_, holds_number);
  }
  // Any line of prose may have the right number of commas. A ditto mark or a tab says more.
  const std::vector<std::string_view> cells = split(line, head_.separator);
  return head_.separator == '\t' || std::ranges::count(cells, "\"") > 0;
}

size_t TableReader::row_length(std::string_view text, bool complete) const {
  const auto is_record = [&](std::string_view line) { return stands_alone(line); };
  return csv_row_length(text, head_.separator, complete, is_record);
}

/// A row of empty cells is a record of missing values, if the model takes that.
bool TableReader::is_blank(std::string_view row) {
  // A pipe may cut a CR LF in two.
  if (std::exchange(follows_carriage_return_, row.ends_with('\r')) && row == "\n") return true;
  if (!is_blank_row(row, head_.separator)) return false;
  if (width_ == 1 && row.find('"') != std::string_view::npos) return false;
  const bool is_full_width =
      scratch_.split(row, head_.separator).ok() && scratch_.cells().size() >= width_;
  has_passed_empty_cells_ |= !takes_empty_record_ && is_full_width;
  return !takes_empty_record_ || !is_full_width;
}

Result<bool> TableReader::repeats_header(std::string_view row, std::string_view first_cell) {
  if (!head_.header.empty() && trim(row) == head_.header) {
    if (!header_may_be_record_) return true;
    warn("running the row {} like any other, though it is the same as the header", row);
  }
  if (!names_.contains(first_cell) || !scratch_.split(row, head_.separator).ok()) return false;
  std::vector<std::string_view> cells = scratch_.cells();
  std::vector<std::string_view> names(head_.names.begin(), head_.names.end());
  if (cells == names) return true;
  std::ranges::sort(cells);
  std::ranges::sort(names);
  if (cells != names) return false;
  return invalid("the header comes again with its columns in another order; run each table alone");
}

Result<bool> TableReader::take_row(std::string_view row) {
  if (is_blank(row)) return false;
  if (std::exchange(has_passed_empty_cells_, false)) warn_of_empty_cells(row);
  const std::string_view word = first_word(row, head_.separator);
  MI_ASSIGN(const bool is_header, repeats_header(row, word));
  if (is_header) return false;
  if (first_record_width_ == 0 && scratch_.split(row, head_.separator).ok()) {
    first_record_width_ = may_have_shifted(scratch_) ? width_ : scratch_.cells().size();
  }
  if (!numeric_.empty() && is_label_of_total(word)) {
    warn("running the row {} like any other, though it may hold totals", row);
  }
  if (!numeric_.empty() && decimal_mark_.may_learn_from(row) &&
      scratch_.split(row, head_.separator).ok() && check_width(scratch_).ok()) {
    MI_TRY(decimal_mark_.learn(scratch_.cells(), numeric_));
  }
  return true;
}

void TableReader::warn(fmt::format_string<std::string> message, std::string_view row) const {
  if (request_.options.warn) request_.options.warn(fmt::format(message, excerpt(trim(row))));
}

/// In a single column they are an empty line, which a file may well have above every row.
void TableReader::warn_of_empty_cells(std::string_view row_below) {
  if (width_ > 1) {
    warn("passing over the empty cells above the row {}", row_below);
  } else if (!std::exchange(has_warned_of_empty_line_, true)) {
    warn("passing over the empty line above the row {}, and any that follow", row_below);
  }
}

/// Whether a row that is wider than the header may have the column before the last in the last.
bool TableReader::may_have_shifted(const CsvRow& row) const {
  if (head_.names.empty() || width_ < 2 || row.cells().size() <= head_.width) return false;
  const std::string_view last = row.cells()[width_ - 1];
  return !last.empty() && (is_local_number(last) || std::ranges::count(numeric_, width_ - 2) == 0);
}

Status TableReader::check_width(const CsvRow& row) const {
  const std::vector<std::string_view>& cells = row.cells();
  size_t count = cells.size();
  // Some programs end each row with a separator. But one empty cell more than the first record has
  // may be the last column, pushed out by a separator inside a value.
  const bool may_be_shifted =
      may_end_empty_ && first_record_width_ > 0 && count > first_record_width_;
  while (!may_be_shifted && count > width_ && cells[count - 1].empty()) {
    --count;
  }
  if (count == width_) return {};
  if (may_be_shifted && cells.back().empty()) {
    return invalid(
        "it has {} cells, but the table has {} columns; put quotes around a value that holds a "
        "separator, or, if every row ends with one, end the header with one too",
        count, width_);
  }
  const bool has_spare = count > width_ && head_.names.empty() && count == head_.width;
  return invalid("it has {} cells, but the table {} {} columns{}", count,
                 head_.names.empty() ? "needs" : "has", width_,
                 has_spare ? advice_on_spare_columns : "");
}

Status TableReader::in_column(const Status& status, size_t column) const {
  if (status.ok()) return {};
  const bool has_name = column < head_.names.size() && !head_.names[column].empty();
  return status.context("column {}",
                        has_name ? excerpt(head_.names[column]) : std::to_string(column + 1));
}

Status TableReader::read_number(const Input& input, size_t index, std::string_view cell,
                                DataType dtype, void* element) const {
  if (input.hints.takes_missing_at(index) && is_missing_value(cell))
    return parse_number("NaN", dtype, element);
  Status status = parse_local_number(cell, decimal_mark_.get(), dtype, element);
  if (status.ok() || !is_missing_value(cell)) return status;
  return invalid("{}, and input \"{}\" takes no missing values{}",
                 cell.empty() ? "the cell is empty" : status.message(), input.port->name,
                 input.hints.takes_missing ? " there" : "");
}

Status TableReader::read_input(const Input& input, const CsvRow& row, Tensor& value) const {
  const DataType dtype = element_type(input.port->type);
  if (dtype == DataType::string) {
    std::vector<std::string> strings;
    for (const size_t column : input.columns) {
      MI_TRY(
          in_column(check_utf8(strings.emplace_back(text_for(input.hints, row, column))), column));
    }
    value = Tensor::of_strings(input.shape, std::move(strings));
    return {};
  }
  if (!value.defined()) {
    MI_ASSIGN(value, Tensor::allocate(dtype, input.shape));
  }
  const bool is_plain = dtype == DataType::float32 && decimal_mark_.get() == '.';
  const size_t done =
      is_plain ? parse_plain_floats(row.cells(), input.columns, value.mutable_data<float>()) : 0;
  const int64_t element_size = size_of(dtype);
  for (size_t i = done; i < input.columns.size(); ++i) {
    const size_t column = input.columns[i];
    void* const element = value.mutable_data() + i * element_size;
    MI_TRY(in_column(read_number(input, i, row.cells()[column], dtype, element), column));
  }
  return {};
}

Status TableReader::read(std::string_view record, CsvRow& cells,
                         std::vector<Tensor>& values) const {
  MI_TRY(cells.split(record, head_.separator));
  if (Status width = check_width(cells); !width.ok()) {
    // In some encodings, a character may hold the byte of a separator.
    MI_TRY(check_utf8(trim(record)).context("{}", width.message()));
    return width;
  }
  const auto is_empty = [&](size_t column) { return cells.cells()[column].empty(); };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].is_optional && std::ranges::all_of(inputs_[i].columns, is_empty)) {
      values[i] = Tensor();
    } else {
      MI_TRY(read_input(inputs_[i], cells, values[i]));
    }
  }
  return {};
}

std::string_view TableReader::kept_cell(const CsvRow& cells, size_t index) const {
  const size_t column = kept_[index];
  if (column >= cells.cells().size()) return {};
  // Spaces that the header has too only align the column.
  const bool is_aligned = column < head_.is_padded.size() && head_.is_padded[column];
  return is_aligned ? cells.cells()[column] : cells.padded_cell(column);
}

}  // namespace mi
