#include "mi/kernels/expression.h"

#include "vector_kernels.h"

namespace mi::kernels {

ExpressionRoutine expression_routine(const KernelSet& set) {
  const auto* const vectors = dynamic_cast<const VectorKernels*>(&set);
  return vectors != nullptr ? vectors->routines().expression : nullptr;
}

}  // namespace mi::kernels
