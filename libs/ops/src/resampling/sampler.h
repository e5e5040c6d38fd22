#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "mi/ops/arithmetic.h"
#include "resampling/bilinear.h"

namespace mi {

struct Sampling {
  enum class Filter { nearest, linear, cubic };
  enum class Padding { zeros, border, reflection };

  Filter filter = Filter::linear;
  Padding padding = Padding::zeros;
  /// Whether reflection is about the centres of the outermost pixels, and not about their edges.
  bool align_corners = false;
};

/// Places in an image, in pixels.
template <class T>
struct SamplePoints {
  /// Takes room for `size` points of `rank` axes from `math`'s scratch.
  SamplePoints(const Arithmetic& math, int64_t size, int64_t rank)
      : count(size), gains(math.scratch<T>(size)) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      coordinates[axis] = math.scratch<double>(size);
    }
    std::fill_n(gains, size, 1);
  }

  int64_t count;
  std::array<double*, 3> coordinates{};
  /// Each point's samples are scaled by one of these.
  T* gains;
};

/// Interpolates images at arbitrary points. It works out once which pixels each point needs, and
/// then serves any number of planes.
template <class T>
class Sampler {
 public:
  /// `image` has one to three sizes, none of them zero. Memory comes from `math`'s scratch.
  Sampler(const Arithmetic& math, Sampling how, std::span<const int64_t> image,
          const SamplePoints<T>& points);

  /// Writes a row of samples, one for each point, for each of `count` planes that lie in a row.
  void sample(const T* planes, int64_t count, T* samples, int64_t row_stride) const;

 private:
  struct Term {
    int64_t offset;
    T weight;
  };

  /// Lists the terms of one more point.
  void add_point(std::span<const double> coordinates, T gain);
  /// For the usual point, which is inside a flat image and so meets no padding. False for any
  /// other.
  bool add_inner_point(std::span<const double> coordinates, T gain);
  template <int taps>
  void add_square(double y, double x, T gain);

  Sampling how_;
  std::span<const int64_t> image_;
  /// Serves most points, if the image is flat float32 and the filter linear. The rest are listed.
  std::optional<BilinearPoints> bilinear_;
  int64_t* listed_;
  Term* terms_;
  /// Where the terms of each listed point start, and where those of the last one end.
  int64_t* starts_;
  int64_t points_ = 0;
};

}  // namespace mi
