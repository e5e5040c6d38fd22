#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace mi {

/// What a model says about the values that one of its inputs takes from text.
struct InputHints {
  /// Its share of the stored columns. Empty if these do not cover every input.
  std::vector<std::string> columns;
  bool has_default = false;
  /// Whether the model handles NaN here as a missing value.
  bool takes_missing = false;
  /// The positions in a row at which it does. Empty stands for all.
  std::set<int64_t> missing_positions;
  /// The categories that the model spells with spaces around them, by how a cell may spell them.
  std::map<std::string, std::string, std::less<>> spellings;

  bool takes_missing_at(int64_t position) const {
    return takes_missing && (missing_positions.empty() || missing_positions.contains(position));
  }
};

/// How the columns of CSV become inputs. A column is given by its name, or its number from 1.
struct TableOptions {
  /// The columns that feed the inputs, in order. Empty takes the stored ones, or matches them by
  /// name, or takes them all.
  std::vector<std::string> columns;
  /// "yes", "no", or empty to look.
  std::string header;
  /// "point", "comma", or empty to look.
  std::string decimal_mark;
  /// Hears of the separator and the decimal mark, once each is settled.
  std::function<void(const std::string& message)> report;

  // `table_options` fills these from the options for every kind of input.

  /// Whether the user has said that tabs separate the cells.
  bool is_tsv = false;
  /// Hears of whatever had to be guessed.
  std::function<void(const std::string& message)> warn;

  // `with_annotations` fills these from the model.

  /// A table without a header is taken to follow them.
  std::vector<std::string> stored_columns;
  /// By the name of the input.
  std::map<std::string, InputHints> hints;
  /// Names that no unused column or field may have, each with the reason.
  std::map<std::string, std::string> refused;
};

}  // namespace mi
