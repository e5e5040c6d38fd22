#include "cache_mask.h"

#include <algorithm>

#include "mi/core/convert.h"

namespace mi::bench {
namespace {

/// How long the first state that grows is to begin with.
std::optional<int64_t> cache_length(const Graph& graph, std::span<const StateLink> links,
                                    std::span<const Tensor> inputs) {
  for (const StateLink link : links) {
    const Growth growth = growth_of(graph, link);
    const Tensor& first = inputs[link.input];
    if (const auto axis = growth.likeliest_axis()) return first.dim(static_cast<int64_t>(*axis));
    if (!growth.open.empty() && first.size() == 0) return 0;
  }
  return std::nullopt;
}

Result<Tensor> ones(DataType dtype, const Shape& shape) {
  MI_TRY(Shape::checked(shape.dims()));
  MI_ASSIGN(Tensor bytes, Tensor::allocate(DataType::uint8, shape));
  std::ranges::fill(bytes.mutable_values<uint8_t>(), 1);
  return convert(bytes, dtype);
}

}  // namespace

Result<std::optional<CacheMask>> CacheMask::find(const Graph& graph,
                                                 std::span<const StateLink> links,
                                                 std::span<const Tensor> inputs, int steps) {
  const auto value_of = [&graph](size_t input) -> const Value& {
    return graph.value(graph.inputs()[input]);
  };
  std::optional<size_t> mask;
  std::optional<size_t> tokens;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_state = std::ranges::count(links, i, &StateLink::input) > 0;
    if (is_state || !value_of(i).type.shape || inputs[i].rank() < 2 ||
        !is_numeric(inputs[i].dtype()))
      continue;
    std::optional<size_t>& role =
        value_of(i).name.find("mask") != std::string::npos ? mask : tokens;
    if (!role) role = i;
  }
  const std::optional<int64_t> past = cache_length(graph, links, inputs);
  if (!mask || !tokens || !past) return std::optional<CacheMask>();
  const Dim& length = value_of(*mask).type.shape->back();
  const Dim& fresh = (*value_of(*tokens).type.shape)[1];
  // A decoder's mask may share the name of its tokens' length, and yet not their length.
  const bool masks_signal =
      is_floating(inputs[*tokens].dtype()) && length.symbol_name() == fresh.symbol_name();
  if (length.is_number() || length == fresh || masks_signal) return std::optional<CacheMask>();

  CacheMask found;
  found.input_ = *mask;
  found.growth_ = inputs[*tokens].dim(1);
  found.first_length_ = *past + found.growth_;
  Shape longest = inputs[*mask].shape();
  longest[-1] = *past + std::min(found.growth_, int64_t{INT32_MAX}) * steps;
  MI_ASSIGN(found.longest_, ones(inputs[*mask].dtype(), longest));
  return found;
}

Tensor CacheMask::at(int step) const {
  Shape shape = longest_.shape();
  shape[-1] = first_length_ + step * growth_;
  return Tensor::view(longest_.dtype(), shape, longest_.data());
}

}  // namespace mi::bench
