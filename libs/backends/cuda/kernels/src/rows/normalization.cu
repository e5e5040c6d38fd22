#include "rows/normalization.h"

#include "common/indices.h"

namespace mi::cuda {
namespace {

constexpr int lanes = NormalizationJob::lanes;

struct SharedRows {
  int32_t team;
  NormalizationJob rows;
};

/// It is negative if the addend has no row there, or if a bad index has raised a fault.
MI_DEVICE int32_t row_of(const NormalizationJob::Addend& addend, uint32_t row) {
  const int32_t own = take_coordinate(row, addend.period);
  if (addend.indices.data != nullptr) return locate(addend.indices, own, 0);
  if (addend.count == 0) return own;
  const int32_t in_piece = own - addend.first;
  return in_piece >= 0 && in_piece < addend.count
             ? static_cast<int32_t>(row) * addend.count + in_piece
             : -1;
}

/// Each thread holds up to `vectors` of its row. Most launches have one plain input, and get a
/// shorter kernel that needs fewer registers.
template <int vectors, int threads, bool is_plain>
MI_DEVICE void normalize(const SharedRows& shared) {
  const NormalizationJob& job = shared.rows;
  const Team team({shared.team, false}, job.rows, threads);
  // This kernel is too short for the product after it to fetch its weights meanwhile.
  let_next_kernel_start();
  if (!job.has_constant_parameters) wait_for_previous_kernel();
  if (vectors <= most_staged_vectors) stage_parameters(job, threads);
  RowShare<vectors> share(team, job, threads);
  prefetch_job(shared);
  if (job.has_constant_parameters) wait_for_previous_kernel();

  share.read(job.addends[0].rows, is_plain ? team.line() : row_of(job.addends[0], team.line()));
  if constexpr (!is_plain) {
    MI_NO_UNROLL
    for (int i = 1; i < job.addend_count; ++i) {
      share.add(job.addends[i].rows, row_of(job.addends[i], team.line()));
    }
    if (job.sum != nullptr && team.has_line()) share.write({job.sum}, team.line());
  }
  wait_for_copies<0>();
  sync_block();
  share.normalize();
  if (team.has_line()) share.write(job.y, team.line());
}

/// The team depends on the length alone, so that a row has the same bits in any batch.
template <int vectors, int threads>
void launch_holding(const NormalizationJob& job, int32_t team, const Launcher& launcher) {
  constexpr bool is_staged = vectors <= most_staged_vectors;
  const int bytes =
      (is_staged ? normalization_shared_floats(job, threads) : threads) * sizeof(float);
  Launch how = {blocks_for(job.rows, threads / team), bytes};
  how.prefers_shared_memory = true;
  const SharedRows shared = {team, job};
  if (job.addend_count == 1 && job.addends[0].indices.data == nullptr && job.sum == nullptr) {
    constexpr int resident_threads = is_staged ? 1024 : 512;
    launch<normalize<vectors, threads, true>, threads, resident_threads / threads, Start::early>(
        launcher, how, shared);
  } else {
    launch<normalize<vectors, threads, false>, threads, 1, Start::early>(launcher, how, shared);
  }
}

}  // namespace

void launch_normalization(const NormalizationJob& job, const Launcher& launcher) {
  // Teams within a warp need no barrier, and small blocks spread a few rows over the chip.
  constexpr int small_block = 128;
  if (job.length <= 3 * lanes * warp_size)
    return launch_holding<3, small_block>(job, team_within_warp(job.length), launcher);
  if (job.length <= 6 * lanes * warp_size)
    return launch_holding<6, small_block>(job, team_within_warp(job.length), launcher);
  if (job.length <= 3 * lanes * line_block_threads)
    return launch_holding<3, line_block_threads>(job, team_holding(job.length, 3), launcher);
  launch_holding<NormalizationJob::most_vectors_of_a_thread, line_block_threads>(
      job, line_block_threads, launcher);
}

}  // namespace mi::cuda
