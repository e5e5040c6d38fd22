#include "apply_rule.h"

#include <algorithm>

#include "mi/ops/guarded.h"
#include "schema.h"

namespace mi {
namespace {

/// Checks which slots are filled. `is_present` is asked about slots past the end too.
Status check_slots(std::string_view side, const std::vector<Parameter>& parameters, size_t count,
                   FunctionRef<bool(size_t)> is_present) {
  for (size_t slot = 0; slot < std::max(count, parameters.size()); ++slot) {
    const Parameter* parameter = parameter_at(parameters, slot);
    if (parameter == nullptr) {
      if (is_present(slot)) return invalid("has {} {}s, not {}", count, side, parameters.size());
      continue;
    }
    const bool may_lack = parameter->optional || (parameter->variadic && slot >= count);
    if (!is_present(slot) && !may_lack) {
      return invalid("{} \"{}\" is missing", side, parameter->name);
    }
  }
  return {};
}

/// The element type of the first input that has the variable and whose type is known.
DataType bound_type(const Schema& schema, const Inference& node, std::string_view variable) {
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    if (node.has_input(slot) && node.dtype(slot) != DataType::undefined &&
        parameter_at(schema.inputs, slot)->variable == variable) {
      return node.dtype(slot);
    }
  }
  return DataType::undefined;
}

Status check_variables(const Schema& schema, const Inference& node) {
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    if (!node.has_input(slot) || node.dtype(slot) == DataType::undefined) continue;
    const Parameter& parameter = *parameter_at(schema.inputs, slot);
    if (parameter.variable.empty()) continue;
    const DataType expected = bound_type(schema, node, parameter.variable);
    if (node.dtype(slot) != expected) {
      return invalid("input \"{}\" is {}, but must be {} like the inputs before it", parameter.name,
                     node.dtype(slot), expected);
    }
  }
  return {};
}

DataType declared_type(const Schema& schema, const Inference& node, const Parameter& output) {
  if (!output.type_attribute.empty()) {
    const int64_t number = node.attributes().integer(output.type_attribute);
    return data_type_numbered(number).value_or(DataType::undefined);
  }
  if (!output.variable.empty()) return bound_type(schema, node, output.variable);
  return output.types.native.size() == 1 ? output.types.native[0] : DataType::undefined;
}

/// Notes the type in which the forward sees the slot at `position` among `total`.
Status choose_working_type(const Parameter& parameter, DataType dtype, size_t position,
                           size_t total, std::vector<DataType>& working_types) {
  if (dtype == DataType::undefined) return {};
  const std::optional<DataType> working = parameter.types.working_type(dtype);
  if (!working) return unsupported("{} is not supported for \"{}\"", dtype, parameter.name);
  if (*working == dtype) return {};
  working_types.resize(total);
  working_types[position] = *working;
  return {};
}

bool inputs_are_known(const Inference& node) {
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    if (node.has_input(slot) &&
        (node.dtype(slot) == DataType::undefined || !node.type(slot).shape)) {
      return false;
    }
  }
  return true;
}

Status check_limits(const Type& type) {
  if (!type.shape) return {};
  if (type.is_concrete()) return Shape::checked(*numbers_of(*type.shape)).status();
  const auto is_negative = [](const Dim& dim) { return dim.is_number() && dim.number() < 0; };
  if (type.shape->size() > max_rank || std::ranges::any_of(*type.shape, is_negative)) {
    return invalid("an output would have the impossible shape {}", *type.shape);
  }
  return {};
}

}  // namespace

Result<Inferred> apply_rule(const Operator& op, const Attributes& attributes,
                            std::span<const Fact* const> inputs, std::span<const bool> has_output) {
  MI_ASSIGN(const Schema* const schema, schema_of(op));
  Inferred result{std::vector<Fact>(has_output.size())};
  Inference node(attributes, inputs, has_output, result);
  MI_TRY(check_slots("input", schema->inputs, inputs.size(),
                     [&](size_t slot) { return node.has_input(slot); }));
  MI_TRY(check_slots("output", schema->outputs, has_output.size(),
                     [&](size_t slot) { return node.has_output(slot); }));
  MI_TRY(check_variables(*schema, node));

  const size_t slots = inputs.size() + has_output.size();
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!node.has_input(slot)) continue;
    MI_TRY(choose_working_type(*parameter_at(schema->inputs, slot), node.dtype(slot), slot, slots,
                               result.working_types));
  }
  for (size_t slot = 0; slot < has_output.size(); ++slot) {
    if (!has_output[slot]) continue;
    node.set_dtype(slot, declared_type(*schema, node, *parameter_at(schema->outputs, slot)));
  }

  if (op.traits.accepts_unknown || inputs_are_known(node)) {
    MI_TRY(guarded([&] { return op.infer(node); }));
  }

  for (size_t slot = 0; slot < has_output.size(); ++slot) {
    if (!has_output[slot]) continue;
    const Type& type = result.outputs[slot].type;
    MI_TRY(check_limits(type));
    MI_TRY(choose_working_type(*parameter_at(schema->outputs, slot), type.dtype,
                               inputs.size() + slot, slots, result.working_types));
  }
  if (op.traits.elementwise && result.flops == 0 && node.has_output(0)) {
    result.flops = product(result.outputs[0].type.shape.value_or(Dims{0}));
  }
  return result;
}

}  // namespace mi
