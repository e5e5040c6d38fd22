#include "graph_nodes/kinds.h"
#include "mi/graph/host_object.h"
#include "mi/runtime/nodes.h"

namespace mi {
namespace {

std::vector<int64_t> to_list(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// Adds a node with new outputs, or nothing.
Result<NodeId> add_with_outputs(Graph& graph, std::string_view name, std::string op,
                                const std::vector<ValueId>& inputs, size_t output_count,
                                Attributes attributes) {
  std::vector<ValueId> outputs(output_count);
  for (ValueId& output : outputs) {
    output = graph.add_value(name);
  }
  Result<NodeId> node = graph.add_node(name, std::move(op), inputs, outputs, std::move(attributes));
  for (size_t slot = 0; slot < output_count && !node.ok(); ++slot) {
    MI_TRY(graph.remove_value(outputs[slot]));
  }
  return node;
}

Result<NodeId> add_preserved(Graph& graph, std::string_view name, const char* op,
                             const std::vector<ValueId>& inputs, Attributes attributes = {},
                             size_t output_count = 0) {
  MI_ASSIGN(const NodeId id,
            add_with_outputs(graph, name, op, inputs, output_count, std::move(attributes)));
  MI_TRY(graph.preserve(id));
  return id;
}

Result<ValueId> add_preserved_value(Graph& graph, std::string_view name, const char* op,
                                    const std::vector<ValueId>& inputs, Attributes attributes) {
  MI_ASSIGN(const NodeId id, add_preserved(graph, name, op, inputs, std::move(attributes), 1));
  return graph.node(id).output(0);
}

Attributes destination_attributes(const Shape& region, const Strided& to) {
  return {{"region", to_list(region)}, {"offset", to.offset}, {"strides", to_list(to.strides)}};
}

Attributes type_attributes(DataType dtype, const Shape& shape) {
  return {{"dtype", static_cast<int64_t>(dtype)}, {"shape", to_list(shape)}};
}

}  // namespace

Result<ValueId> add_operator(Graph& graph, std::string_view name, std::string op,
                             const std::vector<ValueId>& inputs, Attributes attributes) {
  MI_ASSIGN(const NodeId id,
            add_with_outputs(graph, name, std::move(op), inputs, 1, std::move(attributes)));
  return graph.node(id).output(0);
}

Result<ValueId> add_copy(Graph& graph, std::string_view name, const Shape& region, ValueId source,
                         const Strided& from, ValueId destination, const Strided& to) {
  Attributes attributes = destination_attributes(region, to);
  attributes.set("source_offset", from.offset);
  attributes.set("source_strides", to_list(from.strides));
  // The destination comes first, so that a disabled copy leaves it as it was.
  return add_preserved_value(graph, name, node_kinds::copy, {destination, source},
                             std::move(attributes));
}

Result<NodeId> add_copy_to(Graph& graph, std::string_view name, ValueId source,
                           std::string tensor) {
  return add_preserved(graph, name, node_kinds::copy_to, {source}, {{"tensor", std::move(tensor)}});
}

Result<ValueId> add_copy_from(Graph& graph, std::string_view name, std::string tensor,
                              DataType dtype, const Shape& shape) {
  Attributes attributes = type_attributes(dtype, shape);
  attributes.set("tensor", std::move(tensor));
  return add_preserved_value(graph, name, node_kinds::copy_from, {}, std::move(attributes));
}

Result<ValueId> add_fill(Graph& graph, std::string_view name, ValueId destination,
                         const Tensor& value) {
  return add_preserved_value(graph, name, node_kinds::fill, {destination}, {{"value", value}});
}

Result<ValueId> add_fill(Graph& graph, std::string_view name, ValueId destination,
                         const Tensor& value, const Shape& region, const Strided& to) {
  Attributes attributes = destination_attributes(region, to);
  attributes.set("value", value);
  return add_preserved_value(graph, name, node_kinds::fill, {destination}, std::move(attributes));
}

Result<NodeId> add_host_callback(Graph& graph, std::string_view name,
                                 const std::vector<ValueId>& inputs, HostCallback callback) {
  if (!callback) return invalid("the host callback \"{}\" has no function", name);
  const Attribute function = host_object(std::make_shared<HostCallback>(std::move(callback)));
  return add_preserved(graph, name, node_kinds::callback, inputs, {{"function", function}});
}

Result<NodeId> add_record_event(Graph& graph, std::string_view name, std::string event) {
  return add_preserved(graph, name, node_kinds::record, {}, {{"event", std::move(event)}});
}

Result<NodeId> add_wait_event(Graph& graph, std::string_view name, std::string event) {
  return add_preserved(graph, name, node_kinds::wait, {}, {{"event", std::move(event)}});
}

Result<NodeId> add_empty(Graph& graph, std::string_view name) {
  return add_preserved(graph, name, node_kinds::empty, {});
}

Result<ValueId> add_allocate(Graph& graph, std::string_view name, DataType dtype,
                             const Shape& shape) {
  return add_preserved_value(graph, name, node_kinds::allocate, {}, type_attributes(dtype, shape));
}

Result<NodeId> add_free(Graph& graph, std::string_view name, ValueId buffer) {
  MI_ASSIGN(const NodeId id, add_preserved(graph, name, node_kinds::free, {buffer}));
  for (const Use& use : graph.value(buffer).uses) {
    if (use.node != id) MI_TRY(graph.connect(use.node, id));
  }
  return id;
}

Result<NodeId> add_child_graph(Graph& graph, std::string_view name, Graph child,
                               const std::vector<ValueId>& inputs) {
  const size_t output_count = child.outputs().size();
  const Body body = std::make_shared<const Graph>(std::move(child));
  return add_preserved(graph, name, node_kinds::child, inputs, {{"body", body}}, output_count);
}

}  // namespace mi
