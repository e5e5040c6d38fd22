#include <algorithm>

#include "bind/concrete_inference.h"
#include "bind/fused_steps.h"
#include "bind/segment.h"
#include "bind/stretch.h"
#include "device/placement.h"
#include "memory/segment_memory.h"
#include "mi/ops/infer.h"
#include "state/cache_step.h"

namespace mi {
namespace {

class Binder {
 public:
  explicit Binder(const Binding& binding)
      : binding_(binding), memory_(binding.program, *segment_) {}

  Result<std::unique_ptr<Segment>> bind_from(size_t first) {
    if (first == 0) {
      for (const ValueId input : program_.graph.inputs()) {
        bound_value(input);  // So that any change of shape comes through the check of the inputs.
      }
    }
    for (position_ = first; position_ < program_.instructions.size() && !has_late_outputs_;
         ++position_) {
      const Instruction& instruction = program_.instructions[position_];
      const Result<bool> bound = bind(instruction);
      if (!bound.ok()) return bound.status().context("{}", describe(*instruction.node));
      if (!*bound) break;
    }
    MI_TRY(place_waiting());

    segment_->first = first;
    segment_->end = position_;
    for (const auto& [index, value] : bound_values_) {
      if (value.guard || program_.last_use[index] < position_) continue;
      if (!program_.constants[index].defined()) segment_->results.push_back({value.tensor, index});
    }
    if (target_.device != nullptr) {
      MI_TRY(place_on_both_sides(binding_, std::move(for_device_), *segment_, memory_));
    }
    memory_.finish(target_);
    for (size_t buffer = 0; buffer < segment_->buffers.size(); ++buffer) {
      for (const ValueId id : segment_->buffers[buffer].values) {
        bound_value(id).buffer = buffer;
      }
    }
    segment_->room_to_stretch = allowance_to_stretch(*segment_);
    return std::move(segment_);
  }

 private:
  /// False if the instruction has to wait for the next segment.
  Result<bool> bind(const Instruction& instruction) {
    const Node& node = *instruction.node;
    for (const ValueId input : node.inputs) {
      if (input) bound_value(input);
    }
    MI_ASSIGN(const std::optional<Inferred> inferred,
              infer_with_numbers(instruction, *segment_, values_));
    if (!inferred) return false;
    const Treatment treatment = treatment_of(instruction, *inferred, switches_);
    if (treatment == Treatment::constant) {
      for (size_t output = 0; output < node.outputs.size(); ++output) {
        if (node.outputs[output])
          add_constant(node.outputs[output], inferred->outputs[output].data);
      }
    } else if (treatment == Treatment::view) {
      MI_TRY(place_waiting());
      add_view(node.outputs[0], inferred->outputs[0].type, bound_value(node.inputs[0]));
    } else if (target_.device != nullptr) {
      add_for_device(add_node(instruction, *inferred));
      return true;
    } else {
      WaitingNode added = add_node(instruction, *inferred);
      if (!needs_own_step(instruction, switches_) && may_fuse(program_, target_, added.bound)) {
        waiting_.push_back(std::move(added));
        return true;
      }
      MI_TRY(place_waiting());
      MI_TRY(place(std::move(added), nullptr));
      return true;
    }
    segment_->worked_out.push_back(&instruction);
    return true;
  }

  /// Needs a value that exists by now. The first look at one from outside the segment adds it.
  BoundValue& bound_value(ValueId id) {
    if (const auto found = bound_values_.find(id.index); found != bound_values_.end())
      return found->second;
    if (const Tensor& constant = program_.constants[id.index]; constant.defined()) {
      BoundValue& value = add_constant(id, constant);
      segment_->constants.push_back({value.tensor, id.index});
      return value;
    }
    const Tensor& given = values_[id.index];
    Type type{given.dtype(), to_dims(given.shape()), program_.graph.value(id).type.member};
    if (is_container(type.dtype) && !type.member && given.defined()) type = Type::of(given);
    BoundValue& value = add_value(id, type);
    if (target_.device != nullptr && (is_cache(id) || !binding_.residence_of(id).is_on_host)) {
      value.memory = memory_.unplaced(id, *value.tensor);
    } else {
      value.memory = is_cache(id) ? memory_.fixed() : memory_.borrowed(id, *value.tensor);
    }
    value.guard = segment_->guards.size();
    segment_->guards.push_back({id.index, given.dtype(), given.shape(), given.shape()});
    return value;
  }

  BoundValue& add_value(ValueId id, const Type& type) {
    const Shape shape = type.is_concrete() ? shape_of(type) : Shape{0};
    Tensor& tensor = segment_->tensors.emplace_back(Tensor::view(type.dtype, shape, nullptr));
    return bound_values_[id.index] = {id, {type}, &tensor};
  }

  BoundValue& add_constant(ValueId id, const Tensor& contents) {
    Tensor& tensor = segment_->tensors.emplace_back(contents);
    return bound_values_[id.index] = {id, Fact::of(contents), &tensor, memory_.fixed(), true};
  }

  void add_view(ValueId id, const Type& type, const BoundValue& source) {
    BoundValue& value = add_value(id, type);
    value.memory = source.memory;
    value.shares = source.tensor;
    value.is_constant = source.is_constant;
    if (source.is_constant) *value.tensor = source.tensor->reshaped(value.tensor->shape());
    memory_.share(source.memory, id, *value.tensor);
  }

  bool is_cache(ValueId id) const { return caches_.contains(id.index); }

  /// An input that the first output may overwrite, or null. Of a fused step, only `fusion` can
  /// tell.
  const BoundValue* reusable_input(const WaitingNode& step, const Fusion* fusion) {
    const Instruction& instruction = *step.bound.instruction;
    const Traits& traits = instruction.op->traits;
    const Tensor& output = *step.bound.outputs[0];
    for (int input = 0; input < std::ssize(step.inputs); ++input) {
      if (!step.inputs[input]) continue;
      const BoundValue& value = bound_value(step.inputs[input]);
      const bool is_allowed = fusion != nullptr
                                  ? std::ranges::count(fusion->overwritable, value.tensor) > 0
                                  : traits.elementwise || traits.overwrites == input;
      const auto shares = [&](ValueId id) { return id && bound_value(id).memory == value.memory; };
      if (is_allowed && value.tensor->dtype() == output.dtype() &&
          value.tensor->size() == output.size() &&
          memory_.is_free_after(value.memory, &instruction - program_.instructions.data()) &&
          (traits.elementwise || std::ranges::count_if(step.inputs, shares) == 1)) {
        return &value;
      }
    }
    return nullptr;
  }

  /// Gives the outputs their tensors, but no memory yet.
  WaitingNode add_node(const Instruction& instruction, const Inferred& inferred) {
    const Node& node = *instruction.node;
    has_late_outputs_ = instruction.op->traits.sizes_outputs;
    BoundNode bound{&instruction};
    for (const ValueId input : node.inputs) {
      bound.inputs.push_back(input ? bound_value(input).tensor : nullptr);
    }
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const Type& type = inferred.outputs[output].type;
      const ValueId id = node.outputs[output];
      bound.outputs.push_back(id ? add_value(id, has_late_outputs_ ? Type{type.dtype} : type).tensor
                                 : nullptr);
    }
    bound.working_types = inferred.working_types;
    return {std::move(bound), node.inputs, flops_of(inferred)};
  }

  /// On which side the node runs is decided once all the segment's nodes are known.
  void add_for_device(WaitingNode node) {
    for (const ValueId id : node.bound.instruction->node->outputs) {
      if (id) bound_value(id).memory = memory_.unplaced(id, *bound_value(id).tensor);
    }
    for_device_.push_back(std::move(node));
  }

  /// Gives the waiting nodes their steps and memory, fusing those that gain by it.
  Status place_waiting() {
    const std::vector<FusibleNode> row = fusible_row(program_, waiting_);
    for (size_t next = 0; next < waiting_.size();) {
      const std::optional<Fusion> fusion = fuse_front(std::span(row).subspan(next));
      if (!fusion) {
        MI_TRY(place(std::move(waiting_[next++]), nullptr));
        continue;
      }
      const std::span<const WaitingNode> members = std::span(waiting_).subspan(next, fusion->count);
      for (const WaitingNode& member : members) {
        segment_->worked_out.push_back(member.bound.instruction);
        bound_value(member.bound.instruction->node->outputs[0]).is_fused = true;
      }
      MI_TRY(place(joined(members), &*fusion));
      next += fusion->count;
    }
    waiting_.clear();
    return {};
  }

  Status place(WaitingNode step, const Fusion* fusion) {
    const Instruction& instruction = *step.bound.instruction;
    const Node& node = *instruction.node;
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const ValueId id = node.outputs[output];
      if (!id) continue;
      BoundValue& value = bound_value(id);
      if (const BoundValue* reused = output == 0 ? reusable_input(step, fusion) : nullptr) {
        value.memory = reused->memory;
        value.shares = reused->tensor;
        memory_.share(value.memory, id, *value.tensor);
      } else {
        value.memory = is_cache(id) ? memory_.fixed() : memory_.fresh(id, *value.tensor);
      }
    }
    MI_TRY(choose_steps(segment_->add_node(std::move(step.bound)), step.flops));
    if (fusion != nullptr) segment_->steps.back().on_backend = fusion->run;
    segment_->steps.back().step.fused = std::move(step.fused);
    for (const ValueId input : step.inputs) {
      if (input) memory_.touch(bound_value(input).memory, SegmentMemory::Access::read);
    }
    for (const ValueId output : node.outputs) {
      if (output) memory_.touch(bound_value(output).memory, SegmentMemory::Access::write);
    }
    return {};
  }

  /// Adds the backend's steps for a node, or else one for the operator's own forward.
  Status choose_steps(const BoundNode& bound, int64_t flops) {
    const Instruction& instruction = *bound.instruction;
    const Backend& backend = *target_.backend;
    std::vector<BackendStep> steps;
    if (instruction.compilation->on_backend && bound.working_types.empty()) {
      MI_ASSIGN(steps, instruction.compilation->on_backend->bind(bound.operands));
    }
    const std::string_view runner = steps.empty() ? backend.kernels().name() : backend.name();
    if (runner != backend.name() && !target_.allow_fallback && computes(instruction)) {
      return unsupported("backend \"{}\" cannot run it, and falling back is off", backend.name());
    }
    if (steps.empty()) steps.push_back({instruction.kind, cache_step(bound, caches_)});
    for (BackendStep& step : steps) {
      const int64_t step_flops = step.kind == StepKind::compute ? flops : 0;
      const Step summary{instruction.id, step.kind, runner, step_flops, operand_bytes(bound)};
      segment_->steps.push_back({summary, &bound, std::move(step.run)});
    }
    return {};
  }

  const Binding& binding_;
  const Program& program_ = binding_.program;
  const Target& target_ = binding_.target;
  std::span<const Tensor> values_ = binding_.values;
  std::span<const Switch> switches_ = binding_.switches;
  const Caches& caches_ = binding_.caches;
  std::unique_ptr<Segment> segment_ = std::make_unique<Segment>();
  SegmentMemory memory_;
  std::unordered_map<uint32_t, BoundValue>& bound_values_ = segment_->bound_values;
  /// The latest nodes, which the next one may yet be fused with.
  std::vector<WaitingNode> waiting_;
  std::vector<WaitingNode> for_device_;
  size_t position_ = 0;
  /// The latest instruction sizes its own outputs, which stay empty until it runs.
  bool has_late_outputs_ = false;
};

}  // namespace

Result<std::unique_ptr<Segment>> bind_segment(const Binding& binding, size_t first) {
  return Binder(binding).bind_from(first);
}

}  // namespace mi
