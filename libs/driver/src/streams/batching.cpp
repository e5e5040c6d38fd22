#include "streams/batching.h"

#include <algorithm>

#include "mi/ops/operator.h"

namespace mi {
namespace {

/// Given constants for all their other inputs, these work on each row of a matrix by itself, unless
/// their "axis" is the first. Products with unpacked weights are not among them: these sum a lone
/// row in another order.
constexpr std::string_view row_operators =
    "ArgMax ArrayFeatureExtractor BatchNormalization Binarizer Imputer LayerNormalization Linear "
    "LogSoftmax Normalizer Scaler Softmax SVMClassifier SVMRegressor TreeEnsemble "
    "TreeEnsembleClassifier TreeEnsembleRegressor ZipMap";

bool has_free_first_axis(const Value* value) {
  const std::optional<Dims>& dims = value->type.shape;
  return dims && !dims->empty() && !dims->front().is_number();
}

/// Whether the first axis is free and no other is, so that it can only be the batch.
bool is_batch_of_rows(const Value& value) {
  return has_free_first_axis(&value) &&
         product(std::span(*value.type.shape).subspan(1)).is_number();
}

int64_t rank_of(const Value& value) { return value.type.shape ? std::ssize(*value.type.shape) : 0; }

/// Broadcasting starts from the last axis, so it lays the rows of an input of lower rank along
/// another axis of the output.
bool lines_rows_up(const Graph& graph, const Node& node) {
  return std::ranges::all_of(node.inputs, [&](ValueId id) {
    const Value& input = graph.value(id);
    return !id || input.constant || rank_of(input) == rank_of(graph.value(node.output(0)));
  });
}

bool keeps_rows_apart(const Graph& graph, const Node& node) {
  const auto is_rows = [&](ValueId id) { return !id || is_batch_of_rows(graph.value(id)); };
  const auto is_fixed = [&](ValueId id) { return !id || graph.value(id).constant.has_value(); };
  const Operator* op = find_operator(node.op);
  if (op == nullptr || op->traits.impure || !std::ranges::all_of(node.outputs, is_rows))
    return false;
  if (op->traits.view) return true;
  if (op->traits.elementwise) return lines_rows_up(graph, node);

  const int64_t rank = rank_of(graph.value(node.input(0)));
  const int64_t axis = node.attributes.integer("axis");
  const bool crosses_rows = node.attributes.has("axis") && (axis == 0 || axis == -rank);
  if (rank < 2 || crosses_rows || node.attributes.flag("training_mode")) return false;
  if (node.op == "Concat") return true;
  // Records of several rows add up to a product large enough for a method that rounds differently.
  if (node.op == "Linear" && (node.attributes.text("layout") == "plain" || rank > 2)) return false;
  return std::ranges::count(split(row_operators, ' '), node.op) > 0 &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_fixed);
}

}  // namespace

std::optional<std::string> obstacle_to_batches(const Graph& graph, const Slots& slots) {
  for (const Value* input : slots) {
    if (has_free_first_axis(input) && !is_container(input->type.dtype)) continue;
    return fmt::format("input \"{}\" is {}", input->name, input->type);
  }
  for (const Value* output : slots_of(graph, graph.outputs())) {
    if (!output->type.shape || has_free_first_axis(output)) continue;
    return fmt::format("output \"{}\" is {}", output->name, output->type);
  }
  return std::nullopt;
}

bool treats_rows_separately(const Graph& graph) {
  return std::ranges::all_of(graph.inputs(),
                             [&](ValueId id) { return is_batch_of_rows(graph.value(id)); }) &&
         std::ranges::all_of(graph.nodes(),
                             [&](NodeId id) { return keeps_rows_apart(graph, graph.node(id)); });
}

}  // namespace mi
