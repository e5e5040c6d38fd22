#pragma once

#include <span>
#include <vector>

#include "mi/core/status.h"

namespace mi {

/// In the order of TreeEnsemble's numbers for them.
enum class SplitTest { less_equal, less, greater_equal, greater, equal, not_equal, member };
enum class Aggregate { average, sum, min, max };

/// Decision trees as a model describes them. Nodes are numbered with the branches first and the
/// leaves after them.
struct TreeTables {
  struct Branch {
    SplitTest comparison = SplitTest::less_equal;
    int64_t feature = 0;
    double threshold = 0;
    /// What `SplitTest::member` looks for.
    std::vector<double> members;
    bool missing_is_true = false;
    int64_t if_true = 0;
    int64_t if_false = 0;
  };

  struct Vote {
    /// Counted among the leaves.
    int64_t leaf = 0;
    int64_t target = 0;
    double weight = 0;
  };

  std::vector<Branch> branches;
  int64_t leaf_count = 0;
  std::vector<int64_t> roots;
  std::vector<Vote> votes;
  int64_t target_count = 0;
  Aggregate aggregate = Aggregate::sum;
};

/// Decision trees that have been checked and laid out for walking.
class Forest {
 public:
  /// Refuses cycles, and features or targets that cannot exist. Nodes must be in range.
  static Result<Forest> build(TreeTables tables);

  /// How many features a row must at least have.
  int64_t feature_count() const { return feature_count_; }
  int64_t target_count() const { return target_count_; }

  /// Gives each of `rows` rows its `target_count()` scores.
  void score(const double* features, int64_t row_stride, int64_t rows, double* scores) const;

 private:
  /// A leaf is a node that leads to itself, so that walks of different lengths can go in step.
  struct Node {
    double threshold = 0;
    int32_t feature = 0;
    /// Where false and true lead.
    int32_t next[2] = {};
    /// The answer for a feature that is NaN, below, above or at the threshold, from bit 0 up.
    uint8_t answers = 0;
    bool tests_membership = false;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  Status add_branch(TreeTables::Branch branch);
  Status add_votes(const TreeTables& tables);
  Status check_for_cycles() const;
  int32_t step(int32_t at, const double* row) const;
  void count_votes(int32_t leaf, double* scores) const;

  std::vector<Node> nodes_;
  int32_t branch_count_ = 0;
  std::vector<int32_t> roots_;
  /// Sorted. A node that tests membership has the number of its set as its threshold.
  std::vector<std::vector<double>> sets_;
  /// Where each leaf's votes start, and then where the last ones end.
  std::vector<int64_t> first_votes_;
  std::vector<Vote> votes_;
  int64_t feature_count_ = 0;
  int64_t target_count_ = 0;
  Aggregate aggregate_ = Aggregate::sum;
};

}  // namespace mi
