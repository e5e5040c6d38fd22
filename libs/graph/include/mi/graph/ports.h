#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "mi/graph/graph.h"

namespace mi {

/// A port is an input or an output of a graph. These are the ones that files or records are to
/// fill.
using Ports = std::vector<const Value*>;

Ports ports_of(const Graph& graph, const std::vector<ValueId>& ids);
std::vector<std::string> names_of(const Ports& ports);
std::optional<size_t> find_port(const Ports& ports, std::string_view name);

/// Positions by name, for looking up many.
using PortIndex = std::unordered_map<std::string_view, size_t>;
PortIndex index_of(const Ports& ports);

/// The port that "NAME=..." names. Names may contain "=", so the longest one that fits counts.
std::optional<size_t> find_assigned_port(const Ports& ports, std::string_view assignment);

/// The type in which text or bare bytes are read for a value of this type.
inline DataType element_type(const Type& type) {
  return type.dtype == DataType::undefined ? DataType::float32 : type.dtype;
}

}  // namespace mi
