#include "mi/cuda/transfers.h"

#include "common/elements.h"
#include "common/offsets.h"

namespace mi::cuda {
namespace {

constexpr int widest_unit = 16;
/// Enough to keep the bus to the host busy.
constexpr int most_blocks = 256;

/// The widest unit that divides the addresses and the size.
MI_HOST_DEVICE int unit_bytes(const TransferJob::Part& part) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(part.destination) |
                         reinterpret_cast<uintptr_t>(part.source) | part.bytes | widest_unit;
  return static_cast<int>(bits & -bits);
}

MI_DEVICE void transfer(const TransferJob& job) {
  const TransferJob::Part part = job.parts[block_y()];
  const int unit = unit_bytes(part);
  const int64_t stride = int64_t{grid_x()} * walk_block_threads;
  wait_holding_next_kernel();
  if (position_in_grid() == 0) note_transfer(part.destination, part.source, part.bytes);
  MI_NO_UNROLL
  for (int64_t i = position_in_grid(); i * unit < part.bytes; i += stride) {
    move_unit(unit, part.destination, i, part.source, i);
  }
  fence_device();
}

}  // namespace

void launch_transfers(const TransferJob& job, const Launcher& launcher) {
  unsigned blocks = 1;
  for (const TransferJob::Part& part : std::span(job.parts, job.part_count)) {
    blocks = greater(blocks, blocks_for(part.bytes / unit_bytes(part), walk_block_threads));
  }
  const dim3 grid(lesser(blocks, most_blocks), job.part_count);
  launch<transfer, walk_block_threads, 1, Start::early>(launcher, {grid}, job);
}

}  // namespace mi::cuda
