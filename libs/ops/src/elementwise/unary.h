// What the operators that apply a formula to each element of one tensor have in common.
#pragma once

#include "mi/ops/broadcasting.h"
#include "mi/ops/operator.h"

namespace mi {

constexpr Operator unary_operator(std::string_view name, Status (*forward)(Call&),
                                  std::string_view attributes = "",
                                  std::string_view types = "T: float32 float64",
                                  Status (*infer)(Inference&) = infer_same_shape,
                                  const KernelForm* kernel_form = nullptr) {
  return {.name = name,
          .signature = "(x: T) -> (y: T)",
          .types = types,
          .attributes = attributes,
          .infer = infer,
          .forward = forward,
          .traits = {.elementwise = true, .kernel_form = kernel_form}};
}

/// The forward of a formula that is written for float32 and float64.
template <class Formula>
Status map_reals(Call& call, Formula formula) {
  return dispatch<float, double>(call.input(0).dtype(), [&]<class T>(T) {
    map_elements<T>(call, formula);
    return Status();
  });
}

}  // namespace mi
