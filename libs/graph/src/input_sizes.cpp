#include "mi/graph/input_sizes.h"

#include <set>

#include "mi/core/names.h"
#include "mi/graph/bodies.h"
#include "mi/graph/symbols.h"

namespace mi {
namespace {

using Sizes = std::map<std::string, int64_t>;

std::string implied_size_key(const std::string& name) { return "implied." + name; }

Status check_names(const Graph& graph, const Sizes& dims,
                   const std::map<std::string, Shape>& shapes) {
  std::vector<std::string> inputs;
  std::set<std::string> symbols;
  for (const ValueId id : graph.inputs()) {
    inputs.push_back(graph.value(id).name);
    for (const Dim& dim : graph.value(id).type.shape.value_or(Dims())) {
      if (const auto symbol = dim.symbol_name()) symbols.insert(*symbol);
    }
  }
  for (const auto& [name, size] : dims) {
    if (symbols.contains(name)) continue;
    const auto implied = graph.metadata().find(implied_size_key(name));
    if (implied == graph.metadata().end())
      return unknown_name("symbolic dimension", name, {symbols.begin(), symbols.end()});
    if (implied->second != std::to_string(size))
      return invalid("the model needs \"{}\" to be {}, not {}", name, implied->second, size);
  }
  for (const auto& [name, shape] : shapes) {
    if (!graph.value(graph.find_value(name)).is_input) return unknown_name("input", name, inputs);
  }
  return {};
}

Status substitute(Graph& graph, const Sizes& sizes) {
  return substitute_input_sizes(graph, [&](const Dim& symbol) {
    const auto size = sizes.find(*symbol.symbol_name());
    return size != sizes.end() ? size->second : symbol;
  });
}

/// Adds to `settled` the symbols that the shape replaces.
Status set_shape(Graph& graph, ValueId id, const Shape& shape, Sizes& settled) {
  Type type = graph.value(id).type;
  if (type.shape && !may_equal(*type.shape, to_dims(shape))) {
    return invalid("input \"{}\" is {}, so it cannot have the shape {}", graph.value(id).name, type,
                   shape);
  }
  for (int axis = 0; type.shape && axis < shape.rank(); ++axis) {
    if (const auto symbol = (*type.shape)[axis].symbol_name()) settled[*symbol] = shape[axis];
  }
  type.shape = to_dims(shape);
  return graph.set_fact(id, {std::move(type)});
}

}  // namespace

Status fix_input_sizes(Graph& graph, const Sizes& dims,
                       const std::map<std::string, Shape>& shapes) {
  if (dims.empty() && shapes.empty()) return {};
  MI_TRY(check_names(graph, dims, shapes));
  MI_TRY(substitute(graph, dims));
  Sizes settled;
  for (const auto& [name, shape] : shapes) {
    MI_TRY(set_shape(graph, graph.find_value(name), shape, settled));
  }
  return substitute(graph, settled);
}

Status separate_input_sizes(Graph& graph) {
  std::set<std::string> names;
  uint32_t instances = 0;
  MI_TRY(substitute_input_sizes(graph, [&](const Dim& symbol) {
    const std::string name = *symbol.symbol_name();
    return symbol_instance(name, names.insert(name).second ? 0 : ++instances);
  }));
  for (const NodeId id : graph.nodes()) {
    for (const auto& [attribute, body] : bodies_of(graph.node(id))) {
      Graph copy = body->clone();
      MI_TRY(separate_input_sizes(copy));
      MI_TRY(set_body(graph, id, attribute, std::move(copy)));
    }
  }
  return {};
}

Status substitute_input_sizes(Graph& graph, FunctionRef<Dim(const Dim& symbol)> replacement) {
  for (const ValueId id : graph.inputs()) {
    Type type = graph.value(id).type;
    if (!type.shape) continue;
    for (Dim& dim : *type.shape) {
      dim = substituted(dim, replacement);
    }
    if (const auto numbers = numbers_of(*type.shape)) {
      MI_TRY(Shape::checked(*numbers).context("input \"{}\"", graph.value(id).name));
    }
    MI_TRY(graph.set_fact(id, {std::move(type)}));
  }
  return {};
}

void note_implied_size(Graph& graph, const std::string& name, int64_t size) {
  graph.set_metadata(implied_size_key(name), std::to_string(size));
}

int64_t sample_size(const Dims& shape, size_t axis) {
  if (shape.size() != 4) return 1;
  const size_t height = shape[1] == 3 ? 2 : 1;
  const bool is_image = (shape[1] == 3 || shape[3] == 3) && !shape[height].is_number() &&
                        !shape[height + 1].is_number();
  return is_image && (axis == height || axis == height + 1) ? 224 : 1;
}

}  // namespace mi
