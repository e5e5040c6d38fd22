// Winograd's F(m x m, 3x3) turns a patch of (m + 2)^2 inputs into m^2 outputs, with one
// multiplication for each input. Patches and weights are taken to that many points, where the
// convolution is a matrix product for each point, and the sums are taken back.
#pragma once

#include <array>
#include <cstdint>

namespace mi::kernels {

// Along one side of a patch.
inline constexpr int most_winograd_outputs = 4;
inline constexpr int most_winograd_points = most_winograd_outputs + 2;

/// One patch of inputs.
struct WinogradPatch {
  /// Row by row. A pixel outside the image points at zeros.
  std::array<const float*, most_winograd_points * most_winograd_points> pixels;
  /// The largest absolute value among them, which transforming floats finds.
  float peak;
};

/// Channel c of point p goes to `points + p * point_step + c / chunk * chunk_step + c % chunk`.
struct WinogradInput {
  WinogradPatch* patch;
  int64_t channels;
  float* points;
  int64_t point_step;
  /// Whole vectors.
  int64_t chunk;
  int64_t chunk_step;
};

/// The weights of some output channels, as they are stored.
struct WinogradFilter {
  /// [panel][tap][input channel / parts][16]
  const float* panels;
  int64_t input_channels;
  int taps;
  int parts;
  /// For each output channel, the sum of its weights' squares. Zero only if they all are.
  const float* squares;
};

/// The way back from the points to one patch of outputs. Those that might not keep to their own
/// terms (own_terms.h) are made again from the patch and the filter.
struct WinogradOutput {
  const float* points;
  int64_t point_step;
  int64_t channels;
  /// Offsets into the output, row by row; negative for a pixel outside the image.
  std::array<int64_t, most_winograd_outputs * most_winograd_outputs> pixels;
  float* output;
  /// These are not for integers.
  const WinogradPatch* patch;
  WinogradFilter filter;
  const float* bias;
  const float* addend;
  float low;
  float high;
};

/// Three taps along one axis, for `depth` input channels of a panel. They are the coefficients of a
/// polynomial, so that the first and the last point are the first and the last tap.
struct WinogradTaps {
  const float* first;
  int64_t step;
  int64_t depth;
};

/// How many patches share weights that are transformed in registers.
inline constexpr int winograd_group = 4;

/// One row of points of a group of patches, times one panel of weights that are transformed on the
/// way. With few patches that is cheaper than storing the transform.
struct WinogradRow {
  int row;
  /// The other six follow.
  WinogradTaps taps;
  /// The row's first point, which is [patch][`sum_stride`].
  float* sums;
  int64_t point_step;
  int64_t sum_stride;
  /// The row's first point in [chunk of 16 channels][point][patch of the group][16].
  const float* inputs;
  /// As in `Tile`, but two addresses for each channel.
  uintptr_t prefetch;
  int64_t prefetch_step;
};

struct WinogradMethod {
  /// Along one side of a patch.
  int outputs;
  void (*transform_input)(const WinogradInput&);
  /// Writes the points between the first and the last.
  void (*transform_weights)(WinogradTaps, float* points, int64_t point_step);
  void (*transform_output)(const WinogradOutput&);
  /// Adds to a panel's `WinogradFilter::squares`. Null for integers.
  void (*add_squares)(WinogradTaps, float* squares);
  /// Null where the registers are too few, or a group's sums too few to keep the CPU busy.
  void (*multiply_row)(const WinogradRow&);
};

/// F(2x2, 3x3) and F(4x4, 3x3).
using WinogradMethods = std::array<WinogradMethod, 2>;

/// F(4, 4), for a window along one axis. A longer filter is cut into pieces of four taps, which
/// meet the transformed inputs of the following patches.
struct LineWinogradMethod {
  static constexpr int outputs = 4;
  static constexpr int piece_taps = 4;
  static constexpr int points = outputs + piece_taps - 1;
  static constexpr int most_taps = most_winograd_points * most_winograd_points - outputs + 1;

  /// Gives the largest absolute value in the pixels.
  float (*transform_input)(const float* const* pixels, int64_t channels, float* points,
                           int64_t point_step);
  /// Takes `count` taps, and zeros for the rest of a piece.
  void (*transform_weights)(WinogradTaps, int count, float* points, int64_t point_step);
  /// Its patch has the pixels under the windows of all four outputs.
  void (*transform_output)(const WinogradOutput&);
  /// As in `WinogradMethod`, but of one tap.
  void (*add_squares)(WinogradTaps, float* squares);
};

}  // namespace mi::kernels
