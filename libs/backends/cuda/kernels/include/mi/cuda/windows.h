// Depthwise convolution and pooling of channels-last images.
#pragma once

#include "mi/cuda/lines.h"

namespace mi::cuda {

struct WindowJob {
  enum class Kind : uint8_t { depthwise, max, average, average_counting_padding };

  struct Axis {
    int32_t input;
    Divisor output;
    int32_t kernel;
    int32_t stride;
    int32_t dilation;
    int32_t pad_begin;
    int32_t pad_end;
  };

  /// A byte stands for `(byte - zero_point) * scale`.
  struct Bytes {
    float scale;
    float zero_point;
  };

  Kind kind;
  int32_t batch;
  int32_t channels;
  /// Depth, height and width.
  Axis axes[3];
  /// Both are floats, or both uint8.
  device::Floats x;
  device::Floats y;
  bool has_bytes;
  Bytes x_bytes;
  Bytes y_bytes;
  /// As `kernels::pack_filter` leaves them.
  const float* weights;
  /// These two may be null.
  const float* bias;
  device::Floats residual;
  kernels::Unary activation;
  /// Whether the weights and the bias are constants, and no weight makes NaN of padding's zeros.
  bool has_ordinary_weights;
  int32_t multiprocessors;
};

void launch_windows(const WindowJob& job, const Launcher& launcher);

/// Normalises the channels of each result in the same launch, and does not write `window.y`. False
/// if that does not suit the jobs.
bool launch_normalized_windows(const WindowJob& window, const NormalizationJob& rows,
                               int64_t shared_bytes, const Launcher& launcher);

}  // namespace mi::cuda
