#pragma once

#include <atomic>
#include <span>
#include <string>
#include <string_view>

#include "mi/tables/names.h"

namespace mi {

/// The decimal mark of one table. The first record that has a mark settles it for good, so no
/// number depends on how much of the table has arrived, or on which shard reads it.
///
/// A record whose marks are all unclear, as in "1.250", settles it only as the usual mark for the
/// separator. That is a presumption, and stops the table if a later record disproves it.
class DecimalMark {
 public:
  /// `options` must outlive this.
  DecimalMark(char separator, const TableOptions& options);

  /// '.' or ','. Any thread may ask, for a record that `learn` has been given or has no use for.
  char get() const { return mark_ == 0 ? '.' : mark_.load(); }

  /// Whether `learn` has any use for this row.
  bool may_learn_from(std::string_view row) const;

  /// Looks at the numbers in `columns`. It must be given the records in order, in every shard. An
  /// error leaves the whole table in doubt.
  Status learn(std::span<const std::string_view> cells, const Columns& columns);

 private:
  Status prove(char mark, std::string_view cell);
  Status presume(char mark, std::string_view cell);

  char separator_;
  const TableOptions& options_;
  std::atomic<char> mark_ = 0;
  bool is_proven_ = false;
  /// The number for which the mark was presumed.
  std::string presumed_for_;
  int64_t unclear_records_ = 0;
};

}  // namespace mi
