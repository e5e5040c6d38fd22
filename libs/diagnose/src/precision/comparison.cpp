#include "precision/comparison.h"

#include <algorithm>
#include <cmath>

#include "mi/core/convert.h"
#include "mi/core/table.h"
#include "mi/ops/execute.h"
#include "mi/passes/precision.h"

namespace mi {

void PrecisionComparison::Sums::add(std::span<const float> expected, std::span<const float> found) {
  if (expected.size() != found.size()) {
    difference_squares = largest = INFINITY;
    return;
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!std::isfinite(expected[i])) continue;  // A mask, most likely.
    const double difference = std::isfinite(found[i]) ? 0.0 + found[i] - expected[i] : INFINITY;
    expected_squares += static_cast<double>(expected[i]) * expected[i];
    found_squares += static_cast<double>(found[i]) * found[i];
    difference_squares += difference * difference;
    largest = std::max(largest, std::abs(difference));
  }
}

Deviation PrecisionComparison::Sums::deviation(const std::string& name,
                                               const std::string& op) const {
  if (difference_squares == 0) return {name, op};
  const double dot_product = (expected_squares + found_squares - difference_squares) / 2;
  const double cosine = dot_product / std::sqrt(expected_squares * found_squares);
  return {name, op, std::sqrt(difference_squares / expected_squares),
          std::isfinite(cosine) ? cosine : 0, largest};
}

Status PrecisionComparison::add(std::span<const Tensor> inputs) {
  MI_ASSIGN(const std::span<const Tensor> expected, exact_.run(inputs, this));
  MI_ASSIGN(const std::span<const Tensor> found, reduced_.run(inputs));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!is_numeric(expected[i].dtype())) continue;
    outputs_[i].add(elements_as<float>(expected[i]), elements_as<float>(found[i]));
  }
  ++samples_;
  return {};
}

Result<PrecisionComparison::Layer*> PrecisionComparison::layer_for(const Step& step) {
  if (layers_.contains(step.node)) return &layers_[step.node];
  const Graph& graph = exact_.engine().graph();
  const Node& original = graph.node(step.node);
  const Node& node = layered_.node(layered_.find_node(original.name));
  if (!is_reducible_layer(graph, original) || node.op == original.op) return nullptr;
  Layer layer{&node, std::vector<Tensor>(node.inputs.size())};
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const std::optional<Constant>& constant = layered_.value(node.inputs[slot]).constant;
    if (!constant) continue;
    MI_ASSIGN(layer.constants[slot], constant->load());
  }
  return &(layers_[step.node] = std::move(layer));
}

// The reduced layer goes first, since the step may overwrite its residual.
Status PrecisionComparison::before(const Step& step, Call& call) {
  MI_ASSIGN(const Layer* const layer, layer_for(step));
  if (layer == nullptr) return {};
  std::vector<const Tensor*> inputs;
  for (size_t slot = 0; slot < layer->constants.size(); ++slot) {
    const Tensor& input =
        layer->constants[slot].defined() ? layer->constants[slot] : call.input(slot);
    inputs.push_back(layer->node->inputs[slot] ? &input : nullptr);
  }
  MI_ASSIGN(layer_output_, Tensor::allocate(DataType::float32, call.output(0).shape()));
  Tensor* const outputs[] = {&layer_output_};
  const Operands operands{&layer->node->attributes, inputs, outputs};
  Call reduced(operands, call.kernels(), call.resources(), call.host());
  return execute(*find_operator(layer->node->op), {}, reduced);
}

Status PrecisionComparison::after(const Step& step, Call& call) {
  if (layers_.contains(step.node)) {
    layers_[step.node].sums.add(call.output(0).values<float>(), layer_output_.values<float>());
  }
  return {};
}

PrecisionReport PrecisionComparison::report() const {
  PrecisionReport report{samples_};
  for (const auto& [position, sums] : outputs_) {
    report.outputs.push_back(sums.deviation(layered_.value(layered_.outputs()[position]).name, ""));
  }
  for (const auto& [id, layer] : layers_) {
    report.layers.push_back(layer.sums.deviation(layer.node->name, layer.node->op));
  }
  std::ranges::sort(report.layers, std::greater(), &Deviation::relative);
  return report;
}

std::string format_report(const PrecisionReport& report, size_t most_layers) {
  const auto table_of = [](std::span<const Deviation> rows, const std::string& heading) {
    Table table;
    for (const Deviation& row : rows) {
      table.add(heading, row.name, Table::Align::left);
      if (!row.op.empty()) table.add("operator", row.op, Table::Align::left);
      table.add("error", fmt::format("{:.3f}%", 100 * row.relative));
      table.add("cosine", fmt::format("{:.6f}", row.cosine));
      table.add("largest difference", fmt::format("{:.3g}", row.largest));
      table.next_row();
    }
    return rows.empty() ? "" : "\n" + table.as_text();
  };
  const auto worst = std::span(report.layers).first(std::min(most_layers, report.layers.size()));
  return fmt::format("Against float32, on {} sample{}:\n{}{}", report.samples,
                     report.samples == 1 ? "" : "s", table_of(report.outputs, "output"),
                     table_of(worst, "layer"));
}

}  // namespace mi
