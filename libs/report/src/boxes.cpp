#include "boxes.h"

#include <algorithm>
#include <map>
#include <set>

#include "mi/core/units.h"
#include "mi/io/json_writer.h"
#include "mi/ops/infer.h"
#include "weights.h"

namespace mi::report {
namespace {

constexpr size_t line_length = 40;
constexpr size_t most_lines = 5;

/// Adds `items` to a box, as many on a line as fit.
void add_wrapped(const std::vector<std::string>& items, std::string_view separator, Box& box) {
  const size_t first = box.lines.size();
  for (size_t i = 0; i < items.size(); ++i) {
    if (box.lines.size() > first && box.lines.back().size() + items[i].size() < line_length) {
      box.lines.back() += fmt::format("{}{}", separator, items[i]);
    } else if (box.lines.size() - first < most_lines) {
      box.lines.push_back(items[i]);
    } else {
      return box.lines.push_back(fmt::format("and {} more", items.size() - i));
    }
  }
}

/// Whether the operator's list of attributes gives this one this default.
bool is_default(const Node& node, const std::string& name, const Attribute& attribute) {
  const Operator* op = find_operator(node.op);
  const bool is_small =
      !std::holds_alternative<Tensor>(attribute) && describe(attribute).size() < 32;
  if (op == nullptr || !is_small) return false;
  Attributes without = node.attributes;
  without.erase(name);
  return complete_attributes(*op, without).ok() && without.has(name) &&
         describe(*without.find(name)) == describe(attribute);
}

/// Whether it says nothing that the box does not show, or that a reader would not assume.
bool goes_without_saying(const Node& node, const std::string& name, const Attribute& attribute) {
  const auto all_are = [&](int64_t usual) {
    const std::span<const int64_t> list = node.attributes.integers(name);
    return std::ranges::count(list, usual) == std::ssize(list);
  };
  if (name == "strides" || name == "dilations") return all_are(1);
  if (name == "pads") return all_are(0);
  if (name == "kernel_shape") return node.op.starts_with("Conv");
  if (name == "captures" || name == "output_channels" || name == "features") return true;
  if (name == "layout" && node.op == "Linear") return true;
  return std::holds_alternative<Body>(attribute) || is_default(node, name, attribute);
}

std::string attribute_text(const Node& node, const std::string& name, const Attribute& attribute) {
  const Operator* op = find_operator(node.op);
  const bool numbers_a_type =
      op != nullptr && op->attributes.find(name + ": type") != std::string_view::npos;
  const std::optional<DataType> dtype = data_type_numbered(node.attributes.integer(name));
  return fmt::format("{}={}", name,
                     numbers_a_type && dtype ? to_string(*dtype) : describe(attribute));
}

/// What the signature, "(x: T, weight: T?) -> ...", calls an input.
std::string input_role(const Node& node, size_t slot) {
  if (const Operator* op = find_operator(node.op)) {
    const std::vector inputs = split(op->signature.substr(1, op->signature.find(')') - 1), ',');
    if (slot < inputs.size() && inputs[slot].find("...") == std::string_view::npos) {
      return std::string(split(inputs[slot], ':').front());
    }
  }
  return fmt::format("#{}", slot);
}

std::string weight_text(const Graph& graph, const Node& node, size_t slot) {
  constexpr int64_t most_shown = 5;
  const Value& value = graph.value(node.inputs[slot]);
  const DataType dtype = value.constant->dtype();
  const Shape shape = unpacked_shape(graph, node, slot);
  std::string text = input_role(node, slot);
  const int64_t count = shape.element_count();
  if (value.data.defined() && count > 0 && count <= (is_integer(dtype) ? most_shown : 1) &&
      is_numeric(dtype) && shape == value.data.shape()) {
    append_json(text += " = ", value.data);
    return text;
  }
  return dtype == DataType::float32 ? fmt::format("{} {}", text, shape)
                                    : fmt::format("{} {} {}", text, dtype, shape);
}

/// "6 Linear", "2 Add", ...
std::vector<std::string> commonest_operators(const Graph& graph, const std::vector<NodeId>& nodes) {
  constexpr size_t most_named = 3;
  std::map<std::string, int64_t> counts;
  for (const NodeId id : nodes) {
    ++counts[graph.node(id).op];
  }
  std::vector<std::pair<std::string, int64_t>> ranking(counts.begin(), counts.end());
  std::ranges::sort(ranking, {}, [](const auto& entry) {
    // Unsupported operators and products say most about a scope, and movement least.
    const Kind kind = kind_of_operator(entry.first);
    return std::tuple(kind != Kind::unsupported, kind != Kind::product, kind == Kind::movement,
                      -entry.second, entry.first);
  });
  std::vector<std::string> items;
  int64_t others = std::ssize(nodes);
  for (size_t i = 0; i < std::min(ranking.size(), most_named); ++i) {
    items.push_back(fmt::format("{} {}", ranking[i].second, ranking[i].first));
    others -= ranking[i].second;
  }
  if (others > 0) items.push_back(fmt::format("{} more", others));
  return items;
}

/// "past.*.key", "past.*.value"
std::vector<std::string> name_patterns(const Graph& graph, const std::vector<ValueId>& ids) {
  std::set<std::string> patterns;
  for (const ValueId id : ids) {
    patterns.insert(without_numbers(graph.value(id).name));
  }
  return {patterns.begin(), patterns.end()};
}

}  // namespace

Box node_box(const Graph& graph, const Node& node) {
  Box box = {kind_of_operator(node.op), node.op, {node.name}};
  const Operator* op = find_operator(node.op);
  for (size_t slot = 0; op != nullptr && op->traits.internal && slot < node.inputs.size(); ++slot) {
    if (node.inputs[slot] && input_role(node, slot) == "residual") box.title += " + residual";
  }
  std::vector<std::string> settings;
  for (const auto& [name, attribute] : node.attributes) {
    if (name == "activation" && !node.attributes.text(name).empty() &&
        !is_default(node, name, attribute)) {
      box.title += " + " + describe(attribute);
    } else if (!goes_without_saying(node, name, attribute)) {
      settings.push_back(attribute_text(node, name, attribute));
    }
  }
  std::vector<std::string> weights;
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (graph.value(node.inputs[slot]).constant) weights.push_back(weight_text(graph, node, slot));
  }
  add_wrapped(settings, " ", box);
  add_wrapped(weights, ", ", box);
  return box;
}

Box group_box(const Graph& graph, const Group& group) {
  Box box = {Kind::scope, group.scope.empty() ? "(top level)" : group.scope};
  for (const NodeId id : group.nodes) {
    if (find_operator(graph.node(id).op) == nullptr) box.fill = style_of(Kind::unsupported).fill;
  }
  box.lines.push_back(join(commonest_operators(graph, group.nodes)));
  return box;
}

void add_costs(const Survey& survey, const Group& group, Box& box) {
  double parameters = 0;
  double flops = 0;
  for (const NodeId id : group.nodes) {
    parameters += survey.cost(id).parameters;
    flops += survey.cost(id).flops.value_or(0);
  }
  std::vector<std::string> costs;
  if (parameters > 0) costs.push_back(format_count(parameters) + " parameters");
  if (flops > 0) costs.push_back(format_count(flops) + " FLOPs");
  if (!costs.empty()) box.lines.push_back(join(costs));
}

Box port_box(Kind kind, const Value& value) { return {kind, value.name}; }

Box bundle_box(const Graph& graph, const Bundle& bundle) {
  const auto& [inputs, outputs] = bundle;
  Box box = {Kind::cache, fmt::format("cache: {} in, {} out", inputs.size(), outputs.size())};
  if (outputs.empty()) box = {Kind::input, fmt::format("{} inputs", inputs.size())};
  if (inputs.empty()) box = {Kind::output, fmt::format("{} outputs", outputs.size())};
  add_wrapped(name_patterns(graph, inputs), ", ", box);
  add_wrapped(name_patterns(graph, outputs), ", ", box);
  return box;
}

}  // namespace mi::report
