#include <cstring>

#include "graph_nodes/kinds.h"
#include "mi/ops/infer.h"

namespace mi {
namespace {

Status infer_child(Inference& node) {
  const Graph* child = node.attributes().body("body");
  if (child == nullptr) return invalid("it has no graph");
  if (child->outputs().size() != node.output_count()) {
    return invalid("it has {} outputs, but its graph has {}", node.output_count(),
                   child->outputs().size());
  }
  std::vector<Fact> inputs(node.input_count());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    inputs[slot].type = node.type(slot);
  }
  MI_ASSIGN(const std::vector<Fact> outputs, infer_body(*child, inputs));
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    node.set_type(slot, outputs[slot].type);
  }
  return {};
}

Status run_child(Call& call) {
  // These only borrow, and so need no destructor.
  const std::span<Tensor> inputs = call.scratch<Tensor>(call.input_count());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const Tensor& input = call.input(slot);
    new (&inputs[slot]) Tensor(Tensor::view(input.dtype(), input.shape(), input.data()));
  }
  MI_ASSIGN(const std::span<const Tensor> outputs, call.run_body("body", inputs));
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const Tensor& output = outputs[slot];
    MI_TRY(call.allocate_output(slot, output.dtype(), output.shape()));
    if (!call.has_output(slot) || output.size() == 0) continue;
    std::memcpy(call.output(slot).mutable_data(), output.data(), output.byte_size());
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = node_kinds::child,
    .signature = "(inputs: any...) -> (outputs: any...?)",
    .attributes = "body: graph",
    .infer = infer_child,
    .forward = run_child,
    .traits = {.sizes_outputs = true, .accepts_unknown = true, .impure = true, .internal = true},
});

}  // namespace
}  // namespace mi
