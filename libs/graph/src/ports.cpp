#include "mi/graph/ports.h"

namespace mi {

Ports ports_of(const Graph& graph, const std::vector<ValueId>& ids) {
  Ports ports;
  for (const ValueId id : ids) {
    ports.push_back(&graph.value(id));
  }
  return ports;
}

std::vector<std::string> names_of(const Ports& ports) {
  std::vector<std::string> names;
  for (const Value* port : ports) {
    names.push_back(port->name);
  }
  return names;
}

std::optional<size_t> find_port(const Ports& ports, std::string_view name) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i]->name == name) return i;
  }
  return std::nullopt;
}

PortIndex index_of(const Ports& ports) {
  PortIndex index;
  for (size_t i = 0; i < ports.size(); ++i) {
    index.emplace(ports[i]->name, i);
  }
  return index;
}

std::optional<size_t> find_assigned_port(const Ports& ports, std::string_view assignment) {
  for (size_t equals = assignment.rfind('='); equals != std::string_view::npos;
       equals = assignment.rfind('=')) {
    assignment = assignment.substr(0, equals);
    if (const std::optional<size_t> port = find_port(ports, assignment)) return port;
  }
  return std::nullopt;
}

}  // namespace mi
