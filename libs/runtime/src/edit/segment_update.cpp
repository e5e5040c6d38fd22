#include "edit/segment_update.h"

#include <algorithm>

#include "mi/ops/infer.h"

namespace mi {
namespace {

/// Runs the shape rule again on what the node is bound to. Gives the FLOPs if all else is the same.
std::optional<int64_t> infer_again(const BoundNode& bound, const Program& program) {
  const Instruction& instruction = *bound.instruction;
  const Node& node = *instruction.node;
  if (!instruction.bodies.empty() && instruction.op->traits.sizes_outputs) return 0;

  std::vector<Fact> facts(node.inputs.size());
  std::vector<const Fact*> inputs(node.inputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const Tensor* input = bound.inputs[slot];
    if (input == nullptr) continue;
    if (is_container(input->dtype())) return std::nullopt;
    facts[slot] = {{input->dtype(), to_dims(input->shape())},
                   program.constants[node.inputs[slot].index]};
    inputs[slot] = &facts[slot];
  }
  const Result<Inferred> inferred =
      infer(*instruction.op, node.attributes, inputs, instruction.has_output);
  if (!inferred.ok() || !inferred->wanted.empty() || inferred->working_types != bound.working_types)
    return std::nullopt;
  for (size_t slot = 0; slot < bound.outputs.size() && !instruction.op->traits.sizes_outputs;
       ++slot) {
    const Tensor* output = bound.outputs[slot];
    if (output != nullptr && inferred->outputs[slot].type.shape != to_dims(output->shape()))
      return std::nullopt;
  }
  return inferred->flops.is_number() ? inferred->flops.number() : 0;
}

/// `steps` are those of `bound`, whose attributes or weights have changed.
bool update_steps(const BoundNode& bound, std::span<BoundStep> steps, const Program& program) {
  const std::optional<int64_t> flops = infer_again(bound, program);
  if (!flops) return false;
  for (BoundStep& step : steps) {
    if (step.step.kind == StepKind::compute) step.step.flops = *flops;
  }
  // The operator's own forward stays right, whatever the backend could do now.
  if (!steps.front().on_backend) return true;

  const CompiledNode* compiled = bound.instruction->compilation->on_backend.get();
  if (compiled == nullptr) return false;
  Result<std::vector<BackendStep>> rebound = compiled->bind(bound.operands);
  if (!rebound.ok() || rebound->size() != steps.size()) return false;
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i].on_backend = std::move((*rebound)[i].run);
  }
  return true;
}

/// Points at the edited instruction, and says whether that has other attributes or weights.
bool follow(const Instruction*& instruction, const Program& edited) {
  const Instruction* former =
      std::exchange(instruction, edited.instruction_of[instruction->id.index]);
  return former->compilation != instruction->compilation;
}

}  // namespace

bool has_same_instructions(const Program& program, const Program& edited) {
  const auto same_node = [](const Instruction& a, const Instruction& b) {
    return a.id == b.id && a.node->preserved == b.node->preserved;
  };
  return std::ranges::equal(program.instructions, edited.instructions, same_node) &&
         std::ranges::equal(program.constants, edited.constants, {}, &Tensor::defined,
                            &Tensor::defined);
}

bool update_segment(Segment& segment, const Program& edited) {
  for (const Instruction*& instruction : segment.worked_out) {
    if (follow(instruction, edited)) return false;
  }
  for (const auto [tensor, value] : segment.constants) {
    *tensor = edited.constants[value];
  }
  auto first = segment.steps.begin();
  for (BoundNode& bound : segment.nodes) {
    const auto end = std::find_if(first, segment.steps.end(),
                                  [&](const BoundStep& step) { return step.node != &bound; });
    const bool is_changed = follow(bound.instruction, edited);
    bound.operands.attributes = &bound.instruction->node->attributes;
    bound.operands.prepared = bound.instruction->compilation->prepared.get();
    if (is_changed && !update_steps(bound, {first, end}, edited)) return false;
    first = end;
  }
  return true;
}

}  // namespace mi
