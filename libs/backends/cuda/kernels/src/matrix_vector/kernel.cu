// A decoder's time is that of reading its weights, and of the gaps between its kernels. So a block
// starts early, fetches weights while the kernels before it run, and does little once A exists.

#include "activation.h"
#include "matrix_vector/input_rows.h"
#include "matrix_vector/weight_ring.h"

namespace mi::cuda {
namespace {

constexpr int warps = VectorJob::warps;
constexpr int widest_group = VectorJob::widest_group;

/// One element of C. A warp finishes a row of a group: each half of its lanes adds up half of the
/// warps' sums, which are the gate's for the second half if there is one.
class Ending {
 public:
  MI_DEVICE Ending(const VectorJob& job, int32_t c_offset, int32_t first_channel)
      : job_(job),
        matrix_(job.matrices[job.has_gate ? half() : 0]),
        row_(block_z() + warp_index()),
        first_channel_(first_channel),
        has_row_(warp_index() < job.rows_per_block),
        c_offset_(has_row_ ? c_offset + job.c_rows[row_] : 0) {}

  MI_DEVICE bool has_row() const { return has_row_; }

  /// Apart from `finish`, so that the reads are under way meanwhile.
  template <Weights weights>
  MI_DEVICE void read_constants(int group) {
    const int own = lane_index() % widest_group;
    const int width = 4 << job_.log_quads;
    column_ = group * width + own;
    exists_ = has_row_ && own < width && column_ < job_.n;
    if (!exists_) return;
    if (weights == Weights::int8) scale_ = static_cast<const float*>(matrix_.scales)[column_];
    if (matrix_.bias == nullptr) return;
    bias_ = matrix_.bias[row_ * job_.bias_row_stride +
                         (first_channel_ + column_) * job_.bias_column_stride];
  }

  MI_DEVICE void read_residual() {
    if (exists_ && job_.residual != nullptr) residual_ = job_.residual[offset()];
  }

  /// `sums` has those of the row from each warp.
  MI_DEVICE void finish(const float* sums) const {
    float x = 0;
    MI_UNROLL
    for (int warp = 0; warp < warps / 2; ++warp) {
      if (exists_) x += sums[(half() * warps / 2 + warp) * widest_group + column_in_group()];
    }
    if (!job_.has_gate) x += shuffle_xor(x, widest_group);
    x = x * scale_ * job_.alpha + job_.bias_scale * bias_ + residual_;
    if (matrix_.activation.kind != kernels::Unary::Kind::identity)
      x = activate(matrix_.activation, x);
    if (job_.has_gate) x *= shuffle_xor(x, widest_group);
    if (exists_ && half() == 0) job_.c[offset()] = x;
  }

 private:
  MI_DEVICE static int half() { return lane_index() / widest_group; }
  MI_DEVICE static int column_in_group() { return lane_index() % widest_group; }
  MI_DEVICE int offset() const { return c_offset_ + column_ * job_.c_column_stride; }

  const VectorJob& job_;
  const VectorJob::Matrix matrix_;
  int row_;
  int first_channel_;
  bool has_row_;
  int c_offset_;
  int column_ = 0;
  bool exists_ = false;
  float scale_ = 1;
  float bias_ = 0;
  float residual_ = 0;
};

/// Leaves the warp's sums for each row and column at `to`, where a row has room for all warps.
template <int rows>
MI_DEVICE void share_sums(const VectorJob& job, Floats (&sums)[rows], float* to) {
  const int quads = 1 << job.log_quads;
  MI_UNROLL
  for (int mask = warp_size / 2; mask > 1; mask /= 2) {
    if (mask < quads) break;
    MI_UNROLL
    for (int i = 0; i < 4 * rows; ++i) {
      sums[i / 4].at[i % 4] += shuffle_xor(sums[i / 4].at[i % 4], mask);
    }
  }
  MI_UNROLL
  for (int row = 0; row < rows; ++row) {
    float* const own = to + (row * warps + warp_index()) * widest_group;
    if (lane_index() < quads) store(own + 4 * lane_index(), sums[row]);
  }
}

template <Weights weights, int rows>
MI_DEVICE void multiply_vector(const BatchedVectorJob& job) {
  if (job.lab_trigger == 0) let_next_kernel_start();
  prefetch_job<VectorJob>(job);
  const auto [a_offset, b_offset, c_offset, first_channel] = offsets_at(job.batch, block_y());
  const int row_count = rows == 1 ? 1 : job.rows_per_block;
  const InputRows inputs(job);
  WeightRing<weights> ring(job, b_offset);
  Ending ending(job, c_offset, first_channel);
  if (!job.has_constant_weights) wait_for_previous_kernel();
  inputs.fetch_parameters();
  ending.read_constants<weights>(block_x());
  ring.fill();
  wait_holding_next_kernel();
  if (job.lab_trigger == 1) let_next_kernel_start();

  MI_NO_UNROLL
  for (int row = 0; row < row_count; ++row) {
    inputs.fetch(row, job.a + a_offset + job.a_rows[block_z() + row]);
  }
  commit_copies();
  ending.read_residual();
  wait_for_copies<0>();
  if (job.lab_trigger == 2) let_next_kernel_start();
  MI_NO_UNROLL
  for (int row = 0; row < row_count; ++row) {
    float* const y = block_x() == 0 ? job.normalization.y : nullptr;
    inputs.prepare<weights == Weights::bfloat16>(
        row, y != nullptr ? y + job.a_rows[block_z() + row] : nullptr);
  }
  sync_block();

  const float* x[rows];
  MI_UNROLL
  for (int row = 0; row < rows; ++row) {
    x[row] = inputs.row(lesser(row, row_count - 1));
  }
  // Groups take turns at two places for their sums, so that one barrier each is enough.
  MI_NO_UNROLL
  for (int group = block_x(), turn = 0;; turn ^= 1) {
    Floats sums[rows] = {};
    ring.multiply(group, x, sums);
    float* const shared_sums = shared_memory<float>() + turn * rows * warps * widest_group;
    share_sums(job, sums, shared_sums);
    sync_block();
    if (ending.has_row()) ending.finish(shared_sums + warp_index() * warps * widest_group);
    group += grid_x();
    if (group >= job.groups) return;
    ending.read_constants<weights>(group);
    ending.read_residual();
  }
}

template <Weights weights>
void launch_for(const BatchedVectorJob& job, const Launch& how, const Launcher& launcher) {
  constexpr int threads = VectorJob::threads;
  if (job.rows_per_block == 1) {
    return launch<multiply_vector<weights, 1>, threads, 4, Start::early>(launcher, how, job);
  }
  constexpr int rows = VectorProduct::most_rows;
  launch<multiply_vector<weights, rows>, threads, 2, Start::early>(launcher, how, job);
}

}  // namespace

void launch_vector_job(const BatchedVectorJob& job, Weights weights, const Launch& how,
                       const Launcher& launcher) {
  using enum Weights;
  switch (weights) {
    case float32: return launch_for<float32>(job, how, launcher);
    case bfloat16: return launch_for<bfloat16>(job, how, launcher);
    case int8: return launch_for<int8>(job, how, launcher);
    case blocks_of_8_bits: return launch_for<blocks_of_8_bits>(job, how, launcher);
    case blocks_of_4_bits: return launch_for<blocks_of_4_bits>(job, how, launcher);
  }
}

}  // namespace mi::cuda
