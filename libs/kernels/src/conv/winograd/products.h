#pragma once

#include "conv/winograd/blocking.h"

namespace mi::kernels {

/// One worker's products of transformed patches and weights, one for each point.
///
/// Weights are transformed as they are needed, in cache. Stored, they would be up to four times the
/// size, and reading those from memory costs more than making them does.
class WinogradProducts {
 public:
  WinogradProducts(const Routines& routines, const WinogradOperands& operands,
                   const Convolution& problem, const WinogradBlocking& blocking,
                   Workspace& workspace);

  // Where the first channel of a patch's first point lies.
  float* input_of(int64_t patch) const;
  const float* sums_of(int64_t patch) const { return sums_ + patch * blocking_.columns; }

  /// Fetches `upcoming` on the way, or further weights if that is empty.
  void multiply(int64_t patches, int64_t first_column, int64_t columns,
                std::span<const float> upcoming);

  /// Of the columns that were multiplied last.
  WinogradFilter filter() const {
    return {panel_of(first_column_), channels(), 9, parts(), squares_};
  }

 private:
  /// The weights of the chunk and the columns at hand, for several taps or points.
  struct Blocks {
    Blocks every(int stride, int start) const {
      return {first + start * step, stride * step, panel_step};
    }

    const float* first;
    int64_t step;
    int64_t panel_step;
  };

  int64_t channels() const { return problem_.filter.input_channels; }
  /// Of a word of weights.
  int parts() const { return operands_.widen != nullptr ? 2 : 1; }
  /// In floats or words.
  int64_t tap_step() const { return channels() / parts() * panel_width; }
  const float* panel_of(int64_t column) const;

  void multiply_in_registers();
  void multiply_through_cache(std::span<const float> upcoming);
  void aim_prefetch(std::span<const float> upcoming);
  Blocks packed(const float* memory) const;
  Blocks widened_filter();
  void add_squares(Blocks line);
  void transform_weights(Blocks line, float* points, int64_t point_step) const;
  void multiply_row(int row, Blocks line);
  void multiply_points(int first, int count, int stride, Blocks weights);

  const Routines& routines_;
  const WinogradOperands& operands_;
  const Convolution& problem_;
  const WinogradBlocking& blocking_;
  /// [group of patches][chunk][point][patch][input channel]. Through the cache, there is one group.
  float* inputs_;
  /// [tap][panel][input channel][16], if the filter is in words.
  float* widened_;
  /// Transformed along one axis: [row of points][tap][panel][input channel][16]
  float* half_weights_;
  /// [point of one row][panel][input channel][16]
  float* weights_;
  /// [point][patch][output channel]
  float* sums_;
  /// [output channel]
  float* squares_;

  int64_t patches_ = 0;
  int64_t first_column_ = 0;
  int64_t columns_ = 0;
  /// The first of the chunk at hand.
  int64_t channel_ = 0;
  Tile tile_{};
};

}  // namespace mi::kernels
