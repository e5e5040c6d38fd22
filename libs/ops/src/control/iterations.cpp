#include "control/iterations.h"

#include <cstdlib>

#include "containers/members.h"
#include "containers/slices.h"
#include "mi/core/parse.h"
#include "mi/ops/run_state.h"

namespace mi {
namespace {

constexpr const char* limit_variable = "MI_MAX_LOOP_ITERATIONS";
constexpr int64_t default_limit = 100'000'000;

Result<int64_t> iteration_limit() {
  const char* setting = std::getenv(limit_variable);
  const std::string_view text = trim(setting != nullptr ? setting : "");
  if (text.empty()) return default_limit;
  if (const int64_t limit = read_number<int64_t>(text).value_or(-1); limit >= 0) return limit;
  return usage_error("{} must be a whole number, not \"{}\"", limit_variable, text);
}

}  // namespace

Iterations::Iterations(Call& call, std::vector<Tensor> inputs, CarriedSlots slots)
    : call_(call),
      body_(*call.attributes().body("body")),
      inputs_(std::move(inputs)),
      slots_(slots) {
  copies_[0].resize(slots.count);
  copies_[1].resize(slots.count);
  stacks_.resize(body_.outputs().size() - slots.first_output - slots.count);
}

Result<std::span<const Tensor>> Iterations::next() {
  if (count_ == 0) {
    MI_ASSIGN(limit_, iteration_limit());
  }
  if (count_ == limit_) {
    return invalid("it has not ended after {} iterations; {} sets that limit", limit_,
                   limit_variable);
  }
  MI_ASSIGN(const std::span<const Tensor> outputs,
            call_.run_body("body", inputs_).context("iteration {}", count_));
  for (size_t i = 0; i < stacks_.size(); ++i) {
    MI_TRY(push(stacks_[i], outputs[slots_.first_output + slots_.count + i]));
  }
  ++count_;
  MI_TRY(carry(outputs.subspan(slots_.first_output, slots_.count)));
  return outputs;
}

Status Iterations::push(Stack& stack, const Tensor& slice) const {
  if (is_container(slice.dtype())) return invalid("a {} cannot be stacked", slice.dtype());
  if (count_ == 0) {
    stack.dtype = slice.dtype();
    stack.slice_shape = slice.shape();
  } else if (slice.dtype() != stack.dtype || slice.shape() != stack.slice_shape) {
    return invalid("a stacked output is {} {} at first, but {} in iteration {}", stack.dtype,
                   stack.slice_shape, describe(slice), count_);
  }
  stack.bytes.insert(stack.bytes.end(), slice.data(), slice.data() + slice.byte_size());
  return {};
}

Status Iterations::carry(std::span<const Tensor> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    const Tensor& value = values[i];
    Tensor& input = inputs_[slots_.first_input + i];
    if (value.data() == input.data() && value.dtype() == input.dtype() &&
        value.shape() == input.shape())
      continue;
    std::swap(copies_[0][i], copies_[1][i]);
    Tensor& copy = copies_[0][i];
    if (input.dtype() == DataType::optional && value.dtype() != DataType::optional) {
      MI_ASSIGN(const Tensor* const member, keep_copy(call_, value));
      MI_ASSIGN(copy, shallow_copy(Tensor::view(DataType::optional, {1}, &member)));
    } else if (value.dtype() != input.dtype()) {
      return invalid("carried value {} enters the body as {} but leaves as {}", i, input.dtype(),
                     value.dtype());
    } else if (value.dtype() == DataType::sequence) {
      copy = run_state(call_).sequences().share(value);
    } else if (copy.defined() && copy.shape() == value.shape()) {
      copy_elements(value, copy);
    } else {
      MI_ASSIGN(copy, shallow_copy(value));
    }
    input = copy;
  }
  return {};
}

Result<LoopTypes> Iterations::infer_types() const {
  std::vector<Fact> facts;
  facts.reserve(inputs_.size());
  for (const Tensor& input : inputs_) {
    facts.push_back(Fact::of(input));
  }
  if (Result<LoopTypes> types = infer_iterations(body_, facts, slots_); types.ok()) return types;
  // A body that never runs need not fit these shapes.
  for (Fact& fact : facts) {
    fact = {without_shapes(fact.type)};
  }
  return infer_iterations(body_, std::move(facts), slots_);
}

Status Iterations::emit_carried() {
  for (size_t i = 0; i < slots_.count; ++i) {
    const Tensor* value = &inputs_[slots_.first_input + i];
    if (value->dtype() == DataType::optional) {
      MI_ASSIGN(const LoopTypes types, infer_types());
      if (needs_wrapping({value->dtype()}, types.carried[i])) {
        if (value->size() == 0) return invalid("carried value {} is still not set", i);
        value = value->members().front();
      }
    }
    MI_TRY(emit(call_, i, *value));
  }
  return {};
}

Status Iterations::type_empty_stack(size_t index) {
  MI_ASSIGN(const LoopTypes types, infer_types());
  const Type& type = types.slices[index];
  if (type.dtype == DataType::undefined || is_container(type.dtype)) {
    return invalid("without an iteration, stacked output {} has no element type", index);
  }
  std::vector<int64_t> sizes;
  for (const Dim& dim : type.shape.value_or(Dims())) {
    sizes.push_back(dim.is_number() ? dim.number() : 0);
  }
  stacks_[index].dtype = type.dtype;
  MI_ASSIGN(stacks_[index].slice_shape, Shape::checked(sizes));
  return {};
}

Status Iterations::emit_stack(size_t index, int64_t axis, bool reversed) {
  const size_t slot = slots_.count + index;
  if (!call_.has_output(slot)) return {};
  if (count_ == 0) MI_TRY(type_empty_stack(index));
  const Stack& stack = stacks_[index];
  MI_ASSIGN(axis, checked_axis(axis, stack.slice_shape.rank() + 1));
  MI_TRY(call_.allocate_output(slot, stack.dtype, with_axis(stack.slice_shape, axis, count_)));
  Tensor slice = Tensor::view(stack.dtype, stack.slice_shape, stack.bytes.data());
  for (int64_t i = 0; i < count_; ++i) {
    slice.rebind(stack.bytes.data() + i * slice.byte_size());
    write_slice(call_, slice, call_.output(slot), axis, reversed ? count_ - 1 - i : i);
  }
  return {};
}

}  // namespace mi
