// Small uploads, downloads, copies and fills as a kernel, which reaches pinned memory directly.
#pragma once

#include <cstdint>

#include "mi/cuda/launcher.h"

namespace mi::cuda {

/// Several independent transfers in one launch. No later kernel starts until they are done.
struct TransferJob {
  static constexpr int max_parts = 8;

  struct Part {
    void* destination;
    /// If it is null, zeros are written.
    const void* source;
    int64_t bytes;
  };

  Part parts[max_parts];
  int64_t part_count;
};

void launch_transfers(const TransferJob& job, const Launcher& launcher);

}  // namespace mi::cuda
