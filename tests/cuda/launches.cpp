#include <bit>
#include <cstring>
#include <map>
#include <span>

#include "blocks.h"
#include "runtime.h"

using namespace cuda_stand_in;

namespace {

constexpr size_t shared_bytes_without_opt_in = 48 << 10;
constexpr unsigned most_threads = 1024;
constexpr unsigned most_blocks_along_y_or_z = 65535;
constexpr int oldest_capability = 75;
constexpr int first_with_clusters = 90;
/// Mappings lie above it, and counts below.
constexpr uintptr_t lowest_address = uintptr_t{1} << 40;

auto& shared_bytes_opted_in = *new std::map<const void*, size_t>;

/// No address has this bit.
constexpr uintptr_t spoiling_bit = uintptr_t{1} << 55;

struct alignas(16) JobPiece {
  uintptr_t words[2];
};

/// A kernel on the CPU could follow a pointer to pageable memory, but not on a GPU. The launch is
/// not refused, since the job's padding can hold such a pointer too.
void spoil_host_pointers(std::vector<JobPiece>& job) {
  for (JobPiece& piece : job) {
    for (uintptr_t& word : piece.words) {
      if (word > lowest_address && is_only_for_host(std::bit_cast<const void*>(word))) {
        word |= spoiling_bit;
      }
    }
  }
}

cudaError_t prepare(const cudaKernelNodeParams& launch, int cluster, Work& work) {
  const Kernel& kernel = *static_cast<const Kernel*>(launch.func);
  const dim3 blocks = launch.gridDim;
  const unsigned threads = launch.blockDim.x;
  if (blocks.x - 1 >= INT32_MAX || blocks.y - 1 >= most_blocks_along_y_or_z ||
      blocks.z - 1 >= most_blocks_along_y_or_z || threads - 1 >= most_threads ||
      static_cast<int>(threads) > kernel.most_threads) {
    return refuse(cudaErrorInvalidConfiguration, "a grid or a block is empty or too large");
  }
  if (cluster > (settings().capability >= first_with_clusters ? largest_cluster : 1) ||
      blocks.x % cluster != 0) {
    return refuse(cudaErrorInvalidClusterSize,
                  "a cluster is too large, or does not divide its grid");
  }
  const auto opted = shared_bytes_opted_in.find(launch.func);
  if (launch.sharedMemBytes >
      (opted == shared_bytes_opted_in.end() ? shared_bytes_without_opt_in : opted->second)) {
    return refuse(cudaErrorInvalidValue, "more shared memory than the kernel has opted in to");
  }
  std::vector<JobPiece> job(kernel.job_bytes / sizeof(JobPiece) + 1);
  std::memcpy(job.data(), launch.kernelParams[0], kernel.job_bytes);
  spoil_host_pointers(job);
  const Grid grid = {
      {blocks.x, blocks.y, blocks.z}, static_cast<int>(threads), launch.sharedMemBytes, cluster};
  work = {[&kernel, grid, job = std::move(job)] {
            ++meters().kernels;
            run_grid(kernel, grid, job.data());
          },
          Work::Kind::kernel, cluster};
  return cudaSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name):
// the names are NVIDIA's

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*function*/) {
  if (settings().capability < oldest_capability) return fail(cudaErrorNoKernelImageForDevice);
  *attributes = {};
  attributes->ptxVersion = attributes->binaryVersion = settings().capability;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  const Lock lock;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value > shared_memory_limit()) return refuse(cudaErrorInvalidValue, "too much shared memory");
  shared_bytes_opted_in[function] = value;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  const Lock lock;
  const cudaKernelNodeParams launch = {const_cast<void*>(function), config->gridDim,
                                       config->blockDim,
                                       static_cast<unsigned>(config->dynamicSmemBytes), arguments};
  int cluster = 1;
  for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    if (attribute.id == cudaLaunchAttributeClusterDimension) cluster = attribute.val.clusterDim.x;
  }
  Work work;
  if (const cudaError_t error = prepare(launch, cluster, work)) return error;
  return enqueue(config->stream, std::move(work));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* launch) {
  const Lock lock;
  Work work;
  if (const cudaError_t error =
          prepare(*launch, executable->graph->nodes.at(node->index).work.cluster, work))
    return error;
  return replace_work(executable, node, std::move(work));
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
