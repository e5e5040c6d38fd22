#include "mi/tables/decimals.h"

#include "mi/io/excerpt.h"
#include "mi/tables/local_numbers.h"

namespace mi {
namespace {

constexpr size_t npos = std::string_view::npos;
/// After so many records, a presumed mark is only watched for the other one, which costs far less.
constexpr int64_t most_unclear_records = 1000;

bool has_mark_at_digit(std::string_view row, char mark) {
  const auto is_digit = [&](size_t at) {
    return at < row.size() && row[at] >= '0' && row[at] <= '9';
  };
  for (size_t at = 0; (at = row.find(mark, at)) != npos; ++at) {
    if (is_digit(at - 1) || is_digit(at + 1)) return true;
  }
  return false;
}

std::string_view name_of(char mark) { return mark == '.' ? "point" : "comma"; }

}  // namespace

DecimalMark::DecimalMark(char separator, const TableOptions& options)
    : separator_(separator), options_(options), is_proven_(!options.decimal_mark.empty()) {
  if (is_proven_) mark_ = options.decimal_mark == "comma" ? ',' : '.';
}

bool DecimalMark::may_learn_from(std::string_view row) const {
  if (is_proven_) return false;
  const auto may_show = [&](char mark) {
    if (mark == mark_ && unclear_records_ >= most_unclear_records) return false;
    const bool needs_quotes = mark == separator_;
    return (!needs_quotes || row.find('"') != npos) && has_mark_at_digit(row, mark);
  };
  return may_show('.') || may_show(',');
}

Status DecimalMark::learn(std::span<const std::string_view> cells, const Columns& columns) {
  for (const size_t column : columns) {
    if (const char mark = marks_of_number(cells[column]).decimal) return prove(mark, cells[column]);
  }
  for (const size_t column : columns) {
    if (const char mark = marks_of_number(cells[column]).unclear) {
      MI_TRY(presume(mark, cells[column]));
    }
  }
  if (mark_ != 0) ++unclear_records_;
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
  if (options_.report) options_.report(fmt::format("the table has --decimal {}", name_of(mark)));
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
