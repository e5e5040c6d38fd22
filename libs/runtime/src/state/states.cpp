#include "state/states.h"

#include <algorithm>
#include <cstring>

#include "bind/concrete_inference.h"
#include "mi/core/names.h"
#include "mi/ops/caches.h"
#include "run/input_check.h"

namespace mi {
namespace {

Result<size_t> position_of(const Graph& graph, std::span<const ValueId> ids, std::string_view kind,
                           std::string_view name) {
  const auto found = std::ranges::find(ids, graph.find_value(name));
  if (found != ids.end()) return static_cast<size_t>(found - ids.begin());
  std::vector<std::string> known;
  for (const ValueId id : ids) {
    known.push_back(graph.value(id).name);
  }
  return unknown_name(kind, name, known);
}

/// Whether every node that uses a value is left to its own forward, and to no one's inspection.
bool is_left_to_operators(const Program& program, std::span<const Switch> switches,
                          const Value& value) {
  const auto is_plain = [&](const Use& use) {
    const Instruction* instruction = program.instruction_of[use.node.index];
    return instruction == nullptr ||
           (!needs_own_step(*instruction, switches) && !instruction->compilation->on_backend);
  };
  return !value.preserved && std::ranges::all_of(value.uses, is_plain);
}

}  // namespace

Status States::State::stage(const Tensor& contents) {
  if (!is_numeric(contents.dtype())) {
    MI_ASSIGN(other_value, contents.clone());
    return {};
  }
  MI_ASSIGN(std::byte* const elements, memory[1].at_least(contents.byte_size()));
  std::memcpy(elements, contents.data(), contents.byte_size());
  other_value = Tensor::view(contents.dtype(), contents.shape(), elements);
  return {};
}

void States::State::advance() {
  if (held_axis) {
    value = Tensor::view(cache.storage().dtype(), cache.shape(), cache.storage().data());
  } else {
    std::swap(value, other_value);
    std::swap(memory[0], memory[1]);
  }
}

Status States::State::restart(const Tensor& contents) {
  MI_TRY(axis ? cache.assign(contents, *axis) : stage(contents));
  held_axis = axis;
  advance();
  return {};
}

Status States::add(const Graph& graph, std::string_view output, std::string_view input) {
  MI_ASSIGN(const size_t source, position_of(graph, graph.outputs(), "output", output));
  MI_ASSIGN(const size_t target, position_of(graph, graph.inputs(), "input", input));
  MI_TRY(add_state_link(graph, {source, target}, links_));
  states_.push_back({links_.back()});
  return {};
}

Caches States::choose_caches(const Program& program, std::span<const Switch> switches) {
  const Graph& graph = program.graph;
  // By value index: how often a value is an output, and how many states it feeds.
  std::vector<int> as_output(graph.value_index_limit());
  std::vector<int> as_state(graph.value_index_limit());
  for (const ValueId output : graph.outputs()) {
    ++as_output[output.index];
  }
  for (const State& state : states_) {
    ++as_state[graph.outputs()[state.output].index];
  }
  Caches caches;
  for (State& state : states_) {
    const ValueId past = graph.inputs()[state.input];
    const ValueId present = graph.outputs()[state.output];
    const bool is_only_heir = as_output[present.index] == 1 && as_state[present.index] == 1;
    const bool may_grow = is_only_heir &&
                          is_left_to_operators(program, switches, graph.value(past)) &&
                          is_left_to_operators(program, switches, graph.value(present));
    state.axis = may_grow ? cache_axis(graph, past, present) : std::nullopt;
    if (state.axis) caches[past.index] = caches[present.index] = &state.cache;
  }
  return caches;
}

Result<std::span<const Tensor>> States::fill_inputs(const Graph& graph,
                                                    std::span<const Tensor> given) {
  if (given.size() != graph.inputs().size()) return check_input_contents(graph, given);
  inputs_.assign(given.begin(), given.end());
  bool restarts = false;
  for (const State& state : states_) {
    restarts |= given[state.input].defined();
    if (!given[state.input].defined()) inputs_[state.input] = state.value;
  }
  MI_TRY(check_input_contents(graph, inputs_));
  if (restarts) MI_TRY(check_input_shapes(graph, inputs_));

  have_grown_ &= !restarts;
  for (State& state : states_) {
    if (given[state.input].defined()) {
      MI_TRY(state.restart(given[state.input]));
    } else if (state.axis != state.held_axis) {
      MI_ASSIGN(const Tensor contents, state.copy());
      MI_TRY(state.restart(contents));
    }
    inputs_[state.input] = state.value;
  }
  return std::span<const Tensor>(inputs_);
}

Result<std::span<const Tensor>> States::take_outputs(std::span<const Tensor> results) {
  for (State& state : states_) {
    if (!state.held_axis) MI_TRY(state.stage(results[state.output]));
  }
  outputs_.assign(results.begin(), results.end());
  have_grown_ = false;
  for (State& state : states_) {
    have_grown_ |= results[state.output].size() > state.value.size();
    if (state.held_axis) state.cache.extend_to(results[state.output].shape());
    state.advance();
    outputs_[state.output] = Tensor();
  }
  return std::span<const Tensor>(outputs_);
}

Result<Tensor> States::copy_of(const Graph& graph, std::string_view input) const {
  std::vector<std::string> known;
  for (const State& state : states_) {
    known.push_back(graph.value(graph.inputs()[state.input]).name);
    if (known.back() != input) continue;
    if (!state.value.defined()) return invalid("the state \"{}\" has no value yet", input);
    return state.copy();
  }
  return unknown_name("state", input, known);
}

int64_t States::memory_size() const {
  int64_t total = 0;
  for (const State& state : states_) {
    total += state.cache.memory_size() + state.memory[0].size() + state.memory[1].size();
  }
  return total;
}

}  // namespace mi
