#include "elementwise/expression.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "arrays/operands.h"
#include "arrays/walks.h"
#include "mi/core/convert.h"
#include "mi/ops/broadcasting.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

using Value = Expression::Value;

bool is_done_in(Operation operation, Domain domain) {
  if (operation <= Operation::less_or_equal) return true;
  if (operation <= Operation::bit_xor) return domain == Domain::int64;
  return domain == Domain::float32 ||
         (operation == Operation::remainder && domain == Domain::int64);
}

bool compares(Operation operation) {
  return operation >= Operation::equal && operation <= Operation::less_or_equal;
}

/// Whether the result may be no number of its operands' type, if that is narrower than the domain.
bool needs_rounding(Operation operation) {
  return operation != Operation::min && operation != Operation::max &&
         (operation < Operation::equal || operation > Operation::remainder);
}

bool is_stored_float(Element type) { return type == Element::float32 || type == Element::bfloat16; }

/// Makes the walk step over vectors, if the kernel's form for floats can do the job.
void vectorize(ExpressionJob& job) {
  constexpr int lanes = ExpressionJob::lanes;
  auto& inner = job.walk.axes[0];
  bool fits = inner.size.value % lanes == 0;
  for (int i = 0; i < job.input_count; ++i) {
    fits &= is_stored_float(job.inputs[i].type) && inner.strides[i] <= 1;
    job.repeats[i] = inner.strides[i] == 0;
    for (int axis = 1; axis < job.walk.rank; ++axis) {
      fits &= job.repeats[i] || job.walk.axes[axis].strides[i] % lanes == 0;
    }
  }
  for (const Term& term : std::span(job.terms, job.term_count)) {
    fits &= term.domain == Domain::float32 && term.operation != Operation::convert;
  }
  for (const ExpressionJob::Output& output : std::span(job.outputs, job.output_count)) {
    fits &= is_stored_float(output.type);
  }
  if (!fits) return;
  job.is_vectorized = true;
  job.walk.count /= lanes;
  inner.size = Divisor::of(inner.size.value / lanes);
  for (int32_t& stride : inner.strides) {
    stride *= lanes;
  }
}

}  // namespace

Value Value::with(Operation operation, Value other) const {
  const Domain domain = domain_of(owner->element(dtype));
  if (!is_done_in(operation, domain) || domain != domain_of(owner->element(other.dtype)))
    owner->refuse(unsupported("its kernel does not take {}", dtype));
  const DataType result = compares(operation) ? DataType::boolean : dtype;
  const Value value = owner->add_term({operation, domain}, result, {*this, other});

  const bool divides = operation == Operation::divide || operation == Operation::remainder;
  const bool may_be_zero = other.number >= 0 || owner->constants_[~other.number] == 0;
  if (divides && domain == Domain::int64 && may_be_zero)
    owner->terms_.back().dividing = owner->blamed_;
  const bool is_narrow = dtype != DataType::float32 && size_of(dtype) < 8;
  return is_narrow && needs_rounding(operation) ? owner->rounded(value, dtype) : value;
}

Value Value::activate(kernels::Unary function) const {
  if (dtype != DataType::float32) owner->refuse(unsupported("its kernel does not take {}", dtype));
  return owner->add_term({.operation = Operation::activation, .activation = function}, dtype,
                         {*this, *this});
}

Value Value::cast(DataType to) const {
  if (to == dtype) return *this;
  const bool keeps_bits = (widens_to(dtype, to) || dtype == DataType::boolean) &&
                          domain_of(owner->element(dtype)) == domain_of(owner->element(to));
  return keeps_bits ? Value{owner, number, to} : owner->rounded(*this, to);
}

Value Value::like(double number) const { return owner->constant(number, dtype); }

Value select(Value condition, Value if_true, Value if_false) {
  Expression& owner = *condition.owner;
  const Term term = {Operation::select, domain_of(owner.element(if_true.dtype))};
  return owner.add_term(term, if_true.dtype, {condition, if_true, if_false});
}

Value quantized(Value x, Value zero_point, DataType to) {
  const bool is_signed = info_of(to).family == TypeFamily::signed_integer;
  const double count = 1 << info_of(to).bits;
  const Value lowest = x.like(is_signed ? -count / 2 : 0);
  const Value level = x.apply(Operation::round) + zero_point;
  const Value capped = level.with(Operation::min, (is_signed ? count / 2 : count) - 1);
  return {x.owner, select(lowest < level, capped, lowest).cast(DataType::int64).number, to};
}

Expression::Expression(const Shape& shape) : shape_(shape), positions_(squeezed(shape)) {}

void Expression::see_as(const Shape& shape) {
  shape_ = shape;
  if (squeezed(shape) != positions_) refuse(unsupported("the shapes differ"));
}

Shape Expression::squeezed(const Shape& sizes) const {
  Shape kept;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    if (shape_[axis] != 1) kept.push_back(sizes[axis]);
  }
  return kept;
}

void Expression::refuse(Status reason) {
  if (status_.ok()) status_ = std::move(reason);
}

Element Expression::element(DataType dtype) {
  const Result<Element> found = element_of(dtype);
  refuse(found.status());
  return found.ok() ? *found : Element::int64;
}

Value Expression::input(const Operand& operand) {
  return input(operand, broadcast_strides(operand.shape(), shape_.rank()));
}

Value Expression::input(const Operand& operand, const Shape& strides) {
  for (const auto& [elements, value] : defined_) {
    if (elements == operand.elements) return value;
  }
  if (operand.size() == 1 && operand.contents() != nullptr) return constant(*operand.contents());
  return add_input({&operand, nullptr, element(operand.dtype()), squeezed(strides)},
                   operand.dtype());
}

Value Expression::input(const float* address, const Shape& strides) {
  return add_input({nullptr, address, Element::float32, squeezed(strides)}, DataType::float32);
}

Value Expression::coordinates(const Shape& strides) {
  return add_input({nullptr, nullptr, Element::int64, squeezed(strides)}, DataType::int64);
}

Value Expression::add_input(const Input& input, DataType dtype) {
  auto same = std::ranges::find_if(inputs_, [&](const Input& known) {
    return known.operand != nullptr && input.operand != nullptr &&
           known.operand->elements == input.operand->elements && known.strides == input.strides;
  });
  if (same == inputs_.end()) same = inputs_.insert(same, input);
  if (inputs_.size() > ExpressionJob::max_inputs) refuse(unsupported("it has too many inputs"));
  return {this, static_cast<int>(same - inputs_.begin()), dtype};
}

Value Expression::constant(const Tensor& tensor, int64_t index) {
  const Domain domain = domain_of(element(tensor.dtype()));
  uint64_t bits = 0;
  if (!status_.ok()) {
    // It may be no number at all.
  } else if (tensor.dtype() == DataType::boolean) {
    bits = tensor.data<uint8_t>()[index] != 0 ? 1 : 0;
  } else if (domain == Domain::int64) {
    bits = element_as<int64_t>(tensor, index);
  } else if (domain == Domain::float32) {
    bits = std::bit_cast<uint32_t>(element_as<float>(tensor, index));
  } else {
    bits = std::bit_cast<uint64_t>(element_as<double>(tensor, index));
  }
  auto same = std::ranges::find(constants_, bits);
  if (same == constants_.end()) same = constants_.insert(same, bits);
  if (constants_.size() > ExpressionJob::max_constants)
    refuse(unsupported("it has too many constants"));
  return {this, ~static_cast<int>(same - constants_.begin()), tensor.dtype()};
}

Value Expression::constant(double number, DataType dtype) {
  uint64_t storage = 0;
  if (is_numeric(dtype)) convert(DataType::float64, &number, dtype, &storage, 1);
  return constant(Tensor::view(dtype, {}, &storage));
}

Value Expression::add_term(Term term, DataType dtype, std::initializer_list<Value> operands) {
  // A term with two operands names the second twice, so that every source is a value.
  for (size_t i = 0; i < std::size(term.sources); ++i) {
    term.sources[i] =
        static_cast<Source>(operands.begin()[std::min(i, operands.size() - 1)].number);
  }
  terms_.push_back({term});
  if (terms_.size() > ExpressionJob::max_terms) refuse(unsupported("it has too many terms"));
  return {this, first_term + static_cast<int>(terms_.size()) - 1, dtype};
}

Value Expression::rounded(Value value, DataType to) {
  if (is_integer(to) && info_of(to).bits < 8) refuse(unsupported("no kernel rounds to {}", to));
  return add_term({Operation::convert, domain_of(element(value.dtype)), element(to)}, to, {value});
}

void Expression::define(const Operand& operand, Value value) {
  defined_.emplace_back(operand.elements, value);
}

void Expression::output(const Operand& operand, Value value) {
  outputs_.push_back({&operand, element(operand.dtype()), value.number});
  if (outputs_.size() > ExpressionJob::max_outputs) refuse(unsupported("it has too many outputs"));
}

/// A term takes the first slot whose value no later term or output reads.
void Expression::assign_slots(ExpressionJob& job) const {
  constexpr int most_values = first_term + ExpressionJob::max_terms;
  std::array<int, most_values> last_readers = {};
  for (int i = 0; i < job.term_count; ++i) {
    for (const Source source : job.terms[i].sources) {
      if (source >= 0) last_readers[source] = i;
    }
  }
  for (const Output& output : outputs_) {
    if (output.value >= 0) last_readers[output.value] = job.term_count;
  }

  std::vector<int> holders(job.input_count);
  std::iota(holders.begin(), holders.end(), 0);
  const auto source_of = [&](int value) {
    return static_cast<Source>(value < 0 ? value
                                         : std::ranges::find(holders, value) - holders.begin());
  };
  for (int i = 0; i < job.term_count; ++i) {
    Term& term = job.terms[i];
    std::ranges::transform(term.sources, term.sources, source_of);
    auto slot = std::ranges::find_if(holders, [&](int value) { return last_readers[value] <= i; });
    if (slot == holders.end()) slot = holders.emplace(slot);
    *slot = first_term + i;
    term.slot = source_of(*slot);
  }
  for (int i = 0; i < job.output_count; ++i) {
    job.outputs[i].source = source_of(outputs_[i].value);
  }
  job.slot_count = static_cast<int32_t>(holders.size());
}

Status Expression::launch(Step& step) const {
  MI_TRY(status_);
  if (positions_.element_count() == 0) return {};
  ExpressionJob job = {};
  std::array<Shape, ExpressionJob::max_inputs> strides;
  for (const Input& input : inputs_) {
    strides[job.input_count] = input.strides;
    const auto [data, is_narrow] =
        input.operand != nullptr ? step.read_floats(*input.operand) : device::Floats();
    job.inputs[job.input_count++] = {data != nullptr ? data : input.address,
                                     is_narrow ? Element::bfloat16 : input.type};
  }
  MI_ASSIGN(job.walk, walk_of<ExpressionJob::max_inputs>(positions_, strides));
  for (const Output& output : outputs_) {
    const auto [data, is_narrow] = step.write_floats(*output.operand);
    job.outputs[job.output_count++] = {data, is_narrow ? Element::bfloat16 : output.type};
  }
  std::ranges::copy(constants_, job.constants);
  for (const Pending& pending : terms_) {
    Term& term = job.terms[job.term_count++] = pending.term;
    if (pending.dividing == nullptr) continue;
    const FaultSlot slot = step.fault(
        *pending.dividing, [](int64_t, int64_t) { return invalid("integer division by zero"); });
    job.fault = slot.record;
    term.fault_code = slot.code;
  }
  assign_slots(job);
  vectorize(job);
  launch_expression(job, StepLauncher(step));
  return {};
}

}  // namespace mi::cuda
