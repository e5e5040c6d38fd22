// Loop's body takes the number of the iteration, the condition and the carried values, and gives
// the next condition, the next carried values and a slice of each stacked output.

#include <limits>

#include "control/iterations.h"

namespace mi {
namespace {

/// The shape of the iteration's number or of the condition: some exporters declare [1].
Shape control_shape(const Graph& body, size_t slot) {
  const std::optional<Dims>& declared = body.value(body.inputs()[slot]).type.shape;
  return declared && declared->size() == 1 ? Shape{1} : Shape();
}

Status infer_loop(Inference& node) {
  // A loop that carries nothing may leave out its trailing inputs.
  const size_t controls = std::min<size_t>(node.input_count(), 2);
  MI_ASSIGN(const size_t own, count_own_inputs(node, controls));
  const size_t carried = own - controls;
  if (carried > node.output_count()) {
    return invalid("it carries {} values, but has {} outputs", carried, node.output_count());
  }
  std::vector<Fact> inputs = facts_from(node, 2);
  MI_TRY(check_body(node, "body", inputs.size() + 2, node.output_count() + 1));
  const Graph& body = *node.attributes().body("body");
  inputs.insert(inputs.begin(), {Fact{{DataType::int64, to_dims(control_shape(body, 0))}},
                                 Fact{{DataType::boolean, to_dims(control_shape(body, 1))}}});
  MI_ASSIGN(const LoopTypes types, infer_iterations(body, std::move(inputs), {2, 1, carried}));

  const Dim iterations = Dim::unknown();
  for (size_t slot = 0; slot < node.output_count(); ++slot) {
    MI_ASSIGN(Type type, slot < carried ? types.carried[slot]
                                        : stacked_type(types.slices[slot - carried], iterations));
    node.set_type(slot, std::move(type));
  }
  return {};
}

Result<int64_t> trip_count(const Call& call) {
  if (!call.has_input(0)) return std::numeric_limits<int64_t>::max();
  if (call.input(0).size() == 1) return *call.input(0).data<int64_t>();
  return invalid("the trip count must be one number, but has shape {}", call.input(0).shape());
}

Status run_loop(Call& call) {
  const Graph& body = *call.attributes().body("body");
  const size_t carried = std::max<size_t>(own_input_count(call), 2) - 2;
  MI_ASSIGN(const int64_t trips, trip_count(call));
  MI_ASSIGN(bool condition, call.has_input(1) ? truth_of(call.input(1)) : true);
  // With a trip count and no condition it is a "for" loop, which ignores what the body says.
  const bool is_counted = call.has_input(0) && !call.has_input(1);

  int64_t number = 0;
  std::vector<Tensor> inputs = tensors_from(call, 2);
  inputs.insert(inputs.begin(),
                {Tensor::view(DataType::int64, control_shape(body, 0), &number),
                 Tensor::view(DataType::boolean, control_shape(body, 1), &condition)});
  Iterations iterations(call, std::move(inputs), {2, 1, carried});
  for (; number < trips && (condition || is_counted); ++number) {
    MI_ASSIGN(const std::span<const Tensor> outputs, iterations.next());
    MI_ASSIGN(condition, truth_of(outputs.front()));
  }
  MI_TRY(iterations.emit_carried());
  for (size_t slot = carried; slot < call.output_count(); ++slot) {
    MI_TRY(iterations.emit_stack(slot - carried));
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Loop",
    .signature = "(trip_count: int64?, condition: bool?, values: any...) -> (outputs: any...?)",
    .attributes = "body: graph; captures: int = 0",
    .infer = infer_loop,
    .forward = run_loop,
    .traits = {.sizes_outputs = true,
               .accepts_unknown = true,
               .batch = {.bodies = batching::Bodies::loop}},
});

}  // namespace
}  // namespace mi
