#include "edit/disabled_step.h"

#include <cstring>

#include "mi/ops/infer.h"

namespace mi {
namespace {

/// For an operator that sizes its own outputs. A size that only its work could tell is 0.
Status allocate_outputs(const Instruction& instruction, Call& call) {
  std::vector<Fact> facts(call.input_count());
  std::vector<const Fact*> inputs(call.input_count());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!call.has_input(slot)) continue;
    facts[slot] = {Type::of(call.input(slot))};
    inputs[slot] = &facts[slot];
  }
  MI_ASSIGN(const Inferred inferred,
            infer(*instruction.op, call.attributes(), inputs, instruction.has_output));
  for (size_t slot = 0; slot < call.output_count(); ++slot) {
    if (!call.has_output(slot)) continue;
    const Type& type = inferred.outputs[slot].type;
    if (!type.shape || type.dtype == DataType::undefined || is_container(type.dtype)) {
      return unsupported("it cannot be disabled: only running it tells what output {} is", slot);
    }
    Shape shape;
    for (const Dim& dim : *type.shape) {
      shape.push_back(dim.is_number() ? dim.number() : 0);
    }
    MI_TRY(call.allocate_output(slot, type.dtype, shape));
  }
  return {};
}

}  // namespace

Status run_disabled(const Instruction& instruction, Call& call) {
  if (instruction.op->traits.sizes_outputs) MI_TRY(allocate_outputs(instruction, call));
  const Tensor& input = call.input(0);
  for (size_t slot = 0; slot < call.output_count(); ++slot) {
    if (!call.has_output(slot) || call.output(slot).size() == 0) continue;
    Tensor& output = call.output(slot);
    if (slot > 0 || input.dtype() != output.dtype() || input.shape() != output.shape()) {
      std::memset(output.mutable_data(), 0, output.byte_size());
    } else if (input.data() != output.data()) {
      MI_TRY(copy_first_input(call));
    }
  }
  return {};
}

}  // namespace mi
