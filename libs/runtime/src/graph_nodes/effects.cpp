#include <cstring>

#include "graph_nodes/kinds.h"
#include "graph_nodes/named_objects.h"
#include "mi/graph/host_object.h"
#include "mi/runtime/nodes.h"

namespace mi {
namespace {

constexpr Traits has_effects = {.impure = true, .internal = true};

Status infer_nothing(Inference& /*node*/) { return {}; }

Status do_nothing(Call& /*call*/) { return {}; }

MI_REGISTER_OPERATOR({
    .name = node_kinds::empty,
    .signature = "() -> ()",
    .infer = infer_nothing,
    .forward = do_nothing,
    .traits = has_effects,
});

// The pool. Planning does the work: a buffer lasts from its first step to its last.

Status infer_declared_type(Inference& node) {
  const auto dtype =
      data_type_numbered(node.attributes().integer("dtype")).value_or(DataType::undefined);
  if (!is_numeric(dtype)) return unsupported("it needs numbers, not {}", dtype);
  MI_ASSIGN(const Shape shape, Shape::checked(node.attributes().integers("shape")));
  node.set_shape(0, to_dims(shape));
  return {};
}

Status give_zeros(Call& call) {
  std::memset(call.output(0).mutable_data(), 0, call.output(0).byte_size());
  return {};
}

MI_REGISTER_OPERATOR({
    .name = node_kinds::allocate,
    .signature = "() -> (buffer: @dtype)",
    .attributes = "dtype: type; shape: ints",
    .infer = infer_declared_type,
    .forward = give_zeros,
    .traits = has_effects,
});

MI_REGISTER_OPERATOR({
    .name = node_kinds::free,
    .signature = "(buffer: any) -> ()",
    .infer = infer_nothing,
    .forward = do_nothing,
    .traits = has_effects,
});

// Named objects.

Result<NamedObjects*> named_objects(const Call& call) {
  if (call.operands().prepared == nullptr) return unsupported("it runs only in a session");
  return call.prepared<NamedObjects*>();
}

bool is_like(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape();
}

Status copy_to_named(Call& call) {
  MI_ASSIGN(NamedObjects* const objects, named_objects(call));
  const std::string_view name = call.attributes().text("tensor");
  const Tensor& source = call.input(0);
  if (!is_numeric(source.dtype())) return unsupported("it needs numbers, not {}", source.dtype());
  const auto named = objects->tensors.find(name);
  if (named == objects->tensors.end() || !is_like(named->second, source)) {
    MI_ASSIGN(Tensor fresh, Tensor::allocate(source.dtype(), source.shape()));
    objects->tensors[std::string(name)] = std::move(fresh);
    return copy_to_named(call);
  }
  if (source.size() > 0)
    std::memcpy(named->second.mutable_data(), source.data(), source.byte_size());
  return {};
}

Status copy_from_named(Call& call) {
  MI_ASSIGN(NamedObjects* const objects, named_objects(call));
  const auto named = objects->tensors.find(call.attributes().text("tensor"));
  if (named == objects->tensors.end()) return give_zeros(call);
  Tensor& output = call.output(0);
  if (!is_like(named->second, output)) {
    return invalid("it expects {}, but the tensor \"{}\" is {}", describe(output), named->first,
                   describe(named->second));
  }
  std::memcpy(output.mutable_data(), named->second.data(), output.byte_size());
  return {};
}

MI_REGISTER_OPERATOR({
    .name = node_kinds::copy_to,
    .signature = "(source: any) -> ()",
    .attributes = "tensor: string",
    .infer = infer_nothing,
    .forward = copy_to_named,
    .traits = has_effects,
});

MI_REGISTER_OPERATOR({
    .name = node_kinds::copy_from,
    .signature = "() -> (result: @dtype)",
    .attributes = "tensor: string; dtype: type; shape: ints",
    .infer = infer_declared_type,
    .forward = copy_from_named,
    .traits = has_effects,
});

// Events. Inside a graph they are ordering edges: see `link_events`.

template <auto act>
Status act_on_event(Call& call) {
  MI_ASSIGN(NamedObjects* const objects, named_objects(call));
  const auto event = objects->events.find(call.attributes().text("event"));
  if (event != objects->events.end()) (event->second.*act)();
  return {};
}

MI_REGISTER_OPERATOR({
    .name = node_kinds::record,
    .signature = "() -> ()",
    .attributes = "event: string",
    .infer = infer_nothing,
    .forward = act_on_event<&Event::record>,
    .traits = has_effects,
});

MI_REGISTER_OPERATOR({
    .name = node_kinds::wait,
    .signature = "() -> ()",
    .attributes = "event: string",
    .infer = infer_nothing,
    .forward = act_on_event<&Event::wait>,
    .traits = has_effects,
});

// Host callbacks.

Status call_back(Call& call) {
  if (!is_host_object(*call.attributes().find("function"))) {
    return invalid("only a running program can give it its function");
  }
  try {
    return (*call.attributes().tensor("function")->data<HostCallback>())(call.operands().inputs);
  } catch (const std::exception& error) {
    return system_failure("the callback threw: {}", error.what());
  }
}

MI_REGISTER_OPERATOR({
    .name = node_kinds::callback,
    .signature = "(inputs: any...) -> ()",
    .attributes = "function: tensor",
    .infer = infer_nothing,
    .forward = call_back,
    .traits = has_effects,
});

}  // namespace
}  // namespace mi
