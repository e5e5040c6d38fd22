#include "mi/graph/ports.h"

namespace mi {

Slots slots_of(const Graph& graph, const std::vector<ValueId>& ids) {
  Slots slots;
  for (const ValueId id : ids) {
    slots.push_back(&graph.value(id));
  }
  return slots;
}

std::vector<std::string> names_of(const Slots& slots) {
  std::vector<std::string> names;
  for (const Value* slot : slots) {
    names.push_back(slot->name);
  }
  return names;
}

std::optional<size_t> find_slot(const Slots& slots, std::string_view name) {
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i]->name == name) return i;
  }
  return std::nullopt;
}

SlotIndex index_of(const Slots& slots) {
  SlotIndex index;
  for (size_t i = 0; i < slots.size(); ++i) {
    index.emplace(slots[i]->name, i);
  }
  return index;
}

std::optional<size_t> find_assigned_slot(const Slots& slots, std::string_view assignment) {
  for (size_t equals = assignment.rfind('='); equals != std::string_view::npos;
       equals = assignment.rfind('=')) {
    assignment = assignment.substr(0, equals);
    if (const std::optional<size_t> slot = find_slot(slots, assignment)) return slot;
  }
  return std::nullopt;
}

}  // namespace mi
