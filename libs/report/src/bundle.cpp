#include "mi/report/bundle.h"

#include <algorithm>

#include "mi/core/names.h"
#include "mi/core/table.h"
#include "mi/core/units.h"
#include "mi/report/diff.h"

namespace mi::report {
namespace {

using enum Table::Align;

using Lines = std::vector<std::string>;

std::string graph_table(const ModelBundle& model) {
  Table table;
  for (const NamedGraph& named : model.graphs) {
    table.add("graph", named.name, left);
    table.add("nodes", std::to_string(named.graph.nodes().size()));
    table.add("inputs", std::to_string(named.graph.inputs().size()));
    table.add("outputs", std::to_string(named.graph.outputs().size()));
    table.next_row();
  }
  return table.as_text() + "\n";
}

std::string asset_table(const ModelBundle& model) {
  Table table;
  for (const auto& [name, contents] : model.assets) {
    table.add("asset", name, left);
    table.add("size", format_bytes(contents.byte_size()));
    table.next_row();
  }
  return model.assets.empty() ? "" : table.as_text() + "\n";
}

std::string setting_table(const ModelBundle& model) {
  constexpr size_t longest_shown = 80;
  Table table;
  for (const auto& [name, value] : model.settings) {
    if (name == "task") continue;
    const std::string text = describe(value);
    table.add("setting", name, left);
    table.add("value", text.size() <= longest_shown ? text : "(" + format_bytes(text.size()) + ")",
              left);
    table.next_row();
  }
  return model.settings.empty() ? "" : table.as_text() + "\n";
}

bool is_same(const Attribute& a, const Attribute& b) {
  const auto equals_other = [&]<class Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, Tensor>) {
      return identical(value, std::get<Value>(b));
    } else {
      return value == std::get<Value>(b);
    }
  };
  return a.index() == b.index() && std::visit(equals_other, a);
}

/// Adds a line that starts with `sign` for each part of `model` that `other` lacks.
void list_own_parts(const ModelBundle& model, const ModelBundle& other, char sign, Lines& lines) {
  const auto add = [&](std::string_view kind, const std::string& name) {
    lines.push_back(fmt::format("{} {} {}", sign, kind, printable(name)));
  };
  for (const NamedGraph& named : std::span(model.graphs).subspan(1)) {
    if (other.find_graph(named.name) == nullptr) add("graph", named.name);
  }
  for (const auto& [name, value] : model.settings) {
    if (!other.settings.has(name)) add("setting", name);
  }
  for (const auto& [name, contents] : model.assets) {
    if (!other.assets.contains(name)) add("asset", name);
  }
}

}  // namespace

std::string bundle_summary(const ModelBundle& model) {
  if (model.is_bare()) return {};
  return fmt::format("{:<12} {}\n\n", "task", printable(model.task())) + graph_table(model) +
         asset_table(model) + setting_table(model);
}

Result<Lines> diff_bundles(const ModelBundle& first, const ModelBundle& second) {
  MI_ASSIGN(Lines lines, diff_graphs(first.graphs[0].graph, second.graphs[0].graph));
  list_own_parts(first, second, '-', lines);
  list_own_parts(second, first, '+', lines);
  for (const NamedGraph& named : std::span(first.graphs).subspan(1)) {
    const Graph* const other = second.find_graph(named.name);
    if (other == nullptr) continue;
    MI_ASSIGN(const Lines own, diff_graphs(named.graph, *other));
    for (const std::string& line : own) {
      lines.push_back(fmt::format("{} (in graph {})", line, printable(named.name)));
    }
  }
  for (const auto& [name, value] : first.settings) {
    const Attribute* const other = second.settings.find(name);
    if (other == nullptr || is_same(value, *other)) continue;
    lines.push_back(
        printable(fmt::format("~ setting {}: {} -> {}", name, describe(value), describe(*other))));
  }
  for (const auto& [name, contents] : first.assets) {
    if (!second.assets.contains(name)) continue;
    MI_ASSIGN(const SharedBytes own, first.load_asset(name));
    MI_ASSIGN(const SharedBytes other, second.load_asset(name));
    if (own.text() != other.text()) lines.push_back("~ asset " + printable(name));
  }
  return lines;
}

}  // namespace mi::report
