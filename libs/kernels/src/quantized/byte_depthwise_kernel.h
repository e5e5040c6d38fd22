#pragma once

#include "conv/depthwise_kernel.h"
#include "quantized/quantization.h"

namespace mi::kernels {

/// Bytes become floats as they are loaded. Sums are counted in steps of the input.
template <class Isa>
class ByteAccess {
 public:
  using Images = ByteImages;

  MI_INLINE ByteAccess(const DepthwiseLine& line, const Images& images)
      : images_(images),
        per_input_step_(1 / images.input.quantization.scale),
        to_output_steps_(images.input.quantization.scale / images.output.quantization.scale),
        steps_(images.output.quantization, line.low, line.high) {}

  MI_INLINE Vec<Isa> first_sum(Vec<Isa> bias) const { return bias * per_input_step_; }

  template <class Lanes>
  MI_INLINE Vec<Isa> load(int64_t at, Lanes lanes) const {
    return to_floats<Isa>(load_bytes(images_.input.bytes + at, lanes) -
                          images_.input.quantization.zero_point);
  }

  template <class Lanes, class ForEachOutput>
  MI_INLINE void finish(Vec<Isa> (&sums)[strip_length], Lanes lanes,
                        const ForEachOutput& for_each_output) const {
    // Each step for all sums in turn, so that none waits for its own last one.
    MI_UNROLL
    for (Vec<Isa>& sum : sums) {
      sum = loaded_once(steps_.clamped(sum * to_output_steps_));
    }
    for_each_output(images_.output.bytes,
                    [&](Vec<Isa> sum, uint8_t* y) { store_bytes(y, steps_.byte_of(sum), lanes); });
  }

 private:
  const Images images_;
  const float per_input_step_;
  const float to_output_steps_;
  const Steps<Isa> steps_;
};

}  // namespace mi::kernels
