#include "mi/tables/decimals.h"

#include "mi/io/excerpt.h"
#include "mi/tables/local_numbers.h"

namespace mi {
namespace {

/// After so many records, an implied mark is only watched for the other one, which costs far less.
constexpr int64_t most_unclear_records = 1000;

bool has_mark_at_digit(std::string_view row, char mark) {
  const auto is_digit = [&](size_t at) {
    return at < row.size() && row[at] >= '0' && row[at] <= '9';
  };
  for (size_t at = 0; (at = row.find(mark, at)) != std::string_view::npos; ++at) {
    if (is_digit(at - 1) || is_digit(at + 1)) return true;
  }
  return false;
}

std::string_view name_of(char mark) { return mark == '.' ? "point" : "comma"; }

/// Semicolons separate cells where commas are decimal marks. Tabs and bars are used everywhere.
char mark_implied_by(char separator) {
  if (separator == ';') return ',';
  return separator == ',' || separator == ' ' ? '.' : '\0';
}

}  // namespace

DecimalMark::DecimalMark(char separator, const TableOptions& options)
    : separator_(separator), options_(options), is_proven_(!options.decimal_mark.empty()) {
  if (is_proven_) mark_ = options.decimal_mark == "comma" ? ',' : '.';
}

bool DecimalMark::may_learn_from(std::string_view row) const {
  if (is_proven_) return false;
  const auto may_show = [&](char mark) {
    if (mark == mark_ && unclear_records_ >= most_unclear_records && undecided_.empty())
      return false;
    const bool needs_quotes = mark == separator_;
    return (!needs_quotes || row.find('"') != std::string_view::npos) &&
           has_mark_at_digit(row, mark);
  };
  return may_show('.') || may_show(',');
}

Status DecimalMark::learn(std::span<const std::string_view> cells, const Columns& columns) {
  for (const size_t column : columns) {
    if (const char mark = marks_of_number(cells[column]).decimal) return prove(mark, cells[column]);
  }
  for (const size_t column : columns) {
    const char mark = marks_of_number(cells[column]).unclear;
    if (mark == 0 || !undecided_.empty()) continue;
    if (mark != mark_implied_by(separator_)) {
      undecided_ = cells[column];
    } else if (mark_ == 0) {
      implied_for_ = cells[column];
    }
  }
  if (implied_for_.empty() || !undecided_.empty()) return {};
  mark_ = mark_implied_by(separator_);
  ++unclear_records_;
  return {};
}

Status DecimalMark::prove(char mark, std::string_view cell) {
  if (mark_ != 0 && mark_ != mark) {
    return invalid(
        "{} has a decimal {}, but the earlier {} was read with a decimal {}; give --decimal",
        excerpt(cell), name_of(mark), excerpt(implied_for_), name_of(mark_));
  }
  // Unless the separator agrees, one mistyped cell could make every earlier number 1000 times as
  // large.
  if (!undecided_.empty() && mark != marks_of_number(undecided_).unclear &&
      mark != mark_implied_by(separator_)) {
    return invalid("{} has a decimal {}, but the earlier {} may have a decimal {}; give --decimal",
                   excerpt(cell), name_of(mark), excerpt(undecided_),
                   name_of(marks_of_number(undecided_).unclear));
  }
  mark_ = mark;
  is_proven_ = true;
  undecided_.clear();
  // scripts/spark_run.py reads this line.
  if (options_.report) options_.report(fmt::format("the table has --decimal {}", name_of(mark)));
  return {};
}

}  // namespace mi
