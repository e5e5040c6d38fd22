#pragma once

#include <string>
#include <vector>

#include "mi/graph/type.h"

namespace mi {

/// The best classes of each row of scores, best first. Each tensor is [rows, classes kept].
struct Ranking {
  Tensor indices;
  Tensor scores;
  /// Undefined if the classes have no names.
  Tensor labels;
};

/// An axis of an output that grows with the number of records.
struct RecordAxis {
  /// Counted from the end.
  int axis = -1;
  int64_t size_for_one = 1;
};

struct RankingOptions {
  int64_t top = 1;
  /// A lone score is then the logit of the second of two classes, unless there is one label.
  bool softmax = false;
  /// Without them, a map's keys name the classes.
  std::vector<std::string> labels;
  /// Ranking along this axis is refused if it holds several records.
  std::optional<RecordAxis> records;
};

/// Whether a value of this type can hold scores: floats, or a map of them for each row.
bool holds_scores(const Type& type);

/// Ranks along the last axis that is longer than 1. Of equal scores the first comes first, and NaN
/// comes last.
Result<Ranking> rank_classes(const Tensor& value, const RankingOptions& options);

}  // namespace mi
