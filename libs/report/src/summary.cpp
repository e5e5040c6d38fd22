#include <algorithm>
#include <map>

#include "edges.h"
#include "mi/core/names.h"
#include "mi/core/table.h"
#include "mi/core/units.h"
#include "mi/graph/bodies.h"
#include "mi/graph/broadcast_sizes.h"
#include "mi/ops/operator.h"
#include "mi/report/listings.h"

namespace mi::report {
namespace {

using enum Table::Align;

std::string line(std::string_view label, std::string_view text) {
  return fmt::format("{:<12} {}\n", printable(label), printable(text));
}

std::string metadata_lines(const Graph& graph) {
  constexpr size_t longest_shown = 80;
  std::string text;
  for (const auto& [key, entry] : graph.metadata()) {
    const bool is_short = entry.size() <= longest_shown;
    if (!entry.empty() && key != broadcasts_key)
      text += line(key, is_short ? entry : "(" + format_bytes(entry.size()) + ")");
  }
  return text;
}

std::string port_table(const Graph& graph, const std::string& heading,
                       const std::vector<ValueId>& ids) {
  Table table;
  for (const ValueId id : ids) {
    table.add(heading, graph.value(id).name, left);
    table.add("type", to_string(graph.value(id).type), left);
    table.next_row();
  }
  return ids.empty() ? "" : "\n" + table.as_text();
}

struct OperatorTotal {
  int64_t nodes = 0;
  int64_t nodes_in_bodies = 0;
  double parameters = 0;
  double flops = 0;
  bool has_unknown_flops = false;
};

using OperatorTotals = std::map<std::string, OperatorTotal>;

void count_body_nodes(const Node& node, OperatorTotals& totals) {
  for (const auto& [attribute, body] : bodies_of(node)) {
    for (const NodeId id : body->nodes()) {
      ++totals[body->node(id).op].nodes_in_bodies;
      count_body_nodes(body->node(id), totals);
    }
  }
}

/// The most work first, and among equals the most nodes.
std::vector<std::pair<std::string, OperatorTotal>> operator_totals(const Survey& survey) {
  OperatorTotals totals;
  for (const NodeId id : survey.order) {
    OperatorTotal& total = totals[survey.graph.node(id).op];
    ++total.nodes;
    total.parameters += survey.cost(id).parameters;
    total.flops += survey.cost(id).flops.value_or(0);
    total.has_unknown_flops |= !survey.cost(id).flops;
    count_body_nodes(survey.graph.node(id), totals);
  }
  std::vector<std::pair<std::string, OperatorTotal>> sorted(totals.begin(), totals.end());
  std::ranges::sort(sorted, {}, [](const auto& entry) {
    return std::tuple(-entry.second.flops, -entry.second.nodes, entry.first);
  });
  return sorted;
}

std::string count_or_blank(double count) { return count > 0 ? format_count(count) : ""; }

std::string share_or_blank(double part, double whole) {
  return part > 0 && part >= whole / 2000 ? fmt::format("{:.1f}%", 100 * part / whole) : "";
}

std::string operator_table(const Survey& survey) {
  Table table;
  for (const auto& [op, total] : operator_totals(survey)) {
    table.add("operator", find_operator(op) != nullptr ? op : op + " (unsupported)", left);
    table.add("nodes", std::to_string(total.nodes));
    table.add("parameters", count_or_blank(total.parameters));
    const bool unknown = total.flops == 0 && total.has_unknown_flops;
    table.add("FLOPs", unknown ? "?" : count_or_blank(total.flops));
    table.add("share", share_or_blank(total.flops, survey.flops));
    if (total.nodes_in_bodies > 0) table.add("in bodies", std::to_string(total.nodes_in_bodies));
    table.next_row();
  }
  return survey.order.empty() ? "" : "\n" + table.as_text();
}

std::string counted(int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string structure_text(const Survey& survey) {
  const auto count = [&](const auto& test) {
    return std::ranges::count_if(survey.order, [&](NodeId id) { return test(survey.graph, id); });
  };
  return fmt::format("{}, {}, {}, {}", counted(std::ssize(survey.order), "node", "nodes"),
                     counted(std::ssize(edges_of(survey)), "edge", "edges"),
                     counted(count(is_root), "root", "roots"),
                     counted(count(is_leaf), "leaf", "leaves"));
}

std::string with_assumptions(const Survey& survey, const std::string& figure) {
  return survey.assumptions.empty() ? figure : figure + " " + describe_assumptions(survey);
}

std::string flops_text(const Survey& survey) {
  if (!survey.sample) return "not known until --dim or --shape fixes the sizes of the inputs";
  std::string text = with_assumptions(survey, format_count(survey.flops));
  if (survey.nodes_without_flops == 0) return text;
  return fmt::format("{}, not counting {} of unknown cost", text,
                     counted(survey.nodes_without_flops, "node", "nodes"));
}

}  // namespace

std::string summary(const Survey& survey, const SummaryExtras& extras) {
  const Graph& graph = survey.graph;
  std::string text = metadata_lines(graph);
  if (extras.file_size) text += line("file", format_bytes(*extras.file_size));
  text += line("graph", structure_text(survey));
  text += line("parameters", format_count(survey.parameters));
  text += line("FLOPs", flops_text(survey));
  text += line("weights", format_bytes(survey.weight_bytes));
  if (extras.arena_size) {
    text += line("activations", with_assumptions(survey, format_bytes(*extras.arena_size)));
  }
  return text + port_table(graph, "input", graph.inputs()) +
         port_table(graph, "output", graph.outputs()) + operator_table(survey);
}

std::string cost_table(const Survey& survey) {
  Table table;
  size_t index = 0;
  for (const NodeId id : survey.order) {
    const Node& node = survey.graph.node(id);
    const NodeCost& cost = survey.cost(id);
    table.add("#", std::to_string(index++));
    table.add("node", node.name, left);
    table.add("operator", node.op, left);
    table.add("output", to_string(survey.graph.value(node.output(0)).type), left);
    table.add("parameters", count_or_blank(cost.parameters));
    table.add("FLOPs", cost.flops ? count_or_blank(*cost.flops) : "?");
    table.add("share", share_or_blank(cost.flops.value_or(0), survey.flops));
    table.add("bytes", cost.bytes ? format_bytes(*cost.bytes) : "?");
    table.next_row();
  }
  return table.as_text() + "\n" + line("parameters", format_count(survey.parameters)) +
         line("FLOPs", flops_text(survey));
}

}  // namespace mi::report
