// Depthwise convolution and then LayerNorm across the channels, as in ConvNeXt. A block takes all
// channels of one patch, which meet in shared memory.

#include "rows/normalization.h"
#include "windows/patch.h"

namespace mi::cuda {
namespace {

/// A team lies within a warp, and each member holds up to this many vectors.
constexpr int vectors = most_staged_vectors;
constexpr int most_channels = vectors * NormalizationJob::lanes * warp_size;

struct NormalizedPatchJob {
  PatchJob window;
  int32_t threads;
  int32_t team;
  NormalizationJob rows;
};

template <PatchForm form, class T>
MI_DEVICE void convolve_and_normalize(const NormalizedPatchJob& job) {
  const int32_t channels = job.rows.length;
  float* const sums = shared_memory<float>() + normalization_shared_floats(job.rows, job.threads);
  const Team team({job.team, false}, INT32_MAX, job.threads);
  stage_parameters(job.rows, job.threads);
  prefetch_job(job);
  Patch<form, T> patch(job.window, block_x());
  MI_NO_UNROLL
  for (int32_t first = 0; first < channels; first += job.threads * form.lanes) {
    const int32_t channel = first + thread_index() * form.lanes;
    patch.start(lesser(channel, channels - form.lanes));
    if (first == 0) wait_for_previous_kernel();
    if (channel >= channels) break;
    patch.slide();
    MI_UNROLL
    for (int pixel = 0; pixel < form.pixels(); ++pixel) {
      store(sums + pixel * channels + channel,
            patch.totals[pixel / form.columns][pixel % form.columns]);
    }
  }
  wait_for_copies<0>();
  sync_block();

  RowShare<vectors> share(team, job.rows, job.threads);
  const int teams_of_a_warp = warp_size / job.team;
  MI_NO_UNROLL
  for (int first = warp_index() * teams_of_a_warp; first < form.pixels();
       first += job.threads / job.team) {
    const int pixel = first + lane_index() / job.team;
    share.read({sums}, lesser(pixel, form.pixels() - 1));
    share.normalize();
    const Places line = patch.output_pixels(pixel / form.columns);
    const int column = pixel % form.columns;
    if (pixel < form.pixels() && column < line.count) share.write(job.rows.y, line.first + column);
  }
}

template <PatchForm form>
bool launch_form(const WindowJob& window, const NormalizationJob& rows, int64_t shared_bytes,
                 const Launcher& launcher) {
  const PatchJob patches(window, form);
  const int passes = ceil_div<int>(patches.vectors.value, form.resident_threads);
  const int threads = ceil_div<int>(patches.vectors.value, passes * warp_size) * warp_size;
  const int floats = normalization_shared_floats(rows, threads) + form.pixels() * rows.length;
  const Launch how = {.grid = patches.patches,
                      .shared_bytes = floats * static_cast<int>(sizeof(float)),
                      .threads = threads};
  if (!suits(form, window) || how.shared_bytes > shared_bytes) return false;
  const NormalizedPatchJob job = {patches, threads, team_within_warp(rows.length), rows};
  if (window.x.is_narrow) {
    launch<convolve_and_normalize<form, Bf16>, form.resident_threads, 1, Start::early>(launcher,
                                                                                       how, job);
  } else {
    launch<convolve_and_normalize<form, float>, form.resident_threads, 1, Start::early>(launcher,
                                                                                        how, job);
  }
  return true;
}

}  // namespace

bool launch_normalized_windows(const WindowJob& window, const NormalizationJob& rows,
                               int64_t shared_bytes, const Launcher& launcher) {
  if (rows.length > most_channels || !rows.has_constant_parameters ||
      window.residual.data != nullptr || window.activation.kind != kernels::Unary::Kind::identity)
    return false;
  const uint32_t one_wave = window.multiprocessors * small_patch_of_7.resident_threads;
  if (PatchJob(window, small_patch_of_7).threads() <= one_wave)
    return launch_form<small_patch_of_7>(window, rows, shared_bytes, launcher);
  const PatchJob large(window, large_patch_of_7);
  if (!large.fills_chip())
    return launch_form<medium_patch_of_7>(window, rows, shared_bytes, launcher);
  // Two launches are faster than one that leaves much of the chip idle.
  return 3 * large.patches >= 2U * window.multiprocessors &&
         launch_form<large_patch_of_7>(window, rows, shared_bytes, launcher);
}

}  // namespace mi::cuda
