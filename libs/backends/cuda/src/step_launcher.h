#pragma once

#include "lowering.h"
#include "mi/cuda/launcher.h"

namespace mi::cuda {

/// Records launches in a step: `launch_softmax(job, StepLauncher(step))`.
class StepLauncher final : public Launcher {
 public:
  explicit StepLauncher(Step& step) : step_(step) {}

  void add(const void* kernel, int threads, const Launch& how,
           std::span<const std::byte> job) const override {
    const LaunchShape shape = {{how.grid.x, how.grid.y, how.grid.z},
                               {static_cast<uint32_t>(threads)},
                               static_cast<uint32_t>(how.shared_bytes),
                               static_cast<uint32_t>(how.cluster),
                               how.prefers_shared_memory};
    step_.add_launch(kernel, shape, job);
  }

 private:
  Step& step_;
};

}  // namespace mi::cuda
