#include "bind/stretch.h"

#include <algorithm>
#include <set>

#include "bind/concrete_inference.h"
#include "mi/core/arithmetic.h"
#include "mi/core/memory.h"

namespace mi {
namespace {

/// How far back a like node is looked for.
constexpr size_t most_rules_per_layer = 16;

class Stretcher {
 public:
  Stretcher(Segment& segment, const Program& program, std::span<const Tensor> values,
            std::span<const Switch> switches)
      : segment_(segment),
        program_(program),
        values_(values),
        switches_(switches),
        may_shrink_(can_rewind(segment, values)) {}

  bool run() {
    for (Segment::Guard& guard : segment_.guards) {
      if (!guard.admits(values_[guard.value]) && !follow_guard(guard)) return false;
    }
    while (!pending_.empty()) {
      if (!follow(*pending_.extract(pending_.begin()).value())) return false;
    }
    return !segment_.device || segment_.device->refit(segment_).ok();
  }

 private:
  bool follow_guard(Segment::Guard& guard) {
    const Tensor& given = values_[guard.value];
    if (given.dtype() != guard.dtype || !is_numeric(given.dtype())) return false;
    BoundValue& value = segment_.bound_values.at(guard.value);
    if (guard.contents.defined()) {
      const Result<Tensor> contents = given.clone();
      if (!contents.ok()) return false;
      value.fact.data = guard.contents = *contents;
    }
    guard.shape = given.shape();
    queue_readers(value);
    return grow(value, given.shape()) && make_room_for(value);
  }

  /// Whether their shape rules see the same.
  bool are_alike(const Instruction& a, const Instruction& b) const {
    const auto looks_same = [&](ValueId first, ValueId second) {
      if (first == second || !first || !second) return first == second;
      const BoundValue& x = segment_.bound_values.at(first.index);
      const BoundValue& y = segment_.bound_values.at(second.index);
      return !x.fact.data.defined() && !y.fact.data.defined() && is_numeric(x.tensor->dtype()) &&
             x.tensor->dtype() == y.tensor->dtype() && x.tensor->shape() == y.tensor->shape();
    };
    return a.op == b.op && a.bodies.empty() &&
           std::ranges::equal(std::span<const bool>(a.has_output),
                              std::span<const bool>(b.has_output)) &&
           std::ranges::equal(a.node->inputs, b.node->inputs, looks_same) &&
           have_same_attributes(*a.node, *b.node);
  }

  /// Null if the rule refuses, or waits for contents. A decoder's layers share one call of it.
  const Inferred* infer_once(const Instruction& instruction) {
    const size_t recent = std::min(inferred_.size(), most_rules_per_layer);
    for (const auto& [earlier, result] : std::span(inferred_).last(recent)) {
      if (are_alike(instruction, *earlier)) return &result;
    }
    auto result = infer_with_numbers(instruction, segment_, values_);
    if (!result.ok() || !*result) return nullptr;
    return &inferred_.emplace_back(&instruction, **std::move(result)).second;
  }

  bool follow(const Instruction& instruction) {
    const Inferred* const inferred = infer_once(instruction);
    if (inferred == nullptr) return false;
    const Treatment treatment = treatment_of(instruction, *inferred, switches_);
    const auto bound =
        std::ranges::lower_bound(segment_.nodes, &instruction, {}, &BoundNode::instruction);
    const bool has_step = bound != segment_.nodes.end() && bound->instruction == &instruction;
    if (has_step != (treatment == Treatment::step)) return false;
    // A backend's steps are made for their shapes, as fused ones are.
    if (has_step && instruction.compilation->on_backend) return false;

    const Node& node = *instruction.node;
    const bool has_late_outputs = has_step && instruction.op->traits.sizes_outputs;
    for (size_t output = 0; output < node.outputs.size() && !has_late_outputs; ++output) {
      if (!node.outputs[output]) continue;
      BoundValue& value = segment_.bound_values.at(node.outputs[output].index);
      const Fact& fact = inferred->outputs[output];
      if (value.is_fused || !is_numeric(fact.type.dtype)) return false;
      const bool fits = treatment == Treatment::constant ? follow_constant(value, fact.data)
                        : treatment == Treatment::view   ? follow_view(value, node, fact.type)
                                                         : follow_result(value, fact.type);
      if (!fits) return false;
    }
    if (has_step) follow_step(bound - segment_.nodes.begin(), flops_of(*inferred));
    return true;
  }

  void follow_step(size_t node, int64_t flops) {
    if (segment_.device) {
      segment_.device->change_node(node, flops);
      if (segment_.device->step_of[node]) return;
    }
    const BoundNode& bound = segment_.nodes[node];
    // Each node before it has at least one step, unless a device has fused some.
    auto step = segment_.steps.begin() + (segment_.device ? 0 : node);
    while (step->node != &bound || step->step.is_on_device) {
      ++step;
    }
    step->step.flops = step->step.kind == StepKind::compute ? flops : 0;
    step->step.bytes = operand_bytes(bound);
  }

  bool follow_constant(BoundValue& value, const Tensor& contents) {
    if (!value.is_constant || value.shares != nullptr) return false;
    if (identical(*value.tensor, contents)) return true;
    *value.tensor = contents;
    value.fact = Fact::of(contents);
    queue_readers(value);
    return true;
  }

  bool follow_view(BoundValue& value, const Node& node, const Type& type) {
    if (value.shares != segment_.bound_values.at(node.inputs[0].index).tensor) return false;
    const Shape shape = shape_of(type);
    if (value.is_constant) {
      *value.tensor = value.shares->reshaped(shape);
      value.fact = {type};
    } else if (shape == value.tensor->shape()) {
      return true;
    }
    queue_readers(value);
    return grow(value, shape);
  }

  bool follow_result(BoundValue& value, const Type& type) {
    const Shape shape = shape_of(type);
    if (value.shares != nullptr && value.shares->size() != shape.element_count()) return false;
    if (shape == value.tensor->shape()) return true;
    // An empty result was given no memory.
    if (value.tensor->size() == 0) return false;
    queue_readers(value);
    return grow(value, shape) && make_room_for(value);
  }

  /// Shapes that shrink, as after a prompt, deserve a plan of their own.
  bool grow(BoundValue& value, const Shape& shape) const {
    Tensor& tensor = *value.tensor;
    const int64_t size = shape.element_count();
    if (size < tensor.size() && (!may_shrink_ || size == 0)) return false;
    tensor =
        tensor.size() > 0 ? tensor.reshaped(shape) : Tensor::view(tensor.dtype(), shape, nullptr);
    std::optional<Dims>& dims = value.fact.type.shape;
    if (!dims) dims.emplace();
    dims->assign(shape.begin(), shape.end());
    return true;
  }

  /// A buffer that is outgrown moves to the end of the arena, where it meets no other.
  bool make_room_for(const BoundValue& value) {
    if (!value.buffer) return true;
    const int64_t bytes = value.tensor->byte_size();
    Buffer& buffer = segment_.buffers[*value.buffer];
    if (bytes <= buffer.size) return true;
    const int64_t offset = segment_.arena_size;
    const int64_t size = round_up(bytes + bytes / 2, buffer_alignment);
    segment_.arena_size += size;
    segment_.room_to_stretch -= size;
    if (segment_.room_to_stretch < 0) return false;
    for (Segment::Placement& placement : segment_.in_arena) {
      const auto is_placed = [&](ValueId id) {
        return segment_.bound_values.at(id.index).tensor == placement.tensor;
      };
      if (placement.offset == buffer.offset && std::ranges::any_of(buffer.values, is_placed)) {
        placement.offset = offset;
      }
    }
    buffer.offset = offset;
    buffer.size = size;
    segment_.arena = nullptr;
    return true;
  }

  void queue_readers(const BoundValue& value) {
    const Instruction* const instructions = program_.instructions.data();
    for (const Use& use : program_.graph.value(value.id).uses) {
      const Instruction* reader = program_.instruction_of[use.node.index];
      if (reader == nullptr) continue;
      const auto position = static_cast<size_t>(reader - instructions);
      if (position >= segment_.first && position < segment_.end) pending_.insert(reader);
    }
  }

  Segment& segment_;
  const Program& program_;
  std::span<const Tensor> values_;
  std::span<const Switch> switches_;
  bool may_shrink_;
  std::vector<std::pair<const Instruction*, Inferred>> inferred_;
  /// In the order of execution, which is that of their addresses.
  std::set<const Instruction*> pending_;
};

}  // namespace

int64_t allowance_to_stretch(const Segment& segment) {
  // Masks grow with the caches among the inputs, and are small beside them.
  int64_t bytes = segment.arena_size;
  for (const Segment::Guard& guard : segment.guards) {
    bytes += guard.shape.element_count() * size_of(guard.dtype);
  }
  return bytes / 8 + (256 << 10);
}

bool can_rewind(const Segment& segment, std::span<const Tensor> values) {
  const auto was_no_larger = [&](const Segment::Guard& guard) {
    return std::ranges::equal(guard.first_shape, values[guard.value].shape(), std::less_equal());
  };
  return segment.device && segment.may_stretch &&
         std::ranges::all_of(segment.guards, was_no_larger);
}

bool stretch_segment(Segment& segment, const Program& program, std::span<const Tensor> values,
                     std::span<const Switch> switches) {
  if (std::exchange(segment.is_spoiled, true)) return false;
  segment.is_spoiled = !Stretcher(segment, program, values, switches).run();
  return !segment.is_spoiled;
}

}  // namespace mi
