#pragma once

#include "gemm/packed_index.h"
#include "mi/core/arithmetic.h"

namespace mi::kernels {

/// Where an output's first weight lies in the panels of words.
inline int64_t first_word_index(const Filter& filter, int64_t per_word, int64_t output) {
  const int64_t rows = filter.taps * ceil_div(filter.group_inputs(), per_word);
  const int64_t columns = filter.group_outputs();
  return (output / columns * packed_size(rows, columns) + panel_index(rows, 0, output % columns)) *
         per_word;
}

/// How far from there another weight of the same output lies.
template <int64_t per_word>
int64_t word_offset(int64_t group_inputs, int64_t input, int64_t tap) {
  const int64_t row = tap * ceil_div(group_inputs, per_word) + input / per_word;
  return row * panel_width * per_word + input % per_word;
}

}  // namespace mi::kernels
