#include "containers/members.h"

#include <algorithm>
#include <cstring>

#include "mi/ops/run_state.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

bool has_no_members(const Type& type) { return is_container(type.dtype) && length_of(type) == 0; }

std::shared_ptr<const Type> common_member(const Type& a, const Type& b) {
  // What an empty container says of its members constrains nothing.
  const Type* first = (has_no_members(a) && b.member ? b : a).member.get();
  const Type* second = has_no_members(b) ? first : b.member.get();
  if (first == nullptr || second == nullptr) return nullptr;
  return std::make_shared<Type>(common_type(*first, *second));
}

}  // namespace

void copy_elements(const Tensor& source, Tensor& destination) {
  std::memcpy(destination.mutable_data(), source.data(), source.byte_size());
}

Result<Tensor> shallow_copy(const Tensor& tensor) {
  MI_ASSIGN(Tensor copy, Tensor::allocate(tensor.dtype(), tensor.shape()));
  copy_elements(tensor, copy);
  return copy;
}

Result<const Tensor*> keep_copy(Call& call, const Tensor& tensor) {
  MI_ASSIGN(Tensor copy, shallow_copy(tensor));
  return call.keep(std::move(copy));
}

Status emit(Call& call, size_t slot, const Tensor& tensor) {
  if (!call.has_output(slot)) return {};
  if (tensor.dtype() == DataType::sequence) {
    call.output(slot) = run_state(call).sequences().share(tensor);
    return {};
  }
  MI_TRY(call.allocate_output(slot, tensor.dtype(), tensor.shape()));
  copy_elements(tensor, call.output(slot));
  return {};
}

Type container_type(DataType container, Dim length, Type member) {
  return {container, Dims{std::move(length)}, std::make_shared<Type>(std::move(member))};
}

Dim length_of(const Type& container) {
  const bool known = container.shape && container.shape->size() == 1;
  return known ? container.shape->front() : Dim::unknown();
}

Type member_type(const Type& container) {
  Type member = container.member ? *container.member : Type();
  if (!member.shape) return member;
  for (Dim& dim : *member.shape) {
    if (!dim.is_number()) dim = Dim::unknown();
  }
  return member;
}

Type common_type(const Type& a, const Type& b) {
  if (types_conflict(a, b)) return {};
  Type common{a.dtype == DataType::undefined ? b.dtype : a.dtype, {}, common_member(a, b)};
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) return common;
  common.shape = a.shape;
  for (size_t axis = 0; axis < a.shape->size(); ++axis) {
    Dim& dim = (*common.shape)[axis];
    if (dim != (*b.shape)[axis] || involves_unknown(dim)) dim = Dim::unknown();
  }
  return common;
}

Type without_shapes(const Type& type) {
  if (!type.member) return {type.dtype};
  return {type.dtype, {}, std::make_shared<Type>(without_shapes(*type.member))};
}

bool covers(const Type& wide, const Type& narrow) {
  if (wide.member && !has_no_members(narrow)) {
    if (!narrow.member || !covers(*wide.member, *narrow.member)) return false;
  }
  if (!wide.shape) return true;
  const auto size_covers = [](const Dim& a, const Dim& b) { return a == b || involves_unknown(a); };
  return narrow.shape && std::ranges::equal(*wide.shape, *narrow.shape, size_covers);
}

bool types_conflict(const Type& a, const Type& b) {
  return a.dtype != b.dtype && a.dtype != DataType::undefined && b.dtype != DataType::undefined;
}

}  // namespace mi
