#include <algorithm>

#include "mi/core/convert.h"
#include "mi/graph/bodies.h"
#include "mi/ops/operator.h"
#include "mi/ops/run_state.h"

namespace mi {
namespace {

bool is_idle_dropout(const Graph& graph, const Node& node) {
  const Tensor& training = graph.value(node.input(2)).data;
  return node.op == "Dropout" &&
         (!node.input(2) || (training.size() == 1 && element_as<int64_t>(training) == 0));
}

bool draws(const Graph& graph, const Node& node) {
  const Operator* op = find_operator(node.op);
  if (op != nullptr && op->traits.impure && op->attributes.find("seed:") != std::string_view::npos)
    return !is_idle_dropout(graph, node);
  return std::ranges::any_of(
      bodies_of(node), [](const NamedBody& each) { return draws_random_numbers(*each.body); });
}

}  // namespace

bool draws_random_numbers(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [&](NodeId id) { return draws(graph, graph.node(id)); });
}

}  // namespace mi
