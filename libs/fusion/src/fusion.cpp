#include <algorithm>

#include "fusions.h"
#include "mi/kernels/expression.h"
#include "mi/ops/guarded.h"

namespace mi {

const KernelForm& kernel_form_of(const Operator& op) {
  static constexpr KernelForm none;
  return op.traits.kernel_form != nullptr ? *op.traits.kernel_form : none;
}

bool feeds_only(const FusibleNode& first, const FusibleNode& second) {
  return first.reach == 1 && second.input(0) == first.output() &&
         std::ranges::count(second.operands.inputs, first.output()) == 1;
}

bool is_fusible(const Operator& op, const Tensor& output, const kernels::KernelSet& kernels) {
  // Smaller steps gain nothing, and a decoder binds many of them for each token.
  constexpr int64_t least_elements = 4096;
  return output.size() >= least_elements && output.dtype() == DataType::float32 &&
         (op.traits.elementwise || kernel_form_of(op).window) &&
         expression_routine(kernels) != nullptr;
}

std::optional<Fusion> fuse_front(FusibleRow row) {
  if (row.size() < 2) return std::nullopt;
  for (const auto fuse : {fuse_channel_scales, fuse_windows, fuse_elementwise}) {
    std::optional<Fusion> fusion = fuse(row);
    if (!fusion) continue;
    fusion->run = [run = std::move(fusion->run)](Call& call) {
      return guarded([&] { return run(call); });
    };
    return fusion;
  }
  return std::nullopt;
}

}  // namespace mi
