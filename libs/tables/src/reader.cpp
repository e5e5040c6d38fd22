#include "mi/tables/reader.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "mi/io/excerpt.h"
#include "mi/io/text_decoder.h"
#include "mi/io/unicode.h"
#include "mi/tables/local_numbers.h"

namespace mi {
namespace {

/// How far below an unclear number, such as "1.250", another may show the decimal mark.
constexpr size_t longest_search = 1 << 20;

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

/// Whether a cell could hardly be a faulty value, as "?", "NA", "$5", "12%" and "#DIV/0!" are.
bool is_name(std::string_view cell) {
  constexpr std::u32string_view signs = U"\u00A3\u00A5\u20AC\u2013\u2014\u2212";
  if (is_missing_value(cell) || is_local_number(cell)) return false;
  const char32_t first = take_code_point(cell);
  if (first >= 0x80) return signs.find(first) == std::string_view::npos;
  return first == '_' || std::isalpha(static_cast<int>(first)) != 0;
}

}  // namespace

TableReader::TableReader(TableHead head, const TableRequest& request)
    : request_(request),
      head_(std::move(head)),
      parser_(head_),
      decimal_mark_(head_.separator, request.options) {}

Result<std::unique_ptr<TableReader>> TableReader::create(std::string_view text, bool complete,
                                                         const TableRequest& request) {
  MI_ASSIGN(std::optional<TableHead> head, find_head(text, complete, request));
  if (!head) return std::unique_ptr<TableReader>();
  if (head->header.starts_with("{\"") && head->header.ends_with('}')) {
    return invalid("{} is JSON, but the first line is not; give --input-format jsonl",
                   excerpt(head->header));
  }
  std::unique_ptr<TableReader> reader(new TableReader(*std::move(head), request));
  if (reader->head_.width > 0) MI_TRY(reader->start(text));
  return reader;
}

Status TableReader::start(std::string_view text) {
  follows_carriage_return_ = text.substr(0, data_start()).ends_with('\r');
  MI_TRY(parser_.bind(request_));
  MI_TRY(check_header());
  if (request_.options.report) {
    // scripts/spark_run.py reads this line.
    request_.options.report(fmt::format("the table has {} columns", parser_.width()));
  }
  const bool is_lone_text = head_.names.size() == 1 && parser_.numeric_columns().empty();
  header_may_be_record_ = is_lone_text || std::ranges::all_of(head_.names, is_local_number);
  if (header_may_be_record_) return {};
  for (const std::string& name : head_.names) {
    const std::string_view word = first_word(name, head_.separator);
    if (!word.empty() && !is_local_number(name)) names_.insert(word);
  }
  return {};
}

/// A row that is the header only for want of numbers may be a record whose values are all faulty.
Status TableReader::check_header() const {
  const Columns& columns = parser_.numeric_columns();
  if (!head_.is_presumed || columns.empty()) return {};
  const auto has_name = [&](size_t column) { return is_name(head_.names[column]); };
  const auto is_as_first = [&](size_t column) {
    return head_.names[column] == head_.names[columns[0]];
  };
  const bool repeats_word =
      columns.front() != columns.back() && std::ranges::all_of(columns, is_as_first);
  if (std::ranges::any_of(columns, has_name) && !repeats_word) return {};
  return unclear_header(head_.header);
}

/// Whether one line is a record of this table if its quotes are mere characters.
bool TableReader::stands_alone(std::string_view line) const {
  std::string bare(line);
  std::ranges::replace(bare, '"', ' ');
  CsvRow row;
  if (!row.split(bare, head_.separator).ok() || !parser_.check_width(row).ok()) return false;
  if (const Columns& numeric = parser_.numeric_columns(); !numeric.empty()) {
    const auto holds_number = [&](size_t column) { return is_local_number(row.cells()[column]); };
    const auto holds_value = [&](size_t column) {
      return holds_number(column) || is_missing_value(row.cells()[column]);
    };
    // A line of prose that ends in a comma has nothing but missing values.
    return std::ranges::all_of(numeric, holds_value) && std::ranges::any_of(numeric, holds_number);
  }
  // Any line of prose may have the right number of commas. A ditto mark or a tab says more.
  const std::vector<std::string_view> cells = split(line, head_.separator);
  return head_.separator == '\t' || std::ranges::count(cells, "\"") > 0;
}

size_t TableReader::row_length(std::string_view text, bool complete) const {
  const auto is_record = [&](std::string_view line) { return stands_alone(line); };
  return csv_row_length(text, head_.separator, complete, is_record);
}

Result<TableRow> TableReader::next_row(std::string_view text, bool complete) {
  const std::string_view row = text.substr(0, row_length(text, complete));
  if (row.empty()) return TableRow();
  MI_ASSIGN(const Verdict verdict, is_blank_row(row, head_.separator)
                                       ? judge_blank(row, text, complete)
                                       : judge_filled(row, text, complete));
  if (verdict == Verdict::needs_more) return TableRow();
  follows_carriage_return_ = row.ends_with('\r');
  blank_ahead_ -= std::min(blank_ahead_, row.size());
  return TableRow{row.size(), verdict == Verdict::record};
}

/// A row of empty cells is a record, since the later results would shift without it. It is only
/// filler at the end of the table, or where kept cells tell the results apart.
TableReader::Verdict TableReader::judge_blank(std::string_view row, std::string_view text,
                                              bool complete) {
  // A pipe may cut a CR LF in two, and Python's csv module may write CR CR LF on Windows.
  if (follows_carriage_return_ && row.ends_with('\n') && (row.size() == 1 || row == "\r\n"))
    return Verdict::no_record;
  if (follows_carriage_return_ && text == "\r" && !complete) return Verdict::needs_more;

  const size_t width = parser_.width();
  if (width == 0 || !scratch_.split(row, head_.separator).ok() || scratch_.cells().size() < width)
    return Verdict::no_record;
  if (parser_.takes_empty_record() || (width == 1 && row.find('"') != std::string_view::npos))
    return Verdict::record;
  if (!request_.keep.empty()) return Verdict::no_record;

  const std::string blanks = std::string(" \t\r\n\x1a\"") + head_.separator;
  blank_ahead_ = std::min(text.find_first_not_of(blanks, blank_ahead_), text.size());
  if (blank_ahead_ < text.size()) return Verdict::record;
  return complete ? Verdict::no_record : Verdict::needs_more;
}

Result<TableReader::Verdict> TableReader::judge_filled(std::string_view row, std::string_view text,
                                                       bool complete) {
  const std::string_view word = first_word(row, head_.separator);
  // A record that waits for the decimal mark has been here before.
  if (decimal_mark_.undecided().empty()) {
    MI_ASSIGN(const bool is_header, repeats_header(row, word));
    if (is_header) return Verdict::no_record;
    MI_TRY(note_record(row));
    if (!parser_.numeric_columns().empty() && is_label_of_total(word)) {
      warn("running the row {} like any other, though it may hold totals", row);
    }
    MI_TRY(learn_decimal_mark(row));
  }
  MI_ASSIGN(const bool is_known, find_decimal_mark(text, complete));
  return is_known ? Verdict::record : Verdict::needs_more;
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

Status TableReader::note_record(std::string_view row) {
  if (++records_ == 1) {
    if (scratch_.split(row, head_.separator).ok()) parser_.learn_from_first_record(scratch_);
    starts_with_zero_ = head_.names.empty() && request_.options.header.empty() && trim(row) == "0";
  }
  // pandas calls a lone column "0", and writes every float with a mark.
  const bool may_follow_name =
      records_ == 2 && starts_with_zero_ && row.find_first_of(".,") != std::string_view::npos;
  return may_follow_name ? unclear_header("0") : Status();
}

Status TableReader::learn_decimal_mark(std::string_view row) {
  const Columns& numeric = parser_.numeric_columns();
  const bool may_learn = !numeric.empty() && decimal_mark_.may_learn_from(row) &&
                         scratch_.split(row, head_.separator).ok() &&
                         parser_.check_width(scratch_).ok();
  return may_learn ? decimal_mark_.learn(scratch_.cells(), numeric) : Status();
}

/// Reads ahead while a number of the first row is undecided. False if that takes more text.
Result<bool> TableReader::find_decimal_mark(std::string_view text, bool complete) {
  while (!decimal_mark_.undecided().empty()) {
    if (unclear_ahead_ >= longest_search || (complete && unclear_ahead_ == text.size())) {
      return invalid("{} may have decimals or thousands; give --decimal point or --decimal comma",
                     excerpt(decimal_mark_.undecided()));
    }
    const std::string_view rest = text.substr(unclear_ahead_);
    const size_t length = row_length(rest, complete);
    if (length == 0) return false;
    MI_TRY(learn_decimal_mark(rest.substr(0, length)));
    unclear_ahead_ += length;
  }
  return true;
}

void TableReader::explain_wait() {
  if (decimal_mark_.undecided().empty() || std::exchange(has_explained_wait_, true)) return;
  warn("waiting for a number that shows whether {} has decimals or thousands; --decimal says so",
       decimal_mark_.undecided());
}

void TableReader::warn(fmt::format_string<std::string> message, std::string_view row) const {
  if (request_.options.warn) request_.options.warn(fmt::format(message, excerpt(trim(row))));
}

Status TableReader::read(std::string_view record, CsvRow& cells,
                         std::vector<Tensor>& values) const {
  MI_TRY(cells.split(record, head_.separator));
  if (Status width = parser_.check_width(cells); !width.ok()) {
    // In some encodings, a character may hold the byte of a separator.
    MI_TRY(check_utf8(trim(record)).context("{}", width.message()));
    return width;
  }
  Status status = parser_.parse(cells, decimal_mark_.get(), values);
  if (status.ok() || !is_blank_row(record, head_.separator)) return status;
  return invalid("the row is empty; remove it, or mark its place with --stream --on-error skip");
}

}  // namespace mi
