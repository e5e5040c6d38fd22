#include "ml/tree_tables.h"

#include <algorithm>
#include <cmath>

#include "mi/core/convert.h"
#include "ml/lists.h"

namespace mi {
namespace {

Result<std::span<const int64_t>> read_column(const Attributes& attributes, std::string_view name,
                                             size_t length) {
  const std::span<const int64_t> column = attributes.integers(name);
  if (column.size() == length) return column;
  return invalid("{} has {} entries, but needs {}", name, column.size(), length);
}

Result<std::vector<double>> read_real_column(const Attributes& attributes, const std::string& name,
                                             size_t length) {
  MI_ASSIGN(std::vector<double> column, read_reals(attributes, name));
  if (column.size() == length) return column;
  return invalid("{} has {} entries, but needs {}", name, column.size(), length);
}

/// The lists with an entry for each node that both spellings have.
struct NodeColumns {
  std::span<const int64_t> features;
  std::span<const int64_t> if_true;
  std::span<const int64_t> if_false;
  /// May be empty.
  std::span<const int64_t> missing_is_true;
  std::vector<double> thresholds;

  /// With its children still to be filled in.
  TreeTables::Branch branch(size_t node, SplitTest comparison) const {
    return {.comparison = comparison,
            .feature = features[node],
            .threshold = thresholds[node],
            .missing_is_true = !missing_is_true.empty() && missing_is_true[node] != 0};
  }
};

Result<NodeColumns> read_nodes(const Attributes& attributes, const std::string& thresholds,
                               size_t count) {
  NodeColumns nodes;
  MI_ASSIGN(nodes.features, read_column(attributes, "nodes_featureids", count));
  MI_ASSIGN(nodes.if_true, read_column(attributes, "nodes_truenodeids", count));
  MI_ASSIGN(nodes.if_false, read_column(attributes, "nodes_falsenodeids", count));
  MI_ASSIGN(nodes.thresholds, read_real_column(attributes, thresholds, count));
  if (const char* name = "nodes_missing_value_tracks_true"; !attributes.integers(name).empty()) {
    MI_ASSIGN(nodes.missing_is_true, read_column(attributes, name, count));
  }
  return nodes;
}

/// Gives each branch that tests membership its stretch of a list in which NaN ends each set.
Status read_sets(const Attributes& attributes, std::span<TreeTables::Branch> branches) {
  MI_ASSIGN(const std::vector<double> values, read_reals(attributes, "membership_values"));
  auto next = values.begin();
  for (TreeTables::Branch& branch : branches) {
    if (branch.comparison != SplitTest::member) continue;
    if (next == values.end()) return invalid("membership_values has too few sets");
    const auto end =
        std::find_if(next, values.end(), [](double value) { return std::isnan(value); });
    branch.members.assign(next, end);
    next = end == values.end() ? end : end + 1;
  }
  return {};
}

Result<SplitTest> comparison_named(std::string_view name) {
  constexpr std::string_view names[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                        "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(names, name);
  if (found == std::end(names)) return invalid("nodes_modes holds the unknown \"{}\"", name);
  return static_cast<SplitTest>(found - names);
}

/// Finds a node's number from its tree's id and its own.
class NodeDirectory {
 public:
  void add(int64_t tree, int64_t node, int64_t number) {
    entries_.push_back({{tree, node}, number});
  }

  Status finish() {
    if (!std::ranges::is_sorted(entries_, {}, &Entry::name))
      std::ranges::sort(entries_, {}, &Entry::name);
    const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::name);
    if (twice == entries_.end()) return {};
    return invalid("tree {} has two nodes of id {}", twice->name.first, twice->name.second);
  }

  Result<int64_t> find(int64_t tree, int64_t node) const {
    const Name name{tree, node};
    const auto found = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
    if (found != entries_.end() && found->name == name) return found->number;
    return invalid("tree {} has no node {}", tree, node);
  }

 private:
  using Name = std::pair<int64_t, int64_t>;
  struct Entry {
    Name name;
    int64_t number;
  };

  std::vector<Entry> entries_;
};

Status read_named_votes(const Attributes& attributes, const std::string& prefix,
                        const NodeDirectory& directory, TreeTables& tables) {
  const std::span<const int64_t> targets = attributes.integers(prefix + "_ids");
  MI_ASSIGN(const auto trees, read_column(attributes, prefix + "_treeids", targets.size()));
  MI_ASSIGN(const auto nodes, read_column(attributes, prefix + "_nodeids", targets.size()));
  MI_ASSIGN(const auto weights, read_real_column(attributes, prefix + "_weights", targets.size()));
  for (size_t i = 0; i < targets.size(); ++i) {
    MI_ASSIGN(const int64_t node, directory.find(trees[i], nodes[i]));
    // Some converters give weights to branches too, where no walk ends.
    const int64_t leaf = node - std::ssize(tables.branches);
    if (leaf >= 0) tables.votes.push_back({leaf, targets[i], weights[i]});
  }
  return {};
}

}  // namespace

Result<std::vector<double>> read_reals(const Attributes& attributes, const std::string& name) {
  const Tensor list = List(attributes, {name, name + "_as_tensor"}).copy();
  if (list.defined() && !is_numeric(list.dtype())) return invalid("{} must hold numbers", name);
  return elements_as<double>(list);
}

Result<TreeTables> read_numbered_trees(const Attributes& attributes) {
  TreeTables tables;
  const std::span<const int64_t> targets = attributes.integers("leaf_targetids");
  MI_ASSIGN(const auto weights, read_real_column(attributes, "leaf_weights", targets.size()));
  for (; tables.leaf_count < std::ssize(targets); ++tables.leaf_count) {
    tables.votes.push_back(
        {tables.leaf_count, targets[tables.leaf_count], weights[tables.leaf_count]});
  }

  MI_ASSIGN(const std::vector<double> modes, read_reals(attributes, "nodes_modes"));
  MI_ASSIGN(const NodeColumns nodes, read_nodes(attributes, "nodes_splits", modes.size()));
  MI_ASSIGN(const auto true_leaves, read_column(attributes, "nodes_trueleafs", modes.size()));
  MI_ASSIGN(const auto false_leaves, read_column(attributes, "nodes_falseleafs", modes.size()));
  const auto number_of = [&](int64_t index, bool is_leaf) -> Result<int64_t> {
    if (index >= 0 && index < (is_leaf ? tables.leaf_count : std::ssize(modes))) {
      return is_leaf ? std::ssize(modes) + index : index;
    }
    return invalid("there is no {} {}", is_leaf ? "leaf" : "node", index);
  };
  for (size_t i = 0; i < modes.size(); ++i) {
    if (std::isnan(modes[i]) || modes[i] < 0 || modes[i] > static_cast<int>(SplitTest::member)) {
      return invalid("nodes_modes holds the unknown {}", modes[i]);
    }
    TreeTables::Branch& branch = tables.branches.emplace_back(
        nodes.branch(i, static_cast<SplitTest>(static_cast<int>(modes[i]))));
    MI_ASSIGN(branch.if_true, number_of(nodes.if_true[i], true_leaves[i] != 0));
    MI_ASSIGN(branch.if_false, number_of(nodes.if_false[i], false_leaves[i] != 0));
  }
  for (const int64_t root : attributes.integers("tree_roots")) {
    MI_ASSIGN(tables.roots.emplace_back(), number_of(root, false));
  }
  MI_TRY(read_sets(attributes, tables.branches));
  return tables;
}

Result<TreeTables> read_named_trees(const Attributes& attributes, const std::string& vote_prefix) {
  const std::span<const std::string> modes = attributes.texts("nodes_modes");
  MI_ASSIGN(const NodeColumns nodes, read_nodes(attributes, "nodes_values", modes.size()));
  MI_ASSIGN(const auto trees, read_column(attributes, "nodes_treeids", modes.size()));
  MI_ASSIGN(const auto ids, read_column(attributes, "nodes_nodeids", modes.size()));

  TreeTables tables;
  tables.leaf_count = std::ranges::count(modes, std::string_view("LEAF"));
  NodeDirectory directory;
  std::unordered_map<int64_t, int64_t> roots;
  int64_t next_branch = 0;
  int64_t next_leaf = std::ssize(modes) - tables.leaf_count;
  tables.branches.reserve(next_leaf);
  for (size_t i = 0; i < modes.size(); ++i) {
    const int64_t number = modes[i] == "LEAF" ? next_leaf++ : next_branch++;
    directory.add(trees[i], ids[i], number);
    // A tree's root is the first of its nodes to be listed.
    if (roots.try_emplace(trees[i], number).second) tables.roots.push_back(number);
  }
  MI_TRY(directory.finish());

  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] == "LEAF") continue;
    MI_ASSIGN(const SplitTest comparison, comparison_named(modes[i]));
    TreeTables::Branch& branch = tables.branches.emplace_back(nodes.branch(i, comparison));
    MI_ASSIGN(branch.if_true, directory.find(trees[i], nodes.if_true[i]));
    MI_ASSIGN(branch.if_false, directory.find(trees[i], nodes.if_false[i]));
  }
  MI_TRY(read_named_votes(attributes, vote_prefix, directory, tables));
  return tables;
}

}  // namespace mi
