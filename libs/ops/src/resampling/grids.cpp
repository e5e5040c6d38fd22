// Sampling images at the points of a grid, and making such grids. A point's coordinates run from
// -1 to 1, and the one for the last axis comes first.

#include <algorithm>
#include <array>
#include <numeric>

#include "mi/core/arithmetic.h"
#include "mi/ops/operator.h"
#include "nn/checks.h"
#include "resampling/sampler.h"

namespace mi {
namespace {

Sampling sampling_of(const Attributes& attributes) {
  const std::string_view mode = attributes.text("mode");
  const std::string_view padding = attributes.text("padding_mode");
  Sampling how = {.align_corners = attributes.flag("align_corners")};
  if (mode == "nearest") how.filter = Sampling::Filter::nearest;
  if (mode == "cubic") how.filter = Sampling::Filter::cubic;
  if (padding == "border") how.padding = Sampling::Padding::border;
  if (padding == "reflection") how.padding = Sampling::Padding::reflection;
  return how;
}

/// In the precision of the model, which decides the pixel that is nearest to a point halfway.
template <class T>
T in_pixels(T coordinate, int64_t size, bool align_corners) {
  return align_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
}

template <class T>
Status grid_sample(Call& call) {
  const Tensor& x = call.input(0);
  const T* grid = input_as<T>(call, 1);
  Tensor& y = call.output(0);
  const Sampling how = sampling_of(call.attributes());
  const std::span<const int64_t> image = spatial_dims(x.shape());
  const int64_t rank = std::ssize(image);
  const int64_t channels = x.dim(1);
  const int64_t pixels = x.shape().product(2, x.rank());
  const int64_t points = y.shape().product(2, y.rank());

  constexpr int64_t block_size = 256;
  const int64_t blocks = ceil_div(points, block_size);
  const auto sample_block = [&](int64_t task, const Arithmetic& math) {
    const int64_t batch = task / blocks;
    const int64_t first = task % blocks * block_size;
    const int64_t count = std::min(block_size, points - first);
    const SamplePoints<T> places(math, count, rank);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const T* given = grid + (batch * points + first) * rank + (rank - 1 - axis);
      for (int64_t i = 0; i < count; ++i) {
        places.coordinates[axis][i] = in_pixels(given[i * rank], image[axis], how.align_corners);
      }
    }
    const Sampler<T> sampler(math, how, image, places);
    const int64_t plane = batch * channels;
    sampler.sample(x.data<T>() + plane * pixels, channels,
                   y.mutable_data<T>() + plane * points + first, points);
  };
  Arithmetic(call).for_each_task(x.dim(0) * blocks, 4 * block_size * (channels + 8), sample_block);
  return {};
}

Status infer_grid_sample(Inference& node) {
  MI_TRY(expect_rank(node, 0, "the input", 3, max_rank));
  MI_TRY(expect_rank(node, 1, "the grid", node.rank(0)));
  const int64_t rank = node.rank(0) - 2;
  if (rank > 3) return unsupported("images of {} dimensions are not supported", rank);
  Dims grid = node.shape(1);
  grid.front() = node.dim(0, 0);
  grid.back() = rank;
  MI_TRY(expect_shape(node, 1, "the grid", grid));
  if (product(spatial_dims(node.shape(0))) == 0) {
    return invalid("the images in {} have no pixels to sample", node.shape(0));
  }
  const Dims shape = image_shape(grid[0], node.dim(0, 1), std::span(grid).subspan(1, rank));
  node.set_flops(product(shape) * (2 << rank));
  node.set_shape(0, shape);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "GridSample",
    .signature = "(x: T, grid: G) -> (y: T)",
    .types = "T: float32 float64 +int8 +uint8 +int16 +uint16 +bool; G: float32 float64",
    .attributes = "align_corners: int = 0; mode: string = linear|nearest|cubic; "
                  "padding_mode: string = zeros|border|reflection",
    .infer = infer_grid_sample,
    .forward = by_precision<grid_sample<float>, grid_sample<double>>,
    .traits = {.batch = {.axis = batching::first_axis_of<0, 1>}},
});

/// The coordinate of the centre of a pixel.
double centre_of(int64_t pixel, int64_t size, bool align_corners) {
  if (!align_corners) return (2.0 * pixel + 1) / size - 1;
  return size > 1 ? 2.0 * pixel / (size - 1) - 1 : -1;
}

template <class T>
Status affine_grid(Call& call) {
  Tensor& grid = call.output(0);
  const bool align_corners = call.attributes().flag("align_corners");
  const int64_t rank = grid.dim(-1);
  const int64_t width = grid.dim(-2);
  const int64_t rows = grid.shape().product(0, rank);
  double* const centres = call.scratch<double>(width).data();
  for (int64_t column = 0; column < width; ++column) {
    centres[column] = centre_of(column, width, align_corners);
  }
  call.pool().for_ranges(rows, width * rank, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      std::array<double, 3> point{};
      int64_t batch = row;
      for (int64_t i = 1; i < rank; ++i) {
        point[i] = centre_of(batch % grid.dim(-2 - i), grid.dim(-2 - i), align_corners);
        batch /= grid.dim(-2 - i);
      }
      for (int64_t i = 0; i < rank; ++i) {
        const T* factors = call.input(0).data<T>() + (batch * rank + i) * (rank + 1);
        const double slope = factors[0];
        const double rest = std::inner_product(factors + 1, factors + rank, point.begin() + 1,
                                               double{factors[rank]});
        T* out = grid.mutable_data<T>() + row * width * rank + i;
        for (int64_t column = 0; column < width; ++column) {
          out[column * rank] = slope * centres[column] + rest;
        }
      }
    }
  });
  return {};
}

Status infer_affine_grid(Inference& node) {
  MI_TRY(expect_rank(node, 1, "size", 1));
  const Dim& length = node.dim(1, 0);
  if (!length.is_number()) return {};
  const int64_t rank = length.number() - 2;
  if (rank != 2 && rank != 3) return invalid("size must have 4 or 5 entries, not {}", length);
  const Dims size = sizes_in(node, 1, rank + 2);
  MI_TRY(expect_shape(node, 0, "theta", {size[0], rank, rank + 1}));

  Dims shape = {node.dim(0, 0)};
  shape.insert(shape.end(), size.begin() + 2, size.end());
  shape.emplace_back(rank);
  node.set_flops(product(shape) * (2 * rank));
  node.set_shape(0, shape);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "AffineGrid",
    .signature = "(theta: T, size: int64) -> (grid: T)",
    .types = float_types,
    .attributes = "align_corners: int = 0",
    .infer = infer_affine_grid,
    .forward = by_precision<affine_grid<float>, affine_grid<double>>,
});

}  // namespace
}  // namespace mi
