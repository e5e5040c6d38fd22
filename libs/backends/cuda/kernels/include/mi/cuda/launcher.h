#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <span>

namespace mi::cuda {

struct Launch {
  dim3 grid;
  int shared_bytes = 0;
  /// How many neighbours along x run together, and can write to each other's shared memory.
  int cluster = 1;
  /// If positive, a block has only this many of the threads that the kernel is compiled for.
  int threads = 0;
  /// Whether its multiprocessors keep the least L1 cache. They change that only when idle, so this
  /// lets later kernels with much shared memory start beside it. It is alike in all its launches.
  bool prefers_shared_memory = false;
};

/// Where launches go: into a step of a plan, or straight to a stream.
class Launcher {
 public:
  /// `job` is the kernel's one parameter. The grid is not empty.
  virtual void add(const void* kernel, int threads, const Launch& how,
                   std::span<const std::byte> job) const = 0;

 protected:
  ~Launcher() = default;
};

/// Lets the kernel have more than 48 KB of shared memory, if it is to.
cudaError_t allow_shared_memory(const void* kernel, int bytes);

/// Also calls `allow_shared_memory`, and asks for programmatic dependent launch where it works.
cudaError_t launch_on(cudaStream_t stream, const void* kernel, int threads, const Launch& how,
                      const void* job);

class StreamLauncher final : public Launcher {
 public:
  explicit StreamLauncher(cudaStream_t stream) : stream_(stream) {}

  void add(const void* kernel, int threads, const Launch& how,
           std::span<const std::byte> job) const override {
    if (error_ == cudaSuccess) error_ = launch_on(stream_, kernel, threads, how, job.data());
  }

  /// The first one. No launch is made after it.
  cudaError_t error() const { return error_; }

 private:
  cudaStream_t stream_;
  mutable cudaError_t error_ = cudaSuccess;
};

}  // namespace mi::cuda
