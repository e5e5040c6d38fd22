// Each tap goes along a whole line of the output, so that the comparisons fill vectors.
#include "pooling/maxima.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "mi/core/vectorized.h"
#include "mi/ops/window_ranges.h"

namespace mi {
namespace {

/// The best value so far of each window in a line, and its place in the plane, or -1.
template <class T>
struct LineOfMaxima {
  /// Lets `plane[first + x * stride]` challenge each output x.
  void challenge(const T* plane, int64_t first, int64_t stride, Range outputs) const {
    T* __restrict const values = best;
    int64_t* __restrict const places = winners;
    for (int64_t x = outputs.begin; x < outputs.end; ++x) {
      const int64_t place = first + x * stride;
      const T value = plane[place];
      const bool has_nan = std::isnan(values[x]);
      const bool loses = (places[x] >= 0) & ((value <= values[x]) | has_nan);
      values[x] = blend(loses, values[x], value);
      places[x] = blend(loses, places[x], place);
    }
  }

  T* best;
  int64_t* winners;
};

/// A tap along the width, and the outputs for which it meets the image.
struct ColumnTap {
  int64_t first_source;
  Range outputs;
};

template <class T>
void pool_line_by_taps(const kernels::Window& window, std::span<const ColumnTap> taps,
                       const T* plane, Position position, LineOfMaxima<T> line) {
  const auto& [depth, height, width] = window.axes;
  std::fill_n(line.best, width.output, -std::numeric_limits<T>::infinity());
  std::fill_n(line.winners, width.output, -1);
  const Range slices = taps_inside(depth, position[0]);
  const Range rows = taps_inside(height, position[1]);
  for (int64_t slice = slices.begin; slice < slices.end; ++slice) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t source =
          depth.source(position[0], slice) * height.input + height.source(position[1], row);
      for (const ColumnTap& tap : taps) {
        line.challenge(plane, source * width.input + tap.first_source, width.stride, tap.outputs);
      }
    }
  }
}

int64_t column_major(const kernels::Window& window, int64_t offset) {
  const auto& [depth, height, width] = window.axes;
  const int64_t line = offset / width.input;
  return (offset % width.input * height.input + line % height.input) * depth.input +
         line / height.input;
}

template <class T>
void find_maxima_of(Call& call, const kernels::Window& window) {
  const kernels::WindowAxis& width = window.axes[2];
  const int64_t first_tap = taps_inside(width, width.output - 1).begin;
  const int64_t end_tap = std::min(taps_inside(width, 0).end, width.kernel);
  const auto taps = call.scratch<ColumnTap>(std::max<int64_t>(end_tap - first_tap, 0));
  for (int64_t tap = first_tap; tap < end_tap; ++tap) {
    const int64_t source = width.source(0, tap);
    taps[tap - first_tap] = {
        source, steps_inside(source, width.stride, {0, width.output}, {0, width.input})};
  }
  const T* const x = call.input(0).data<T>();
  T* const y = call.output(0).mutable_data<T>();
  int64_t* const indices = call.has_output(1) ? call.output(1).mutable_data<int64_t>()
                                              : call.scratch<int64_t>(call.output(0).size()).data();
  const bool is_column_major = call.attributes().flag("storage_order");
  const auto pool_lines = [&](int64_t begin, int64_t end) {
    vectorized([=, &window] {
      const int64_t length = window.axes[2].output;
      for (int64_t first = begin * length; first < end * length; first += length) {
        const int64_t start = first / window.output_pixels() * window.input_pixels();
        const Position position = output_position(window, first % window.output_pixels());
        pool_line_by_taps<T>(window, taps, x + start, position, {y + first, indices + first});
        for (int64_t& index : std::span(indices + first, length)) {
          if (is_column_major && index >= 0) index = column_major(window, index);
          index += blend(index >= 0, start, 0);
        }
      }
    });
  };
  call.pool().for_ranges(call.output(0).size() / width.output, width.output * window.taps(),
                         pool_lines);
}

}  // namespace

void find_maxima(Call& call, const kernels::Window& window) {
  const bool is_float32 = call.input(0).dtype() == DataType::float32;
  (is_float32 ? find_maxima_of<float> : find_maxima_of<double>)(call, window);
}

}  // namespace mi
