#include <vector>

#include "mi/core/cpu.h"
#include "mi/kernels/rowwise.h"
#include "vector_kernels.h"

namespace mi::kernels {
namespace {

template <const Routines& routines>
const KernelSet* kernels_on() {
  static const VectorKernels kernels(routines);
  return &kernels;
}

#if defined(__x86_64__)
const KernelSet* avx512_kernels_for(const CpuFeatures& cpu) {
  if (cpu.zen == 4) return kernels_on<zen4_routines>();
  if (cpu.zen == 5) return kernels_on<zen5_routines>();
  return cpu.amx ? kernels_on<sapphire_rapids_routines>() : kernels_on<avx512_routines>();
}
#endif

std::vector<const KernelSet*> detect_kernel_sets() {
  [[maybe_unused]] const CpuFeatures cpu = cpu_features();
  std::vector<const KernelSet*> sets;
#if defined(__x86_64__)
  if (cpu.avx512) sets.push_back(avx512_kernels_for(cpu));
  if (cpu.avx2) sets.push_back(kernels_on<avx2_routines>());
#elif defined(__aarch64__)
  if (cpu.neon) sets.push_back(kernels_on<neon_routines>());
#endif
  sets.push_back(&reference_kernels());
  return sets;
}

}  // namespace

const KernelSet& rowwise_kernels(const KernelSet& set) {
#if defined(__x86_64__)
  if (set.name() == avx512_routines.name) return *kernels_on<avx512_routines>();
#endif
  return set;  // NOLINT(bugprone-return-const-ref-from-parameter): sets are never temporary
}

std::span<const KernelSet* const> available_kernel_sets() {
  static const std::vector<const KernelSet*> sets = detect_kernel_sets();
  return sets;
}

}  // namespace mi::kernels
