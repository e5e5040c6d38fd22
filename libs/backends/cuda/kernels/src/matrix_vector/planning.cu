// Divides a matrix-vector product among blocks, and lays out their shared memory.

#include <algorithm>

#include "matrix_vector/job.h"

namespace mi::cuda {
namespace {

constexpr int most_blocks_along_y = 65535;
/// With more terms for each thread, rounding could add up to 1e-4 of their sizes.
constexpr int64_t deepest_product = 32768;

Weights weights_of(const Product& product) {
  switch (product.format) {
    case Product::Format::float32: return Weights::float32;
    case Product::Format::bfloat16: return Weights::bfloat16;
    case Product::Format::int8: return Weights::int8;
    default:
      return product.blocks.bits == 8 ? Weights::blocks_of_8_bits : Weights::blocks_of_4_bits;
  }
}

/// The offset of a row of A, in a window of one tap.
int32_t input_row(const Product& product, int64_t row) {
  int64_t pixel = 0;
  int64_t stride = 1;
  for (int i = 2; i >= 0; --i) {
    const kernels::WindowAxis& axis = product.window.axes[i];
    pixel += row % axis.output * axis.stride * stride;
    row /= axis.output;
    stride *= axis.input;
  }
  return static_cast<int32_t>(row * product.a_strides.image + pixel * product.a_strides.pixel);
}

VectorJob::Matrix matrix_of(const Product& product) {
  const bool is_int8 = product.format == Product::Format::int8;
  const void* const zero_points = product.integers.zero_points;
  return {static_cast<const uint32_t*>(product.b),
          is_int8 ? product.integers.scales : product.blocks.scales,
          is_int8 ? zero_points : product.blocks.zero_points, product.bias.data,
          product.activation};
}

/// All but how the work is divided.
BatchedVectorJob describe(const VectorProduct& vector) {
  const Product& product = vector.product;
  const int terms = terms_per_word(weights_of(product));
  BatchedVectorJob job = {};
  job.matrices[0] = matrix_of(product);
  if (vector.gate) job.matrices[1] = matrix_of(*vector.gate);
  job.a = static_cast<const float*>(product.a);
  job.c = static_cast<float*>(product.c);
  job.residual = static_cast<const float*>(product.residual);
  job.normalization = vector.normalization;
  job.panel_stride = static_cast<int32_t>(product.b_layout.panel);
  job.word_row_stride = product.b_layout.row;
  job.is_a_aligned =
      product.channels % greater(terms, 4) == 0 && product.starts_aligned(0, product.a, 4);
  const int32_t pixels = product.window.output_pixels();
  for (int row = 0; row < product.m(); ++row) {
    job.a_rows[row] = input_row(product, row);
    job.c_rows[row] =
        row / pixels * product.c_strides.image + row % pixels * product.c_strides.pixel;
    job.is_a_aligned &= job.a_rows[row] % 4 == 0;
  }
  job.c_column_stride = product.c_strides.channel;
  job.bias_row_stride = product.bias.row_stride;
  job.bias_column_stride = product.bias.channel_stride;
  job.bias_scale = product.bias.data != nullptr ? product.bias.scale : 1;
  job.alpha = product.alpha;
  job.n = product.n;
  job.k = product.channels;
  job.inverse_k = 1 / static_cast<float>(job.k);
  job.word_rows = ceil_div(job.k, terms);
  job.padded_k = ceil_div(job.word_rows * terms, 4) * 4;
  job.block_size = Divisor::of(product.blocks.size);
  job.blocks_per_column = ceil_div(job.k, product.blocks.size);
  job.has_gate = vector.gate.has_value();
  job.has_bfloat16_scales = product.blocks.has_bfloat16_scales;
  job.has_constant_weights = vector.has_constant_weights;
  job.batch = product.batch;
  return job;
}

/// For a ring with this many chunks for each thread. Gives the bytes of it all.
int64_t lay_out(VectorJob& job, Weights weights, int chunks) {
  const int rows = job.rows_per_block == 1 ? 1 : VectorProduct::most_rows;
  int32_t end = 2 * rows * VectorJob::warps * VectorJob::widest_group;
  const auto take = [&](int32_t words) { return (end += words) - words; };
  job.shared = {.statistics = take(2 * rows * VectorJob::warps),
                .x = take(job.rows_per_block * job.padded_k),
                .norm_scale = take(job.normalization.scale != nullptr ? job.k : 0),
                .norm_bias = take(job.normalization.bias != nullptr ? job.k : 0),
                .words = take(chunks * sweep_words(weights))};
  return int64_t{end} * 4;
}

}  // namespace

bool suits_matrix_vector(const VectorProduct& vector, int64_t shared_bytes) {
  const Product& product = vector.product;
  const Product::Layout& layout = product.b_layout;
  const auto is_point = [](const kernels::WindowAxis& axis) {
    return axis.kernel == 1 && axis.pad_begin == 0 &&
           axis.contains(axis.source(axis.output - 1, 0));
  };
  const bool has_chunks =
      layout.is_packed || (layout.column == 1 && (layout.row | product.n) % 4 == 0 &&
                           product.starts_aligned(1, product.b, 4));
  if (product.m() > VectorProduct::most_rows || product.k() > deepest_product || !has_chunks ||
      product.a_strides.channel != 1 || product.batch.count > most_blocks_along_y ||
      !std::all_of(product.window.axes.begin(), product.window.axes.end(), is_point))
    return false;
  const Weights weights = weights_of(product);
  BatchedVectorJob job = describe(vector);
  job.rows_per_block = 1;
  return lay_out(job, weights, VectorJob::fewest_stages * chunks_per_stage(weights)) <=
         shared_bytes;
}

void launch_matrix_vector(const VectorProduct& vector, int multiprocessors, int64_t shared_bytes,
                          const Launcher& launcher) {
  const Product& product = vector.product;
  const Weights weights = weights_of(product);
  BatchedVectorJob job = describe(vector);

  const int per_stage = chunks_per_stage(weights);
  const auto fits = [&](int stages) {
    return lay_out(job, weights, stages * per_stage) <= shared_bytes;
  };
  // Rows that do not fit together have blocks of their own, which share B in the L2 cache.
  job.rows_per_block = product.m();
  if (!fits(VectorJob::fewest_stages)) job.rows_per_block = 1;
  job.stages = fits(most_stages(weights)) ? most_stages(weights) : VectorJob::fewest_stages;
  const int row_blocks = product.m() / job.rows_per_block;
  const int most_blocks = greater(multiprocessors / (row_blocks * product.batch.count), 1);

  // A narrow matrix has groups of half a panel, so that more multiprocessors share it.
  job.log_quads = 2 * ceil_div(job.n, VectorJob::widest_group) <= most_blocks ? 1 : 2;
  job.groups = ceil_div(job.n, 4 << job.log_quads);
  job.sweep = VectorJob::threads / (job.has_gate ? 2 : 1) >> job.log_quads;
  job.sweeps = ceil_div(job.word_rows, job.sweep);
  const int groups_per_block = ceil_div(job.groups, most_blocks);
  const int blocks = ceil_div(job.groups, groups_per_block);

  const int chunks = job.stages * per_stage;
  const int bytes =
      lay_out(job, weights, groups_per_block == 1 ? lesser(chunks, job.sweeps) : chunks);
  const dim3 grid(blocks, product.batch.count, row_blocks);
  launch_vector_job(job, weights,
                    {.grid = grid, .shared_bytes = bytes, .prefers_shared_memory = true}, launcher);
}

}  // namespace mi::cuda
