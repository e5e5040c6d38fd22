// Gives the warpgroups of a block their roles.

#include "layer/hopper.h"
#include "products/warpgroups/job.h"

#ifdef MI_ON_HOPPER
#include "products/warpgroups/consumer.h"
#include "products/warpgroups/producer.h"
#endif

namespace mi::cuda::warpgroups {
namespace {

template <Format format, int number>
MI_DEVICE void multiply_tiles([[maybe_unused]] const Job& job) {
#ifdef MI_ON_HOPPER
  using Fixed = FixedTile<format, number>;
  if (thread_index() < job.stages) Cursor::set_up_gates(job, thread_index(), Fixed::consumers);
  // A block's inbox exists only once that block has started.
  job.splits.value > 1 ? sync_cluster() : sync_block();
  if (shuffle(warp_index(), 0) < group_threads / warp_size) {
    if constexpr (Fixed::moves_registers) lower_registers<Fixed::producer_registers>();
    Producer<format, Fixed>(job).run();
  } else {
    if constexpr (Fixed::moves_registers) raise_registers<Fixed::consumer_registers>();
    Consumer<format, Fixed>(job).run();
  }
#elif defined(__CUDA_ARCH__)
  __trap();  // The driver has been made to compile the PTX of an older GPU.
#endif
}

template <Format format, int number = 0>
void launch_format(const Job& job, int wanted, const Launch& how, const Launcher& launcher) {
  if constexpr (number < tiles_of(format).size()) {
    if (wanted != number) return launch_format<format, number + 1>(job, wanted, how, launcher);
    constexpr Tile tile = tiles_of(format)[number];
    cuda::launch<multiply_tiles<format, number>, tile.threads(), tile.resident, Start::early>(
        launcher, how, job);
  }
}

}  // namespace

void launch(const Job& job, int tile, int shared_bytes, const Launcher& launcher) {
  const Launch how = {job.clusters * job.splits.value, shared_bytes,
                      static_cast<int>(job.splits.value)};
  if (job.format == Format::float32)
    return launch_format<Format::float32>(job, tile, how, launcher);
  launch_format<Format::bfloat16>(job, tile, how, launcher);
}

}  // namespace mi::cuda::warpgroups
