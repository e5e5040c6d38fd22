#include "mi/cuda/launcher.h"

#include <algorithm>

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
  if (how.prefers_shared_memory) {
    if (const cudaError_t error = cudaFuncSetAttribute(
            kernel, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared))
      return error;
  }
  cudaFuncAttributes compiled = {};
  if (const cudaError_t error = cudaFuncGetAttributes(&compiled, kernel)) return error;
  int driver = 0;
  if (const cudaError_t error = cudaDriverGetVersion(&driver)) return error;

  cudaLaunchAttribute attributes[2] = {};
  unsigned count = 0;
  if (compiled.ptxVersion >= first_ptx_that_waits &&
      std::min(driver, CUDART_VERSION) >= first_release_that_captures_early_starts) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (how.cluster > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {static_cast<unsigned>(how.cluster), 1, 1};
  }
  const cudaLaunchConfig_t config = {.gridDim = how.grid,
                                     .blockDim = dim3(threads),
                                     .dynamicSmemBytes = static_cast<size_t>(how.shared_bytes),
                                     .stream = stream,
                                     .attrs = attributes,
                                     .numAttrs = count};
  void* arguments[] = {const_cast<void*>(job)};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

}  // namespace mi::cuda
