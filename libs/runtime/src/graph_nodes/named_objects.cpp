#include "graph_nodes/named_objects.h"

#include "graph_nodes/kinds.h"
#include "mi/ops/execute.h"

namespace mi {

bool uses_named_objects(std::string_view op) {
  return op == node_kinds::copy_to || op == node_kinds::copy_from || op == node_kinds::record ||
         op == node_kinds::wait;
}

Status execute_with(NamedObjects& objects, const Operator& op, Call& call) {
  NamedObjects* const prepared = &objects;
  Operands operands = call.operands();
  operands.prepared = static_cast<const void*>(&prepared);
  Call with_objects(operands, call.kernels(), call.resources(), call.host());
  return execute(op, {}, with_objects);
}

}  // namespace mi
