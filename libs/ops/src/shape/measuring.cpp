// Shape and Size, where symbolic contents begin.
#include <algorithm>

#include "mi/ops/operator.h"

namespace mi {
namespace {

/// The first axis that Shape reports, and the one after the last.
std::pair<int64_t, int64_t> reported_axes(const Attributes& attributes, int64_t rank) {
  const auto clamped = [&](std::string_view name) {
    return std::clamp<int64_t>(positive_axis(attributes.integer(name), rank), 0, rank);
  };
  const int64_t start = clamped("start");
  return {start, std::max(start, attributes.has("end") ? clamped("end") : rank)};
}

Status infer_shape(Inference& node) {
  if (!node.type(0).shape) {
    node.set_shape(0, {Dim::unknown()});
    return {};
  }
  const auto [start, end] = reported_axes(node.attributes(), node.rank(0));
  node.set_shape(0, {end - start});
  node.set_symbols(0, Dims(node.shape(0).begin() + start, node.shape(0).begin() + end));
  return {};
}

Status forward_shape(Call& call) {
  const Shape& shape = call.input(0).shape();
  const auto [start, end] = reported_axes(call.attributes(), shape.rank());
  std::copy(shape.begin() + start, shape.begin() + end, call.output(0).mutable_data<int64_t>());
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Shape",
    .signature = "(x: tensor) -> (shape: int64)",
    .attributes = "start: int = 0; end: int?",
    .infer = infer_shape,
    .forward = forward_shape,
    .traits = {.accepts_unknown = true, .measures = true},
});

Status infer_size(Inference& node) {
  node.set_shape(0, {});
  if (node.type(0).shape) node.set_symbols(0, {product(node.shape(0))});
  return {};
}

Status forward_size(Call& call) {
  *call.output(0).mutable_data<int64_t>() = call.input(0).size();
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Size",
    .signature = "(x: tensor) -> (size: int64)",
    .infer = infer_size,
    .forward = forward_size,
    .traits = {.accepts_unknown = true, .measures = true},
});

}  // namespace
}  // namespace mi
