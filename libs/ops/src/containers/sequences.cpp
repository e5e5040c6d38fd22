// Making, editing and reading sequences of tensors.

#include "containers/members.h"
#include "mi/ops/run_state.h"

namespace mi {
namespace {

/// The position in input `slot`, counted from the front, or else `last`, the highest one allowed.
Result<int64_t> position_in(const Call& call, size_t slot, int64_t last) {
  const int64_t length = call.input(0).size();
  if (!call.has_input(slot)) return last;
  if (call.input(slot).size() != 1) {
    return invalid("the position must be one number, but has shape {}", call.input(slot).shape());
  }
  const int64_t position = *call.input(slot).data<int64_t>();
  if (position < -length || position > last) {
    return invalid("position {} is outside a sequence of {}", position, length);
  }
  return position < 0 ? position + length : position;
}

Status infer_empty(Inference& node) {
  const auto dtype = static_cast<DataType>(node.attributes().integer("dtype"));
  node.set_type(0, container_type(DataType::sequence, 0, {dtype}));
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "SequenceEmpty",
    .signature = "() -> (sequence: sequence)",
    .attributes = "dtype: type = float32",
    .infer = infer_empty,
    .forward = [](Call&) { return Status(); },
});

Status infer_construct(Inference& node) {
  if (node.input_count() == 0) return invalid("it needs at least one tensor");
  Type member = node.type(0);
  for (size_t slot = 1; slot < node.input_count(); ++slot) {
    member = common_type(member, node.type(slot));
  }
  const auto length = static_cast<int64_t>(node.input_count());
  node.set_type(0, container_type(DataType::sequence, length, member));
  return {};
}

Status construct(Call& call) {
  for (size_t slot = 0; slot < call.input_count(); ++slot) {
    MI_ASSIGN(call.output(0).mutable_data<const Tensor*>()[slot],
              keep_copy(call, call.input(slot)));
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "SequenceConstruct",
    .signature = "(tensors: T...) -> (sequence: sequence)",
    .types = "T: tensor",
    .infer = infer_construct,
    .forward = construct,
    .traits = {.accepts_unknown = true},
});

Status infer_insert(Inference& node) {
  const Type& sequence = node.type(0);
  if (types_conflict(member_type(sequence), node.type(1))) {
    return invalid("cannot insert {} into a {}", node.dtype(1), sequence);
  }
  const Dim length = length_of(sequence);
  const Type member = length == 0 ? node.type(1) : common_type(member_type(sequence), node.type(1));
  node.set_type(0, container_type(DataType::sequence, length + 1, member));
  return {};
}

Status insert(Call& call) {
  MI_ASSIGN(const int64_t position, position_in(call, 2, call.input(0).size()));
  MI_ASSIGN(const Tensor* const member, keep_copy(call, call.input(1)));
  call.output(0) = run_state(call).sequences().insert(call.input(0), position, member);
  return {};
}

// It sizes its output so that this can share the memory of the input.
MI_REGISTER_OPERATOR({
    .name = "SequenceInsert",
    .signature = "(sequence: sequence, tensor: T, position: int64?) -> (longer: sequence)",
    .types = "T: tensor",
    .infer = infer_insert,
    .forward = insert,
    .traits = {.sizes_outputs = true, .accepts_unknown = true},
});

Status infer_erase(Inference& node) {
  const Dim length = length_of(node.type(0));
  const Dim shorter = length == 0 ? length : length - 1;
  node.set_type(0, container_type(DataType::sequence, shorter, member_type(node.type(0))));
  return {};
}

Status erase(Call& call) {
  const Tensor& sequence = call.input(0);
  if (sequence.size() == 0) return invalid("cannot erase from an empty sequence");
  MI_ASSIGN(const int64_t position, position_in(call, 1, sequence.size() - 1));
  call.output(0) = run_state(call).sequences().erase(sequence, position);
  return {};
}

// It sizes its output so that the position is checked even when nothing will be left.
MI_REGISTER_OPERATOR({
    .name = "SequenceErase",
    .signature = "(sequence: sequence, position: int64?) -> (shorter: sequence)",
    .infer = infer_erase,
    .forward = erase,
    .traits = {.sizes_outputs = true, .accepts_unknown = true},
});

Status infer_at(Inference& node) {
  node.set_type(0, member_type(node.type(0)));
  return {};
}

Status member_at(Call& call) {
  MI_ASSIGN(const int64_t position, position_in(call, 1, call.input(0).size() - 1));
  return emit(call, 0, *call.input(0).members()[position]);
}

MI_REGISTER_OPERATOR({
    .name = "SequenceAt",
    .signature = "(sequence: sequence, position: int64) -> (tensor: any)",
    .infer = infer_at,
    .forward = member_at,
    .traits = {.sizes_outputs = true, .accepts_unknown = true},
});

Status infer_length(Inference& node) {
  node.set_shape(0, {});
  node.set_symbols(0, {length_of(node.type(0))});
  return {};
}

Status count_members(Call& call) {
  *call.output(0).mutable_data<int64_t>() = call.input(0).size();
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "SequenceLength",
    .signature = "(sequence: sequence) -> (length: int64)",
    .infer = infer_length,
    .forward = count_members,
    .traits = {.accepts_unknown = true},
});

}  // namespace
}  // namespace mi
