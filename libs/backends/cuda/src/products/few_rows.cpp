// A layer of a few rows runs in one launch with the normalisation before it. So do the two layers
// of a gated MLP and the product of their results.

#include <algorithm>

#include "mi/cuda/matrix_vector.h"
#include "products/layers.h"
#include "rows/normalizations.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

bool is_layer_of_few_rows(const Node& node) {
  const std::optional<Product::Format> format = layer_format(node);
  const Operand& y = node.output();
  if (!format || y.size() == 0 || y.size() > VectorProduct::most_rows * y.dim(-1)) return false;
  return format == Product::Format::int8 ? may_keep_float_input(node) : has_float_activations(node);
}

bool reads_after_first(const Node& node, const Operand& operand) {
  return std::ranges::any_of(std::span(node.inputs).subspan(1), [&](const Operand& input) {
    return input && input.elements == operand.elements;
  });
}

bool is_convolution(const Node& node) { return node.attributes().has("kernel_shape"); }

bool normalizes_for(const Node& norm, const Node& next) {
  if (!normalizes_rows_of(norm, norm.input(0)) || !is_layer_of_few_rows(next)) return false;
  const Operand& x = next.input(layer::x);
  return x.elements == norm.output().elements && x.dim(-1) == row_length(norm) && norm.input(1) &&
         !is_convolution(next) && !reads_after_first(next, x);
}

/// Whether the row starts with two like layers of one input, and the product of their results.
bool starts_with_gate(Row row) {
  if (row.size() < 3 || row[2].op->name != "Mul" || row[1].op != row[0].op) return false;
  const Row nodes = row.first(3);
  const Operand& x = row[0].input(layer::x);
  const auto is_factor = [&](const Node& node) {
    const Operand& y = node.output();
    const auto is_result = [&](const Operand& factor) {
      return factor.elements == y.elements && factor.size() == row[2].output().size();
    };
    return is_layer_of_few_rows(node) && !is_convolution(node) && !node.input(layer::residual) &&
           node.input(layer::x).elements == x.elements && !reads_after_first(node, x) &&
           y.shape() == row[0].output().shape() && !is_read_after(y, nodes) &&
           std::ranges::any_of(row[2].inputs, is_result);
  };
  return is_factor(row[0]) && is_factor(row[1]) && !reads_after_first(row[1], row[0].output());
}

size_t match_layer(Row row) { return is_layer_of_few_rows(row.front()) ? 1 : 0; }

size_t match_neighbours(Row row) {
  const size_t norms = row.size() > 1 && normalizes_for(row[0], row[1]) ? 1 : 0;
  const Row layers = row.subspan(norms);
  if (is_layer_of_few_rows(layers.front()) && starts_with_gate(layers)) return norms + 3;
  return 2 * norms;
}

Result<Product> describe_with_weights(Step& step, const Node& node) {
  MI_ASSIGN(Product product, describe_layer(step, node));
  product.b = step.read(node.input(layer::weight));
  return product;
}

bool have_one_layout(const Product& a, const Product& b) {
  return a.b_layout.panel == b.b_layout.panel && a.b_layout.row == b.b_layout.row &&
         a.blocks.bits == b.blocks.bits && a.blocks.size == b.blocks.size &&
         a.blocks.has_bfloat16_scales == b.blocks.has_bfloat16_scales;
}

bool has_constant_parameters(const Node& node) {
  if (node.op->name == "Mul") return true;
  for (size_t slot = 1; slot < node.inputs.size(); ++slot) {
    const bool is_residual = slot == layer::residual;
    if (node.input(slot) && !node.input(slot).is_weight && !is_residual) return false;
  }
  return true;
}

Status lower_few_rows(Step& step) {
  const device::Properties& chip = step.device();
  if (chip.prefers_library) return unsupported("its products are the library's");
  const Row nodes = step.nodes();
  const bool has_norm = !layer_format(nodes.front());
  const Row layers = nodes.subspan(has_norm ? 1 : 0);

  VectorProduct vector;
  MI_ASSIGN(vector.product, describe_with_weights(step, layers[0]));
  vector.product.a = step.read(nodes.front().input(0));
  vector.product.c = step.write(nodes.back().output());
  vector.product.residual = step.read(layers[0].input(layer::residual));
  vector.has_constant_weights = std::ranges::all_of(nodes, has_constant_parameters);
  if (layers.size() > 1) {
    MI_ASSIGN(vector.gate, describe_with_weights(step, layers[1]));
    if (!have_one_layout(vector.product, *vector.gate)) return unsupported("its layers differ");
  }
  if (has_norm) {
    const Node& norm = nodes.front();
    vector.normalization = {
        .scale = step.read<float>(norm.input(1)),
        .bias = step.read<float>(norm.input(2)),
        .y = is_read_after(norm.output(), nodes) ? step.write<float>(norm.output()) : nullptr,
        .epsilon = norm.attributes().real("epsilon"),
        .subtracts_mean = subtracts_mean(norm)};
  }
  const bool has_int8_groups =
      vector.product.format == Product::Format::int8 && vector.product.batch.count > 1;
  if (has_int8_groups || !suits_matrix_vector(vector, chip.shared_bytes))
    return unsupported("it does not suit the matrix-vector kernel");
  launch_matrix_vector(vector, chip.multiprocessors, chip.shared_bytes, StepLauncher(step));
  return {};
}

MI_CUDA_LOWERING({.match = match_neighbours, .lower = lower_few_rows});
MI_CUDA_LOWERING({.match = match_layer, .lower = lower_few_rows});

}  // namespace
}  // namespace mi::cuda
