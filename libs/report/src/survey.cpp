#include "mi/report/survey.h"

#include <set>
#include <unordered_set>

#include "mi/graph/bodies.h"
#include "mi/graph/order.h"
#include "mi/ops/implied_sizes.h"
#include "mi/ops/infer.h"
#include "weights.h"

namespace mi::report {
namespace {

/// Totals of a hostile file could overflow.
void add_to(int64_t& total, int64_t amount) {
  if (__builtin_add_overflow(total, amount, &total)) total = INT64_MAX;
}

/// Leaves unknown what an unsupported node computes, and what depends on that.
Status infer_supported_nodes(Graph& graph) {
  MI_ASSIGN(const std::vector<NodeId> order, topological_order(graph));
  Status first_fault;
  bool all_supported = true;
  for (const NodeId id : order) {
    const bool known = find_operator(graph.node(id).op) != nullptr;
    const Status status = known ? infer_node(graph, id) : Status();
    if (!known || status.code() == ErrorCode::unsupported) all_supported = false;
    if (all_supported && first_fault.ok()) first_fault = status;
  }
  return first_fault;
}

/// A body's own inputs may say too little for its rules, so its errors are no fault of the model.
Status infer_bodies(Graph& graph) {
  for (const NodeId id : graph.nodes()) {
    for (const auto& [attribute, body] : bodies_of(graph.node(id))) {
      Graph copy = body->clone();
      static_cast<void>(infer_supported_nodes(copy));
      MI_TRY(infer_bodies(copy));
      MI_TRY(set_body(graph, id, attribute, std::move(copy)));
    }
  }
  return {};
}

void take_sample(Survey& survey) {
  Graph sample = survey.graph.clone();
  const std::vector<std::optional<Dims>> shapes = sample_input_shapes(sample);
  std::set<std::pair<std::string, int64_t>> sizes;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Value& input = sample.value(sample.inputs()[i]);
    if (!shapes[i]) continue;
    for (size_t axis = 0; axis < shapes[i]->size(); ++axis) {
      const Dim& dim = (*input.type.shape)[axis];
      if (dim.is_number()) continue;
      sizes.emplace(dim.symbol_name().value_or(fmt::format("{}[{}]", input.name, axis)),
                    (*shapes[i])[axis].number());
    }
    static_cast<void>(sample.set_fact(sample.inputs()[i], {{input.type.dtype, shapes[i]}}));
  }
  for (const auto& [name, size] : sizes) {
    survey.assumptions.push_back(fmt::format("{}={}", name, size));
  }
  if (sizes.empty() || infer_supported_nodes(sample).ok()) survey.sample = std::move(sample);
}

std::optional<int64_t> number_of(const Dim& dim) {
  return dim.is_number() && dim.number() >= 0 ? std::optional(dim.number()) : std::nullopt;
}

std::optional<int64_t> bytes_of(const Graph& graph, const Node& node) {
  Dim total = 0;
  for (const std::vector<ValueId>* side : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *side) {
      if (!id) continue;
      const Type& type = graph.value(id).type;
      if (!type.is_concrete() || !is_numeric(type.dtype)) return std::nullopt;
      total = total + product(*type.shape) * size_of(type.dtype);
    }
  }
  return number_of(total);
}

/// How often a body runs, or which one, is decided by data.
std::optional<int64_t> flops_of(const Graph& graph, NodeId id) {
  const Node& node = graph.node(id);
  if (find_operator(node.op) == nullptr || !bodies_of(node).empty()) return std::nullopt;
  for (const ValueId input : node.inputs) {
    const Type& type = graph.value(input).type;
    if (input && (type.dtype == DataType::undefined || !type.shape)) return std::nullopt;
  }
  const Result<Inferred> inferred = infer(graph, id);
  return inferred.ok() ? number_of(inferred->flops) : std::nullopt;
}

/// Counts each constant once, however often it is shown it.
class WeightCounter {
 public:
  void add(const Graph& graph, const Node& node) {
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const std::optional<Constant>& constant = graph.value(node.inputs[slot]).constant;
      if (!constant || !seen_.insert(constant->identity()).second) continue;
      add_to(bytes_, constant->byte_size());
      if (!holds_parameters(*constant)) continue;
      add_to(parameters_, unpacked_shape(graph, node, slot).element_count());
    }
    for (const auto& [attribute, body] : bodies_of(node)) {
      for (const NodeId id : body->nodes()) {
        add(*body, body->node(id));
      }
    }
  }

  int64_t parameters() const { return parameters_; }
  int64_t bytes() const { return bytes_; }

 private:
  std::unordered_set<const void*> seen_;
  int64_t parameters_ = 0;
  int64_t bytes_ = 0;
};

void count_costs(Survey& survey) {
  const Graph& sized = survey.sample ? *survey.sample : survey.graph;
  survey.costs.resize(survey.graph.node_index_limit());
  WeightCounter all_weights;
  for (const NodeId original : survey.order) {
    const NodeId id = sized.counterpart(original);
    WeightCounter own_weights;
    own_weights.add(sized, sized.node(id));
    all_weights.add(sized, sized.node(id));
    NodeCost& cost = survey.costs[id.index];
    cost = {own_weights.parameters(), flops_of(sized, id), bytes_of(sized, sized.node(id))};
    add_to(survey.flops, cost.flops.value_or(0));
    if (!cost.flops) ++survey.nodes_without_flops;
  }
  survey.parameters = all_weights.parameters();
  survey.weight_bytes = all_weights.bytes();
}

}  // namespace

Result<Survey> survey_graph(Graph graph) {
  MI_TRY(validate(graph));
  MI_TRY(infer_supported_nodes(graph));
  MI_TRY(infer_bodies(graph));
  Survey survey{std::move(graph)};
  MI_ASSIGN(survey.order, topological_order(survey.graph));
  take_sample(survey);
  count_costs(survey);
  return survey;
}

std::string describe_assumptions(const Survey& survey) {
  return survey.assumptions.empty() ? "" : "with " + join(survey.assumptions);
}

}  // namespace mi::report
