#include "inputs/input_hints.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "mi/graph/defaults.h"
#include "mi/ops/operator.h"
#include "mi/tables/columns.h"

namespace mi {
namespace {

/// Whether a node is told what to do with NaN, as an imputer and a tree are, or looks for it.
bool handles_nan(const Node& node) {
  // An exporter that knows nothing of missing values fills this list with zeros.
  const std::span<const int64_t> tracks =
      node.attributes.integers("nodes_missing_value_tracks_true");
  return std::ranges::count(tracks, 1) > 0 ||
         std::isnan(node.attributes.real("replaced_value_float")) || traits_of(node.op).finds_nan;
}

/// Weights spread a NaN over the other features, after which it marks no missing one.
bool has_weights(const Graph& graph, const Node& node) {
  return std::ranges::any_of(node.inputs, [&](ValueId id) {
    const std::optional<Constant>& constant = graph.value(id).constant;
    return constant && constant->shape().rank() > 1 && constant->shape()[0] > 1;
  });
}

/// The positions that `node` picks from the rows of a graph's input, as a ColumnTransformer does.
/// Empty for any other node.
std::vector<int64_t> picked_positions(const Graph& graph, const Node& node) {
  const std::optional<Constant>& constant = graph.value(node.input(1)).constant;
  const bool picks = traits_of(node.op).picks_columns && graph.value(node.input(0)).is_input;
  if (!picks || !constant || constant->dtype() != DataType::int64) return {};
  const Result<Tensor> positions = constant->load();
  if (!positions.ok()) return {};
  return {positions->values<int64_t>().begin(), positions->values<int64_t>().end()};
}

/// Marks the inputs from which a NaN reaches a node that handles it.
void add_missing_values(const Graph& graph, std::map<std::string, InputHints>& hints) {
  std::vector<bool> is_handled(graph.value_index_limit());
  std::vector<ValueId> waiting;
  for (const NodeId id : graph.nodes()) {
    if (handles_nan(graph.node(id))) waiting.push_back(graph.node(id).input(0));
  }
  while (!waiting.empty()) {
    const ValueId id = waiting.back();
    waiting.pop_back();
    if (!id || is_handled[id.index]) continue;
    is_handled[id.index] = true;
    const Node& producer = graph.producer(id);
    if (const std::vector<int64_t> picked = picked_positions(graph, producer); !picked.empty()) {
      hints[graph.value(producer.input(0)).name].missing_positions.insert(picked.begin(),
                                                                          picked.end());
    } else if (!has_weights(graph, producer)) {
      waiting.insert(waiting.end(), producer.inputs.begin(), producer.inputs.end());
    }
  }
  for (const ValueId id : graph.inputs()) {
    InputHints& own = hints[graph.value(id).name];
    own.takes_missing = is_floating(graph.value(id).type.dtype) &&
                        (is_handled[id.index] || !own.missing_positions.empty());
    if (is_handled[id.index]) own.missing_positions.clear();
  }
}

void add_texts(const Tensor& tensor, std::vector<std::string>& texts) {
  if (tensor.dtype() != DataType::string) return;
  texts.insert(texts.end(), tensor.values<std::string_view>().begin(),
               tensor.values<std::string_view>().end());
}

/// Adds the texts that a node can compare its input with.
void add_known_texts(const Graph& graph, const Node& node, std::vector<std::string>& texts) {
  for (const auto& [name, attribute] : node.attributes) {
    // These are what a text is mapped to.
    if (name.starts_with("values_")) continue;
    std::ranges::copy(node.attributes.texts(name), std::back_inserter(texts));
    if (const auto* tensor = std::get_if<Tensor>(&attribute)) add_texts(*tensor, texts);
  }
  for (const ValueId id : node.inputs) {
    const std::optional<Constant>& constant = graph.value(id).constant;
    if (!constant || constant->dtype() != DataType::string) continue;
    // One that cannot be loaded fails the run.
    if (const Result<Tensor> tensor = constant->load(); tensor.ok()) add_texts(*tensor, texts);
  }
}

bool is_padded(const std::string& text) { return trim(text).size() != text.size(); }

bool knows_padded_text(const Graph& graph) {
  std::vector<std::string> texts;
  for (const NodeId id : graph.nodes()) {
    add_known_texts(graph, graph.node(id), texts);
  }
  return std::ranges::any_of(texts, is_padded);
}

/// The texts that are known to the nodes which `input` reaches as text.
std::vector<std::string> known_texts(const Graph& graph, ValueId input) {
  std::vector<std::string> texts;
  std::unordered_set<uint32_t> visited;
  for (std::vector<ValueId> waiting = {input}; !waiting.empty();) {
    const Value& value = graph.value(waiting.back());
    waiting.pop_back();
    if (value.type.dtype != DataType::string) continue;
    for (const Use& use : value.uses) {
      if (!visited.insert(use.node.index).second) continue;
      const Node& node = graph.node(use.node);
      add_known_texts(graph, node, texts);
      waiting.insert(waiting.end(), node.outputs.begin(), node.outputs.end());
    }
  }
  return texts;
}

/// pandas keeps the space after a comma, so a model may know " clerk" and not "clerk".
void add_spellings(const std::vector<std::string>& texts, InputHints& hints) {
  for (const std::string& text : texts) {
    if (!is_padded(text) || trim(text).empty()) continue;
    hints.spellings[text] = text;
    hints.spellings.emplace(trim(text), text);
  }
  for (const std::string& text : texts) {
    if (!is_padded(text)) hints.spellings.erase(text);
  }
}

/// Gives each input its stored columns, if their number shows that they cover all inputs.
void share_columns(const Ports& inputs, const std::vector<std::string>& columns,
                   std::map<std::string, InputHints>& hints) {
  int64_t total = 0;
  for (const Value* input : inputs) {
    if (!row_width(*input)) return;
    total += *row_width(*input);
  }
  if (total != std::ssize(columns)) return;
  auto next = columns.begin();
  for (const Value* input : inputs) {
    hints[input->name].columns.assign(next, next + *row_width(*input));
    next += *row_width(*input);
  }
}

}  // namespace

std::map<std::string, InputHints> find_input_hints(const Graph& graph,
                                                   const std::vector<std::string>& stored_columns) {
  Ports inputs = ports_of(graph, graph.inputs());
  const auto is_text = [](const Value* input) { return input->type.dtype == DataType::string; };
  const bool has_spellings = std::ranges::any_of(inputs, is_text) && knows_padded_text(graph);

  std::map<std::string, InputHints> hints;
  add_missing_values(graph, hints);
  for (const ValueId id : graph.inputs()) {
    const Value& input = graph.value(id);
    hints[input.name].has_default = default_of(graph, input) != nullptr;
    if (has_spellings) add_spellings(known_texts(graph, id), hints[input.name]);
  }
  std::erase_if(inputs, [&](const Value* input) { return hints[input->name].has_default; });
  share_columns(inputs, stored_columns, hints);
  return hints;
}

}  // namespace mi
