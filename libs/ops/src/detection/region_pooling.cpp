// Pooling regions of interest, each cut into a fixed grid of bins.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"
#include "mi/ops/window_ranges.h"
#include "nn/checks.h"
#include "resampling/plane_set.h"

namespace mi {
namespace {

/// Limits that keep a wild region from overflowing an index or taking for ever.
constexpr double max_coordinate = 1e9;
constexpr int64_t max_samples_along_bin = 1024;

Status infer_regions(Inference& node, int64_t columns, int64_t height, int64_t width) {
  MI_TRY(expect_rank(node, 0, "x", 4));
  MI_TRY(expect_rank(node, 1, "rois", 2));
  MI_TRY(expect_shape(node, 1, "rois", {node.dim(1, 0), columns}));
  if (height < 1 || width < 1) return invalid("it cannot pool to {} by {}", height, width);
  if (node.dim(0, 2) == 0 || node.dim(0, 3) == 0) return invalid("the images have no pixels");
  node.set_shape(0, {node.dim(1, 0), node.dim(0, 1), height, width});
  return {};
}

template <class T>
Status check_region(const Call& call, T image, const T* corners) {
  if (!(image >= 0 && image < static_cast<T>(call.input(0).dim(0)))) {
    return invalid("a region is in image {}, but there are {}", image, call.input(0).dim(0));
  }
  const T scale = call.attributes().real("spatial_scale");
  for (const T corner : std::span(corners, 4)) {
    if (!(std::abs(corner * scale) < max_coordinate))
      return invalid("a region has a corner at {}", corner);
  }
  return {};
}

/// Where a region is sampled along one axis.
template <class T>
class SampleAxis {
 public:
  /// The two pixels around a sample. Outside the image both weigh nothing.
  struct Sample {
    int64_t pixels[2];
    T weights[2];
  };

  SampleAxis(const Attributes& attributes, T from, T to, int64_t bins) : bins_(bins) {
    const bool shifts = attributes.text("coordinate_transformation_mode") == "half_pixel";
    const T scale = attributes.real("spatial_scale");
    start_ = from * scale - (shifts ? T{0.5} : 0);
    const T length = to * scale - (shifts ? T{0.5} : 0) - start_;
    bin_size_ = (shifts ? length : std::max<T>(length, 1)) / static_cast<T>(bins);
    const int64_t ratio = attributes.integer("sampling_ratio");
    per_bin_ = ratio > 0 ? ratio : std::max<int64_t>(static_cast<int64_t>(std::ceil(bin_size_)), 0);
  }

  int64_t per_bin() const { return per_bin_; }
  std::span<const Sample> bin(int64_t index) const {
    return {samples_ + index * per_bin_, static_cast<size_t>(per_bin_)};
  }

  void place_samples(const Arithmetic& math, int64_t pixels) {
    samples_ = math.scratch<Sample>(bins_ * per_bin_);
    for (int64_t i = 0; i < bins_ * per_bin_; ++i) {
      const T within =
          (static_cast<T>(i % per_bin_) + T{0.5}) * bin_size_ / static_cast<T>(per_bin_);
      const int64_t bin = i / per_bin_;
      samples_[i] = sample_at(start_ + static_cast<T>(bin) * bin_size_ + within, pixels);
    }
  }

 private:
  static Sample sample_at(T position, int64_t pixels) {
    if (position < -1 || position > static_cast<T>(pixels)) return {};
    const int64_t low = std::min(static_cast<int64_t>(std::max<T>(position, 0)), pixels - 1);
    const int64_t high = std::min(low + 1, pixels - 1);
    const T fraction = low == high ? 0 : std::max<T>(position, 0) - static_cast<T>(low);
    return {{low, high}, {1 - fraction, fraction}};
  }

  int64_t bins_;
  int64_t per_bin_;
  T start_;
  T bin_size_;
  Sample* samples_ = nullptr;
};

/// ONNX takes the maximum of the weighted pixels, not of the samples that they add up to.
template <bool takes_maximum, class T, class Sample>
void pool_samples(const PlaneSet<const T>& x, int64_t width, std::span<const Sample> rows,
                  std::span<const Sample> columns, const PlaneSet<T>& y, int64_t bin) {
  using Values = typename PlaneSet<T>::Values;
  Values pooled = {};
  if (rows.empty() || columns.empty()) return y.store(bin, pooled);
  if (takes_maximum) pooled += std::numeric_limits<T>::lowest();
  for (const Sample& row : rows) {
    for (const Sample& column : columns) {
#pragma GCC unroll 4
      for (int corner = 0; corner < 4; ++corner) {
        const Values share = row.weights[corner / 2] * column.weights[corner % 2] *
                             x.load(row.pixels[corner / 2] * width + column.pixels[corner % 2]);
        pooled = takes_maximum ? (pooled < share ? share : pooled) : pooled + share;
      }
    }
  }
  y.store(bin, takes_maximum ? pooled : pooled / static_cast<T>(rows.size() * columns.size()));
}

/// Its rows and its columns.
template <class T>
std::array<SampleAxis<T>, 2> axes_of_region(Call& call, int64_t region) {
  const T* corners = call.input(1).data<T>() + 4 * region;
  return {{{call.attributes(), corners[1], corners[3], call.output(0).dim(2)},
           {call.attributes(), corners[0], corners[2], call.output(0).dim(3)}}};
}

template <class T>
Status check_aligned_region(Call& call, int64_t region) {
  const int64_t image = call.input(2).data<int64_t>()[region];
  MI_TRY(check_region(call, static_cast<T>(image), call.input(1).data<T>() + 4 * region));
  const auto [rows, columns] = axes_of_region<T>(call, region);
  if (std::max(rows.per_bin(), columns.per_bin()) <= max_samples_along_bin) return {};
  return invalid("region {} needs {} by {} samples in each bin, past the limit of {}", region,
                 rows.per_bin(), columns.per_bin(), max_samples_along_bin);
}

template <class T>
void align_region(Call& call, const Arithmetic& math, int64_t region) {
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  const int64_t image = call.input(2).data<int64_t>()[region];
  std::array axes = axes_of_region<T>(call, region);
  SampleAxis<T>& rows = axes[0];
  SampleAxis<T>& columns = axes[1];
  rows.place_samples(math, x.dim(2));
  columns.place_samples(math, x.dim(3));

  using Sample = typename SampleAxis<T>::Sample;
  const auto pool = call.attributes().text("mode") == "max" ? pool_samples<true, T, Sample>
                                                            : pool_samples<false, T, Sample>;
  const int64_t channels = x.dim(1);
  const int64_t pixels = x.dim(2) * x.dim(3);
  const int64_t bins = y.dim(2) * y.dim(3);
  const int64_t cost = 2 * bins * (4 * rows.per_bin() * columns.per_bin() + 1);
  math.resources().pool.for_ranges(
      ceil_div(channels, PlaneSet<T>::size), cost, [&](int64_t begin, int64_t end) {
        for (int64_t set = begin; set < end; ++set) {
          const int64_t first = set * PlaneSet<T>::size;
          const PlaneSet from(x.data<T>() + image * channels * pixels, pixels, first, channels);
          const PlaneSet to(y.mutable_data<T>() + region * channels * bins, bins, first, channels);
          for (int64_t row = 0, bin = 0; row < y.dim(2); ++row) {
            for (int64_t column = 0; column < y.dim(3); ++column) {
              pool(from, x.dim(3), rows.bin(row), columns.bin(column), to, bin++);
            }
          }
        }
      });
}

template <class T>
Status align_regions(Call& call) {
  for (int64_t region = 0; region < call.output(0).dim(0); ++region) {
    MI_TRY(check_aligned_region<T>(call, region));
  }
  const Tensor& y = call.output(0);
  Arithmetic(call).for_each_task(
      y.dim(0), 4 * y.size() / y.dim(0),
      [&](int64_t region, const Arithmetic& math) { align_region<T>(call, math, region); });
  return {};
}

Status infer_align(Inference& node) {
  const Attributes& attributes = node.attributes();
  MI_TRY(infer_regions(node, 4, attributes.integer("output_height"),
                       attributes.integer("output_width")));
  return expect_shape(node, 2, "batch_indices", {node.dim(1, 0)});
}

MI_REGISTER_OPERATOR({
    .name = "RoiAlign",
    .signature = "(x: T, rois: T, batch_indices: int64) -> (y: T)",
    .types = float_types,
    .attributes = "coordinate_transformation_mode: string = half_pixel|output_half_pixel; "
                  "mode: string = avg|max; output_height: int = 1; output_width: int = 1; "
                  "sampling_ratio: int = 0; spatial_scale: float = 1",
    .infer = infer_align,
    .forward = by_precision<align_regions<float>, align_regions<double>>,
});

/// The pixels of one bin along one axis. The region includes both of its rounded ends.
template <class T>
Range bin_pixels(T from, T to, int64_t bin, int64_t bins, int64_t pixels) {
  const T size = std::max<T>(std::round(to) - std::round(from) + 1, 1) / static_cast<T>(bins);
  const auto clamped = [&](T offset) {
    return std::clamp<int64_t>(std::llround(from) + static_cast<int64_t>(offset), 0, pixels);
  };
  return {clamped(std::floor(static_cast<T>(bin) * size)),
          clamped(std::ceil(static_cast<T>(bin + 1) * size))};
}

/// A bin outside the image gives zero.
template <class T>
T pool_bin(const T* plane, int64_t width, Range rows, Range columns) {
  T highest = rows.size() > 0 && columns.size() > 0 ? -std::numeric_limits<T>::infinity() : 0;
  for (int64_t i = rows.begin; i < rows.end; ++i) {
    for (int64_t j = columns.begin; j < columns.end; ++j) {
      highest = std::max(highest, plane[i * width + j]);
    }
  }
  return highest;
}

template <class T>
Status pool_regions(Call& call) {
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  const T* regions = call.input(1).data<T>();
  for (int64_t region = 0; region < y.dim(0); ++region) {
    MI_TRY(check_region(call, regions[5 * region], regions + 5 * region + 1));
  }
  const T scale = call.attributes().real("spatial_scale");
  const int64_t pixels = x.dim(2) * x.dim(3);
  const int64_t bins = y.dim(2) * y.dim(3);
  call.pool().for_ranges(y.dim(0) * y.dim(2), x.dim(1) * x.dim(3), [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const T* region = regions + line / y.dim(2) * 5;
      const T* image = x.data<T>() + static_cast<int64_t>(region[0]) * x.dim(1) * pixels;
      const int64_t row = line % y.dim(2);
      const Range rows = bin_pixels(region[2] * scale, region[4] * scale, row, y.dim(2), x.dim(2));
      T* pooled = y.mutable_data<T>() + line / y.dim(2) * x.dim(1) * bins + row * y.dim(3);
      for (int64_t column = 0; column < y.dim(3); ++column) {
        const Range columns =
            bin_pixels(region[1] * scale, region[3] * scale, column, y.dim(3), x.dim(3));
        for (int64_t channel = 0; channel < x.dim(1); ++channel) {
          pooled[channel * bins + column] =
              pool_bin(image + channel * pixels, x.dim(3), rows, columns);
        }
      }
    }
  });
  return {};
}

Status infer_max_pool(Inference& node) {
  const std::span<const int64_t> bins = node.attributes().integers("pooled_shape");
  if (bins.size() != 2) return invalid("pooled_shape needs 2 entries, not {}", bins.size());
  return infer_regions(node, 5, bins[0], bins[1]);
}

MI_REGISTER_OPERATOR({
    .name = "MaxRoiPool",
    .signature = "(x: T, rois: T) -> (y: T)",
    .types = float_types,
    .attributes = "pooled_shape: ints; spatial_scale: float = 1",
    .infer = infer_max_pool,
    .forward = by_precision<pool_regions<float>, pool_regions<double>>,
});

}  // namespace
}  // namespace mi
