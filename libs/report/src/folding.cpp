#include "folding.h"

#include <algorithm>
#include <set>

#include "layer_order.h"

namespace mi::report {
namespace {

/// Nodes, inputs and outputs. So many fit on a page.
constexpr size_t largest_unfolded = 40;
/// Of inputs or outputs that are alike but belong to no repeat, as those of an If around a decoder.
constexpr size_t smallest_family = 8;

/// The inputs or outputs that differ from layer to layer at one slot of one node of a repeat.
std::set<ValueId> ports_of_layers(const Graph& graph, const std::map<NodeId, Copy>& copies,
                                  bool Value::*is_port, std::vector<ValueId> Node::*slots) {
  std::map<std::pair<NodeId, size_t>, std::set<ValueId>> by_slot;
  for (const auto& [id, copy] : copies) {
    const std::vector<ValueId>& values = graph.node(id).*slots;
    for (size_t slot = 0; slot < values.size(); ++slot) {
      if (graph.value(values[slot]).*is_port) by_slot[{copy.original, slot}].insert(values[slot]);
    }
  }
  std::set<ValueId> ports;
  for (const auto& [slot, values] : by_slot) {
    const bool is_in_most_layers = 2 * values.size() > copies.at(slot.first).count;
    if (is_in_most_layers) ports.insert(values.begin(), values.end());
  }
  return ports;
}

/// Those of `ports` that are `of_layers`, or that differ only by a number in their names from one
/// that is, or from many others.
std::vector<ValueId> ports_to_bundle(const Graph& graph, const std::vector<ValueId>& ports,
                                     const std::set<ValueId>& of_layers) {
  const auto family_of = [&](ValueId id) {
    return std::pair(without_numbers(graph.value(id).name), outline_of(graph.value(id).type));
  };
  std::map<std::pair<std::string, std::string>, size_t> votes;
  for (const ValueId id : ports) {
    votes[family_of(id)] += of_layers.contains(id) ? smallest_family : 1;
  }
  std::vector<ValueId> bundled = ports;
  std::erase_if(bundled, [&](ValueId id) { return votes[family_of(id)] < smallest_family; });
  return bundled;
}

/// Tensors of one element type and rank that both enter and leave the layers are the cache.
std::vector<Bundle> bundle_ports(const Graph& graph, const std::map<NodeId, Copy>& copies) {
  const auto form_of = [&](ValueId id) {
    const Type& type = graph.value(id).type;
    return std::pair(type.dtype, type.shape ? type.shape->size() : 0);
  };
  std::map<std::pair<DataType, size_t>, Bundle> by_form;
  for (const ValueId id :
       ports_to_bundle(graph, graph.inputs(),
                       ports_of_layers(graph, copies, &Value::is_input, &Node::inputs))) {
    by_form[form_of(id)].inputs.push_back(id);
  }
  for (const ValueId id :
       ports_to_bundle(graph, graph.outputs(),
                       ports_of_layers(graph, copies, &Value::is_output, &Node::outputs))) {
    by_form[form_of(id)].outputs.push_back(id);
  }
  std::vector<Bundle> bundles;
  bundles.reserve(by_form.size());
  for (auto& [form, bundle] : by_form) {
    bundles.push_back(std::move(bundle));
  }
  return bundles;
}

}  // namespace

Folding fold(const Graph& graph, const std::vector<NodeId>& nodes) {
  if (nodes.size() + graph.inputs().size() + graph.outputs().size() <= largest_unfolded) {
    return {one_group_each(nodes)};
  }
  const auto [order, repeats] = find_repeats(graph, nodes);
  Folding folding;
  const auto show = [&](const std::vector<Group>& groups) {
    folding.groups.insert(folding.groups.end(), groups.begin(), groups.end());
  };
  auto shown_up_to = order.begin();
  for (const Repeat& repeat : repeats) {
    const auto layer = order.begin() + repeat.start;
    show(group_shape_arithmetic(graph, {shown_up_to, layer}));
    const size_t first = folding.groups.size();
    show(group_shape_arithmetic(graph, {layer, layer + repeat.length}));
    folding.frames.push_back({first, folding.groups.size(), repeat.count});
    for (size_t i = 0; i < repeat.length * repeat.count; ++i) {
      folding.copies[layer[i]] = {layer[i % repeat.length], i / repeat.length + 1, repeat.count};
    }
    shown_up_to = order.begin() + repeat.end();
  }
  show(one_group_each(repeats.empty() ? nodes : std::vector(shown_up_to, order.end())));
  folding.bundles = bundle_ports(graph, folding.copies);
  return folding;
}

}  // namespace mi::report
