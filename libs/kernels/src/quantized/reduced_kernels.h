#pragma once

#include "quantized/reduced_routines.h"

namespace mi::kernels {

/// Reduced precision from one instruction set's routines and the blocking of float32.
class ReducedVectorKernels final : public ReducedKernels {
 public:
  ReducedVectorKernels(const Routines& routines, const ReducedRoutines& reduced)
      : routines_(routines), reduced_(reduced) {}

  void run(const Bf16Layer& layer, const Resources& resources) const override;
  void run(const Int8Layer& layer, const Resources& resources) const override;
  void run(const ByteDepthwise& layer, const Resources& resources) const override;
  void run(const BlockwiseProduct& product, const Resources& resources) const override;
  void run(const IntegerGemm& problem, const Resources& resources) const override;

  void quantize(Quantization how, const float* x, uint8_t* y, int64_t count) const override {
    reduced_.quantize(how, x, y, count);
  }

  void dequantize(Quantization how, const uint8_t* x, float* y, int64_t count) const override {
    reduced_.dequantize(how, x, y, count);
  }

 private:
  const Routines& routines_;
  ReducedRoutines reduced_;
};

}  // namespace mi::kernels
