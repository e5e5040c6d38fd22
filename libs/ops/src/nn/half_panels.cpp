#include "mi/ops/half_panels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "mi/core/convert.h"

namespace mi {
namespace {

/// A smaller weight stays in cache, where halves gain nothing.
constexpr int64_t least_halved_elements = 1 << 16;
/// Fewer columns may take a method for deep products, which read only floats.
constexpr int64_t least_halved_panels = 9;
/// Trying a weight means computing it. The weights of a model tend to be alike, so the search ends
/// when the failures are so far ahead of the successes.
constexpr int most_spare_failures = 4;

/// Whether it is a constant in the layout panels16, whose readers all take halves.
bool is_packed_weight(const Graph& graph, const Value& value) {
  const auto takes_halves = [&](const Use& use) {
    const Node& node = graph.node(use.node);
    if (node.op == "GatherPanels") return use.slot == 0;
    return node.op == "Linear" && use.slot == 1 && node.attributes.text("layout") == "panels16";
  };
  return value.constant && value.constant->shape().rank() == 3 && !value.is_output &&
         !value.uses.empty() && std::ranges::all_of(value.uses, takes_halves);
}

bool holds_exactly(DataType half, std::span<const float> floats) {
  std::array<uint16_t, 1024> halves{};
  std::array<float, halves.size()> again{};
  for (size_t first = 0; first < floats.size(); first += halves.size()) {
    const auto part = floats.subspan(first, std::min(halves.size(), floats.size() - first));
    convert(DataType::float32, part.data(), half, halves.data(), std::ssize(part));
    convert(half, halves.data(), DataType::float32, again.data(), std::ssize(part));
    if (std::memcmp(part.data(), again.data(), part.size_bytes()) != 0) return false;
  }
  return true;
}

Result<std::optional<DataType>> exact_half_type(const Constant& weight) {
  MI_ASSIGN(const Tensor floats, weight.load());
  for (const DataType half : {DataType::bfloat16, DataType::float16}) {
    if (holds_exactly(half, floats.values<float>())) return std::optional(half);
  }
  return std::optional<DataType>();
}

Constant converted_constant(const Constant& source, DataType to) {
  return {to, source.shape(), [source, to]() -> Result<Tensor> {
            MI_ASSIGN(const Tensor contents, source.load());
            return convert(contents, to);
          }};
}

}  // namespace

Status store_exact_halves(Graph& graph) {
  int spare_failures = most_spare_failures;
  for (const ValueId id : graph.values()) {
    const Value& value = graph.value(id);
    if (value.type.dtype != DataType::float32 || value.preserved || !is_packed_weight(graph, value))
      continue;
    const Shape& shape = value.constant->shape();
    if (shape.element_count() < least_halved_elements || shape[0] < least_halved_panels) continue;
    MI_ASSIGN(const std::optional<DataType> half,
              exact_half_type(*value.constant).context("weight \"{}\"", value.name));
    if (half) MI_TRY(graph.set_constant(id, converted_constant(*value.constant, *half)));
    spare_failures += half ? 1 : -1;
    if (spare_failures == 0) break;
  }
  return {};
}

Status restore_float_panels(Graph& graph) {
  for (const ValueId id : graph.values()) {
    const Value& value = graph.value(id);
    const DataType dtype = value.type.dtype;
    if ((dtype == DataType::float16 || dtype == DataType::bfloat16) &&
        is_packed_weight(graph, value))
      MI_TRY(graph.set_constant(id, converted_constant(*value.constant, DataType::float32)));
  }
  return {};
}

}  // namespace mi
