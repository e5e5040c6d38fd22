#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "mi/graph/graph.h"

namespace mi {

/// Some of a graph's inputs or outputs, which files or records are to fill.
using Slots = std::vector<const Value*>;

Slots slots_of(const Graph& graph, const std::vector<ValueId>& ids);
std::vector<std::string> names_of(const Slots& slots);
std::optional<size_t> find_slot(const Slots& slots, std::string_view name);

/// Positions by name, for looking up many.
using SlotIndex = std::unordered_map<std::string_view, size_t>;
SlotIndex index_of(const Slots& slots);

/// The slot that "NAME=..." names. Names may contain "=", so the longest one that fits counts.
std::optional<size_t> find_assigned_slot(const Slots& slots, std::string_view assignment);

/// The type in which text or bare bytes are read for a value of this type.
inline DataType element_type(const Type& type) {
  return type.dtype == DataType::undefined ? DataType::float32 : type.dtype;
}

}  // namespace mi
