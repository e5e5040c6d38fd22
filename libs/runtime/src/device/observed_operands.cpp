#include "device/observed_operands.h"

#include <algorithm>

#include "mi/core/convert.h"

namespace mi {

ObservedOperands::ObservedOperands(const Segment& segment, const DeviceStep& step)
    : plan_(*segment.device), step_(step) {
  if (step.copied) {
    outputs_ = {plan_.elements[*step.copied].value->tensor};
    inputs_ = {outputs_.front()};
  }
  std::vector<uint32_t> known;
  for (const device::Node& node : step.nodes) {
    for (const device::Operand& input : node.inputs) {
      if (step.nodes.size() > 1 && (!input || std::ranges::count(known, input.elements) > 0))
        continue;
      known.push_back(input.elements);
      inputs_.push_back(show(input, shown_inputs_));
    }
    for (const device::Operand& output : node.outputs) {
      if (output) known.push_back(output.elements);
      if (&node == &step.nodes.back()) outputs_.push_back(show(output, shown_outputs_));
    }
  }
  operands_ = {&segment.steps[step.position].node->instruction->node->attributes, inputs_,
               outputs_};
}

Tensor* ObservedOperands::show(const device::Operand& operand, std::deque<Shown>& list) {
  if (!operand) return nullptr;
  const Tensor* const contents = operand.contents();
  list.push_back({contents ? *contents : Tensor::view(operand.dtype(), operand.shape(), nullptr),
                  operand.elements});
  return &list.back().tensor;
}

Status ObservedOperands::fetch(std::deque<Shown>& list, std::span<const uint32_t> used,
                               device::Queue& queue) const {
  for (auto& [tensor, index] : list) {
    const Elements& elements = plan_.elements[index];
    if (tensor.defined() || elements.cache != nullptr || !std::ranges::binary_search(used, index))
      continue;
    const DataType dtype = tensor.dtype();
    MI_ASSIGN(tensor,
              Tensor::allocate(elements.is_narrow ? DataType::bfloat16 : dtype, tensor.shape()));
    MI_TRY(queue.run(copy_command(elements, tensor.mutable_data(), false)));
    if (!elements.is_narrow) continue;
    MI_ASSIGN(tensor, convert(tensor, dtype));
  }
  return {};
}

Status ObservedOperands::fetch_inputs(device::Queue& queue) {
  return fetch(shown_inputs_, step_.needs.reads, queue);
}

Status ObservedOperands::fetch_outputs(device::Queue& queue) {
  return fetch(shown_outputs_, step_.needs.writes, queue);
}

}  // namespace mi
