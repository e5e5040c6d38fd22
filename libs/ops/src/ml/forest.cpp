#include "ml/forest.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace mi {
namespace {

constexpr int64_t max_index = std::numeric_limits<int32_t>::max();

constexpr uint8_t if_missing = 1;
constexpr uint8_t if_below = 2;
constexpr uint8_t if_above = 4;
constexpr uint8_t if_equal = 8;

uint8_t answers_of(SplitTest comparison) {
  switch (comparison) {
    case SplitTest::less_equal: return if_below | if_equal;
    case SplitTest::less: return if_below;
    case SplitTest::greater_equal: return if_above | if_equal;
    case SplitTest::greater: return if_above;
    case SplitTest::not_equal: return if_below | if_above | if_missing;
    default: return if_equal;
  }
}

}  // namespace

Result<Forest> Forest::build(TreeTables tables) {
  const int64_t node_count = std::ssize(tables.branches) + tables.leaf_count;
  if (node_count > max_index)
    return invalid("{} nodes are past the limit of {}", node_count, max_index);
  Forest forest;
  forest.branch_count_ = static_cast<int32_t>(tables.branches.size());
  forest.roots_.assign(tables.roots.begin(), tables.roots.end());
  forest.target_count_ = tables.target_count;
  forest.aggregate_ = tables.aggregate;
  forest.nodes_.reserve(node_count);
  for (TreeTables::Branch& branch : tables.branches) {
    MI_TRY(forest.add_branch(std::move(branch)));
  }
  for (int32_t leaf = forest.branch_count_; leaf < node_count; ++leaf) {
    forest.nodes_.push_back({.next = {leaf, leaf}});
  }
  MI_TRY(forest.add_votes(tables));
  MI_TRY(forest.check_for_cycles());
  return forest;
}

Status Forest::add_branch(TreeTables::Branch branch) {
  if (branch.feature < 0 || branch.feature > max_index) {
    return invalid("a node tests feature {}", branch.feature);
  }
  feature_count_ = std::max(feature_count_, branch.feature + 1);
  Node node{branch.threshold,
            static_cast<int32_t>(branch.feature),
            {static_cast<int32_t>(branch.if_false), static_cast<int32_t>(branch.if_true)},
            answers_of(branch.comparison)};
  if (branch.missing_is_true) node.answers |= if_missing;
  if (branch.comparison == SplitTest::member) {
    node.tests_membership = true;
    node.threshold = static_cast<double>(sets_.size());
    std::ranges::sort(sets_.emplace_back(std::move(branch.members)));
  }
  nodes_.push_back(node);
  return {};
}

Status Forest::add_votes(const TreeTables& tables) {
  first_votes_.assign(tables.leaf_count + 1, 0);
  for (const TreeTables::Vote& vote : tables.votes) {
    if (vote.target < 0 || vote.target >= target_count_) {
      return invalid("a leaf votes for target {}, but there are {}", vote.target, target_count_);
    }
    ++first_votes_[vote.leaf + 1];
  }
  std::partial_sum(first_votes_.begin(), first_votes_.end(), first_votes_.begin());
  std::vector<int64_t> next = first_votes_;
  votes_.resize(tables.votes.size());
  for (const TreeTables::Vote& vote : tables.votes) {
    votes_[next[vote.leaf]++] = {vote.target, vote.weight};
  }
  return {};
}

/// Takes away branches that nothing leads to. Only those on or behind a cycle are left.
Status Forest::check_for_cycles() const {
  std::vector<int64_t> parents(nodes_.size());
  for (int32_t branch = 0; branch < branch_count_; ++branch) {
    ++parents[nodes_[branch].next[0]];
    ++parents[nodes_[branch].next[1]];
  }
  std::vector<int32_t> removed;
  for (int32_t branch = 0; branch < branch_count_; ++branch) {
    if (parents[branch] == 0) removed.push_back(branch);
  }
  for (size_t i = 0; i < removed.size(); ++i) {
    for (const int32_t child : nodes_[removed[i]].next) {
      if (--parents[child] == 0 && child < branch_count_) removed.push_back(child);
    }
  }
  if (std::ssize(removed) == branch_count_) return {};
  return invalid("the nodes of a tree form a cycle");
}

inline int32_t Forest::step(int32_t at, const double* row) const {
  const Node& node = nodes_[at];
  const double value = row[node.feature];
  if (node.tests_membership && !std::isnan(value)) [[unlikely]] {
    return node.next[std::ranges::binary_search(sets_[static_cast<size_t>(node.threshold)], value)];
  }
  const int outcome = (value <= node.threshold ? 1 : 0) + (value >= node.threshold ? 2 : 0);
  return node.next[(node.answers >> outcome) & 1];
}

inline void Forest::count_votes(int32_t leaf, double* scores) const {
  for (int64_t i = first_votes_[leaf]; i < first_votes_[leaf + 1]; ++i) {
    const auto [target, weight] = votes_[i];
    scores[target] = aggregate_ == Aggregate::min   ? std::fmin(scores[target], weight)
                     : aggregate_ == Aggregate::max ? std::fmax(scores[target], weight)
                                                    : scores[target] + weight;
  }
}

void Forest::score(const double* features, int64_t row_stride, int64_t rows, double* scores) const {
  const std::span<double> all_scores(scores, rows * target_count_);
  const bool picks = aggregate_ == Aggregate::min || aggregate_ == Aggregate::max;
  std::ranges::fill(all_scores, picks ? std::numeric_limits<double>::quiet_NaN() : 0);

  // Each step of a walk waits for memory, so several walks go side by side. They take all rows
  // through one tree before the next, which keeps the tree in the cache.
  constexpr int lanes = 8;
  size_t tree = 0;
  int64_t row = 0;
  while (tree < roots_.size()) {
    int32_t at[lanes];
    int64_t row_of[lanes];
    int used = 0;
    for (; used < lanes && tree < roots_.size(); ++used) {
      at[used] = roots_[tree];
      row_of[used] = row;
      if (++row == rows) {
        row = 0;
        ++tree;
      }
    }
    for (int32_t lowest = 0; lowest < branch_count_;) {
      lowest = branch_count_;
      for (int lane = 0; lane < used; ++lane) {
        at[lane] = step(at[lane], features + row_of[lane] * row_stride);
        lowest = std::min(lowest, at[lane]);
      }
    }
    for (int lane = 0; lane < used; ++lane) {
      count_votes(at[lane] - branch_count_, scores + row_of[lane] * target_count_);
    }
  }

  for (double& score : all_scores) {
    if (picks && std::isnan(score)) score = 0;
    if (aggregate_ == Aggregate::average && tree > 0) score /= static_cast<double>(tree);
  }
}

}  // namespace mi
