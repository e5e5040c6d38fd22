#include "mi/ops/batching.h"

#include <algorithm>

#include "mi/core/convert.h"

namespace mi::batching {

int64_t Question::rank(size_t slot) const {
  const std::optional<Dims>& shape = inputs[slot].alone->shape;
  return shape ? std::ssize(*shape) : 0;
}

std::optional<std::vector<double>> Question::numbers(size_t slot) const {
  if (!has(slot)) return std::vector<double>();
  if (inputs[slot].contents == nullptr) return std::nullopt;
  return elements_as<double>(*inputs[slot].contents);
}

std::optional<size_t> Question::place_in(std::span<const double> axes) const {
  if (axes.empty()) return axis;
  const auto place = std::ranges::find_if(
      axes, [&](double listed) { return listed == axis || listed == axis - rank(); });
  return place == axes.end() ? std::nullopt : std::optional<size_t>(place - axes.begin());
}

Answer by_broadcasting(const Question& node) {
  const int64_t axis = node.axis + node.output_rank - node.rank();
  return answer_if(axis >= 0, axis);
}

Answer any_axis(const Question& node) { return answer_if(node.input == 0, node.axis); }

Answer before_last_axis(const Question& node) {
  return answer_if(node.input == 0 && node.axis < node.rank() - 1, node.axis);
}

Answer beside_own_axis(const Question& node) {
  return answer_if(node.input == 0 && node.axis != node.own_axis(), node.axis);
}

Answer table_rows(const Question& node) { return answer_if(node.axis == 0 && node.rank() == 2, 0); }

}  // namespace mi::batching
