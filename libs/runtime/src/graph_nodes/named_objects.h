#pragma once

#include <map>
#include <string>

#include "mi/ops/operator.h"
#include "mi/runtime/event.h"

namespace mi {

/// What the nodes of a session share, by name, with the program that runs it.
struct NamedObjects {
  std::map<std::string, Tensor, std::less<>> tensors;
  std::map<std::string, Event, std::less<>> events;
};

/// Whether the operator reads or changes a named object, and so needs `execute_with`.
bool uses_named_objects(std::string_view op);

/// Runs the forward of such an operator, which gets `objects` as its `Operands::prepared`.
Status execute_with(NamedObjects& objects, const Operator& op, Call& call);

}  // namespace mi
