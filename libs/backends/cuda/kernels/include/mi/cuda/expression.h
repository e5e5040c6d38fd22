// Element-wise expressions with broadcasting. One kernel interprets them all.
#pragma once

#include "mi/cuda/element.h"
#include "mi/cuda/launcher.h"
#include "mi/cuda/walk.h"
#include "mi/kernels/formulas.h"
#include "mi/runtime/device_fault.h"

namespace mi::cuda {

enum class Operation : uint8_t {
  /// `a != 0 ? b : c`
  select,
  /// To `Term::type`, as ONNX's Cast does.
  convert,

  // In every domain. Integers wrap, and `min` and `max` pass NaN on.
  add,
  subtract,
  multiply,
  divide,
  min,
  max,
  abs,
  equal,
  less,
  less_or_equal,

  // In int64. Booleans are 0 and 1.
  bit_and,
  bit_or,
  bit_xor,

  /// In int64 and float32. It has the sign of the dividend.
  remainder,

  // In float32.
  activation,
  power,
  log,
  log1p,
  expm1,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  floor,
  ceil,
  round,
};

/// The number of a slot, or for a constant the complement of its number.
using Source = int8_t;

struct Term {
  Operation operation;
  /// Of the operands.
  Domain domain;
  Element type;
  Source sources[3];
  Source slot;
  kernels::Unary activation;
  /// Raised if an integer divisor is zero.
  int32_t fault_code;
};

/// Each thread has a few slots for values. The inputs start in the first ones.
struct ExpressionJob {
  static constexpr int max_inputs = 6;
  static constexpr int max_outputs = 4;
  static constexpr int max_constants = 12;
  static constexpr int max_terms = 24;
  /// How many neighbouring elements a thread takes if `is_vectorized`.
  static constexpr int lanes = 4;

  struct Input {
    /// If it is null, the input's value is its offset: an int64 made of the position's coordinates.
    const void* data;
    Element type;
  };

  /// Dense, in the order of the walk.
  struct Output {
    void* data;
    Element type;
    Source source;
  };

  /// Every term is in float32, and every input and output in that or bfloat16. The walk then steps
  /// over vectors, and an input either has one at each offset or `repeats` one element.
  bool is_vectorized;
  bool repeats[max_inputs];
  int32_t input_count;
  int32_t output_count;
  int32_t term_count;
  int32_t slot_count;
  Walk<max_inputs> walk;
  Input inputs[max_inputs];
  Output outputs[max_outputs];
  /// The bits of a number in its domain.
  uint64_t constants[max_constants];
  Term terms[max_terms];
  device::Fault* fault;
};

void launch_expression(const ExpressionJob& job, const Launcher& launcher);

}  // namespace mi::cuda
