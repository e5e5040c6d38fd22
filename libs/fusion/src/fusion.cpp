#include <algorithm>

#include "fusions.h"
#include "mi/kernels/expression.h"
#include "mi/ops/guarded.h"

namespace mi {

bool feeds_only(const FusibleNode& first, const FusibleNode& second) {
  return first.reach == 1 && second.input(0) == first.output() &&
         std::ranges::count(second.operands.inputs, first.output()) == 1;
}

bool is_fusible(const Operator& op, const Tensor& output, const kernels::KernelSet& kernels) {
  // Smaller steps gain nothing, and a decoder binds many of them for each token.
  constexpr int64_t least_elements = 4096;
  return output.size() >= least_elements && output.dtype() == DataType::float32 &&
         (op.traits.elementwise || op.name == "ConvNHWC" || op.name == "MaxPoolNHWC" ||
          op.name == "Transpose") &&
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
