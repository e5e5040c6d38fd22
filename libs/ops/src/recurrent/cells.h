#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "quantized/dynamic_product.h"
#include "recurrent/gate_function.h"

namespace mi {

/// One time step of one direction, for a whole batch. Every array has a row for each sequence.
template <class T>
struct TimeStep {
  const Arithmetic& math;
  const Attributes& attributes;
  const GateFunction* functions;
  int64_t batch;
  int64_t size;
  /// R, transposed. A GRU's is in two parts: its two gates, and its candidate.
  std::array<MatrixOf<T>, 2> recurrence;
  /// Takes the place of R in a quantised LSTM. Otherwise null.
  const DynamicProduct* quantized;
  /// The bias of a GRU's candidate that belongs with R, or an LSTM's peepholes. May be null.
  const T* extra;

  /// The input's share of each gate, with the biases. The step works in this memory.
  T* gates;
  int64_t gate_stride;

  const T* hidden;
  const T* cell;
  T* next_hidden;
  T* next_cell;

  /// Adds `state` times a part of R to `count` gates, starting at the gate `first`.
  void accumulate(const T* state, int part, int64_t first, int64_t count) const {
    if constexpr (std::is_same_v<T, float>) {
      if (quantized != nullptr) return quantized->accumulate(math, state, batch, gates);
    }
    T* sums = gates + first * size;
    math.multiply(GemmOf<T>{batch,
                            count * size,
                            size,
                            {state, size},
                            recurrence[part],
                            sums,
                            gate_stride,
                            nullptr,
                            sums});
  }

  void activate(int function, T* values, int64_t count) const {
    if (attributes.has("clip")) {
      const T bound = attributes.real("clip");
      std::transform(values, values + count, values,
                     [bound](T value) { return std::clamp(value, -bound, bound); });
    }
    functions[function].apply(math, values, count);
  }

  /// sums += a * b, over one row.
  void add_products(const T* a, const T* b, T* sums) const {
    for (int64_t i = 0; i < size; ++i) {
      sums[i] += a[i] * b[i];
    }
  }
};

template <class T>
void rnn_step(const TimeStep<T>& step) {
  step.accumulate(step.hidden, 0, 0, 1);
  for (int64_t row = 0; row < step.batch; ++row) {
    T* sums = step.gates + row * step.gate_stride;
    step.activate(0, sums, step.size);
    std::copy_n(sums, step.size, step.next_hidden + row * step.size);
  }
}

/// The gates are update, reset and candidate.
template <class T>
void gru_step(const TimeStep<T>& step) {
  const int64_t size = step.size;
  const bool linear_before_reset = step.attributes.flag("linear_before_reset");
  // What the reset gate multiplies waits in the place of the new state.
  T* resettable = step.next_hidden;
  step.accumulate(step.hidden, 0, 0, 2);
  if (linear_before_reset) {
    step.math.multiply(GemmOf<T>{step.batch,
                                 size,
                                 size,
                                 {step.hidden, size},
                                 step.recurrence[1],
                                 resettable,
                                 size,
                                 step.extra});
  }
  for (int64_t row = 0; row < step.batch; ++row) {
    T* update = step.gates + row * step.gate_stride;
    T* reset = update + size;
    step.activate(0, update, 2 * size);
    if (linear_before_reset) {
      step.add_products(reset, resettable + row * size, reset + size);
    } else {
      std::transform(reset, reset + size, step.hidden + row * size, resettable + row * size,
                     std::multiplies<T>());
    }
  }
  if (!linear_before_reset) step.accumulate(resettable, 1, 2, 1);

  for (int64_t row = 0; row < step.batch; ++row) {
    T* update = step.gates + row * step.gate_stride;
    T* candidate = update + 2 * size;
    const T* hidden = step.hidden + row * size;
    T* next = step.next_hidden + row * size;
    step.activate(1, candidate, size);
    for (int64_t i = 0; i < size; ++i) {
      next[i] = (1 - update[i]) * candidate[i] + update[i] * hidden[i];
    }
  }
}

/// The gates are input, output, forget and candidate; the first three may have peepholes.
template <class T>
void lstm_step(const TimeStep<T>& step) {
  const int64_t size = step.size;
  const bool coupled = step.attributes.flag("input_forget");
  const T* peepholes = step.extra;
  step.accumulate(step.hidden, 0, 0, 4);
  for (int64_t row = 0; row < step.batch; ++row) {
    T* input = step.gates + row * step.gate_stride;
    T* output = input + size;
    T* forget = output + size;
    T* candidate = forget + size;
    const T* cell = step.cell + row * size;
    T* next_cell = step.next_cell + row * size;

    if (peepholes) {
      step.add_products(peepholes, cell, input);
      step.add_products(peepholes + 2 * size, cell, forget);
    }
    step.activate(0, input, size);
    step.activate(0, forget, size);
    step.activate(1, candidate, size);
    if (coupled) std::transform(input, input + size, forget, [](T gate) { return 1 - gate; });
    std::transform(forget, forget + size, cell, next_cell, std::multiplies<T>());
    step.add_products(input, candidate, next_cell);

    if (peepholes) step.add_products(peepholes + size, next_cell, output);
    step.activate(0, output, size);
    std::copy_n(next_cell, size, candidate);
    step.functions[2].apply(step.math, candidate, size);
    std::transform(output, output + size, candidate, step.next_hidden + row * size,
                   std::multiplies<T>());
  }
}

}  // namespace mi
