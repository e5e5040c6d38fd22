#include "device/placement.h"

#include <algorithm>

#include "bind/concrete_inference.h"
#include "device/choice.h"
#include "device/narrowing.h"

namespace mi {
namespace {

using device::Operand;
using Home = Elements::Home;
using Choices = std::span<const Choice>;

/// The host does a step of this many bytes and FLOPs sooner than a device can be asked to.
constexpr int64_t most_cheap_work = 4096;

class Placer {
 public:
  Placer(const Binding& binding, Segment& segment, SegmentMemory& memory)
      : binding_(binding),
        program_(binding.program),
        segment_(segment),
        memory_(memory),
        plan_(*(segment.device = std::make_unique<DevicePlan>())),
        states_(memory.count()) {
    plan_.device = binding.target.device;
    plan_.elements.resize(memory.count());
  }

  Status place(std::vector<WaitingNode> nodes) {
    for (const auto& [index, value] : segment_.bound_values) {
      if (value.shares == nullptr) add_elements(value);
    }
    guess_rooms();
    add_nodes(std::move(nodes));
    MI_ASSIGN(const std::vector<Choice> choices, choose_sides(binding_, segment_));
    for (auto first = choices.begin(); first != choices.end();) {
      const auto end = std::find_if(first, choices.end(), [&](const Choice& choice) {
        return choice.method.has_value() != first->method.has_value();
      });
      const Choices run(first, end);
      const bool stays_on_host = !first->method || is_best_on_host(run, choices);
      stays_on_host ? add_host_steps(run) : add_device_steps(run);
      first = end;
    }
    add_last_copies();
    note_results();
    group_captures();
    if (choose_narrow_elements(plan_)) MI_TRY(plan_.refit(segment_));
    plan_.lay_out();
    return {};
  }

 private:
  /// How far placement has got with some elements.
  struct State {
    bool is_on_host = false;
    bool is_on_device = false;
    size_t last_reader = 0;
    /// The node that makes them, or else the first that reads them.
    const BoundNode* node = nullptr;
  };

  uint32_t elements_of(ValueId id) const { return segment_.bound_values.at(id.index).memory; }
  bool outlives(uint32_t elements) const { return memory_.is_read_from(elements, segment_.end); }

  void add_elements(const BoundValue& value) {
    Elements& elements = plan_.elements[value.memory];
    State& state = states_[value.memory];
    elements.value = &value;
    elements.was_empty = value.tensor->size() == 0;
    if (outlives(value.memory)) state.last_reader = program_.instructions.size();
    if (const auto cache = binding_.caches.find(value.id.index); cache != binding_.caches.end()) {
      elements.home = Home::cache;
      elements.cache = cache->second;
      state.is_on_device = value.guard.has_value();
    } else if (value.is_constant) {
      if (program_.constants[value.id.index].defined()) elements.home = Home::weights;
      state.is_on_host = true;
    } else if (value.guard) {
      const Residence residence = binding_.residence_of(value.id);
      state.is_on_host = residence.is_on_host;
      state.is_on_device = residence.address != nullptr;
      if (state.is_on_device) elements.home = Home::earlier;
      plan_.guards.push_back(sides_of(value));
    }
  }

  /// Until a run makes room in a cache, its storage is taken to be as large as its present.
  void guess_rooms() {
    std::map<const Cache*, Shape> rooms;
    for (const Elements& elements : plan_.elements) {
      if (elements.cache == nullptr) continue;
      const Shape& shape = elements.value->tensor->shape();
      if (!elements.value->guard || !rooms.contains(elements.cache)) rooms[elements.cache] = shape;
    }
    for (Elements& elements : plan_.elements) {
      if (elements.cache != nullptr) elements.room = rooms[elements.cache];
    }
  }

  DevicePlan::Sides sides_of(const BoundValue& value) const {
    const auto elements = static_cast<uint32_t>(value.memory);
    const Home home = plan_.elements[elements].home;
    return {value.id.index, elements, states_[elements].is_on_host || value.tensor->size() == 0,
            home == Home::earlier || home == Home::carried};
  }

  Operand operand_of(ValueId id) const {
    if (!id) return {};
    const BoundValue& value = segment_.bound_values.at(id.index);
    const Elements& elements = plan_.elements[value.memory];
    return {.tensor = value.tensor,
            .known = value.is_constant ? value.tensor : &value.fact.data,
            .room = elements.cache != nullptr ? &elements.room : nullptr,
            .elements = static_cast<uint32_t>(value.memory),
            .last_reader = states_[value.memory].last_reader,
            .is_weight = elements.home == Home::weights};
  }

  size_t position_of(const BoundNode& bound) const {
    return bound.instruction - program_.instructions.data();
  }

  void add_nodes(std::vector<WaitingNode> nodes) {
    for (WaitingNode& waiting : nodes) {
      const BoundNode& bound = segment_.add_node(std::move(waiting.bound));
      plan_.flops.push_back(waiting.flops);
      for (const ValueId input : waiting.inputs) {
        if (!input) continue;
        State& state = states_[elements_of(input)];
        state.last_reader = std::max(state.last_reader, position_of(bound));
        if (state.node == nullptr) state.node = &bound;
      }
      for (const ValueId output : bound.instruction->node->outputs) {
        if (output) states_[elements_of(output)].node = &bound;
      }
    }
    for (const BoundNode& bound : segment_.nodes) {
      const Node& source = *bound.instruction->node;
      device::Node node{bound.instruction->op, &source.attributes, {}, {}, position_of(bound)};
      const auto operand = [&](ValueId id) { return operand_of(id); };
      std::ranges::transform(source.inputs, std::back_inserter(node.inputs), operand);
      std::ranges::transform(source.outputs, std::back_inserter(node.outputs), operand);
      plan_.nodes.push_back(std::move(node));
    }
    plan_.step_of.resize(plan_.nodes.size());
  }

  device::Row nodes_of(Choices run) const {
    return device::Row(plan_.nodes)
        .subspan(run.front().first, run.back().first + run.back().count() - run.front().first);
  }

  /// The elements that the steps read, and that none of them makes.
  std::vector<uint32_t> inputs_of(Choices run) const {
    const device::Row nodes = nodes_of(run);
    std::vector<bool> is_seen(states_.size());
    std::vector<uint32_t> inputs;
    for (const device::Node& node : nodes) {
      const bool reads = reads_elements(*segment_.nodes[&node - plan_.nodes.data()].instruction);
      for (const Operand& input : node.inputs) {
        if (!input || !reads || is_seen[input.elements]) continue;
        is_seen[input.elements] = true;
        inputs.push_back(input.elements);
      }
      for (const Operand& output : node.outputs) {
        if (output) is_seen[output.elements] = true;
      }
    }
    return inputs;
  }

  /// Whether device steps are a lone cheap one between host steps, or arithmetic on shapes: little
  /// work, on what the host has, for a shape rule to read.
  bool is_best_on_host(Choices run, Choices all) const {
    const bool is_last = &run.back() == &all.back();
    const bool follows_host = &run.front() != &all.front() || segment_.first > 0;
    const bool is_lone = run.size() == 1 && follows_host && !is_last;
    const bool decides_shape = is_last && !segment_.awaited.empty();
    if (!binding_.target.allow_fallback || (!is_lone && !decides_shape)) return false;
    int64_t work = 0;
    for (const device::Node& node : nodes_of(run)) {
      work += operand_bytes({&node, 1}) + plan_.flops[&node - plan_.nodes.data()];
    }
    return work <= most_cheap_work && std::ranges::all_of(inputs_of(run), [&](uint32_t input) {
             return states_[input].is_on_host;
           });
  }

  void add_host_steps(Choices run) {
    for (const uint32_t input : inputs_of(run)) {
      download(input);
    }
    for (const device::Node& node : nodes_of(run)) {
      const size_t index = &node - plan_.nodes.data();
      const BoundNode& bound = segment_.nodes[index];
      for (const Operand& output : node.outputs) {
        if (!output) continue;
        place_on_host(output.elements);
        if (node.op->traits.sizes_outputs) plan_.elements[output.elements].was_empty = false;
      }
      const Instruction& instruction = *bound.instruction;
      const int64_t flops = instruction.kind == StepKind::compute ? plan_.flops[index] : 0;
      const std::string_view kernels = binding_.target.backend->kernels().name();
      segment_.steps.push_back(
          {{instruction.id, instruction.kind, kernels, flops, operand_bytes(bound)}, &bound});
      for (const Operand& input : node.inputs) {
        if (input) memory_.touch(input.elements, SegmentMemory::Access::read);
      }
    }
  }

  void add_device_steps(Choices run) {
    std::vector<bool> is_read(states_.size());
    for (const Choice& choice : run) {
      for (const uint32_t elements : choice.needs.reads) {
        is_read[elements] = true;
      }
    }
    for (const uint32_t input : inputs_of(run)) {
      // A kernel may rely on the positions of a cache that it does not ask for.
      if (is_read[input] || plan_.elements[input].cache != nullptr) upload(input);
    }
    for (const Choice& choice : run) {
      add_device_step(choice);
    }
  }

  void add_device_step(const Choice& choice) {
    const device::Row nodes = nodes_of({&choice, 1});
    for (const uint32_t output : choice.needs.writes) {
      const bool is_carried = outlives(output) && segment_.end < program_.instructions.size();
      place_on_device(output, is_carried ? Home::carried : Home::arena);
    }
    for (const uint32_t input : choice.needs.reads) {
      plan_.elements[input].last_step = segment_.steps.size();
    }
    const BoundNode& last = segment_.nodes[choice.first + choice.count() - 1];
    Step summary = device_summary(last, last.instruction->kind, operand_bytes(nodes));
    summary.launches = choice.needs.launches;
    for (size_t node = choice.first; node < choice.first + choice.count(); ++node) {
      const Instruction* const instruction = segment_.nodes[node].instruction;
      plan_.step_of[node] = plan_.steps.size();
      summary.flops += plan_.flops[node];
      if (instruction != last.instruction) summary.fused.push_back(instruction->id);
      if (choice.count() > 1) segment_.worked_out.push_back(instruction);
    }
    DeviceStep step{.position = segment_.steps.size(),
                    .nodes = nodes,
                    .method = *choice.method,
                    .needs = choice.needs,
                    .scratch = {0, choice.needs.scratch}};
    for (const int64_t size : choice.needs.tables) {
      step.tables.push_back({0, size});
    }
    plan_.steps.push_back(std::move(step));
    segment_.steps.push_back({std::move(summary), &last});
  }

  Step device_summary(const BoundNode& bound, StepKind kind, int64_t bytes) const {
    return {.node = bound.instruction->id,
            .kind = kind,
            .backend = binding_.target.backend->name(),
            .bytes = bytes,
            .is_on_device = true};
  }

  void place_on_host(uint32_t elements) {
    memory_.place(elements);
    states_[elements].is_on_host = true;
  }

  /// The next step is the first to use them there.
  void place_on_device(uint32_t index, Home home) {
    Elements& elements = plan_.elements[index];
    states_[index].is_on_device = true;
    if (elements.home != Home::nowhere) return;
    elements.home = home;
    elements.slot.size = elements.value->tensor->byte_size();
    elements.first_step = elements.last_step = segment_.steps.size();
  }

  void upload(uint32_t index) {
    const Elements& elements = plan_.elements[index];
    if (states_[index].is_on_device || elements.was_empty) return;
    place_on_device(index, elements.value->is_constant ? Home::tables : Home::arena);
    if (!elements.value->is_constant) add_copy(StepKind::upload, index);
  }

  void download(uint32_t index) {
    if (states_[index].is_on_host || plan_.elements[index].was_empty) return;
    place_on_host(index);
    add_copy(StepKind::download, index);
    const BoundValue& value = *plan_.elements[index].value;
    if (value.guard && outlives(index)) segment_.results.push_back({value.tensor, value.id.index});
  }

  void add_copy(StepKind kind, uint32_t index) {
    Elements& elements = plan_.elements[index];
    const BoundNode* node = states_[index].node;
    if (node == nullptr) node = &stand_in_node();
    Step summary = device_summary(*node, kind, elements.value->tensor->byte_size());
    summary.copied = program_.original->counterpart(elements.value->id);
    elements.last_step = segment_.steps.size();
    plan_.steps.push_back({.position = segment_.steps.size(), .copied = index});
    segment_.steps.push_back({std::move(summary), node});
    memory_.touch(index, kind == StepKind::upload ? SegmentMemory::Access::read
                                                  : SegmentMemory::Access::write);
  }

  /// For the copy of what no node of the segment uses: the instruction at its end.
  const BoundNode& stand_in_node() {
    const size_t position = std::min(segment_.end, program_.instructions.size() - 1);
    segment_.last_instruction = {&program_.instructions[position]};
    return segment_.last_instruction;
  }

  /// Caches end on the device. Outputs, and what the next shape rule reads, end on the host.
  void add_last_copies() {
    for (uint32_t index = 0; index < plan_.elements.size(); ++index) {
      if (plan_.elements[index].cache != nullptr) upload(index);
    }
    for (const ValueId output : program_.graph.outputs()) {
      if (!segment_.bound_values.contains(output.index)) continue;
      if (!binding_.caches.contains(output.index)) download(elements_of(output));
    }
    for (const ValueId awaited : segment_.awaited) {
      download(elements_of(awaited));
    }
  }

  void note_results() {
    for (const Segment::Link& result : segment_.results) {
      plan_.results.push_back(sides_of(segment_.bound_values.at(result.value)));
    }
  }

  void group_captures() {
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      const bool follows =
          step > 0 && plan_.steps[step - 1].position + 1 == plan_.steps[step].position;
      if (!follows) plan_.captures.push_back({step});
      plan_.captures.back().end = step + 1;
    }
  }

  const Binding& binding_;
  const Program& program_;
  Segment& segment_;
  SegmentMemory& memory_;
  DevicePlan& plan_;
  /// By `SegmentMemory::Id`.
  std::vector<State> states_;
};

}  // namespace

Status place_on_both_sides(const Binding& binding, std::vector<WaitingNode> nodes, Segment& segment,
                           SegmentMemory& memory) {
  return Placer(binding, segment, memory).place(std::move(nodes));
}

}  // namespace mi
