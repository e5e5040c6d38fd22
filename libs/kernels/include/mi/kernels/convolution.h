#pragma once

#include <array>
#include <cstdint>

#include "mi/kernels/formulas.h"

namespace mi::kernels {

/// How a window slides along one spatial axis. The defaults describe an axis that is not there.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  /// The input position that `tap` reads for the output at `position`; it may lie in the padding.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride - pad_begin + tap * dilation;
  }
  bool contains(int64_t source) const { return source >= 0 && source < input; }
};

/// Depth, height and width. Images of fewer dimensions leave the first axes at their defaults.
struct Window {
  std::array<WindowAxis, 3> axes;

  /// Whether there is no depth.
  bool is_flat() const {
    return axes[0].input == 1 && axes[0].output == 1 && axes[0].kernel == 1 &&
           axes[0].pad_begin == 0;
  }
  int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  int64_t input_pixels() const { return axes[0].input * axes[1].input * axes[2].input; }
  int64_t output_pixels() const { return axes[0].output * axes[1].output * axes[2].output; }
};

/// The sizes of a convolution's weights.
struct Filter {
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  int64_t groups = 1;
  int64_t taps = 1;

  int64_t group_inputs() const { return input_channels / groups; }
  int64_t group_outputs() const { return output_channels / groups; }
  bool is_depthwise() const { return groups > 1 && group_inputs() == 1 && group_outputs() == 1; }
};

/// A convolution of channels-last images: [batch][depth][height][width][channels].
struct Convolution {
  int64_t batch = 1;
  Window window;
  Filter filter;
  const float* input = nullptr;
  /// As `pack_filter` leaves them.
  const float* weights = nullptr;
  float* output = nullptr;
  Epilogue epilogue;
};

inline constexpr int64_t least_winograd_channels = 16;

/// Whether one of Winograd's methods may take the layer, for some size of image. Its rounding then
/// depends on that size. No method takes a layer for which this is false.
bool may_use_winograd(const Window& window, const Filter& filter);

/// How many floats `pack_filter` writes.
int64_t packed_size(const Filter& filter);

/// Packs ONNX's [output channel][input channel of the group][tap]. Each group becomes the panels
/// of a matrix with a row for each (tap, input channel) and a column for each output channel. A
/// depthwise filter becomes the panels of one matrix with a row for each tap.
void pack_filter(const Filter& filter, const float* weights, float* packed);
void unpack_filter(const Filter& filter, const float* packed, float* weights);

/// Pooling of channels-last images.
struct Pooling {
  enum class Kind { max, average, average_counting_padding };

  Kind kind = Kind::max;
  int64_t batch = 1;
  int64_t channels = 0;
  Window window;
  const float* input = nullptr;
  float* output = nullptr;
};

}  // namespace mi::kernels
