#include "rewriter.h"

#include <algorithm>

#include "mi/core/convert.h"
#include "mi/graph/order.h"
#include "mi/ops/infer.h"

namespace mi::passes {
namespace {

bool is_needed(const Value& value) {
  return !value.uses.empty() || value.is_output || value.is_input || value.preserved;
}

bool may_be_same(const Type& a, const Type& b) {
  return a.dtype == b.dtype && (!a.shape || !b.shape || may_equal(*a.shape, *b.shape));
}

/// Every handle here is live and every edit valid, so none can fail.
void surely(const Status& /*status*/) {}

}  // namespace

Constant derived_constant(const Constant& source, const Shape& shape, Derivation fill) {
  return {DataType::float32, shape, [source, shape, fill = std::move(fill)]() -> Result<Tensor> {
            MI_ASSIGN(const Tensor elements, source.load());
            MI_ASSIGN(Tensor tensor, Tensor::allocate(DataType::float32, shape));
            fill(elements.data<float>(), tensor.mutable_data<float>());
            return tensor;
          }};
}

Rewriter::~Rewriter() {
  for (const ValueId value : added_) {
    remove_if_unused(graph_, value);
  }
}

ValueId Rewriter::constant(Constant contents, ValueId source) {
  const std::string& name = source ? graph_.value(source).name : graph_.node(root_).name;
  const ValueId id = added_.emplace_back(graph_.add_constant(name + "'", std::move(contents)));
  if (source) successors_.emplace_back(id, name);
  return id;
}

ValueId Rewriter::derive(ValueId source, const std::string& recipe, const Shape& shape,
                         Derivation fill) {
  ValueId& result = derived_.by_source_and_recipe[{source, recipe}];
  if (graph_.contains(result)) return result;
  return result = constant(derived_constant(*graph_.value(source).constant, shape, std::move(fill)),
                           source);
}

ValueId Rewriter::add(std::string op, const std::vector<ValueId>& inputs, Attributes attributes) {
  const std::string name = graph_.node(root_).name + "/" + op;
  const ValueId output = added_.emplace_back(graph_.add_value(name));
  const Result<NodeId> node =
      graph_.add_node(name, std::move(op), inputs, {output}, std::move(attributes));
  failed_ = failed_ || !node.ok() || !infer_node(graph_, *node).ok();
  if (!failed_ && !inherited_name_.empty() && !heir_) heir_ = *node;
  return output;
}

bool Rewriter::is_replaceable() const {
  const std::span others = std::span(graph_.node(root_).outputs).subspan(1);
  return !failed_ &&
         std::ranges::none_of(others, [&](ValueId id) { return is_needed(graph_.value(id)); });
}

bool Rewriter::replace(std::string op, const std::vector<ValueId>& inputs, Attributes attributes) {
  const ValueId output = graph_.node(root_).outputs.front();
  const ValueId trial = add(std::move(op), inputs, std::move(attributes));
  if (!is_replaceable() || !may_be_same(graph_.value(trial).type, graph_.value(output).type))
    return false;

  // The output keeps its name, its readers and what is known about it.
  const NodeId node = graph_.value(trial).producer;
  surely(graph_.swap_producers(output, trial));
  retire_root(heir_ ? heir_ : node);
  return true;
}

bool Rewriter::replace_with(ValueId value) {
  const Node& root = graph_.node(root_);
  const ValueId output = root.outputs.front();
  const Value& source = graph_.value(value);
  if (!is_replaceable() || !may_be_same(source.type, graph_.value(output).type)) return false;
  if (!graph_.value(output).is_output) {
    surely(graph_.replace_uses(output, value));
  } else if (source.producer && !source.is_output && !source.preserved) {
    // An output of the graph keeps its name, so it is the source that gives way.
    surely(graph_.swap_producers(output, value));
    surely(graph_.replace_uses(value, output));
  } else {
    return root.op != "Identity" && replace("Identity", {value});
  }
  retire_root(heir_);
  return true;
}

void Rewriter::redirect(size_t output, ValueId value) {
  if (!failed_) surely(graph_.replace_uses(graph_.node(root_).outputs[output], value));
}

void Rewriter::retire_root(NodeId heir) {
  const std::string name = inherited_name_.empty() ? graph_.node(root_).name : inherited_name_;
  std::vector<std::string> merged = remove_if_unused(graph_, graph_.node(root_).outputs.front());
  for (const auto& [constant, source] : successors_) {
    static_cast<void>(graph_.rename(constant, source));  // Fails if others still read the source.
  }
  if (!graph_.contains(heir)) return;
  if (graph_.rename(heir, name).ok()) std::erase(merged, name);
  // Each rewrite copies the list, so a long chain that folds into one node must not keep them all.
  constexpr size_t most_names = 256;
  if (merged.size() > most_names) merged.resize(most_names);
  surely(graph_.set_absorbed(heir, std::move(merged)));
}

Result<NodeId> add_inferred(Graph& graph, const std::string& name, const std::string& op,
                            const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs,
                            const Attributes& attributes) {
  MI_ASSIGN(const NodeId id, graph.add_node(name, op, inputs, outputs, attributes));
  MI_TRY(infer_node(graph, id));
  return id;
}

std::vector<std::string> remove_if_unused(Graph& graph, ValueId id) {
  std::vector<std::string> names;
  std::vector<ValueId> candidates{id};
  while (!candidates.empty()) {
    const ValueId candidate = candidates.back();
    candidates.pop_back();
    if (!graph.contains(candidate) || is_needed(graph.value(candidate))) continue;
    const NodeId producer = graph.value(candidate).producer;
    if (!producer) {
      surely(graph.remove_value(candidate));
      continue;
    }
    const Node& node = graph.node(producer);
    const auto is_read = [&](ValueId output) { return is_needed(graph.value(output)); };
    if (node.preserved || !node.runs_before.empty() || std::ranges::any_of(node.outputs, is_read))
      continue;
    names.push_back(node.name);
    names.insert(names.end(), node.absorbed.begin(), node.absorbed.end());
    candidates.insert(candidates.end(), node.inputs.begin(), node.inputs.end());
    candidates.insert(candidates.end(), node.outputs.begin(), node.outputs.end());
    surely(graph.remove_node(producer));
  }
  return names;
}

Status apply_rules(Graph& graph, std::initializer_list<Rules> rule_sets) {
  std::vector<std::pair<Pattern, const Rule*>> rules;
  for (const Rules set : rule_sets) {
    for (const Rule& rule : set) {
      rules.emplace_back(Pattern::parse(rule.pattern), &rule);
    }
  }
  Rewriter::Derived derived;
  const auto rewrite = [&](NodeId id) {
    return std::ranges::any_of(rules, [&](const auto& entry) {
      return entry.first.match(graph, id, [&](const Match& match) {
        Rewriter rewriter(graph, id, derived);
        return entry.second->apply(rewriter, match);
      });
    });
  };

  // Going in order carries a change down a whole chain in one sweep. Further sweeps are for what
  // new nodes make possible, and a handful is enough.
  constexpr int most_sweeps = 32;
  bool changed = true;
  for (int sweep = 0; changed && sweep < most_sweeps; ++sweep) {
    changed = false;
    MI_ASSIGN(const std::vector<NodeId> order, topological_order(graph));
    for (const NodeId id : order) {
      changed |= graph.contains(id) && rewrite(id);
    }
  }
  return {};
}

std::optional<Ints> integers_of(const Value& value) {
  if (!is_constant(value) || !value.data.defined() || !is_integer(value.type.dtype))
    return std::nullopt;
  return elements_as<int64_t>(value.data);
}

}  // namespace mi::passes
