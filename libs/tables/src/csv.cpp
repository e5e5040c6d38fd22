#include "mi/tables/csv.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstring>
#include <functional>

#include "mi/core/parse.h"
#include "mi/io/excerpt.h"
#include "mi/io/lines.h"
#include "mi/io/text_decoder.h"
#include "mi/io/unicode.h"

namespace mi {
namespace {

/// In order of preference: a row with semicolons or tabs may have commas inside its numbers.
constexpr std::string_view separators = "\t;,|";
/// A quote that is still open after this many bytes is a stray one.
constexpr size_t longest_cell = 16 << 20;
/// So is one that would take in more lines than this that could each be a record.
constexpr int most_records_in_cell = 8;

bool is_padding(char character, char separator) {
  return (character == ' ' || character == '\t') && character != separator;
}

/// A quote inside a cell, as in `5" disk`, is only a character.
bool opens_cell(std::string_view before, char separator) {
  while (!before.empty() && before.back() == ' ' && separator != ' ') {
    before.remove_suffix(1);
  }
  if (before.empty() || before == byte_order_mark) return true;
  return separator == 0 ? separators.find(before.back()) != std::string_view::npos
                        : before.back() == separator;
}

/// Whether only padding lies between a closing quote and the end of its cell.
bool closes_cell(std::string_view after, char separator) {
  while (!after.empty() && is_padding(after[0], separator)) {
    after.remove_prefix(1);
  }
  if (after.empty()) return true;
  return separator == 0 ? separators.find(after[0]) != std::string_view::npos
                        : after[0] == separator;
}

/// The position of the first quote from `start` on that is not doubled.
size_t closing_quote(std::string_view text, size_t start) {
  size_t close = text.find('"', start);
  while (close != std::string_view::npos && text.substr(close + 1).starts_with('"')) {
    close = text.find('"', close + 2);
  }
  return close;
}

/// Where a quote closes that is open at the line break at `end`: `npos` for a stray one, and
/// nothing if that takes more text.
std::optional<size_t> later_quote(std::string_view text, size_t end, char separator, bool complete,
                                  FunctionRef<bool(std::string_view line)> is_record) {
  int records = 0;
  for (size_t start = end + 1, stop = end; stop != std::string_view::npos; start = stop + 1) {
    stop = find_line_break(text, start);
    if (std::min(stop, text.size()) - end > longest_cell) break;
    if (stop == std::string_view::npos && !complete) return std::nullopt;
    const std::string_view line = text.substr(start, stop - start);
    const size_t close = closing_quote(line, 0);
    if (close == std::string_view::npos && is_record(line) && ++records > most_records_in_cell)
      break;
    if (close == std::string_view::npos) continue;
    const bool joins_records = is_record(line) && (records > 0 || is_record(text.substr(0, end)));
    return !joins_records && closes_cell(line.substr(close + 1), separator)
               ? start + close
               : std::string_view::npos;
  }
  return std::string_view::npos;
}

/// A bit for each of up to 64 characters, set where it is `wanted`.
uint64_t mark(std::string_view text, char wanted) {
  uint8_t matches[64] = {};
  for (size_t i = 0; i < text.size(); ++i) {
    matches[i] = text[i] == wanted ? 1 : 0;
  }
  uint64_t marks = 0;
  for (size_t first = 0; first < sizeof matches; first += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, matches + first, 8);
    // The product gathers the low bit of each byte in its top byte.
    marks |= (eight * 0x0102040810204080 >> 56) << first;
  }
  return marks;
}

/// A sign before a number starts no formula, since nothing in the cell can compute or call.
bool is_formula(std::string_view text) {
  if (text.find_first_of("\t\r") == 0) return true;
  text = trim(text);
  if (text.find_first_of("+-") != 0) return text.find_first_of("=@") == 0;
  text.remove_prefix(1);
  if (text.find_first_not_of("0123456789.,% ") == std::string_view::npos) return false;
  return std::isdigit(static_cast<unsigned char>(text[0])) == 0 || !read_number<double>(text);
}

}  // namespace

size_t csv_row_length(std::string_view text, char separator, bool complete,
                      FunctionRef<bool(std::string_view line)> is_record) {
  size_t end = find_line_break(text, 0);
  for (size_t at = 0; end != std::string_view::npos &&
                      (at = text.substr(0, end).find('"', at)) != std::string_view::npos;
       ++at) {
    if (!opens_cell(text.substr(0, at), separator)) continue;
    at = closing_quote(text.substr(0, end), at + 1);
    if (at != std::string_view::npos) continue;
    const std::optional<size_t> close = later_quote(text, end, separator, complete, is_record);
    if (!close) return 0;
    if (*close == std::string_view::npos) break;
    at = *close;
    end = find_line_break(text, at);
  }
  if (end == std::string_view::npos) return complete ? text.size() : 0;
  return end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
}

char guess_separator(std::string_view row) {
  CsvRow split;
  char best = 0;
  size_t most = 1;
  for (const char separator : separators) {
    if (!split.split(row, separator).ok()) continue;
    // With decimal commas, there is up to one comma more than there are separators.
    const size_t count = split.cells().size();
    if (count > (separator == ',' && best != 0 ? most + 1 : most)) {
      best = separator;
      most = count;
    }
  }
  return best == 0 && trim(row).find(' ') != std::string_view::npos ? ' ' : best;
}

bool is_blank_row(std::string_view row, char separator) {
  for (size_t at = 0; at < row.size(); ++at) {
    if (row.substr(at).starts_with("\"\"") && !row.substr(at + 2).starts_with('"')) {
      ++at;
    } else if (row[at] != separator &&
               std::string_view(" \t\r\n\x1a").find(row[at]) == std::string_view::npos) {
      return false;
    }
  }
  return true;
}

Status CsvRow::take_quoted(std::string_view& rest) {
  const size_t close = closing_quote(rest, 1);
  if (close == std::string_view::npos) {
    return invalid(R"(the quote in {} is never closed; write a quote as "" inside quotes)",
                   excerpt(rest));
  }
  const size_t start = unquoted_.size();
  for (size_t i = 1; i < close; i += rest[i] == '"' ? 2 : 1) {
    unquoted_.push_back(rest[i]);
  }
  cells_.emplace_back(unquoted_.data() + start, unquoted_.size() - start);
  rest.remove_prefix(close + 1);
  return {};
}

void CsvRow::split_plain(std::string_view row, char separator) {
  // Marking the separators of 64 characters at a time takes no branch that depends on the data.
  const char* start = row.data();
  for (size_t block = 0; block < row.size(); block += 64) {
    for (uint64_t marks = mark(row.substr(block, 64), separator); marks != 0; marks &= marks - 1) {
      const char* const end = row.data() + block + std::countr_zero(marks);
      cells_.emplace_back(start, end - start);
      start = end + 1;
    }
  }
  cells_.emplace_back(start, row.data() + row.size() - start);
}

Status CsvRow::split(std::string_view row, char separator) {
  cells_.clear();
  unquoted_.clear();
  unquoted_.reserve(row.size());
  if (row.starts_with(byte_order_mark)) row.remove_prefix(byte_order_mark.size());
  while (row.ends_with('\n') || row.ends_with('\r')) {
    row.remove_suffix(1);
  }
  if (separator == ' ') row = trim(row);
  row_ = row;
  separator_ = separator;
  const char kept = separator == ' ' ? '\0' : separator;
  const auto is_absent = [&](char c) { return c == kept || row.find(c) == std::string_view::npos; };
  if (is_absent('"') && is_absent(' ') && is_absent('\t')) {
    split_plain(row, separator);
    return {};
  }

  while (true) {
    while (!row.empty() && is_padding(row[0], kept)) {
      row.remove_prefix(1);
    }
    const bool quoted = row.starts_with('"');
    if (quoted) MI_TRY(take_quoted(row));
    const size_t end = row.find(separator);
    std::string_view cell = row.substr(0, end);
    while (!cell.empty() && is_padding(cell.back(), kept)) {
      cell.remove_suffix(1);
    }
    if (quoted && !cell.empty()) return invalid("{} follows a closing quote", excerpt(cell));
    if (!quoted) cells_.push_back(cell);
    if (end == std::string_view::npos) return {};
    row.remove_prefix(end + 1);
  }
}

std::string_view CsvRow::padded_cell(size_t index) const {
  const char* first = cells_[index].data();
  const char* last = first + cells_[index].size();
  const char* const end = row_.data() + row_.size();
  if (separator_ == ' ' || std::less()(first, row_.data()) || std::less()(end, last)) {
    return cells_[index];
  }
  while (first > row_.data() && is_padding(first[-1], separator_)) {
    --first;
  }
  while (last < end && is_padding(*last, separator_)) {
    ++last;
  }
  return {first, last};
}

void append_csv_text(std::string& row, std::string_view text, char separator) {
  // A spreadsheet may split at a semicolon or a tab, whatever the file's separator is.
  const auto is_special = [separator](char c) {
    return c == separator || c == '"' || c == '\n' || c == '\r' || c == ';' || c == '\t';
  };
  const bool needs_quotes = std::ranges::any_of(text, is_special) || trim(text) != text;

  if (needs_quotes) row += '"';
  if (is_formula(text)) row += '\'';
  for (const char character : text) {
    row.append(character == '"' ? 2 : 1, character);
  }
  if (needs_quotes) row += '"';
}

}  // namespace mi
