#include "windows/patch.h"

namespace mi::cuda {
namespace {

constexpr int threads = 128;

template <PatchForm form, class T>
MI_DEVICE void slide_over_patch(const PatchJob& job) {
  uint32_t number = position_in_grid<threads>();
  if (number >= job.threads()) return wait_for_previous_kernel();
  const int32_t channel = take_coordinate(number, job.vectors) * form.lanes;
  Patch<form, T> patch(job, number);
  patch.start(channel);
  prefetch_job(job);
  wait_for_previous_kernel();
  patch.slide();
  MI_UNROLL
  for (int row = 0; row < form.rows; ++row) {
    const auto [first, step, count] = patch.output_pixels(row);
    const Places places = {first * job.channels + channel, job.channels, count};
    finish_pixels(job, places, patch.totals[row]);
    store_floats(job.y, places, patch.totals[row]);
  }
}

template <PatchForm form>
bool launch_form(const WindowJob& job, const Launcher& launcher, bool must_fill_chip = false) {
  if (!suits(form, job)) return false;
  const PatchJob patches(job, form);
  if (must_fill_chip && !patches.fills_chip()) return false;
  const Launch how = {blocks_for(patches.threads(), threads)};
  constexpr int resident = form.resident_threads / threads;
  if (job.x.is_narrow) {
    launch<slide_over_patch<form, Bf16>, threads, resident, Start::early>(launcher, how, patches);
  } else {
    launch<slide_over_patch<form, float>, threads, resident, Start::early>(launcher, how, patches);
  }
  return true;
}

template <PatchForm large, PatchForm small>
bool launch_either(const WindowJob& job, const Launcher& launcher) {
  return launch_form<large>(job, launcher, true) || launch_form<small>(job, launcher);
}

}  // namespace

bool launch_patches(const WindowJob& job, const Launcher& launcher) {
  return launch_either<PatchForm{3, 1, 4, 2, 4}, PatchForm{3, 1, 4, 1, 1}>(job, launcher) ||
         launch_either<PatchForm{3, 2, 4, 2, 2}, PatchForm{3, 2, 4, 1, 1}>(job, launcher) ||
         launch_form<PatchForm{5, 1, 2, 2, 4}>(job, launcher) ||
         launch_either<large_patch_of_7, medium_patch_of_7>(job, launcher) ||
         launch_form<PatchForm{3, 2, 4, 1, 2, 512, WindowJob::Kind::max}>(job, launcher);
}

}  // namespace mi::cuda
