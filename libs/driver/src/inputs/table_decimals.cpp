#include "inputs/table_decimals.h"

#include "mi/io/local_numbers.h"
#include "mi/io/unicode.h"

namespace mi {
namespace {

std::string_view name_of(char mark) { return mark == '.' ? "point" : "comma"; }

}  // namespace

DecimalMark::DecimalMark(char separator, const InputOptions& options)
    : separator_(separator), options_(options), is_proven_(!options.table.decimal_mark.empty()) {
  if (is_proven_) mark_ = options.table.decimal_mark == "comma" ? ',' : '.';
}

bool DecimalMark::may_learn_from(std::string_view row) const {
  const auto holds = [&](char character) { return row.find(character) != std::string_view::npos; };
  return !is_proven_ && (holds('.') || holds(separator_ == ',' ? '"' : ','));
}

Status DecimalMark::learn(std::span<const std::string_view> cells, const Columns& columns) {
  for (const size_t column : columns) {
    if (const char mark = marks_of_number(cells[column]).decimal) return prove(mark, cells[column]);
  }
  for (const size_t column : columns) {
    if (const char mark = marks_of_number(cells[column]).unclear)
      MI_TRY(presume(mark, cells[column]));
  }
  return {};
}

Status DecimalMark::prove(char mark, std::string_view cell) {
  if (mark_ != 0 && mark_ != mark) {
    return invalid(
        "{} has a decimal {}, but the earlier {} was read with a decimal {}; give --decimal",
        excerpt(cell), name_of(mark), excerpt(presumed_for_), name_of(mark_));
  }
  mark_ = mark;
  is_proven_ = true;
  // scripts/spark_run.py reads this line.
  if (options_.table.report)
    options_.table.report(fmt::format("the table has --decimal {}", name_of(mark)));
  return {};
}

Status DecimalMark::presume(char mark, std::string_view cell) {
  // Semicolons separate cells where commas are decimal marks.
  if (mark != (separator_ == ';' ? ',' : '.')) {
    return invalid("{} may have decimals or thousands; give --decimal point or --decimal comma",
                   excerpt(cell));
  }
  if (mark_.exchange(mark) != 0) return {};
  presumed_for_ = cell;
  const bool is_telling = separator_ == ',' || separator_ == ';' || separator_ == ' ';
  if (!is_telling && options_.warn) {
    options_.warn(fmt::format("taking the point in {} as the decimal mark; --decimal sets it",
                              excerpt(cell)));
  }
  return {};
}

}  // namespace mi
