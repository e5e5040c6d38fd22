#include "grouping.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <unordered_map>

#include "edges.h"
#include "kinds.h"
#include "mi/core/names.h"
#include "mi/graph/order.h"

namespace mi::report {
namespace {

constexpr size_t largest_neighbourhood = 300;

Result<std::vector<NodeId>> nodes_named(const Graph& graph, const std::string& name) {
  if (const NodeId id = find_node_or_absorber(graph, name)) return std::vector{id};
  const Value& value = graph.value(graph.find_value(name));
  if (value.producer) return std::vector{value.producer};
  std::vector<NodeId> readers;
  readers.reserve(value.uses.size());
  for (const Use& use : value.uses) {
    readers.push_back(use.node);
  }
  if (!readers.empty()) return readers;

  std::vector<std::string> known;
  for (const NodeId id : graph.nodes()) {
    known.push_back(graph.node(id).name);
  }
  return unknown_name("node", name, known);
}

bool starts_with_digit(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) != 0;
}

/// The first `depth` scopes of "/encoder/layer.0/Add" or of "encoder.layer.0.weight": in both, the
/// second is "layer.0" and the last part is none. Nothing if the name has no separator.
std::optional<std::string> scope_of(std::string_view name, int depth) {
  // PyTorch's newer exporter numbers its nodes, and rewrites derive "node_add_7/Transpose" from
  // that.
  if (name.starts_with("node_")) return std::nullopt;
  const char separator = name.find('/') != std::string_view::npos ? '/' : '.';
  const bool rooted = name.starts_with('/');
  if (rooted) name.remove_prefix(1);
  size_t end = 0;
  for (size_t position = 1; position < name.size() && depth > 0; ++position) {
    if (name[position] != separator) continue;
    if (separator == '.' && starts_with_digit(name.substr(position + 1))) continue;
    end = position;
    --depth;
  }
  if (end == 0 && !rooted) return std::nullopt;
  return std::string(name.substr(0, end));
}

/// Some exporters name nodes by number only, but keep the names of weights.
std::optional<std::string> scope_of(const Graph& graph, const Node& node, int depth) {
  if (auto scope = scope_of(node.name, depth)) return scope;
  for (const std::string& absorbed : node.absorbed) {
    if (auto scope = scope_of(absorbed, depth)) return scope;
  }
  for (const ValueId input : node.inputs) {
    const Value& value = graph.value(input);
    if (!value.constant || value.uses.size() > 1) continue;
    if (auto scope = scope_of(value.name, depth)) return scope;
  }
  return std::nullopt;
}

bool is_shape_arithmetic(const Graph& graph, const Node& node) {
  const auto is_size_or_mask = [&](ValueId id) {
    const DataType dtype = graph.value(id).type.dtype;
    return dtype == DataType::int64 || dtype == DataType::int32 || dtype == DataType::boolean;
  };
  const Kind kind = kind_of_operator(node.op);
  return kind != Kind::product && kind != Kind::control && kind != Kind::unsupported &&
         std::ranges::all_of(node.outputs, is_size_or_mask);
}

/// Keeps the groups in an order in which every edge leads forwards, which rules out cycles.
class Grouper {
 public:
  explicit Grouper(const Graph& graph) : graph_(graph) {}

  /// A node with no scope of its own takes that of the last group that it waits for.
  void add(NodeId id, const std::optional<std::string>& own_scope) {
    std::vector<size_t> sources;
    for (const NodeId earlier : predecessors(graph_, id)) {
      if (group_of_.contains(earlier.index)) sources.push_back(group_of_[earlier.index]);
    }
    const auto last = std::ranges::max_element(sources, {}, [&](size_t i) { return ranks_[i]; });
    const size_t last_source = last != sources.end() ? *last : none;
    const std::string scope = own_scope.value_or(last_source != none ? groups_[*last].scope : "");

    const size_t group = place(scope, last_source);
    groups_[group].nodes.push_back(id);
    group_of_[id.index] = group;
    for (const size_t source : sources) {
      if (source != group) is_read_[source] = true;
    }
  }

  std::vector<Group> take() { return std::move(groups_); }

 private:
  static constexpr size_t none = SIZE_MAX;

  size_t place(const std::string& scope, size_t last_source) {
    if (const auto found = newest_.find(scope); found != newest_.end()) {
      const size_t group = found->second;
      if (last_source == none || ranks_[last_source] <= ranks_[group]) return group;
      if (!is_read_[group]) {
        // No edge leaves it yet, so it can move to the end of the order.
        ranks_[group] = next_rank_++;
        return group;
      }
    }
    groups_.push_back({scope, {}});
    ranks_.push_back(next_rank_++);
    is_read_.push_back(false);
    return newest_[scope] = groups_.size() - 1;
  }

  const Graph& graph_;
  /// By the index of the node.
  std::unordered_map<size_t, size_t> group_of_;
  std::unordered_map<std::string, size_t> newest_;
  std::vector<Group> groups_;
  std::vector<size_t> ranks_;
  std::vector<bool> is_read_;
  size_t next_rank_ = 0;
};

}  // namespace

Result<std::vector<bool>> neighbourhood(const Graph& graph, const std::string& name, int hops) {
  std::vector<bool> shown(graph.node_index_limit());
  std::vector<NodeId> found;
  const auto visit = [&](const std::vector<NodeId>& ids) {
    for (const NodeId id : ids) {
      if (shown[id.index] || found.size() == largest_neighbourhood) continue;
      shown[id.index] = true;
      found.push_back(id);
    }
  };
  MI_ASSIGN(const std::vector<NodeId> centre, nodes_named(graph, name));
  visit(centre);
  size_t next = 0;
  for (int hop = 0; hop < hops && next < found.size(); ++hop) {
    for (const size_t end = found.size(); next < end; ++next) {
      visit(predecessors(graph, found[next]));
      visit(successors(graph, found[next]));
    }
  }
  return shown;
}

std::vector<Group> one_group_each(const std::vector<NodeId>& nodes) {
  std::vector<Group> groups;
  groups.reserve(nodes.size());
  for (const NodeId id : nodes) {
    groups.push_back({"", {id}});
  }
  return groups;
}

std::vector<Group> group_by_scope(const Graph& graph, const std::vector<NodeId>& nodes, int depth) {
  Grouper grouper(graph);
  for (const NodeId id : nodes) {
    grouper.add(id, scope_of(graph, graph.node(id), depth));
  }
  return grouper.take();
}

std::vector<Group> group_shape_arithmetic(const Graph& graph, const std::vector<NodeId>& nodes) {
  constexpr size_t smallest_group = 5;
  Grouper grouper(graph);
  for (const NodeId id : nodes) {
    const bool joins = is_shape_arithmetic(graph, graph.node(id));
    grouper.add(id, joins ? "shapes and masks" : std::to_string(id.index));
  }
  std::vector<Group> groups;
  for (const Group& group : grouper.take()) {
    const bool stays = group.nodes.size() >= smallest_group;
    std::ranges::copy(stays ? std::vector{group} : one_group_each(group.nodes),
                      std::back_inserter(groups));
  }
  return groups;
}

std::string without_numbers(std::string_view name) {
  std::string pattern;
  for (; !name.empty(); name.remove_prefix(1)) {
    if (!starts_with_digit(name)) {
      pattern += name.front();
    } else if (!starts_with_digit(name.substr(1))) {
      pattern += '*';
    }
  }
  return pattern;
}

}  // namespace mi::report
