// The module's entry point: chooses the part of the model to import, and types its inputs.

#include "graph_importer.h"
#include "mi/core/names.h"
#include "mi/graph/defaults.h"
#include "mi/graph/input_sizes.h"
#include "mi/importers/module.h"

namespace mi::onnx_import {
namespace {

struct KnownOpset {
  std::string_view domain;
  int64_t latest;
};

constexpr KnownOpset known_opsets[] = {{"", 27}, {"ai.onnx.ml", 5}};

void warn(const ImportOptions& options, const std::string& message) {
  if (options.warn) options.warn(message);
}

void warn_of_newer_opsets(const SourceModel& model, const ImportOptions& options) {
  for (const auto& [domain, latest] : known_opsets) {
    const auto used = model.opsets.find(std::string(domain));
    if (used == model.opsets.end() || used->second <= latest) continue;
    warn(options, fmt::format("the model uses {} opset {}; its operators are read as in opset {}, "
                              "the latest that is known",
                              domain.empty() ? "ONNX" : domain, used->second, latest));
  }
}

/// Refuses a name that is no tensor of the main graph.
Status check_names(const SourceGraph& source, const std::vector<std::string>& names) {
  if (names.empty()) return {};
  std::vector<std::string> known = source.inputs;
  for (const SourceNode& node : source.nodes) {
    known.insert(known.end(), node.outputs.begin(), node.outputs.end());
  }
  std::erase(known, "");
  const Names lookup(known.begin(), known.end());
  for (const std::string& name : names) {
    if (!lookup.contains(name) && !source.initializers.contains(name)) {
      return unknown_name("tensor", name, known);
    }
  }
  return {};
}

/// Adds an input whose sizes are all numbers or names, which is what `--dim` and binding work on.
Status add_input(ImporterContext& context, const std::string& name, Type type) {
  if (type.dtype == DataType::undefined) return invalid("input \"{}\" has no type", name);
  for (size_t axis = 0; type.shape && !is_container(type.dtype) && axis < type.shape->size();
       ++axis) {
    Dim& dim = (*type.shape)[axis];
    if (dim.is_number() || dim.symbol_name()) continue;
    dim = Dim::symbol(fmt::format("{}_dim{}", name, axis));
  }
  return context.define(name, context.graph().add_input(name, std::move(type)));
}

Status add_declared_input(ImporterContext& context, const SourceGraph& source,
                          const std::string& name) {
  MI_ASSIGN(Type type, source.declared_type(name).context("input \"{}\"", name));
  return add_input(context, name, std::move(type));
}

/// Imports what lies before `options.inputs`, as far as it can be imported, to learn their types.
Graph import_upstream(const SourceModel& model, const ImportOptions& options) {
  Graph graph;
  ImporterContext context(graph);
  // A failure leaves types unknown, or is met again in the real import.
  for (const std::string& name : model.graph.inputs) {
    static_cast<void>(add_declared_input(context, model.graph, name));
  }
  for (const auto& entry : options.dims) {
    static_cast<void>(fix_input_sizes(graph, {entry}, {}));
  }
  for (const auto& entry : options.shapes) {
    static_cast<void>(fix_input_sizes(graph, {}, {entry}));
  }
  const SourceNodes nodes = nodes_between(model.graph, {}, options.inputs);
  static_cast<void>(GraphImporter(model).import_main_graph(context, nodes, options.inputs, {}));
  return graph;
}

/// Inference is trusted first, then the model's hints.
Status add_cut_input(ImporterContext& context, const SourceGraph& source, const Graph& upstream,
                     const std::string& name, const ImportOptions& options) {
  Type type = upstream.value(upstream.find_value(name)).type;
  if (const Result<Type> hint = source.declared_type(name); hint.ok()) {
    if (type.dtype == DataType::undefined) type = *hint;
    if (!type.shape) type.shape = hint->shape;
  }
  if (type.dtype == DataType::undefined) {
    warn(options, fmt::format("the type of \"{}\" is not known; taking it to be float32", name));
    type.dtype = DataType::float32;
  }
  return add_input(context, name, std::move(type));
}

/// Adds the inputs that were asked for, then the model's own. Gives the former that it lacked.
Result<Names> add_inputs(ImporterContext& context, const SourceModel& model,
                         const ImportOptions& options) {
  const Names own(model.graph.inputs.begin(), model.graph.inputs.end());
  const Graph upstream = options.inputs.empty() ? Graph() : import_upstream(model, options);
  Names asked;
  Names cut;
  for (const std::string& name : options.inputs) {
    if (!asked.insert(name).second) return usage_error("input \"{}\" is named twice", name);
    if (own.contains(name)) {
      MI_TRY(add_declared_input(context, model.graph, name));
    } else {
      MI_TRY(add_cut_input(context, model.graph, upstream, name, options));
      cut.insert(name);
    }
  }
  for (const std::string& name : model.graph.inputs) {
    if (asked.contains(name)) continue;
    const Status added = add_declared_input(context, model.graph, name);
    // One that the cut leaves out may be of any type.
    if (added.code() != ErrorCode::unsupported || asked.empty()) MI_TRY(added);
  }
  return cut;
}

/// After a cut, the model's own inputs stay only if they are read or were asked for.
Status remove_unread_inputs(Graph& graph, size_t asked_count) {
  const std::vector<ValueId> inputs = graph.inputs();
  for (const ValueId id : std::span(inputs).subspan(asked_count)) {
    if (graph.value(id).uses.empty() && !graph.value(id).is_output) MI_TRY(graph.remove_value(id));
  }
  return {};
}

Result<Graph> import_onnx(const std::string& path, const SharedBytes& file,
                          const ImportOptions& options) {
  MI_ASSIGN(const SourceModel model, read_model(path, file));
  const SourceGraph& source = model.graph;
  warn_of_newer_opsets(model, options);
  MI_TRY(check_names(source, options.inputs));
  MI_TRY(check_names(source, options.outputs));
  const std::vector<std::string>& outputs =
      options.outputs.empty() ? source.outputs : options.outputs;
  if (outputs.empty()) return invalid("the model has no outputs");

  Graph graph;
  for (const auto& [key, text] : model.metadata) {
    if (!text.empty()) graph.set_metadata(key, text);
  }
  ImporterContext context(graph);
  MI_ASSIGN(const Names cut, add_inputs(context, model, options));
  MI_TRY(fix_input_sizes(graph, options.dims, options.shapes));
  MI_TRY(separate_input_sizes(graph));

  const bool is_cut = !options.inputs.empty() || !options.outputs.empty();
  const SourceNodes nodes = is_cut ? nodes_between(source, cut, outputs) : all_nodes(source);
  GraphImporter importer(model);
  const Status imported = importer.import_main_graph(context, nodes, outputs, cut);
  // This comes first, because any other error may follow from it.
  if (!options.keep_unsupported) MI_TRY(importer.unsupported_nodes().status());
  MI_TRY(imported);
  if (is_cut) MI_TRY(remove_unread_inputs(graph, options.inputs.size()));
  MI_TRY(mark_defaults(graph, source.defaults));
  return graph;
}

}  // namespace

extern "C" const ImporterModule mi_importer_v1 = {.import_model = import_onnx};

}  // namespace mi::onnx_import
