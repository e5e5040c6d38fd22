// ConvTranspose, which is a matrix product and then Col2Im, and Col2Im itself.

#include <algorithm>

#include "mi/core/vectorized.h"
#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"
#include "mi/ops/spreading.h"
#include "mi/ops/window.h"
#include "mi/ops/window_ranges.h"
#include "nn/checks.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

using kernels::Layout;
using kernels::Window;

template <class T>
void add_strided(const T* x, int64_t count, T* y, int64_t stride) {
  const auto add = [=](int64_t step) {
    for (int64_t i = 0; i < count; ++i) {
      y[i * step] += x[i];
    }
  };
  // A constant step lets the loop vectorise.
  stride == 1 ? add(1) : add(stride);
}

/// Adds what some `pixels` of the grid give to `count` planes of the image. `columns` has a row for
/// each plane and tap, with an element for each of those pixels.
template <class T>
void add_each_tap(const Window& window, Range pixels, const T* columns, int64_t count, T* planes) {
  const auto& [depth, height, width] = window.axes;
  const int64_t column_step = window.taps() * pixels.size();
  const int64_t plane_step = window.input_pixels();
  for (int64_t tap = 0; tap < window.taps(); ++tap, columns += pixels.size()) {
    const Position offset = tap_position(window, tap);
    const int64_t start = width.source(0, offset[2]);
    const Range inside = steps_inside(start, width.stride, {0, width.output}, {0, width.input});
    auto [z, y, x] = output_position(window, pixels.begin);
    for (int64_t row = pixels.begin / width.output; row * width.output < pixels.end; ++row) {
      const int64_t slice = depth.source(z, offset[0]);
      const int64_t line = height.source(y, offset[1]);
      if (++y == height.output) y = 0;
      if (y == 0) ++z;
      if (!depth.contains(slice) || !height.contains(line)) continue;
      const int64_t from = row * width.output - pixels.begin;
      const int64_t to = (slice * height.input + line) * width.input + start;
      const Range run = {std::max(inside.begin, -from), std::min(inside.end, pixels.size() - from)};
      for (int64_t plane = 0; plane < count && run.size() > 0; ++plane) {
        add_strided(columns + (plane * column_step + from + run.begin), run.size(),
                    planes + (plane * plane_step + to + run.begin * width.stride), width.stride);
      }
    }
  }
}

template <class T>
void add_columns(const Window& window, Range pixels, const T* columns, int64_t count, T* planes) {
  vectorized([=] { add_each_tap(window, pixels, columns, count, planes); });
}

/// The input as a [channels, pixels] matrix for each group of each image. float32 is packed here
/// once, because several tasks multiply by each matrix.
template <class T>
class GroupMatrices {
 public:
  GroupMatrices(const Arithmetic& math, const T* x, int64_t count, int64_t channels, int64_t pixels)
      : data_(x), channels_(channels), pixels_(pixels) {
    if constexpr (packed) {
      const int64_t size = kernels::packed_size(channels, pixels);
      T* panels = math.scratch<T>(count * size);
      const int64_t blocks = ceil_div(pixels, block_width);
      math.for_each_task(count * blocks, channels * block_width, [&](int64_t task, const auto&) {
        const int64_t matrix = task / blocks;
        const int64_t first = task % blocks * block_width;
        kernels::pack_panels({x + matrix * channels * pixels + first, pixels}, channels,
                             std::min(block_width, pixels - first),
                             panels + matrix * size + first * channels);
      });
      data_ = panels;
    }
  }

  /// A whole number of panels, and few enough columns for a product to stay in the cache.
  static constexpr int64_t block_width = 32 * kernels::panel_width;

  /// The columns from `first`, a multiple of `block_width`, on.
  MatrixOf<T> columns(int64_t matrix, int64_t first) const {
    if (!packed) return {data_ + matrix * channels_ * pixels_ + first, pixels_};
    return {data_ + matrix * kernels::packed_size(channels_, pixels_) + first * channels_, 0,
            Layout::panels};
  }

 private:
  static constexpr bool packed = std::is_same_v<T, float>;

  const T* data_;
  int64_t channels_;
  int64_t pixels_;
};

template <class T>
Status conv_transpose(Call& call) {
  const Tensor& x = call.input(0);
  const Tensor& weights = call.input(1);
  const T* bias = call.input(2).data<T>();
  Tensor& y = call.output(0);
  const Window window = spread_window(call.attributes(), spatial_dims(x.shape()),
                                      spatial_dims(weights.shape()), spatial_dims(y.shape()));
  const int64_t groups = call.attributes().integer("group");
  const int64_t inputs = x.dim(1) / groups;
  const int64_t outputs = weights.dim(1);
  const int64_t taps = window.taps();
  const int64_t pixels = window.output_pixels();
  const int64_t plane_size = window.input_pixels();
  const int64_t matrix_count = x.dim(0) * groups;
  const GroupMatrices<T> matrices(Arithmetic(call), x.data<T>(), matrix_count, inputs, pixels);

  // Each task owns some output planes, so that no two add to the same element.
  constexpr int64_t rows_per_task = 48;
  const int64_t planes_per_task = ceil_div(rows_per_task, taps);
  const int64_t shares = ceil_div(outputs, planes_per_task);
  const auto fill_planes = [&](int64_t task, const Arithmetic& math) {
    const int64_t matrix = task / shares;
    const int64_t group = matrix % groups;
    const int64_t first = task % shares * planes_per_task;
    const int64_t count = std::min(planes_per_task, outputs - first);
    T* planes = y.mutable_data<T>() + (matrix * outputs + first) * plane_size;
    for (int64_t i = 0; i < count; ++i) {
      std::fill_n(planes + i * plane_size, plane_size,
                  bias ? bias[group * outputs + first + i] : 0);
    }
    const MatrixOf<T> filter = {weights.data<T>() + (group * inputs * outputs + first) * taps,
                                outputs * taps, Layout::transposed};
    T* columns = math.scratch<T>(count * taps * std::min(pixels, matrices.block_width));
    for (int64_t begin = 0; begin < pixels; begin += matrices.block_width) {
      const Range block = {begin, std::min(pixels, begin + matrices.block_width)};
      math.multiply(GemmOf<T>{count * taps, block.size(), inputs, filter,
                              matrices.columns(matrix, begin), columns, block.size()});
      add_columns(window, block, columns, count, planes);
    }
  };
  Arithmetic(call).for_each_task(matrix_count * shares, rows_per_task * pixels, fill_planes);
  return {};
}

Status infer_conv_transpose(Inference& node) {
  MI_TRY(expect_rank(node, 0, "the input", 3, max_rank));
  MI_TRY(expect_rank(node, 1, "the weights", node.rank(0)));
  if (!may_equal(node.dim(0, 1), node.dim(1, 0))) {
    return invalid("weights {} do not fit the {} channels of the input", node.shape(1),
                   node.dim(0, 1));
  }
  MI_TRY(divide_evenly(node, node.dim(1, 0), "group"));
  const Dim channels = node.dim(1, 1) * node.attributes().integer("group");
  MI_TRY(expect_shape(node, 2, "the bias", {channels}));

  const std::span<const Dim> grid = spatial_dims(node.shape(0));
  MI_ASSIGN(const auto kernel, kernel_of_weights(node));
  MI_ASSIGN(const Dims image,
            kernel ? spread_output(node.attributes(), grid, *kernel) : unknown_sizes(grid.size()));
  node.set_shape(0, image_shape(node.dim(0, 0), channels, image));
  node.set_flops(node.dim(0, 0) * product(grid) * product(node.shape(1)) * 2);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "ConvTranspose",
    .signature = "(x: T, weights: T, bias: T?) -> (y: T)",
    .types = float_types,
    .attributes = MI_SPREADING_ATTRIBUTES "group: int = 1; kernel_shape: ints?",
    .infer = infer_conv_transpose,
    .forward = by_precision<conv_transpose<float>, conv_transpose<double>>,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

Status col2im(Call& call) {
  const Tensor& columns = call.input(0);
  Tensor& y = call.output(0);
  const std::span<const int64_t> image = spatial_dims(y.shape());
  Window window = window_of(call.attributes(), image, call.input(2).values<int64_t>(), image);
  for (kernels::WindowAxis& axis : window.axes) {
    const int64_t extent = (axis.kernel - 1) * axis.dilation + 1;
    axis.output = (axis.input + axis.pad_begin + axis.pad_end - extent) / axis.stride + 1;
  }
  const auto fill = [&]<class T>(T) {
    const int64_t size = window.taps() * window.output_pixels();
    call.pool().for_ranges(y.dim(0) * y.dim(1), size, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        T* plane = y.mutable_data<T>() + index * window.input_pixels();
        std::fill_n(plane, window.input_pixels(), 0);
        add_columns(window, {0, window.output_pixels()}, columns.data<T>() + index * size, 1,
                    plane);
      }
    });
    return Status();
  };
  // Unsigned sums wrap around to the right signed ones.
  const DataType dtype = is_integer(y.dtype()) ? DataType::uint64 : y.dtype();
  return dispatch<float, double, uint64_t>(dtype, fill);
}

Status infer_col2im(Inference& node) {
  MI_TRY(expect_rank(node, 0, "the input", 3));
  MI_TRY(expect_rank(node, 1, "image_shape", 1));
  MI_TRY(expect_shape(node, 2, "block_shape", node.shape(1)));
  const Dim& rank = node.dim(1, 0);
  if (!rank.is_number()) return {};
  if (rank.number() > 3) return unsupported("images of {} dimensions are not supported", rank);
  const Dims image = sizes_in(node, 1, rank.number());
  const std::optional<std::vector<int64_t>> block = node.integers(2);
  if (!block) {
    node.set_shape(0, image_shape(node.dim(0, 0), Dim::unknown(), image));
    return {};
  }
  if (const auto sizes = numbers_of(image)) MI_TRY(Shape::checked(*sizes));
  MI_ASSIGN(const Dims grid, window_output(node.attributes(), image, *block));
  MI_ASSIGN(const Shape block_shape, Shape::checked(*block));
  const Dim channels = floor_div(node.dim(0, 1), block_shape.element_count());
  MI_TRY(expect_shape(node, 0, "the input",
                      {node.dim(0, 0), channels * block_shape.element_count(), product(grid)}));
  if (numbers_of(grid) && !product(grid).is_number()) return invalid("there are too many blocks");
  node.set_shape(0, image_shape(node.dim(0, 0), channels, image));
  node.set_flops(product(node.shape(0)));
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Col2Im",
    .signature = "(columns: T, image_shape: int64, block_shape: int64) -> (image: T)",
    .types = "T: float32 float64 int64 uint64",
    .attributes = "dilations: ints?; pads: ints?; strides: ints?",
    .infer = infer_col2im,
    .forward = col2im,
    .traits = {.batch = {.axis = batching::first_axis_of<0>}},
});

}  // namespace
}  // namespace mi
