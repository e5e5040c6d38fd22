#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "branches/schedule.h"
#include "compile/engine_state.h"
#include "device/device_plan.h"
#include "memory/memory_planner.h"
#include "state/cache.h"

namespace mi {

/// The tensors of one instruction, at one set of shapes.
struct BoundNode {
  const Instruction* instruction;
  std::vector<const Tensor*> inputs;
  std::vector<Tensor*> outputs;
  std::vector<DataType> working_types;
  Operands operands;
};

/// Whether a session has ever disabled a node, and if so whether it is enabled now.
enum class Switch : uint8_t { unused, on, off };

struct BoundStep {
  Step step;
  const BoundNode* node;
  /// A backend's, a fusion's or a cache's. Empty where the operator's forward runs as it is.
  std::function<Status(Call&)> on_backend;
  /// For its scratch, unless it runs beside other steps.
  Gap spare;
};

/// A value as a segment knows it.
struct BoundValue {
  ValueId id;
  Fact fact;
  Tensor* tensor = nullptr;
  /// A `SegmentMemory::Id`.
  size_t memory = 0;
  /// Whether the tensor has its elements already: a weight, or what inference worked out.
  bool is_constant = false;
  /// For a value from before the segment, the position of its guard.
  std::optional<size_t> guard;
  /// For a value in the arena, the position of its buffer.
  std::optional<size_t> buffer;
  /// The tensor that it is a view of, or overwrites.
  const Tensor* shares = nullptr;
  /// Whether it is made within a fused step.
  bool is_fused = false;
};

/// A stretch of instructions whose shapes are all known when it starts, bound to those shapes. Most
/// models are one segment. One ends after an operator that sizes its own outputs, and before one
/// whose shapes depend on data that the segment computes.
struct Segment {
  /// What a value from before the segment has to be like for the segment to apply.
  struct Guard {
    uint32_t value;
    DataType dtype;
    Shape shape;
    /// Before any stretching.
    Shape first_shape;
    /// Defined if a shape rule has read the contents.
    Tensor contents;

    bool admits(const Tensor& tensor) const {
      return tensor.dtype() == dtype && tensor.shape() == shape &&
             (!contents.defined() || identical(tensor, contents));
    }
  };

  /// A tensor of the segment and the index of a value.
  struct Link {
    Tensor* tensor;
    uint32_t value;
  };

  struct Placement {
    Tensor* tensor;
    int64_t offset;
  };

  /// The positions of its first instruction, and of the first one after it.
  size_t first = 0;
  size_t end = 0;
  std::vector<Guard> guards;
  std::vector<BoundStep> steps;
  /// In order.
  std::vector<BranchSchedule> forks;
  /// The instructions that have no step of their own: views, fused ones, and those whose results
  /// binding has worked out.
  std::vector<const Instruction*> worked_out;

  std::deque<Tensor> tensors;
  std::deque<BoundNode> nodes;
  /// The node of a copy whose value none of `nodes` uses. It has no operands.
  BoundNode last_instruction = {};
  /// Tensors that are constants of the program.
  std::vector<Link> constants;
  /// Tensors whose elements are those of a value from before the segment.
  std::vector<Link> borrowed;
  /// Tensors that outlive the arena's use by this segment, and the value whose memory each has.
  std::vector<Link> carried;
  std::vector<Placement> in_arena;
  /// The values that are read after the segment.
  std::vector<Link> results;

  std::vector<Buffer> buffers;
  int64_t arena_size = 0;
  /// Where the arena was when `in_arena` was last applied.
  const std::byte* arena = nullptr;

  /// The values whose contents the instruction at `end` waits for.
  std::vector<ValueId> awaited;
  /// Null on a CPU.
  std::unique_ptr<DevicePlan> device;

  /// By value index. Only stretching and a device need them after binding.
  std::unordered_map<uint32_t, BoundValue> bound_values;
  /// How many bytes stretching may still add to the arena.
  int64_t room_to_stretch = 0;
  bool may_stretch = false;
  /// Whether stretching has stopped halfway. It must then never run.
  bool is_spoiled = false;

  BoundNode& add_node(BoundNode node) {
    BoundNode& added = nodes.emplace_back(std::move(node));
    added.operands = {&added.instruction->node->attributes, added.inputs, added.outputs,
                      added.instruction->compilation->prepared.get()};
    return added;
  }
};

/// All that decides how a segment is bound.
struct Binding {
  const Program& program;
  const Target& target;
  /// By index, the inputs and the results of earlier segments. One without elements ends the
  /// segment where its contents are needed.
  std::span<const Tensor> values;
  /// A node that is preserved, or whose switch is in use, always gets a step.
  std::span<const Switch> switches;
  const Caches& caches;
  /// Like `values`, or empty if they are all on the host.
  std::span<const Residence> residences = {};

  Residence residence_of(ValueId id) const {
    return residences.empty() ? Residence() : residences[id.index];
  }
};

/// Binds the instructions from `first` on.
Result<std::unique_ptr<Segment>> bind_segment(const Binding& binding, size_t first);

}  // namespace mi
