#include <cmath>

#include "debugging/node_walk.h"
#include "mi/core/convert.h"
#include "mi/io/difference.h"
#include "mi/io/number_text.h"
#include "mi/ops/infer.h"
#include "mi/runtime/backend.h"

namespace mi {
namespace {

/// Calls `visit(index, value)` for each element of a floating tensor.
template <class Visit>
void for_each_float(const Tensor& tensor, const Visit& visit) {
  constexpr int64_t chunk = 1024;
  double values[chunk];
  for (int64_t done = 0; is_floating(tensor.dtype()) && done < tensor.size(); done += chunk) {
    const int64_t count = std::min(chunk, tensor.size() - done);
    const std::byte* source = tensor.data() + done * size_of(tensor.dtype());
    convert(tensor.dtype(), source, DataType::float64, values, count);
    for (int64_t i = 0; i < count; ++i) {
      visit(done + i, values[i]);
    }
  }
}

/// "NaN at [0,3] (8 of 16 elements are not finite)", or nothing.
Finding describe_non_finite(const Tensor& tensor) {
  if (is_container(tensor.dtype())) {
    for (const Tensor* member : tensor.members()) {
      if (Finding found = describe_non_finite(*member)) return found;
    }
  }
  int64_t count = 0;
  int64_t first = 0;
  for_each_float(tensor, [&](int64_t index, double value) {
    if (!std::isfinite(value) && count++ == 0) first = index;
  });
  if (count == 0) return std::nullopt;
  return fmt::format("{} at {} ({} of {} elements are not finite)", element_text(tensor, first),
                     position_of(first, tensor.shape()), count, tensor.size());
}

/// The name of a constant input of the node that is not finite, or nothing.
Result<Finding> find_bad_weight(const Graph& graph, const NodeWalk& walk, const Node& node) {
  for (const ValueId id : node.inputs) {
    if (!graph.value(id).constant) continue;
    MI_ASSIGN(const Tensor weight, walk.value(id));
    if (describe_non_finite(weight)) return Finding(graph.value(id).name);
  }
  return Finding();
}

std::string describe_with_origins(const Node& node) {
  if (node.absorbed.empty()) return describe(node);
  return fmt::format("{}, which includes {},", describe(node), join(node.absorbed));
}

Result<Finding> check_finite(const Graph& graph, const NodeWalk& walk, const Node& node,
                             const NodeWalk::Outputs& outputs) {
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const Finding found = describe_non_finite(outputs[slot]);
    if (!found) continue;
    MI_ASSIGN(const Finding weight, find_bad_weight(graph, walk, node));
    return fmt::format("{} makes \"{}\" {}{}", describe_with_origins(node),
                       graph.value(node.outputs[slot]).name, *found,
                       weight ? fmt::format("; its weight \"{}\" is not finite", *weight) : "");
  }
  // An activation that is fused into the node can hide what it makes: Relu turns -inf into 0.
  if (!node.attributes.has("activation")) return Finding();
  MI_ASSIGN(const Finding weight, find_bad_weight(graph, walk, node));
  if (!weight) return Finding();
  return fmt::format("{} reads the weight \"{}\", which is not finite", describe_with_origins(node),
                     *weight);
}

/// A sum's rounding error follows the size of its terms, not of its result, so the absolute part
/// follows the largest element.
Tolerance tolerance_for(const Tensor& reference, const Comparison& comparison) {
  constexpr double largest_ordinary_value = 1e30;  // Above it are masks.
  double largest = 0;
  for_each_float(reference, [&](int64_t /*index*/, double value) {
    if (std::abs(value) < largest_ordinary_value) largest = std::max(largest, std::abs(value));
  });
  const bool is_coarse = is_floating(reference.dtype()) && size_of(reference.dtype()) < 4;
  const double precision = is_coarse ? 1e-2 : 1e-4;
  return {.relative = comparison.relative_tolerance.value_or(precision),
          .absolute = comparison.absolute_tolerance.value_or(precision * largest)};
}

}  // namespace

Result<Finding> find_non_finite(const Graph& graph, const std::shared_ptr<const Backend>& backend,
                                const EngineOptions& options, std::span<const Tensor> inputs) {
  for (size_t i = 0; i < inputs.size() && i < graph.inputs().size(); ++i) {
    if (const Finding found = describe_non_finite(inputs[i])) {
      return fmt::format("input \"{}\" is already {}", graph.value(graph.inputs()[i]).name, *found);
    }
  }
  NodeWalk walk(graph, options, inputs);
  MI_ASSIGN(Finding finding,
            walk.walk(backend, [&](const Node& node, const NodeWalk::Outputs& outputs) {
              return check_finite(graph, walk, node, outputs);
            }));
  for (const ValueId id : graph.outputs()) {
    if (finding || !graph.value(id).constant) continue;
    MI_ASSIGN(const Tensor constant, walk.value(id));
    if (const Finding found = describe_non_finite(constant)) {
      finding = fmt::format("output \"{}\" is a constant: {}", graph.value(id).name, *found);
    }
  }
  return finding;
}

Result<Finding> find_disagreement(const Graph& graph, const Comparison& comparison,
                                  const EngineOptions& options, std::span<const Tensor> inputs) {
  NodeWalk walk(graph, options, inputs);
  const auto compare = [&](const Node& node, const NodeWalk::Outputs& wanted) -> Result<Finding> {
    const Operator* op = find_operator(node.op);
    if (op != nullptr && op->traits.impure) return Finding();
    MI_ASSIGN(const NodeWalk::Outputs found, walk.run(node, comparison.backend));
    for (size_t slot = 0; slot < found.size(); ++slot) {
      const Finding difference =
          find_difference(found[slot], wanted[slot], tolerance_for(wanted[slot], comparison));
      if (!difference) continue;
      return fmt::format("{} is the first where {} parts from {}: in \"{}\", {}",
                         describe_with_origins(node), comparison.backend->name(),
                         comparison.reference->name(), graph.value(node.outputs[slot]).name,
                         *difference);
    }
    return Finding();
  };
  return walk.walk(comparison.reference, compare);
}

}  // namespace mi
