#include <algorithm>

#include "gemm/packed_index.h"
#include "mi/core/arithmetic.h"
#include "mi/kernels/convolution.h"
#include "mi/kernels/gemm.h"

namespace mi::kernels {
namespace {

/// Calls `visit(index in ONNX's order, index in the packed order)` for each weight.
template <class Visit>
void for_each_weight(const Filter& filter, const Visit& visit) {
  int64_t plain = 0;
  for (int64_t output = 0; output < filter.output_channels; ++output) {
    const int64_t first = filter_index(filter, output, 0, 0);
    for (int64_t input = 0; input < filter.group_inputs(); ++input) {
      for (int64_t tap = 0; tap < filter.taps; ++tap) {
        visit(plain++, first + (tap * filter.group_inputs() + input) * panel_width);
      }
    }
  }
}

}  // namespace

int64_t packed_size(int64_t k, int64_t n) { return k * round_up(n, panel_width); }

void pack_panels(const Matrix& b, int64_t k, int64_t n, float* panels) {
  const int64_t row_step = b.layout == Layout::plain ? b.stride : 1;
  const int64_t column_step = b.layout == Layout::plain ? 1 : b.stride;
  for (int64_t first = 0; first < n; first += panel_width) {
    const int64_t width = std::min(panel_width, n - first);
    for (int64_t row = 0; row < k; ++row) {
      const float* source = b.data + row * row_step + first * column_step;
      for (int64_t column = 0; column < panel_width; ++column) {
        *panels++ = column < width ? source[column * column_step] : 0;
      }
    }
  }
}

void unpack_panels(const float* panels, int64_t k, int64_t n, float* plain) {
  for (int64_t row = 0; row < k; ++row) {
    for (int64_t column = 0; column < n; ++column) {
      *plain++ = panels[panel_index(k, row, column)];
    }
  }
}

int64_t packed_size(const Filter& filter) {
  if (filter.is_depthwise()) return packed_size(filter.taps, filter.output_channels);
  return filter.groups * packed_size(filter.taps * filter.group_inputs(), filter.group_outputs());
}

void pack_filter(const Filter& filter, const float* weights, float* packed) {
  std::fill_n(packed, packed_size(filter), 0.0F);
  for_each_weight(filter, [&](int64_t from, int64_t to) { packed[to] = weights[from]; });
}

void unpack_filter(const Filter& filter, const float* packed, float* weights) {
  for_each_weight(filter, [&](int64_t to, int64_t from) { weights[to] = packed[from]; });
}

}  // namespace mi::kernels
