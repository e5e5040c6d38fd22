#include "resampling/resize_pass.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "mi/core/vectorized.h"
#include "mi/kernels/strided_copy.h"

namespace mi {
namespace {

/// Calls `body(x, y, begin, end)` for runs of output pixels, with the start of their outer slice.
template <class T, class Body>
void for_pixels(const ResizePass& pass, ThreadPool& pool, const Body& body) {
  const int64_t inner = pass.inner;
  pool.for_ranges(pass.y.size() / inner, inner * pass.table.taps, [&](int64_t begin, int64_t end) {
    for (int64_t slice = begin / pass.output; slice * pass.output < end; ++slice) {
      const int64_t first = slice * pass.output;
      body(pass.x.data<T>() + slice * pass.input * inner, pass.y.mutable_data<T>() + first * inner,
           std::max(begin, first) - first, std::min(end - first, pass.output));
    }
  });
}

/// Whether a pass gives each float twice in a row, which is how most networks enlarge an image.
bool doubles_floats(const ResizePass& pass) {
  if (pass.inner != 1 || pass.output != 2 * pass.input) return false;
  for (int64_t pixel = 0; pixel < pass.output; ++pixel) {
    if (pass.table.sources[pixel] != pixel / 2) return false;
  }
  return pass.y.dtype() == DataType::float32;
}

void double_floats(const ResizePass& pass, ThreadPool& pool) {
  const auto* x = pass.x.data<float>();
  auto* y = pass.y.mutable_data<float>();
  pool.for_ranges(pass.x.size(), 2, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      y[2 * i] = y[2 * i + 1] = x[i];
    }
  });
}

/// The step of a pass that takes evenly spaced pixels along the last axis, or zero.
int64_t even_step(const ResizePass& pass) {
  const auto& sources = pass.table.sources;
  if (pass.inner != 1 || pass.output < 2 || sources[0] == ResizeTable::outside) return 0;
  const int64_t step = sources[1] - sources[0];
  const auto is_uneven = [=](int64_t a, int64_t b) { return b - a != step; };
  return step > 0 && std::ranges::adjacent_find(sources, is_uneven) == sources.end() ? step : 0;
}

void pick_evenly(const ResizePass& pass, int64_t step, Call& call) {
  const int64_t size = size_of(pass.y.dtype());
  kernels::copy({.shape = {pass.y.size() / pass.output, pass.output},
                 .element_size = size,
                 .source = pass.x.data() + pass.table.sources[0] * size,
                 .source_strides = {pass.input, step},
                 .destination = pass.y.mutable_data(),
                 .destination_strides = {pass.output, 1}},
                call.kernels(), call.pool());
}

template <size_t size>
void pick_nearest(const ResizePass& pass, ThreadPool& pool) {
  struct Element {
    std::byte bytes[size];
  };
  Element filler;
  std::memcpy(&filler, pass.filler, size);
  const int64_t* sources = pass.table.sources.data();
  for_pixels<Element>(pass, pool, [&](const Element* x, Element* y, int64_t begin, int64_t end) {
    const int64_t inner = pass.inner;
    if (inner == 1) {
      std::transform(sources + begin, sources + end, y + begin, [x, filler](int64_t source) {
        return source == ResizeTable::outside ? filler : x[source];
      });
      return;
    }
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      if (sources[pixel] == ResizeTable::outside) {
        std::fill_n(y + pixel * inner, inner, filler);
      } else {
        std::copy_n(x + sources[pixel] * inner, inner, y + pixel * inner);
      }
    }
  });
}

/// Blends rows of `inner` elements, two at a time: every filter has an even number of taps.
template <class T>
void blend_rows(const T* x, const int64_t* sources, const T* weights, int64_t taps, int64_t inner,
                T* y) {
  for (int64_t tap = 0; tap < taps; tap += 2) {
    const T* a = x + sources[tap] * inner;
    const T* b = x + sources[tap + 1] * inner;
    const T a_weight = weights[tap];
    const T b_weight = weights[tap + 1];
    const auto pair = [=](int64_t i) { return a[i] * a_weight + b[i] * b_weight; };
    // Two loops, since a choice within one would keep the compiler from vectorising it.
    if (tap == 0) {
      vectorized_for(inner, [=](int64_t i) { y[i] = pair(i); });
    } else {
      vectorized_for(inner, [=](int64_t i) { y[i] += pair(i); });
    }
  }
}

/// Linear interpolation along the last axis, where any test would cost as much as the pixel.
template <class T>
void blend_neighbours(const ResizePass& pass, const T* weights, ThreadPool& pool) {
  const int64_t* const sources = pass.table.sources.data();
  for_pixels<T>(pass, pool, [=](const T* x, T* y, int64_t begin, int64_t end) {
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      y[pixel] = x[sources[2 * pixel]] * weights[2 * pixel] +
                 x[sources[2 * pixel + 1]] * weights[2 * pixel + 1];
    }
  });
}

template <class T>
void interpolate(const ResizePass& pass, Call& call) {
  const std::span<T> all_weights = call.scratch<T>(std::ssize(pass.table.weights));
  std::ranges::copy(pass.table.weights, all_weights.begin());
  if (pass.inner == 1 && pass.table.taps == 2 &&
      std::ranges::count(pass.table.sources, ResizeTable::outside) == 0)
    return blend_neighbours(pass, all_weights.data(), call.pool());

  const T filler = call.attributes().real("extrapolation_value");
  for_pixels<T>(pass, call.pool(), [&](const T* x, T* y, int64_t begin, int64_t end) {
    const int64_t taps = pass.table.taps;
    const int64_t inner = pass.inner;
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      const int64_t* sources = pass.table.sources.data() + pixel * taps;
      const T* weights = all_weights.data() + pixel * taps;
      if (sources[0] == ResizeTable::outside) {
        std::fill_n(y + pixel * inner, inner, filler);
      } else if (inner > 1) {
        blend_rows(x, sources, weights, taps, inner, y + pixel * inner);
      } else {
        y[pixel] = std::inner_product(sources, sources + taps, weights, T{0}, std::plus<T>(),
                                      [x](int64_t source, T weight) { return x[source] * weight; });
      }
    }
  });
}

}  // namespace

void resize_along_axis(const ResizePass& pass, Call& call) {
  if (!pass.table.weights.empty()) {
    const bool single = pass.y.dtype() == DataType::float32;
    return single ? interpolate<float>(pass, call) : interpolate<double>(pass, call);
  }
  if (doubles_floats(pass)) return double_floats(pass, call.pool());
  if (const int64_t step = even_step(pass)) return pick_evenly(pass, step, call);
  switch (size_of(pass.y.dtype())) {
    case 1: return pick_nearest<1>(pass, call.pool());
    case 2: return pick_nearest<2>(pass, call.pool());
    case 4: return pick_nearest<4>(pass, call.pool());
    case 8: return pick_nearest<8>(pass, call.pool());
    default: return pick_nearest<sizeof(std::string_view)>(pass, call.pool());
  }
}

}  // namespace mi
