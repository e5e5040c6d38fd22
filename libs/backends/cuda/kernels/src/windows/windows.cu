#include "mi/cuda/windows.h"

#include "common/elements.h"
#include "common/offsets.h"
#include "windows/results.h"

namespace mi::cuda {
namespace {

using Kind = WindowJob::Kind;

constexpr int threads = 128;
constexpr int vector_lanes = 4;

/// A job, and how its threads are numbered: by vector of channels, then by column, row, slice and
/// image.
struct Grid {
  WindowJob job;
  Divisor vectors;
  uint32_t count;
};

template <int lanes>
MI_DEVICE Vector<float, lanes> read_pixel(const WindowJob& job, int32_t offset) {
  if (!job.has_bytes) return load_floats<lanes>(job.x, offset);
  const auto bytes = load<lanes>(static_cast<const uint8_t*>(job.x.data) + offset);
  Vector<float, lanes> values;
  MI_UNROLL
  for (int lane = 0; lane < lanes; ++lane) {
    values.at[lane] = exact_multiply(bytes.at[lane] - job.x_bytes.zero_point, job.x_bytes.scale);
  }
  return values;
}

template <int lanes>
MI_DEVICE void write_pixel(const WindowJob& job, int32_t offset,
                           const Vector<float, lanes>& values) {
  if (!job.has_bytes) return store_floats(job.y, offset, values);
  Vector<uint8_t, lanes> bytes;
  MI_UNROLL
  for (int lane = 0; lane < lanes; ++lane) {
    const float level = rintf(values.at[lane] / job.y_bytes.scale) + job.y_bytes.zero_point;
    bytes.at[lane] = static_cast<uint8_t>(level > 0 ? lesser(level, UINT8_MAX) : 0);
  }
  store<lanes>(static_cast<uint8_t*>(job.y.data) + offset, bytes);
}

/// The taps of one axis that read the image, for one output position.
struct Taps {
  MI_DEVICE Taps(const WindowJob::Axis& axis, int32_t position)
      : origin(position * axis.stride - axis.pad_begin),
        begin(steps_to(axis, 0)),
        end(steps_to(axis, axis.input)) {}

  /// How many taps lie before `limit`.
  MI_DEVICE int32_t steps_to(const WindowJob::Axis& axis, int32_t limit) const {
    const int32_t distance = greater(limit - origin, 0);
    return lesser(axis.dilation == 1 ? distance : ceil_div(distance, axis.dilation), axis.kernel);
  }

  MI_DEVICE int32_t counted(const WindowJob::Axis& axis, Kind kind) const {
    return kind == Kind::average ? end - begin : steps_to(axis, axis.input + axis.pad_end);
  }

  int32_t origin;
  int32_t begin;
  int32_t end;
};

/// Any window, with one output pixel for each thread.
template <int lanes>
MI_DEVICE void slide(const Grid& grid) {
  const WindowJob& job = grid.job;
  const uint32_t position = position_in_grid<threads>();
  if (position >= grid.count) return;
  const auto& [depth, height, width] = job.axes;
  uint32_t image = position;
  const int32_t channel = take_coordinate(image, grid.vectors) * lanes;
  const Taps columns(width, take_coordinate(image, width.output));
  const Taps rows(height, take_coordinate(image, height.output));
  const Taps slices(depth, take_coordinate(image, depth.output));
  const int32_t taps = depth.kernel * height.kernel * width.kernel;

  Vector<float, lanes> totals = start_of<lanes>(job, channel);
  for (int32_t slice = slices.begin; slice < slices.end; ++slice) {
    const int32_t plane = image * depth.input + slices.origin + slice * depth.dilation;
    for (int32_t row = rows.begin; row < rows.end; ++row) {
      const int32_t line = plane * height.input + rows.origin + row * height.dilation;
      for (int32_t column = columns.begin; column < columns.end; ++column) {
        const int32_t pixel = line * width.input + columns.origin + column * width.dilation;
        const auto x = read_pixel<lanes>(job, pixel * job.channels + channel);
        Vector<float, lanes> weights = {};
        if (job.kind == Kind::depthwise) {
          const int32_t tap = (slice * height.kernel + row) * width.kernel + column;
          weights = weights_of<lanes>(job, channel, tap, taps);
        }
        MI_UNROLL
        for (int lane = 0; lane < lanes; ++lane) {
          float& total = totals.at[lane];
          if (job.kind == Kind::max) {
            total = combined(kernels::Binary::max, total, x.at[lane]);
          } else {
            total += job.kind == Kind::depthwise ? x.at[lane] * weights.at[lane] : x.at[lane];
          }
        }
      }
    }
  }
  if (job.kind == Kind::average || job.kind == Kind::average_counting_padding) {
    const int32_t count = slices.counted(depth, job.kind) * rows.counted(height, job.kind) *
                          columns.counted(width, job.kind);
    MI_UNROLL
    for (float& total : totals.at) {
      total /= greater(count, 1);
    }
  }
  Vector<float, lanes> results[] = {totals};
  finish_pixels(job, {static_cast<int32_t>(position * lanes), 0, 1}, results);
  write_pixel(job, position * lanes, results[0]);
}

template <int lanes>
void launch_grid(const WindowJob& job, const Launcher& launcher) {
  const auto& [depth, height, width] = job.axes;
  const Divisor vectors = Divisor::of(job.channels / lanes);
  const uint32_t pixels = job.batch * depth.output.value * height.output.value * width.output.value;
  const Grid grid = {job, vectors, pixels * vectors.value};
  launch<slide<lanes>, threads>(launcher, {blocks_for(grid.count, threads)}, grid);
}

}  // namespace

void launch_windows(const WindowJob& job, const Launcher& launcher) {
  if (launch_patches(job, launcher)) return;
  job.channels % vector_lanes == 0 ? launch_grid<vector_lanes>(job, launcher)
                                   : launch_grid<1>(job, launcher);
}

}  // namespace mi::cuda
