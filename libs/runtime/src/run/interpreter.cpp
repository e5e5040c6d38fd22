#include "run/interpreter.h"

#include <algorithm>

#include "bind/stretch.h"
#include "edit/disabled_step.h"
#include "edit/segment_update.h"
#include "mi/core/split_mix.h"
#include "mi/ops/execute.h"
#include "mi/ops/guarded.h"
#include "mi/ops/infer.h"
#include "mi/runtime/edits.h"
#include "mi/runtime/interruption.h"
#include "run/input_check.h"
#include "run/prefetch.h"

namespace mi {
namespace {

/// How many sets of shapes are remembered for each place where a segment starts.
constexpr size_t segments_kept = 16;

}  // namespace

void SessionResources::start_run() {
  kept.clear();
  for (auto& [instruction, count] : calls) {
    count = 0;
  }
  run_number = next_run_number++;
}

Interpreter::Interpreter(const Program& program, SessionResources& resources)
    : program_(&program),
      resources_(resources),
      kernels_(resources.target.backend->kernels()),
      device_(resources.link ? std::make_unique<DeviceRunner>(resources.link, resources.pool,
                                                              program.constants.size())
                             : nullptr),
      values_(program.constants.size()),
      outputs_(program.graph.outputs().size()),
      switches_(program.graph.node_index_limit()),
      was_worked_out_(switches_.size()) {}

Result<std::span<const Tensor>> Interpreter::run(std::span<const Tensor> inputs,
                                                 StepObserver* observer) {
  const Graph& graph = program_->graph;
  MI_TRY(program_->checks.before_run(resources_.pool));
  for (size_t i = 0; i < inputs.size(); ++i) {
    values_[graph.inputs()[i].index] = inputs[i];
  }

  size_t position = 0;
  do {
    MI_ASSIGN(Segment* const segment, segment_at(position, inputs));
    MI_TRY(point_tensors(*segment));
    if (const auto next = foresee_inputs(*segment, inputs); !next.empty() && observer == nullptr) {
      MI_ASSIGN(const bool is_done, run_looking_ahead(*segment, next));
      if (!is_done) continue;
    } else {
      MI_TRY(device_ ? run_on_both_sides(*segment, observer) : run_steps(*segment, observer));
      keep_results(*segment);
    }
    position = segment->end;
  } while (position < program_->instructions.size());

  for (size_t i = 0; i < outputs_.size(); ++i) {
    const uint32_t value = graph.outputs()[i].index;
    outputs_[i] =
        program_->constants[value].defined() ? program_->constants[value] : values_[value];
  }
  return std::span<const Tensor>(outputs_);
}

Binding Interpreter::binding(std::span<const Tensor> values) const {
  return {*program_, resources_.target, values,
          switches_, caches_,           device_ ? device_->residences() : std::span<Residence>()};
}

bool Interpreter::is_on_right_sides(const Segment& segment) const {
  return !device_ || segment.device->admits(device_->residences());
}

Result<Segment*> Interpreter::segment_at(size_t position, std::span<const Tensor> inputs) {
  std::vector<std::unique_ptr<Segment>>& known = segments_[position];
  const auto holds = [&](const Segment::Guard& guard) {
    return guard.admits(values_[guard.value]);
  };
  auto found = std::ranges::find_if(known, [&](const auto& segment) {
    return !segment->is_spoiled && is_on_right_sides(*segment) &&
           std::ranges::all_of(segment->guards, holds);
  });
  if (found == known.end()) {
    if (position == 0) MI_TRY(check_input_shapes(program_->graph, inputs));
    MI_ASSIGN(std::unique_ptr<Segment> segment, stretch_or_bind(position));
    if (known.size() == segments_kept) known.pop_back();
    found = known.insert(known.end(), std::move(segment));
  }
  std::rotate(known.begin(), found, found + 1);
  return known.front().get();
}

Result<std::unique_ptr<Segment>> Interpreter::stretch_or_bind(size_t position) {
  std::vector<std::unique_ptr<Segment>>& known = segments_[position];
  const auto fits = [&](const auto& segment) { return is_on_right_sides(*segment); };
  auto found = std::ranges::find_if(
      known, [&](const auto& segment) { return fits(segment) && can_rewind(*segment, values_); });
  if (found == known.end()) found = std::ranges::find_if(known, fits);
  std::unique_ptr<Segment> latest;
  if (resources_.state_grows && found != known.end() && (*found)->may_stretch) {
    latest = std::move(*found);
    known.erase(found);
    if (stretch_segment(*latest, *program_, values_, switches_)) return latest;
  }
  MI_ASSIGN(std::unique_ptr<Segment> segment, bind_segment(binding(values_), position));
  segment->may_stretch = resources_.state_grows;
  if (!segment->may_stretch && !device_) segment->bound_values = decltype(segment->bound_values)();
  if (latest && device_) segment->device->take_recordings(*latest->device);
  ++segments_bound_;
  for (const Instruction* instruction : segment->worked_out) {
    was_worked_out_[instruction->id.index] = true;
  }
  return segment;
}

/// It is pinned where a device may copy to it.
Result<std::byte*> Interpreter::host_memory(GrowingMemory& memory, int64_t bytes) const {
  if (!device_) return memory.at_least(bytes);
  return memory.at_least(
      bytes, [&](int64_t size) { return resources_.link.device().allocate_pinned(size); });
}

Status Interpreter::point_tensors(Segment& segment) {
  for (const auto [tensor, value] : segment.borrowed) {
    tensor->rebind(values_[value].data());
  }
  for (const auto [tensor, value] : segment.carried) {
    MI_ASSIGN(const std::byte* const memory, host_memory(carried_[value], tensor->byte_size()));
    tensor->rebind(memory);
  }
  MI_ASSIGN(const std::byte* const arena, host_memory(arena_, segment.arena_size));
  if (std::exchange(segment.arena, arena) == arena) return {};
  for (const auto [tensor, offset] : segment.in_arena) {
    tensor->rebind(arena + offset);
  }
  return {};
}

void Interpreter::keep_results(const Segment& segment) {
  for (const auto [tensor, value] : segment.results) {
    values_[value] = *tensor;
  }
  if (device_) device_->keep_results(*segment.device);
}

/// Gives none unless the whole run is one capture, whose plan follows from shapes alone.
std::span<const Tensor> Interpreter::foresee_inputs(const Segment& segment,
                                                    std::span<const Tensor> inputs) {
  if (!device_ || !resources_.state_grows || !segment.may_stretch) return {};
  const auto reads_contents = [](const Segment::Guard& guard) { return guard.contents.defined(); };
  const bool is_one_capture = segment.first == 0 && segment.end == program_->instructions.size() &&
                              !segment.steps.empty() &&
                              segment.steps.size() == segment.device->steps.size();
  if (!is_one_capture || std::ranges::any_of(segment.guards, reads_contents)) return {};
  return trend_.next_after(inputs);
}

/// Stretching the plan takes the host about as long as a token takes the device, so the two
/// overlap. False if a kernel has raised a fault: its words belong to the plan as it was, so the
/// run must be repeated.
Result<bool> Interpreter::run_looking_ahead(Segment& segment, std::span<const Tensor> next_inputs) {
  DevicePlan& plan = *segment.device;
  MI_TRY(device_->prepare(segment, *program_));
  keep_results(segment);
  // What fails here fails again in the next run, if that has these shapes after all.
  const auto meanwhile = [&] {
    static_cast<void>(guarded([&] { return look_ahead(segment, next_inputs); }));
  };
  MI_TRY(device_->replay(segment, plan.captures.front(), meanwhile));
  return plan.take_fault().code == 0;
}

Status Interpreter::look_ahead(Segment& segment, std::span<const Tensor> next_inputs) {
  const Graph& graph = program_->graph;
  MI_TRY(check_input_shapes(graph, next_inputs));
  next_values_.resize(values_.size());
  for (size_t i = 0; i < next_inputs.size(); ++i) {
    next_values_[graph.inputs()[i].index] = next_inputs[i];
  }
  if (!stretch_segment(segment, *program_, next_values_, switches_)) return {};
  return device_->prepare_while_busy(segment, *program_);
}

Status Interpreter::run_on_both_sides(Segment& segment, StepObserver* observer) {
  DevicePlan& plan = *segment.device;
  MI_TRY(device_->prepare(segment, *program_));
  const std::span<const BoundStep> steps = segment.steps;
  size_t next = 0;
  for (Capture& capture : plan.captures) {
    const size_t first = plan.steps[capture.first].position;
    MI_TRY(run_in_order(steps.subspan(next, first - next), observer));
    if (observer == nullptr) {
      MI_TRY(device_->replay(segment, capture, [] {}));
      MI_TRY(explain_fault(segment));
    } else {
      const Operands none;
      const kernels::Resources resources{resources_.pool, resources_.workspace};
      MI_TRY(device_->observe(segment, capture, *observer, Call(none, kernels_, resources, *this)));
    }
    next = first + capture.end - capture.first;
  }
  return run_in_order(steps.subspan(next), observer);
}

Status Interpreter::run_steps(const Segment& segment, StepObserver* observer) {
  const std::span<const BoundStep> steps = segment.steps;
  if (observer != nullptr) return run_in_order(steps, observer);
  const auto run_on_branch = [&](size_t step, const kernels::Resources& resources) {
    return run_step(steps[step], resources, nullptr);
  };
  size_t next = 0;
  for (const BranchSchedule& fork : segment.forks) {
    MI_TRY(run_in_order(steps.subspan(next, fork.first_step - next), nullptr));
    MI_TRY(resources_.branches.run(fork, {resources_.pool, resources_.workspace}, run_on_branch));
    next = fork.last_step + 1;
  }
  return run_in_order(steps.subspan(next), nullptr);
}

Status Interpreter::run_in_order(std::span<const BoundStep> steps, StepObserver* observer) {
  const kernels::Resources resources{resources_.pool, resources_.workspace};
  const Interruption* const interruption = Interruption::current();
  // A loop's body may have no step at all.
  if (interruption != nullptr && steps.empty()) return interruption->check();
  for (const BoundStep& step : steps) {
    if (const size_t done = &step - steps.data(); done % steps_in_prefetch == 0) {
      prefetch_steps(steps.subspan(done, std::min(steps_in_prefetch, steps.size() - done)));
    }
    if (interruption != nullptr) MI_TRY(interruption->check());
    running_ = step.node->instruction;
    const Workspace::Scope scope(resources.workspace);
    resources.workspace.lend(
        {arena_.data() + step.spare.offset, static_cast<size_t>(step.spare.size)});
    MI_TRY(run_step(step, resources, observer));
  }
  return {};
}

Status Interpreter::run_step(const BoundStep& step, const kernels::Resources& resources,
                             StepObserver* observer) {
  const BoundNode& node = *step.node;
  const Operator& op = *node.instruction->op;
  Call call(node.operands, kernels_, resources, *this);
  const Workspace::Scope scope(resources.workspace);
  const auto do_work = [&] {
    if (switches_[step.step.node.index] == Switch::off)
      return run_disabled(*node.instruction, call);
    if (node.instruction->uses_named_objects) return execute_with(resources_.named, op, call);
    return step.on_backend ? step.on_backend(call) : execute(op, node.working_types, call);
  };
  if (const StoredWeight* table = node.instruction->table) {
    MI_TRY(check_rows(*table, call.input(1), resources.pool));
  }
  if (observer != nullptr) MI_TRY(observer->before(step.step, call));
  const Status status = do_work();
  if (!status.ok()) return status.context("{}", describe(*node.instruction->node));
  return observer != nullptr ? observer->after(step.step, call) : Status();
}

Result<Tensor> Interpreter::allocate_output(size_t slot, DataType dtype, const Shape& shape) {
  GrowingMemory& memory = carried_[running_->node->outputs[slot].index];
  MI_ASSIGN(const std::byte* const elements,
            memory.at_least(shape.element_count() * size_of(dtype)));
  return Tensor::view(dtype, shape, elements);
}

const Tensor* Interpreter::keep(Tensor tensor) {
  const std::scoped_lock lock(resources_.kept_mutex);
  return &resources_.kept.emplace_back(std::move(tensor));
}

Result<std::span<const Tensor>> Interpreter::run_body(std::string_view attribute,
                                                      std::span<const Tensor> inputs) {
  const auto body = running_->bodies.find(attribute);
  if (body == running_->bodies.end()) return invalid("there is no body \"{}\"", attribute);
  std::unique_ptr<Interpreter>& interpreter = bodies_[body->second.get()];
  if (!interpreter) interpreter = std::make_unique<Interpreter>(*body->second, resources_);
  MI_TRY(check_body_inputs(body->second->graph, inputs).context("{}", attribute));
  return interpreter->run(inputs, nullptr).context("{}", attribute);
}

uint64_t Interpreter::count_call() {
  const auto run = static_cast<uint64_t>(resources_.run_number);
  return (run == 0 ? 0 : split_mix(run)) + resources_.calls[running_]++;
}

void Interpreter::adopt(const Program& edited) {
  // A device's steps have their weights and attributes built in.
  const bool keeps_segments = !device_ && has_same_instructions(*program_, edited);
  for (auto& [position, known] : segments_) {
    std::erase_if(known, [&](const std::unique_ptr<Segment>& segment) {
      segment->bound_values.clear();  // They hold the former weights.
      segment->may_stretch = false;
      return !keeps_segments || !update_segment(*segment, edited);
    });
  }
  if (!keeps_segments) was_worked_out_.assign(was_worked_out_.size(), false);

  auto former_bodies = std::exchange(bodies_, {});
  for (const Instruction& instruction : program_->instructions) {
    const Instruction* successor = edited.instruction_of[instruction.id.index];
    for (const auto& [name, body] : instruction.bodies) {
      std::unique_ptr<Interpreter>& interpreter = former_bodies[body.get()];
      if (!interpreter || successor == nullptr) continue;
      interpreter->adopt(*successor->bodies.at(name));
      bodies_[successor->bodies.at(name).get()] = std::move(interpreter);
    }
  }
  program_ = &edited;
}

void Interpreter::set_switch(NodeId id, Switch position) {
  if (std::exchange(switches_[id.index], position) != position && device_) segments_.clear();
}

void Interpreter::set_device_copy(ValueId input, std::byte* address) {
  if (device_) device_->residences()[input.index].address = address;
}

void Interpreter::use_caches(Caches caches) {
  if (caches != caches_) segments_.clear();
  caches_ = std::move(caches);
}

bool Interpreter::has_step(NodeId id) const {
  const Instruction* instruction = program_->instruction_of[id.index];
  if (instruction == nullptr) return false;
  return instruction->node->preserved ||
         (!was_worked_out_[id.index] && !has_known_result(program_->graph, *instruction->node));
}

int64_t Interpreter::memory_size() const {
  int64_t total = arena_.size() + (device_ ? device_->host_memory_size() : 0);
  for (const auto& [value, memory] : carried_) {
    total += memory.size();
  }
  for (const auto& [program, body] : bodies_) {
    total += body->memory_size();
  }
  return total;
}

int64_t Interpreter::device_memory_size() const {
  int64_t total = device_ ? device_->device_memory_size() : 0;
  for (const auto& [program, body] : bodies_) {
    total += body->device_memory_size();
  }
  return total;
}

}  // namespace mi
