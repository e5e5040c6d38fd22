#include <algorithm>

#include "mi/kernels/reduced.h"
#include "quantized/word_index.h"

namespace mi::kernels {
namespace {

template <class T>
void pack(const Filter& filter, const T* weights, T* packed) {
  constexpr int64_t per_word = word_bytes / sizeof(T);
  std::fill_n(packed, word_panels_shape(filter, per_word).element_count(), 0);
  const int64_t inputs = filter.group_inputs();
  const int64_t taps = filter.taps;
  for (int64_t output = 0; output < filter.output_channels; ++output) {
    T* const first = packed + first_word_index(filter, per_word, output);
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        first[word_offset<per_word>(inputs, input, tap)] = *weights++;
      }
    }
  }
}

}  // namespace

Shape word_panels_shape(const Filter& filter, int64_t per_word) {
  return {filter.groups * ceil_div(filter.group_outputs(), panel_width),
          filter.taps * ceil_div(filter.group_inputs(), per_word), panel_width, per_word};
}

void pack_words(const Filter& filter, const uint16_t* bfloat16_weights, uint16_t* packed) {
  pack(filter, bfloat16_weights, packed);
}

void pack_words(const Filter& filter, const int8_t* weights, int8_t* packed) {
  pack(filter, weights, packed);
}

}  // namespace mi::kernels
