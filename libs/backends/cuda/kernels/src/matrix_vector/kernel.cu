// A decoder's time is that of reading its weights, and of the gaps between its kernels. So a block
// starts early, fetches weights while the kernels before it run, and does little once A exists.

#include "activation.h"
#include "matrix_vector/input_rows.h"
#include "matrix_vector/weight_ring.h"

namespace mi::cuda {
namespace {

constexpr int warps = VectorJob::warps;
constexpr int widest_group = VectorJob::widest_group;

/// Adds up the threads' sums, and writes C. A warp finishes a row of a group, and a lane one
/// column. Each half of its lanes takes half of the warps' sums. The second is the gate's, if there
/// is one.
template <Weights weights, int rows>
class Ending {
 public:
  /// The offsets are those of its product in the batch.
  MI_DEVICE Ending(const VectorJob& job, int32_t c_offset, int32_t first_channel)
      : job_(job), matrix_(job.matrices[job.has_gate ? half() : 0]) {
    const int width = 4 << job.log_quads;
    const int own = lane_index() % widest_group;
    const int row = block_z() + lesser(warp_index(), job.rows_per_block - 1);
    float* const sums = shared_memory<float>();
    own_sums_ = kept_shared(sums + warp_index() * widest_group + 4 * lane_index());
    row_sums_ =
        kept_shared(sums + (warp_index() * warps + half() * warps / 2) * widest_group + own);
    column_ = kept(block_x() * width + own);
    end_ = kept(warp_index() < job.rows_per_block && own < width ? job.n : 0);
    c_row_ = kept(c_offset + job.c_rows[row]);
    bias_row_ = row * job.bias_row_stride + first_channel * job.bias_column_stride;
    activation_ = {kept(matrix_.activation.kind), matrix_.activation.alpha,
                   matrix_.activation.beta};
  }

  // These two are apart from `finish`, so that their reads are under way meanwhile.

  MI_DEVICE void read_constants() {
    if (column_ >= end_) return;
    if (weights == Weights::int8) scale_ = static_cast<const float*>(matrix_.scales)[column_];
    if (matrix_.bias != nullptr)
      bias_ = matrix_.bias[bias_row_ + column_ * job_.bias_column_stride];
  }

  MI_DEVICE void read_residual() {
    if (column_ < end_ && job_.residual != nullptr) residual_ = job_.residual[offset()];
  }

  /// Ends a group, and goes on to the block's next.
  MI_DEVICE void finish(Floats (&sums)[rows]) {
    share(sums);
    sync_block();
    if (warp_index() < job_.rows_per_block) write();
    column_ += 4 * grid_x() << job_.log_quads;
    turn_ ^= rows * warps * widest_group;
  }

 private:
  MI_DEVICE static int half() { return lane_index() / widest_group; }
  MI_DEVICE int offset() const { return c_row_ + column_ * job_.c_column_stride; }

  MI_DEVICE void share(Floats (&sums)[rows]) const {
    const auto add_across = [&](int mask) {
      MI_UNROLL
      for (int i = 0; i < 4 * rows; ++i) {
        sums[i / 4].at[i % 4] += shuffle_xor(sums[i / 4].at[i % 4], mask);
      }
    };
    add_across(16);
    add_across(8);
    add_across(4);
    if (job_.log_quads == 1) add_across(2);
    MI_UNROLL
    for (int row = 0; row < rows; ++row) {
      if (lane_index() < 4) store(own_sums_ + turn_ + row * warps * widest_group, sums[row]);
    }
  }

  MI_DEVICE void write() const {
    static_assert(warps == 8);
    const float* const sums = row_sums_ + turn_;
    float x = (sums[0] + sums[widest_group]) + (sums[2 * widest_group] + sums[3 * widest_group]);
    if (!job_.has_gate) x += shuffle_xor(x, widest_group);
    x = x * scale_ * job_.alpha + job_.bias_scale * bias_ + residual_;
    if (activation_.kind != kernels::Unary::Kind::identity) x = activate(activation_, x);
    if (job_.has_gate) x *= shuffle_xor(x, widest_group);
    if (column_ < end_ && half() == 0) job_.c[offset()] = x;
  }

  const VectorJob& job_;
  const VectorJob::Matrix& matrix_;
  kernels::Unary activation_;
  float* own_sums_;
  const float* row_sums_;
  /// Groups take turns at two places for their sums, so that one barrier each is enough.
  int turn_ = 0;
  int column_;
  /// Of the columns. It is zero in a lane that has none.
  int end_;
  int c_row_;
  int bias_row_;
  float scale_ = 1;
  float bias_ = 0;
  float residual_ = 0;
};

template <Weights weights, int rows>
MI_DEVICE void multiply_vector(const BatchedVectorJob& job) {
  let_next_kernel_start();
  prefetch_job<VectorJob>(job);
  const auto [a_offset, b_offset, c_offset, first_channel] = offsets_at(job.batch, block_y());
  const int row_count = rows == 1 ? 1 : job.rows_per_block;
  const InputRows inputs(job, a_offset);
  WeightRing<weights, rows> ring(job, b_offset);
  Ending<weights, rows> ending(job, c_offset, first_channel);
  if (!job.has_constant_weights) wait_for_previous_kernel();
  inputs.fetch_parameters();
  ending.read_constants();
  ring.fill();
  wait_holding_next_kernel();

  MI_NO_UNROLL
  for (int row = 0; row < row_count; ++row) {
    inputs.fetch(row);
  }
  commit_copies();
  ending.read_residual();
  wait_for_copies<0>();
  MI_NO_UNROLL
  for (int row = 0; row < row_count; ++row) {
    inputs.prepare<weights == Weights::bfloat16>(row);
  }
  sync_block();

  MI_NO_UNROLL
  for (int group = block_x();;) {
    Floats sums[rows] = {};
    ring.multiply(sums);
    ending.finish(sums);
    group += grid_x();
    if (group >= job.groups) return;
    ending.read_constants();
    ending.read_residual();
  }
}

template <Weights weights>
void launch_for(const BatchedVectorJob& job, const Launch& how, const Launcher& launcher) {
  constexpr int threads = VectorJob::threads;
  if (job.rows_per_block == 1) {
    return launch<multiply_vector<weights, 1>, threads, 3, Start::early>(launcher, how, job);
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
