// Fourier transforms of signals whose last axis holds a real number, or a real and an imaginary
// one.

#include <algorithm>

#include "mi/core/arithmetic.h"
#include "mi/kernels/kernel_set.h"
#include "mi/ops/operator.h"
#include "signal/fourier.h"
#include "signal/lengths.h"

namespace mi {
namespace {

/// Transforms `count` signals on the pool. `load` writes one, and `store` takes its spectrum.
void transform_all(Call& call, int64_t count, int64_t length,
                   FunctionRef<void(int64_t index, Complex* signal)> load,
                   FunctionRef<void(int64_t index, const Complex* spectrum)> store) {
  const Fourier fourier(length, call.resources().workspace);
  Complex* buffers = call.scratch<Complex>(call.pool().size() * fourier.buffer_size()).data();
  const int64_t per_task = ceil_div(4096, length);
  call.pool().for_each(ceil_div(count, per_task), [&](int64_t task, int worker) {
    Complex* buffer = buffers + worker * fourier.buffer_size();
    for (int64_t index = task * per_task; index < std::min(count, (task + 1) * per_task); ++index) {
      load(index, buffer);
      fourier.transform(buffer);
      store(index, buffer);
    }
  });
}

Complex sample_at(const Tensor& signal, int64_t parts, int64_t index) {
  const double* sample = signal.data<double>() + index * parts;
  return {sample[0], parts == 2 ? sample[1] : 0};
}

void set_sample(Tensor& signal, int64_t index, Complex value) {
  double* sample = signal.mutable_data<double>() + index * signal.dim(-1);
  sample[0] = value.real;
  if (signal.dim(-1) == 2) sample[1] = value.imaginary;
}

Status check_parts(const Dims& shape) {
  if (shape.size() >= 2 && (may_equal(shape.back(), 1) || may_equal(shape.back(), 2))) return {};
  return invalid("a signal's last axis must be 1 (real) or 2 (complex), but its shape is {}",
                 shape);
}

Dim half_spectrum(const Dim& length) { return floor_div(length, Dim(2)) + 1; }

/// The inverse of a one-sided transform, which gives a real signal.
bool restores_real(const Attributes& attributes) {
  return attributes.flag("inverse") && attributes.flag("onesided");
}

Status infer_dft(Inference& node) {
  Dims shape = node.shape(0);
  MI_TRY(check_parts(shape));
  MI_TRY(check_single(node, 2, "axis"));
  MI_ASSIGN(Dim length, length_input(node, 1, "dft_length", 1));
  const bool is_real = restores_real(node.attributes());
  const auto given_axis = node.has_input(2) ? node.integers(2) : std::vector<int64_t>{-2};
  if (given_axis) {
    MI_ASSIGN(const int64_t axis, checked_axis(given_axis->front(), node.rank(0)));
    if (axis == node.rank(0) - 1) return invalid("the last axis holds parts, not a signal");
    if (!node.has_input(1)) length = is_real ? (shape[axis] - 1) * 2 : shape[axis];
    if (length.is_number() && length.number() < 1) return invalid("the signal has no samples");
    shape[axis] = node.attributes().flag("onesided") && !is_real ? half_spectrum(length) : length;
  } else {
    shape = unknown_sizes(node.rank(0));
  }
  shape.back() = is_real ? 1 : 2;
  node.set_shape(0, std::move(shape));
  return {};
}

Status dft(Call& call) {
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  const int64_t axis =
      positive_axis(call.has_input(2) ? *call.input(2).data<int64_t>() : -2, x.rank());
  const bool inverse = call.attributes().flag("inverse");
  const bool is_real = restores_real(call.attributes());
  const int64_t length = call.has_input(1) ? *call.input(1).data<int64_t>()
                         : is_real         ? y.dim(axis)
                                           : x.dim(axis);
  const int64_t given = std::min(x.dim(axis), is_real ? length / 2 + 1 : length);
  const int64_t inner = y.shape().product(axis + 1, y.rank() - 1);
  const auto place = [&](const Tensor& signals, int64_t index, int64_t k) {
    return (index / inner * signals.dim(axis) + k) * inner + index % inner;
  };

  // Conjugating before and after a transform makes it the inverse one, but for its scale.
  const auto load = [&](int64_t index, Complex* signal) {
    std::fill(signal + given, signal + length, Complex{});
    for (int64_t k = 0; k < given; ++k) {
      const Complex sample = sample_at(x, x.dim(-1), place(x, index, k));
      if (is_real && k > 0) signal[length - k] = sample;
      signal[k] = inverse ? sample.conjugate() : sample;
    }
  };
  const double scale = 1 / static_cast<double>(length);
  const auto store = [&](int64_t index, const Complex* spectrum) {
    for (int64_t k = 0; k < y.dim(axis); ++k) {
      set_sample(y, place(y, index, k), inverse ? spectrum[k].conjugate() * scale : spectrum[k]);
    }
  };
  transform_all(call, y.shape().product(0, axis) * inner, length, load, store);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "DFT",
    .signature = "(x: T, dft_length: int64?, axis: int64?) -> (y: T)",
    .types = "T: float64",
    .attributes = "inverse: int = 0; onesided: int = 0",
    .infer = infer_dft,
    .forward = dft,
});

Status infer_stft(Inference& node) {
  const Dims& shape = node.shape(0);
  // PyTorch leaves out the last axis of a real signal.
  if (shape.size() != 2 && (shape.size() != 3 || !check_parts(shape).ok())) {
    return invalid("the signal must have shape [batch,length,1] or [batch,length,2], not {}",
                   shape);
  }
  if (node.has_input(2) && node.rank(2) != 1) {
    return invalid("the window must have one axis, but has shape {}", node.shape(2));
  }
  MI_ASSIGN(const Dim step, length_input(node, 1, "frame_step", 1));
  MI_ASSIGN(Dim length, length_input(node, 3, "frame_length", 1));
  if (node.has_input(2)) {
    if (!may_equal(length, node.dim(2, 0))) {
      return invalid("frame_length is {}, but the window is {} long", length, node.dim(2, 0));
    }
    length = node.dim(2, 0);
  } else if (!node.has_input(3)) {
    length = shape[1];
  }
  const Dim spare = shape[1] - length;
  if (length == 0 || (spare.is_number() && spare.number() < 0)) {
    return invalid("a signal of {} samples has no frame of {}", shape[1], length);
  }
  const Dim bins = node.attributes().flag("onesided") ? half_spectrum(length) : length;
  node.set_shape(0, {shape[0], floor_div(spare, step) + 1, bins, 2});
  return {};
}

Status stft(Call& call) {
  const Tensor& x = call.input(0);
  const Tensor& window = call.input(2);
  Tensor& y = call.output(0);
  const int64_t step = *call.input(1).data<int64_t>();
  const int64_t length = window.defined()    ? window.size()
                         : call.has_input(3) ? *call.input(3).data<int64_t>()
                                             : x.dim(1);
  const int64_t parts = x.rank() == 3 ? x.dim(2) : 1;
  const auto load = [&](int64_t frame, Complex* signal) {
    const int64_t first = frame / y.dim(1) * x.dim(1) + frame % y.dim(1) * step;
    for (int64_t k = 0; k < length; ++k) {
      signal[k] =
          sample_at(x, parts, first + k) * (window.defined() ? window.data<double>()[k] : 1);
    }
  };
  const auto store = [&](int64_t frame, const Complex* spectrum) {
    for (int64_t k = 0; k < y.dim(2); ++k) {
      set_sample(y, frame * y.dim(2) + k, spectrum[k]);
    }
  };
  transform_all(call, y.dim(0) * y.dim(1), length, load, store);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "STFT",
    .signature = "(signal: T, frame_step: int64, window: T?, frame_length: int64?) -> (y: T)",
    .types = "T: float64",
    .attributes = "onesided: int = 1",
    .infer = infer_stft,
    .forward = stft,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

}  // namespace
}  // namespace mi
