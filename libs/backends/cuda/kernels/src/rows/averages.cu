#include "common/stored_floats.h"
#include "rows/team.h"

namespace mi::cuda {
namespace {

constexpr int lanes = AveragingJob::lanes;
using Quad = Vector<float, lanes>;

constexpr int threads = 128;
constexpr int team_size = 8;
constexpr int reads_at_once = 8;

MI_DEVICE Quad sum_of(Quad a, const Quad& b) {
  MI_UNROLL
  for (int lane = 0; lane < lanes; ++lane) {
    a.at[lane] += b.at[lane];
  }
  return a;
}

/// A team takes neighbouring channels of one image.
MI_DEVICE void average(const AveragingJob& job) {
  const int32_t vectors = job.channels / lanes;
  const Team team({team_size, true}, job.images * vectors, threads);
  const int32_t start =
      team.line() / vectors * job.pixels * job.channels + team.line() % vectors * lanes;
  prefetch_job(job);
  wait_for_previous_kernel();
  Quad total = {};
  MI_NO_UNROLL
  for (int32_t first = team.member(); first < job.pixels; first += reads_at_once * team_size) {
    Quad x[reads_at_once];
    load_floats(job.x,
                {start + first * job.channels, team_size * job.channels,
                 ceil_div(job.pixels - first, team_size)},
                x);
    MI_UNROLL
    for (const Quad& term : x) {
      total = sum_of(total, term);
    }
  }
  total = team.fold(total, [](const Quad& a, const Quad& b) { return sum_of(a, b); });
  MI_UNROLL
  for (float& mean : total.at) {
    mean /= job.pixels;
  }
  if (team.is_writer()) store_floats(job.y, team.line() * lanes, total);
}

}  // namespace

void launch_averaging(const AveragingJob& job, const Launcher& launcher) {
  const unsigned blocks = blocks_for(job.images * job.channels / lanes, threads / team_size);
  launch<average, threads, 1, Start::early>(launcher, {blocks, threads * sizeof(Quad)}, job);
}

}  // namespace mi::cuda
