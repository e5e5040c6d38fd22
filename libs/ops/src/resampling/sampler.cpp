#include "resampling/sampler.h"

#include <array>

#include "resampling/filters.h"
#include "resampling/plane_set.h"

namespace mi {
namespace {

using Filter = Sampling::Filter;
using Padding = Sampling::Padding;

constexpr double cubic_slope = -0.75;

int taps_of(Filter filter) {
  return filter == Filter::cubic ? 4 : filter == Filter::linear ? 2 : 1;
}

/// Moves a coordinate onto an axis of `size` pixels. Zero padding leaves it where it is.
double bring_inside(const Sampling& how, double coordinate, int64_t size) {
  if (how.padding == Padding::zeros) return coordinate;
  if (how.padding == Padding::reflection) {
    const double low = how.align_corners ? 0 : -0.5;
    const double span = how.align_corners ? size - 1 : size;
    const double turn = span > 0 ? std::fmod(std::abs(coordinate - low), 2 * span) : 0;
    coordinate = low + std::min(turn, 2 * span - turn);
  }
  return std::clamp(coordinate, 0.0, size - 1.0);
}

/// The pixels of one axis that a coordinate needs.
struct Taps {
  int count = 0;
  std::array<int64_t, 4> pixels;
  std::array<double, 4> weights;
};

Taps taps_at(const Sampling& how, double coordinate, int64_t size) {
  // A cubic filter pads each pixel that it reads; the others move the point itself.
  const bool cubic = how.filter == Filter::cubic;
  if (!cubic) coordinate = bring_inside(how, coordinate, size);
  if (std::isnan(coordinate)) return {1, {0}, {coordinate}};
  if (how.filter == Filter::nearest) coordinate = std::nearbyint(coordinate);

  Taps taps;
  const double first = std::floor(coordinate) - (cubic ? 1 : 0);
  for (int tap = 0; tap < taps_of(how.filter); ++tap) {
    const double pixel = cubic ? bring_inside(how, first + tap, size) : first + tap;
    if (std::isnan(pixel) || pixel < 0 || pixel >= size) continue;
    const double distance = std::floor(coordinate) - coordinate + tap - (cubic ? 1 : 0);
    taps.pixels[taps.count] = static_cast<int64_t>(pixel);
    taps.weights[taps.count++] =
        cubic ? cubic_weight(distance, cubic_slope) : linear_weight(distance);
  }
  return taps;
}

/// The same for a coordinate whose pixels are all inside the axis.
template <int count>
struct InnerTaps {
  explicit InnerTaps(double coordinate) {
    if constexpr (count == 1) {
      first = std::lrint(coordinate);
    } else {
      first = static_cast<int64_t>(coordinate) - (count / 2 - 1);
      for (int tap = 0; tap < count; ++tap) {
        const double distance = static_cast<double>(first + tap) - coordinate;
        weights[tap] = count == 4 ? cubic_weight(distance, cubic_slope) : 1 - std::abs(distance);
      }
    }
  }

  int64_t first;
  std::array<double, count> weights = {1};
};

}  // namespace

template <class T>
Sampler<T>::Sampler(const Arithmetic& math, Sampling how, std::span<const int64_t> image,
                    const SamplePoints<T>& points)
    : how_(how),
      image_(image),
      listed_(math.scratch<int64_t>(points.count)),
      terms_(math.scratch<Term>(points.count *
                                std::lround(std::pow(taps_of(how.filter), image.size())))),
      starts_(math.scratch<int64_t>(points.count + 1)) {
  if constexpr (std::is_same_v<T, float>) {
    if (how.filter == Filter::linear && BilinearPoints::suit(image))
      bilinear_.emplace(math, image, points.count, points.coordinates[0], points.coordinates[1],
                        points.gains);
  }
  starts_[0] = 0;
  for (int64_t point = 0; point < points.count; ++point) {
    if (bilinear_ && bilinear_->serves(point)) continue;
    std::array<double, 3> coordinates{};
    for (size_t axis = 0; axis < image.size(); ++axis) {
      coordinates[axis] = points.coordinates[axis][point];
    }
    listed_[points_] = point;
    add_point(coordinates, points.gains[point]);
  }
}

template <class T>
template <int taps>
void Sampler<T>::add_square(double y, double x, T gain) {
  const InnerTaps<taps> rows(y);
  const InnerTaps<taps> columns(x);
  Term* term = terms_ + starts_[points_];
  for (int i = 0; i < taps; ++i) {
    const auto weight = static_cast<T>(gain * rows.weights[i]);
    const int64_t start = (rows.first + i) * image_[1] + columns.first;
    for (int j = 0; j < taps; ++j) {
      *term++ = {start + j, static_cast<T>(weight * columns.weights[j])};
    }
  }
  starts_[++points_] = term - terms_;
}

template <class T>
bool Sampler<T>::add_inner_point(std::span<const double> coordinates, T gain) {
  const double margin = how_.filter == Filter::cubic ? 1 : 0;
  const auto is_inner = [&](int axis) {
    return coordinates[axis] >= margin && coordinates[axis] < image_[axis] - 1 - margin;
  };
  if (image_.size() != 2 || !is_inner(0) || !is_inner(1)) return false;
  switch (how_.filter) {
    case Filter::nearest: add_square<1>(coordinates[0], coordinates[1], gain); break;
    case Filter::linear: add_square<2>(coordinates[0], coordinates[1], gain); break;
    case Filter::cubic: add_square<4>(coordinates[0], coordinates[1], gain);
  }
  return true;
}

template <class T>
void Sampler<T>::add_point(std::span<const double> coordinates, T gain) {
  if (add_inner_point(coordinates, gain)) return;
  Term* terms = terms_ + starts_[points_];
  terms[0] = {0, gain};
  int64_t count = 1;
  for (size_t axis = 0; axis < image_.size(); ++axis) {
    const Taps taps = taps_at(how_, coordinates[axis], image_[axis]);
    // Each term splits into one for each tap; going backwards overwrites none that is still needed.
    for (int64_t i = count - 1; i >= 0; --i) {
      const Term term = terms[i];
      for (int tap = 0; tap < taps.count; ++tap) {
        terms[i * taps.count + tap] = {term.offset * image_[axis] + taps.pixels[tap],
                                       static_cast<T>(term.weight * taps.weights[tap])};
      }
    }
    count *= taps.count;
  }
  starts_[points_ + 1] = starts_[points_] + count;
  ++points_;
}

template <class T>
void Sampler<T>::sample(const T* planes, int64_t count, T* samples, int64_t row_stride) const {
  const int64_t pixels = Shape(image_).element_count();
  for (int64_t first = 0; first < count; first += PlaneSet<T>::size) {
    if constexpr (std::is_same_v<T, float>) {
      for (int64_t i = first; bilinear_ && i < std::min(first + PlaneSet<T>::size, count); ++i) {
        bilinear_->sample(planes + i * pixels, samples + i * row_stride);
      }
    }
    const PlaneSet<const T> x(planes, pixels, first, count);
    const PlaneSet<T> y(samples, row_stride, first, count);
    for (int64_t point = 0; point < points_; ++point) {
      typename PlaneSet<T>::Values totals = {};
      for (int64_t i = starts_[point]; i < starts_[point + 1]; ++i) {
        totals += x.load(terms_[i].offset) * terms_[i].weight;
      }
      y.store(listed_[point], totals);
    }
  }
}

template class Sampler<float>;
template class Sampler<double>;

}  // namespace mi
