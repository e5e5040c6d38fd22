// An interpreter for element-wise expressions. Its slots are in shared memory, because registers
// cannot be chosen at run time. Memory's bandwidth hides the interpreting.
#include "mi/cuda/expression.h"

#include "activation.h"
#include "common/elements.h"
#include "common/faults.h"
#include "common/offsets.h"
#include "common/stored_floats.h"

namespace mi::cuda {
namespace {

constexpr int threads = 128;
constexpr int lanes = ExpressionJob::lanes;

MI_DEVICE uint64_t bits_of(float value) { return bit_cast<uint32_t>(value); }
MI_DEVICE uint64_t bits_of(double value) { return bit_cast<uint64_t>(value); }
MI_DEVICE uint64_t bits_of(int64_t value) { return static_cast<uint64_t>(value); }
MI_DEVICE float float_of(uint64_t bits) { return bit_cast<float>(static_cast<uint32_t>(bits)); }

MI_DEVICE_CALL float function_of_floats(Operation operation, kernels::Unary activation, float a,
                                        float b) {
  switch (operation) {
    case Operation::remainder: return fmodf(a, b);
    case Operation::power: return powf(a, b);
    case Operation::log: return logf(a);
    case Operation::log1p: return log1pf(a);
    case Operation::expm1: return expm1f(a);
    case Operation::sin: return sinf(a);
    case Operation::cos: return cosf(a);
    case Operation::tan: return tanf(a);
    case Operation::asin: return asinf(a);
    case Operation::acos: return acosf(a);
    case Operation::atan: return atanf(a);
    case Operation::sinh: return sinhf(a);
    case Operation::cosh: return coshf(a);
    case Operation::asinh: return asinhf(a);
    case Operation::acosh: return acoshf(a);
    case Operation::atanh: return atanhf(a);
    case Operation::floor: return floorf(a);
    case Operation::ceil: return ceilf(a);
    case Operation::round: return rintf(a);
    default: return activate(activation, a);
  }
}

template <class T>
MI_DEVICE uint64_t compute(const Term& term, T a, T b) {
  using kernels::Binary;
  switch (term.operation) {
    case Operation::add: return bits_of(combined(Binary::add, a, b));
    case Operation::subtract: return bits_of(combined(Binary::subtract, a, b));
    case Operation::multiply: return bits_of(combined(Binary::multiply, a, b));
    case Operation::divide: return bits_of(combined(Binary::divide, a, b));
    case Operation::min: return bits_of(combined(Binary::min, a, b));
    case Operation::max: return bits_of(combined(Binary::max, a, b));
    case Operation::abs: return bits_of(magnitude(a));
    case Operation::equal: return a == b ? 1 : 0;
    case Operation::less: return a < b ? 1 : 0;
    case Operation::less_or_equal: return a <= b ? 1 : 0;
    default: break;
  }
  if constexpr (std::is_same_v<T, float>) {
    return bits_of(function_of_floats(term.operation, term.activation, a, b));
  } else if constexpr (std::is_integral_v<T>) {
    if (term.operation == Operation::remainder) return b == -1 ? 0 : a % b;
    if (term.operation == Operation::bit_and) return a & b;
    return term.operation == Operation::bit_or ? a | b : a ^ b;
  }
  return 0;
}

MI_DEVICE int64_t wrapped(int64_t value, Element type) {
  switch (type) {
    case Element::boolean: return value != 0 ? 1 : 0;
    case Element::int8: return static_cast<int8_t>(value);
    case Element::uint8: return static_cast<uint8_t>(value);
    case Element::int16: return static_cast<int16_t>(value);
    case Element::uint16: return static_cast<uint16_t>(value);
    case Element::int32: return static_cast<int32_t>(value);
    case Element::uint32: return static_cast<uint32_t>(value);
    default: return value;
  }
}

/// NaN gives 0, and what no int64 holds gives the end of the type's range.
MI_DEVICE int64_t truncated(double value, Element type) {
  if (type == Element::boolean) return value != 0 ? 1 : 0;
  if (value >= -0x1p63 && value < 0x1p63) return wrapped(static_cast<int64_t>(value), type);
  if (is_nan(value)) return 0;
  int64_t largest = INT64_MAX;
  switch (type) {
    case Element::int8: largest = INT8_MAX; break;
    case Element::int16: largest = INT16_MAX; break;
    case Element::int32: largest = INT32_MAX; break;
    case Element::int64: break;
    default: return value > 0 ? wrapped(-1, type) : 0;
  }
  return value > 0 ? largest : -largest - 1;
}

/// Rounds to odd, so that rounding again to 16 bits gives what rounding once would.
MI_DEVICE float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || is_nan(value)) return nearest;
  const uint32_t overshoot = magnitude<double>(nearest) > magnitude(value) ? 1 : 0;
  return bit_cast<float>((bit_cast<uint32_t>(nearest) - overshoot) | 1U);
}

MI_DEVICE uint64_t converted(uint64_t bits, Domain from, Element to) {
  double real = from == Domain::float32 ? float_of(bits) : bit_cast<double>(bits);
  if (from == Domain::int64) {
    const auto integer = static_cast<int64_t>(bits);
    if (domain_of(to) == Domain::int64) return bits_of(wrapped(integer, to));
    real = static_cast<double>(integer);
    if (to == Element::float32) return bits_of(static_cast<float>(integer));
  }
  switch (to) {
    case Element::float32: return bits_of(static_cast<float>(real));
    case Element::float16: return bits_of(to_float(to_half(rounded_to_odd(real))));
    case Element::bfloat16: return bits_of(to_float(to_bf16(rounded_to_odd(real))));
    case Element::float64: return bits_of(real);
    default: return bits_of(truncated(real, to));
  }
}

/// A thread takes one element of any type.
struct Scalars {
  using Value = uint64_t;

  static MI_DEVICE Value constant(uint64_t bits) { return bits; }

  static MI_DEVICE Value read(const ExpressionJob& job, int number, int32_t offset) {
    const auto [data, type] = job.inputs[number];
    if (data == nullptr) return bits_of(int64_t{offset});
    switch (domain_of(type)) {
      case Domain::float32: return bits_of(read_number<float>(data, type, offset));
      case Domain::float64: return element_at<uint64_t>(data, offset);
      default: return bits_of(read_number<int64_t>(data, type, offset));
    }
  }

  static MI_DEVICE Value widen(const ExpressionJob& /*job*/, int /*number*/, Value read) {
    return read;
  }

  static MI_DEVICE void write(const ExpressionJob::Output& output, uint32_t position, Value value) {
    if (domain_of(output.type) == Domain::float32) {
      return write_number(output.data, output.type, position, float_of(value));
    }
    write_number(output.data, output.type, position, static_cast<int64_t>(value));
  }

  static MI_DEVICE Value apply(const ExpressionJob& job, const Term& term, Value a, Value b,
                               Value c) {
    if (term.operation == Operation::select) return a != 0 ? b : c;
    if (term.operation == Operation::convert) return converted(a, term.domain, term.type);
    if (term.domain == Domain::float32) return compute(term, float_of(a), float_of(b));
    if (term.domain == Domain::float64)
      return compute(term, bit_cast<double>(a), bit_cast<double>(b));
    if (term.fault_code != 0 && b == 0) {
      raise_fault({job.fault, term.fault_code});
      return 0;
    }
    return compute(term, static_cast<int64_t>(a), static_cast<int64_t>(b));
  }
};

/// A thread takes a vector of floats.
struct Vectors {
  using Value = Vector<uint32_t, lanes>;

  static MI_DEVICE Value constant(uint64_t bits) {
    const auto lane = static_cast<uint32_t>(bits);
    return {{lane, lane, lane, lane}};
  }

  /// bfloat16 stays packed, so that nothing waits for the load yet.
  static MI_DEVICE Value read(const ExpressionJob& job, int number, int32_t offset) {
    const auto [data, type] = job.inputs[number];
    if (job.repeats[number]) return constant(bits_of(read_number<float>(data, type, offset)));
    if (type == Element::float32) return load<lanes>(static_cast<const uint32_t*>(data) + offset);
    const auto pairs = load_packed<lanes>(static_cast<const Bf16*>(data) + offset);
    return {{pairs.at[0], pairs.at[1]}};
  }

  static MI_DEVICE Value widen(const ExpressionJob& job, int number, Value read) {
    if (job.repeats[number] || job.inputs[number].type == Element::float32) return read;
    return bit_cast<Value>(unpack<lanes>(Packed<Bf16, lanes>{read.at[0], read.at[1]}));
  }

  static MI_DEVICE void write(const ExpressionJob::Output& output, uint32_t position, Value value) {
    store_floats({output.data, output.type == Element::bfloat16}, position * lanes,
                 bit_cast<Vector<float, lanes>>(value));
  }

  static MI_DEVICE Value apply(const ExpressionJob& /*job*/, const Term& term, Value a, Value b,
                               Value c) {
    MI_UNROLL
    for (int lane = 0; lane < lanes; ++lane) {
      uint32_t& x = a.at[lane];
      if (term.operation == Operation::select) {
        x = x != 0 ? b.at[lane] : c.at[lane];
      } else {
        x = compute(term, float_of(x), float_of(b.at[lane]));
      }
    }
    return a;
  }
};

template <class Form>
MI_DEVICE void evaluate(const ExpressionJob& job) {
  using Value = typename Form::Value;
  const uint32_t position = position_in_grid<threads>();
  if (position >= static_cast<uint32_t>(job.walk.count)) return;
  Value* const slots = shared_memory<Value>() + thread_index();
  const auto value_of = [&](Source source) {
    return source < 0 ? Form::constant(job.constants[~source]) : slots[source * threads];
  };

  // All loads start before the first is waited for.
  const auto offsets = offsets_at(job.walk, position);
  Value inputs[ExpressionJob::max_inputs] = {};
  MI_UNROLL
  for (int i = 0; i < ExpressionJob::max_inputs; ++i) {
    if (i < job.input_count) inputs[i] = Form::read(job, i, offsets[i]);
  }
  MI_UNROLL
  for (int i = 0; i < ExpressionJob::max_inputs; ++i) {
    if (i < job.input_count) slots[i * threads] = Form::widen(job, i, inputs[i]);
  }

  MI_NO_UNROLL
  for (int i = 0; i < job.term_count; ++i) {
    const Term& term = job.terms[i];
    const Value a = value_of(term.sources[0]);
    const Value c = term.operation == Operation::select ? value_of(term.sources[2]) : a;
    slots[term.slot * threads] = Form::apply(job, term, a, value_of(term.sources[1]), c);
  }
  MI_NO_UNROLL
  for (int i = 0; i < job.output_count; ++i) {
    Form::write(job.outputs[i], position, value_of(job.outputs[i].source));
  }
}

template <class Form>
void launch_form(const ExpressionJob& job, const Launcher& launcher) {
  const int shared_bytes = job.slot_count * threads * sizeof(typename Form::Value);
  launch<evaluate<Form>, threads>(launcher, {blocks_for(job.walk.count, threads), shared_bytes},
                                  job);
}

}  // namespace

void launch_expression(const ExpressionJob& job, const Launcher& launcher) {
  if (job.is_vectorized) return launch_form<Vectors>(job, launcher);
  launch_form<Scalars>(job, launcher);
}

}  // namespace mi::cuda
