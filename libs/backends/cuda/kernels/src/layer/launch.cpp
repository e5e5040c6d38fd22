#include "mi/cuda/launcher.h"

#include <cstdlib>

namespace mi::cuda {
namespace {

constexpr int shared_bytes_without_opt_in = 48 << 10;
/// Code for an older GPU lacks the instruction that waits, also when a newer one runs it.
constexpr int first_ptx_that_waits = 90;
constexpr int first_release_that_captures_early_starts = 12030;

}  // namespace

// Always to the chip's limit, since other threads may launch the same kernel with other sizes.
cudaError_t allow_shared_memory(const void* kernel, int bytes) {
  if (bytes <= shared_bytes_without_opt_in) return cudaSuccess;
  int device = 0;
  if (const cudaError_t error = cudaGetDevice(&device)) return error;
  int limit = 0;
  if (const cudaError_t error =
          cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device)) {
    return error;
  }
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit);
}

cudaError_t launch_on(cudaStream_t stream, const void* kernel, int threads, const Launch& how,
                      const void* job) {
  if (const cudaError_t error = allow_shared_memory(kernel, how.shared_bytes)) return error;
  static const char* const lab_carve = getenv("LAB_CARVE");
  if (lab_carve != nullptr)
    cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, atoi(lab_carve));
  cudaFuncAttributes compiled = {};
  if (const cudaError_t error = cudaFuncGetAttributes(&compiled, kernel)) return error;
  int driver = 0;
  if (const cudaError_t error = cudaDriverGetVersion(&driver)) return error;

  cudaLaunchAttribute early_start = {};
  early_start.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early_start.val.programmaticStreamSerializationAllowed = 1;
  const bool may_start_early = compiled.ptxVersion >= first_ptx_that_waits &&
                               driver >= first_release_that_captures_early_starts &&
                               CUDART_VERSION >= first_release_that_captures_early_starts;
  const cudaLaunchConfig_t config = {.gridDim = how.grid,
                                     .blockDim = dim3(threads),
                                     .dynamicSmemBytes = static_cast<size_t>(how.shared_bytes),
                                     .stream = stream,
                                     .attrs = &early_start,
                                     .numAttrs = may_start_early ? 1U : 0U};
  void* arguments[] = {const_cast<void*>(job)};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

}  // namespace mi::cuda
