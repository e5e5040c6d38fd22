#include "mi/core/cpu.h"
#include "quantized/reduced_kernels.h"
#include "quantized/reference.h"

namespace mi::kernels {
namespace {

#if defined(__x86_64__)
ReducedRoutines best_avx512_routines() {
  if (enable_amx()) return amx_reduced_routines();
  const CpuFeatures cpu = cpu_features();
  // A CPU with AMX does bfloat16 dot products at half the speed of float32.
  return avx512_reduced_routines(cpu.avx512_vnni, cpu.avx512_bf16 && !cpu.amx);
}
#endif

}  // namespace

const ReducedKernels& reduced_kernels([[maybe_unused]] const KernelSet& set) {
#if defined(__x86_64__)
  if (set.name() == avx512_routines.name) {
    static const ReducedVectorKernels kernels(avx512_routines, best_avx512_routines());
    return kernels;
  }
  if (set.name() == avx2_routines.name) {
    static const ReducedVectorKernels kernels(avx2_routines, avx2_reduced_routines());
    return kernels;
  }
#elif defined(__aarch64__)
  if (set.name() == neon_routines.name) {
    static const ReducedVectorKernels kernels(
        neon_routines, neon_reduced_routines(cpu_features().neon_dot_product));
    return kernels;
  }
#endif
  return reduced_reference_kernels();
}

}  // namespace mi::kernels
