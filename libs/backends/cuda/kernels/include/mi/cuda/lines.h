// Kernels that work along some axes of a tensor. The elements that differ only on those axes are a
// line, and a team of threads within a block shares each line.
#pragma once

#include "mi/cuda/element.h"
#include "mi/cuda/indexing.h"
#include "mi/cuda/launcher.h"
#include "mi/cuda/walk.h"
#include "mi/kernels/formulas.h"
#include "mi/runtime/device_floats.h"

namespace mi::cuda {

inline constexpr int line_block_threads = 256;

struct Teams {
  /// A power of two, of at most `line_block_threads`.
  int32_t size;
  /// Whether neighbouring threads belong to different teams, for lines that lie side by side.
  bool are_interleaved;

  constexpr int32_t in_a_block() const { return line_block_threads / size; }
};

struct Lines {
  /// To the start of each line in the input, and to its results in the output.
  Walk<2> starts;
  /// From there to its elements in the input.
  Walk<1> elements;
  Teams teams;
};

/// `y = after(fold(before(x)) / divisor)`. Integers need `before` and `after` to be `nothing`, or
/// `before` to be `abs` or `square`.
struct ReductionJob {
  enum class Before : uint8_t { nothing, abs, square, exp };
  /// `inverse_root` is 1 / sqrt(y + epsilon), and `log` adds the centre again.
  enum class After : uint8_t { nothing, root, inverse_root, log };

  Lines lines;
  /// float32, or a type whose domain is int64.
  const void* x;
  Element x_type;
  void* y;
  Element y_type;
  /// Null, or a number for each line that is subtracted first. Around `exp` and `log`, one that is
  /// not finite counts as zero.
  const float* centres;
  Before before;
  kernels::Binary fold;
  After after;
  int32_t divisor;
  float epsilon;
  /// Each line is cut into this many pieces, and `y` has a row of results for each.
  int32_t pieces;
};

void launch_reduction(const ReductionJob& job, const Launcher& launcher);

/// The mean of each channel of small channels-last images.
struct AveragingJob {
  /// The count of channels is a multiple of this.
  static constexpr int lanes = 4;
  /// With more, too few threads would share them.
  static constexpr int most_pixels = 512;

  device::Floats x;
  device::Floats y;
  int32_t images;
  int32_t pixels;
  int32_t channels;
};

void launch_averaging(const AveragingJob& job, const Launcher& launcher);

/// `y` has the strides of `x`.
struct SoftmaxJob {
  Lines lines;
  const float* x;
  float* y;
  bool gives_logarithms;
};

void launch_softmax(const SoftmaxJob& job, const Launcher& launcher);

/// Running sums or products along one axis. `y` has the strides and the type of `x`.
struct CumulationJob {
  Lines lines;
  const void* x;
  void* y;
  Element type;
  kernels::Binary fold;
  bool is_exclusive;
  bool is_reversed;
};

void launch_cumulation(const CumulationJob& job, const Launcher& launcher);

/// Finds the `count` best elements of each line, in order. It reads the line once for each.
struct RankingJob {
  Lines lines;
  const void* x;
  /// May be null.
  void* values;
  int64_t* indices;
  Element type;
  int32_t count;
  /// Between a line's results.
  int32_t result_stride;
  bool prefers_largest;
  bool prefers_nan;
  /// Among equal elements.
  bool prefers_last;
};

void launch_ranking(const RankingJob& job, const Launcher& launcher);

/// LayerNorm or RMSNorm of dense rows, each of which is read once and kept in registers.
struct NormalizationJob {
  /// A row's length is a multiple of this.
  static constexpr int lanes = 4;
  static constexpr int most_vectors_of_a_thread = 8;
  static constexpr int longest_row = line_block_threads * most_vectors_of_a_thread * lanes;
  static constexpr int most_addends = 4;

  /// Row r of the input has row `r % period` of this as a term, or the row that this index names.
  struct Addend {
    device::Floats rows;
    Divisor period;
    /// If not zero, it is a piece of a Concat: each period has `count` new rows, from its `first`
    /// on.
    int32_t count;
    int32_t first;
    /// It may have no data.
    Indices indices;
  };

  /// May be null. It gets the input, which is the sum of the addends.
  float* sum;
  /// One for each column. The bias may be null.
  const float* scale;
  const float* bias;
  device::Floats y;
  int32_t rows;
  int32_t length;
  float epsilon;
  bool subtracts_mean;
  /// If so, the scale and the bias are read while the kernel before still runs.
  bool has_constant_parameters;
  int32_t addend_count;
  Addend addends[most_addends];
};

void launch_normalization(const NormalizationJob& job, const Launcher& launcher);

}  // namespace mi::cuda
