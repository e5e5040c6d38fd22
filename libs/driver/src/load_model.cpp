#include "mi/driver/load_model.h"

#include "mi/core/names.h"
#include "mi/format/model_file.h"
#include "mi/graph/bodies.h"
#include "mi/graph/input_sizes.h"
#include "mi/graph/provenance.h"
#include "mi/passes/optimize.h"

namespace mi {
namespace {

void gather_names(const Graph& graph, std::vector<std::string>& names) {
  for (const ValueId id : graph.values()) {
    names.push_back(graph.value(id).name);
  }
  for (const NodeId id : graph.nodes()) {
    if (!graph.find_value(graph.node(id).name)) names.push_back(graph.node(id).name);
    for (const auto& [name, body] : bodies_of(graph.node(id))) {
      gather_names(*body, names);
    }
  }
}

/// Marks whatever has this name, in bodies too. False if nothing has.
Result<bool> preserve(Graph& graph, const std::string& name) {
  const NodeId node = graph.find_node(name);
  const ValueId value = graph.find_value(name);
  if (node) MI_TRY(graph.preserve(node));
  if (value) MI_TRY(graph.preserve(value));

  bool found = node || value;
  for (const NodeId id : graph.nodes()) {
    for (const auto& [attribute, body] : bodies_of(graph.node(id))) {
      Graph copy = body->clone();
      MI_ASSIGN(const bool is_inside, preserve(copy, name));
      if (!is_inside) continue;
      found = true;
      MI_TRY(set_body(graph, id, attribute, std::move(copy)));
    }
  }
  return found;
}

Result<Graph> import_and_rewrite(const std::string& path, const SharedBytes& file,
                                 const LoadOptions& options) {
  MI_ASSIGN(Graph graph, import_model(path, file, options.import));
  for (const std::string& name : options.preserve) {
    MI_ASSIGN(const bool found, preserve(graph, name));
    if (found) continue;
    std::vector<std::string> known;
    gather_names(graph, known);
    return unknown_name("node, tensor or weight", name, known);
  }
  if (options.optimize) MI_TRY(optimize(graph));
  return graph;
}

Result<Graph> open_model_file(const SharedBytes& file, const LoadOptions& options) {
  if (!options.import.inputs.empty() || !options.import.outputs.empty()) {
    return usage_error("a .mi file cannot be cut; cut the model that it was imported from");
  }
  if (!options.preserve.empty()) {
    return usage_error(
        "it is too late to preserve anything in a .mi file; give --preserve with the model that it "
        "was imported from");
  }
  MI_ASSIGN(Graph graph, read_model_file(file));
  MI_TRY(fix_input_sizes(graph, options.import.dims, options.import.shapes));
  if (!is_rewritten(graph)) MI_TRY(separate_input_sizes(graph));
  return graph;
}

}  // namespace

Result<Graph> load_model(const std::string& path, const LoadOptions& options) {
  MI_ASSIGN(const SharedBytes file, map_file(path));
  return load_model(path, file, options);
}

Result<Graph> load_model(const std::string& path, const SharedBytes& file,
                         const LoadOptions& options) {
  return (is_model_file(file.bytes) ? open_model_file(file, options)
                                    : import_and_rewrite(path, file, options))
      .context("{}", input_name(path));
}

}  // namespace mi
