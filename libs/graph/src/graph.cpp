#include "mi/graph/graph.h"

#include <algorithm>
#include <atomic>

#include "mi/graph/provenance.h"
#include "name_table.h"

namespace mi {
namespace {

uint32_t next_serial() {
  static std::atomic<uint32_t> last = 0;
  return ++last;
}

std::vector<ValueId> sorted(std::vector<ValueId> ids) {
  std::ranges::sort(ids);
  return ids;
}

bool is_repeated(ValueId id, const std::vector<ValueId>& sorted_ids) {
  return std::ranges::equal_range(sorted_ids, id).size() > 1;
}

Status second_source(const Value& value) {
  return invalid("value \"{}\" is defined more than once", value.name);
}

Status self_loop(std::string_view node) {
  return invalid("the graph has a cycle: \"{0}\" -> \"{0}\"", node);
}

/// A small constant that fails to load stays unknown here; loading it later reports why.
Fact fact_of(const Constant& constant) {
  if (constant.shape().element_count() <= max_tracked_elements) {
    if (const Result<Tensor> tensor = constant.load(); tensor.ok()) return Fact::of(*tensor);
  }
  return {{constant.dtype(), to_dims(constant.shape())}};
}

}  // namespace

struct Graph::Storage {
  uint32_t serial = next_serial();
  NameTable<Node> nodes{serial};
  NameTable<Value> values{serial};
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::map<std::string, std::string> metadata;
  /// For each node and input slot, where that use stands in the value's list. It makes unlinking
  /// take constant time however many nodes read a value.
  std::vector<std::vector<size_t>> use_positions;

  Result<Node*> get(NodeId id) {
    if (Node* node = nodes.find(id)) return node;
    return invalid("the node was removed, or belongs to another graph");
  }

  Result<Value*> get(ValueId id) {
    if (Value* value = values.find(id)) return value;
    return invalid("the value was removed, or belongs to another graph");
  }

  /// Sets an input slot that exists. `source` is live or empty.
  void link(ValueId source, Use use) {
    ValueId& input = nodes.find(use.node)->inputs[use.slot];
    if (input) {
      std::vector<Use>& uses = values.find(input)->uses;
      const size_t position = use_positions[use.node.index][use.slot];
      uses[position] = uses.back();
      use_positions[uses.back().node.index][uses.back().slot] = position;
      uses.pop_back();
    }
    input = source;
    if (source) {
      std::vector<Use>& uses = values.find(source)->uses;
      use_positions[use.node.index][use.slot] = uses.size();
      uses.push_back(use);
    }
  }

  template <class Kind>
  Status rename(NameTable<Kind>& table, Handle<Kind> id, const std::string& name) {
    MI_TRY(get(id));
    const Handle<Kind> holder = table.find(name);
    if (name.empty() || (holder && holder != id)) {
      return invalid("the name \"{}\" is empty or taken", name);
    }
    table.rename(id, name);
    return {};
  }

  /// Makes `ids` the graph's inputs or outputs.
  void set_ports(std::vector<ValueId>& ports, bool Value::*is_port, std::vector<ValueId> ids) {
    for (const ValueId id : ports) {
      values.find(id)->*is_port = false;
    }
    ports = std::move(ids);
    for (const ValueId id : ports) {
      values.find(id)->*is_port = true;
    }
  }
};

Graph::Graph() : storage_(std::make_unique<Storage>()) {}
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;
Graph::~Graph() = default;

Graph Graph::clone() const {
  const Storage& from = *storage_;
  Graph copy;
  Storage& to = *copy.storage_;
  to.nodes = from.nodes.copy_for(to.serial);
  to.values = from.values.copy_for(to.serial);
  to.inputs = from.inputs;
  to.outputs = from.outputs;
  to.metadata = from.metadata;
  to.use_positions = from.use_positions;

  const auto adopt = [&](auto& handles) {
    for (auto& handle : handles) {
      handle = copy.counterpart(handle);
    }
  };
  adopt(to.inputs);
  adopt(to.outputs);
  for (const NodeId id : to.nodes.ids()) {
    Node& node = *to.nodes.find(id);
    adopt(node.inputs);
    adopt(node.outputs);
    adopt(node.runs_after);
    adopt(node.runs_before);
  }
  for (const ValueId id : to.values.ids()) {
    Value& value = *to.values.find(id);
    value.producer = copy.counterpart(value.producer);
    for (Use& use : value.uses) {
      use.node = copy.counterpart(use.node);
    }
  }
  return copy;
}

uint32_t Graph::serial() const { return storage_->serial; }

bool Graph::contains(NodeId id) const { return storage_->nodes.find(id) != nullptr; }

bool Graph::contains(ValueId id) const { return storage_->values.find(id) != nullptr; }

const Node& Graph::node(NodeId id) const {
  static const Node blank;
  const Node* found = storage_->nodes.find(id);
  return found != nullptr ? *found : blank;
}

const Value& Graph::value(ValueId id) const {
  static const Value blank;
  const Value* found = storage_->values.find(id);
  return found != nullptr ? *found : blank;
}

NodeId Graph::find_node(std::string_view name) const { return storage_->nodes.find(name); }

ValueId Graph::find_value(std::string_view name) const { return storage_->values.find(name); }

std::vector<NodeId> Graph::nodes() const { return storage_->nodes.ids(); }

std::vector<ValueId> Graph::values() const { return storage_->values.ids(); }

const std::vector<ValueId>& Graph::inputs() const { return storage_->inputs; }

const std::vector<ValueId>& Graph::outputs() const { return storage_->outputs; }

size_t Graph::node_index_limit() const { return storage_->nodes.index_limit(); }

size_t Graph::value_index_limit() const { return storage_->values.index_limit(); }

const std::map<std::string, std::string>& Graph::metadata() const { return storage_->metadata; }

void Graph::set_metadata(const std::string& key, std::string text) {
  storage_->metadata[key] = std::move(text);
}

ValueId Graph::add_value(std::string_view name, Type type) {
  const ValueId id = storage_->values.add(name, "value");
  storage_->values.find(id)->type = std::move(type);
  return id;
}

ValueId Graph::add_input(std::string_view name, Type type) {
  const ValueId id = add_value(name, std::move(type));
  storage_->values.find(id)->is_input = true;
  storage_->inputs.push_back(id);
  return id;
}

ValueId Graph::add_constant(std::string_view name, Constant constant) {
  const ValueId id = add_value(name);
  static_cast<void>(set_constant(id, std::move(constant)));  // A new value has no other source.
  return id;
}

Status Graph::add_output(ValueId id) {
  MI_ASSIGN(Value* const value, storage_->get(id));
  value->is_output = true;
  storage_->outputs.push_back(id);
  return {};
}

Result<NodeId> Graph::add_node(std::string_view name, std::string op,
                               const std::vector<ValueId>& inputs,
                               const std::vector<ValueId>& outputs, Attributes attributes) {
  for (const ValueId input : inputs) {
    if (input) MI_TRY(storage_->get(input));
  }
  const std::vector<ValueId> made = sorted(outputs);
  for (const ValueId output : outputs) {
    if (!output) continue;
    MI_ASSIGN(const Value* const value, storage_->get(output));
    if (has_source(*value) || is_repeated(output, made)) return second_source(*value);
  }
  for (const ValueId input : inputs) {
    if (input && std::ranges::binary_search(made, input))
      return self_loop(name.empty() ? op : name);
  }

  const NodeId id = storage_->nodes.add(name, op);
  Node& node = *storage_->nodes.find(id);
  node.op = std::move(op);
  node.attributes = std::move(attributes);
  node.outputs = outputs;
  node.inputs.resize(inputs.size());
  storage_->use_positions.emplace_back(inputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    storage_->link(inputs[slot], {id, slot});
  }
  for (const ValueId output : outputs) {
    if (output) storage_->values.find(output)->producer = id;
  }
  return id;
}

Status Graph::connect(ValueId source, NodeId consumer, size_t slot) {
  constexpr size_t max_slots = 1 << 24;
  MI_ASSIGN(Node* const node, storage_->get(consumer));
  if (source) MI_TRY(storage_->get(source));
  if (value(source).producer == consumer) return self_loop(node->name);
  if (slot >= max_slots) return invalid("input {} is past the limit of {}", slot, max_slots);
  if (slot >= node->inputs.size()) {
    node->inputs.resize(slot + 1);
    storage_->use_positions[consumer.index].resize(slot + 1);
  }
  if (node->inputs[slot] != source) storage_->link(source, {consumer, slot});
  return {};
}

Status Graph::connect(NodeId first, NodeId second) {
  MI_ASSIGN(Node* const earlier, storage_->get(first));
  MI_ASSIGN(Node* const later, storage_->get(second));
  if (first == second) return self_loop(earlier->name);
  const bool exists = earlier->runs_before.size() < later->runs_after.size()
                          ? std::ranges::count(earlier->runs_before, second) > 0
                          : std::ranges::count(later->runs_after, first) > 0;
  if (exists) return {};
  earlier->runs_before.push_back(second);
  later->runs_after.push_back(first);
  return {};
}

Status Graph::disconnect(NodeId first, NodeId second) {
  MI_ASSIGN(Node* const earlier, storage_->get(first));
  MI_ASSIGN(Node* const later, storage_->get(second));
  std::erase(earlier->runs_before, second);
  std::erase(later->runs_after, first);
  return {};
}

Status Graph::remove_node(NodeId id) {
  MI_ASSIGN(const Node* const node, storage_->get(id));
  for (size_t slot = 0; slot < node->inputs.size(); ++slot) {
    storage_->link({}, {id, slot});
  }
  for (const ValueId output : node->outputs) {
    if (output) storage_->values.find(output)->producer = {};
  }
  for (const NodeId earlier : node->runs_after) {
    std::erase(storage_->nodes.find(earlier)->runs_before, id);
  }
  for (const NodeId later : node->runs_before) {
    std::erase(storage_->nodes.find(later)->runs_after, id);
  }
  storage_->nodes.remove(id);
  return {};
}

Status Graph::remove_value(ValueId id) {
  MI_ASSIGN(const Value* const value, storage_->get(id));
  if (value->producer || !value->uses.empty() || value->is_output) {
    return invalid("value \"{}\" is still in use", value->name);
  }
  if (value->is_input) std::erase(storage_->inputs, id);
  storage_->values.remove(id);
  return {};
}

Status Graph::replace_uses(ValueId old_value, ValueId new_value) {
  MI_ASSIGN(const Value* const from, storage_->get(old_value));
  MI_ASSIGN(const Value* const to, storage_->get(new_value));
  if (from == to) return {};
  const std::vector<Use> uses = from->uses;
  if (std::ranges::count(uses, to->producer, &Use::node) > 0) {
    return self_loop(node(to->producer).name);
  }
  for (const Use use : uses) {
    storage_->link(new_value, use);
  }
  return {};
}

Status Graph::set_constant(ValueId id, Constant constant) {
  MI_ASSIGN(Value* const value, storage_->get(id));
  if (value->producer || value->is_input) return second_source(*value);
  MI_TRY(set_fact(id, fact_of(constant)));
  value->constant = std::move(constant);
  return {};
}

Status Graph::set_inputs(std::vector<ValueId> ids) {
  const std::vector<ValueId> all = sorted(ids);
  for (const ValueId id : ids) {
    MI_ASSIGN(const Value* const value, storage_->get(id));
    if (value->producer || value->constant || is_repeated(id, all)) return second_source(*value);
  }
  storage_->set_ports(storage_->inputs, &Value::is_input, std::move(ids));
  return {};
}

Status Graph::set_outputs(std::vector<ValueId> ids) {
  for (const ValueId id : ids) {
    MI_TRY(storage_->get(id));
  }
  storage_->set_ports(storage_->outputs, &Value::is_output, std::move(ids));
  return {};
}

Status Graph::set_fact(ValueId id, Fact fact) {
  MI_ASSIGN(Fact* const value, storage_->get(id));
  *value = std::move(fact);
  return {};
}

Status Graph::set_attributes(NodeId id, Attributes attributes) {
  MI_ASSIGN(Node* const node, storage_->get(id));
  node->attributes = std::move(attributes);
  return {};
}

Status Graph::set_absorbed(NodeId id, std::vector<std::string> names) {
  MI_ASSIGN(Node* const node, storage_->get(id));
  node->absorbed = std::move(names);
  return {};
}

Status Graph::preserve(NodeId id) {
  MI_ASSIGN(Node* const node, storage_->get(id));
  node->preserved = true;
  return {};
}

Status Graph::preserve(ValueId id) {
  MI_ASSIGN(Value* const value, storage_->get(id));
  value->preserved = true;
  return {};
}

Status Graph::rename(ValueId id, const std::string& name) {
  return storage_->rename(storage_->values, id, name);
}

Status Graph::rename(NodeId id, const std::string& name) {
  return storage_->rename(storage_->nodes, id, name);
}

Status Graph::swap_producers(ValueId a, ValueId b) {
  MI_ASSIGN(Value* const first, storage_->get(a));
  MI_ASSIGN(Value* const second, storage_->get(b));
  MI_ASSIGN(Node* const first_node, storage_->get(first->producer));
  MI_ASSIGN(Node* const second_node, storage_->get(second->producer));
  std::iter_swap(std::ranges::find(first_node->outputs, a),
                 std::ranges::find(second_node->outputs, b));
  std::swap(first->producer, second->producer);
  return {};
}

}  // namespace mi
