// Chooses a product's kernel, tile and splits, and works out its job.

#include <algorithm>

#include "mi/cuda/matrix_vector.h"
#include "products/tiles.h"

namespace mi::cuda {
namespace {

/// With more terms in one split, rounding could add up to 1e-4 of their sizes.
constexpr int64_t deepest_split = 8192;
constexpr int64_t most_splits_for_speed = 32;
/// Writing a part, the atomic addition, and the first read of the parts.
constexpr int64_t meeting_cycles = 2500;

bool are_aligned(const Product::Strides& strides, int32_t channels, int elements) {
  return strides.channel == 1 && (strides.image | strides.pixel | channels) % elements == 0;
}

bool is_b_aligned(const Product& product) {
  const Product::Layout& layout = product.b_layout;
  return layout.is_packed || (layout.column == 1 && (layout.row | product.n) % 4 == 0 &&
                              product.starts_aligned(1, product.b, 4));
}

int64_t count_tiles(const Product& product, const TileShape& shape) {
  return product.batch.count * ceil_div(product.m(), shape.rows) *
         ceil_div(product.n, shape.columns);
}

int64_t count_steps(const Product& product) {
  return ceil_div(product.k(), step_depth(product.format));
}

/// Of the multiprocessor that gets the most blocks.
int64_t estimate_cycles(const Product& product, Tiling tiling, int multiprocessors) {
  const TileShape& shape = tile_shapes[tiling.tile];
  // The narrow formats have a sixth or a third of the instructions, and then wait for memory.
  const int step_cycles = shape.step_cycles / (product.per_word() == 1 ? 1 : 2);
  const int64_t blocks = ceil_div(count_tiles(product, shape) * tiling.splits, multiprocessors);
  const int64_t steps = ceil_div(count_steps(product), tiling.splits);
  const int64_t meeting = meeting_cycles + int64_t{tiling.splits} * shape.cycles_to_add_part;
  return blocks * (steps * step_cycles + shape.finish_cycles) + (tiling.splits > 1 ? meeting : 0);
}

}  // namespace

ProductJob job_of(const Product& product) {
  ProductJob job = {product};
  job.rows = product.m();
  job.depth = product.k();
  for (int i = 0; i < 3; ++i) {
    const kernels::WindowAxis& axis = product.window.axes[i];
    job.axes[i] = {static_cast<int32_t>(axis.input),
                   Divisor::of(axis.output),
                   Divisor::of(axis.kernel),
                   static_cast<int32_t>(axis.stride),
                   static_cast<int32_t>(axis.dilation),
                   static_cast<int32_t>(axis.pad_begin)};
  }
  job.pixels = Divisor::of(product.window.output_pixels());
  job.has_taps_innermost &= product.window.taps() > 1;
  job.inner_depth =
      Divisor::of(job.has_taps_innermost ? product.window.taps() : product.padded_channels());
  job.block_size = Divisor::of(product.blocks.size);
  job.blocks_per_column = ceil_div(product.k(), product.blocks.size);
  const int per_chunk = product.format == Format::int8 ? 16 : product.is_narrow.a ? 8 : 4;
  job.is_a_aligned = !job.has_taps_innermost && product.starts_aligned(0, product.a, per_chunk) &&
                     are_aligned(product.a_strides, product.channels, per_chunk);
  job.is_b_aligned = is_b_aligned(product);
  job.is_c_aligned = product.starts_aligned(2, product.c, 4) &&
                     product.starts_aligned(2, product.residual, 4) &&
                     are_aligned(product.c_strides, product.n, 4);
  return job;
}

Tiling choose_tiling(const Product& product, int multiprocessors, int64_t shared_bytes) {
  if (product.format != Format::int8 && suits_matrix_vector({product}, shared_bytes))
    return {.tile = Tiling::matrix_vector,
            .multiprocessors = multiprocessors,
            .shared_bytes = shared_bytes};
  const int64_t fewest = ceil_div(product.k(), deepest_split);
  const int64_t most = greater(fewest, lesser(count_steps(product), most_splits_for_speed));
  Tiling best = {tile_count - 1, static_cast<int>(fewest)};
  for (int tile = 0; tile < tile_count; ++tile) {
    for (int splits = fewest; splits <= most; ++splits) {
      const bool has_totals = needs_totals(product.format, ceil_div(count_steps(product), splits));
      if (tile_shapes[tile].shared_bytes(has_totals) > shared_bytes) continue;
      if (estimate_cycles(product, {tile, splits}, multiprocessors) <
          estimate_cycles(product, best, multiprocessors)) {
        best = {tile, splits};
      }
    }
  }
  return best;
}

Meeting::Sizes meeting_sizes(const Product& product, Tiling tiling) {
  if (tiling.splits == 1) return {};
  const TileShape& shape = tile_shapes[tiling.tile];
  const int64_t tiles = count_tiles(product, shape);
  return {tiles * tiling.splits * shape.sums_words(), tiles};
}

void launch_product(const Product& product, Tiling tiling, Meeting meeting,
                    const Launcher& launcher) {
  if (tiling.tile == Tiling::matrix_vector)
    return launch_matrix_vector({product}, tiling.multiprocessors, tiling.shared_bytes, launcher);
  const TileShape& shape = tile_shapes[tiling.tile];
  TiledJob job = {job_of(product)};
  job.steps = count_steps(product);
  job.steps_per_split = ceil_div(job.steps, tiling.splits);
  job.has_totals = needs_totals(product.format, job.steps_per_split);
  job.splits = Divisor::of(ceil_div(job.steps, job.steps_per_split));
  job.column_tiles = Divisor::of(ceil_div(product.n, shape.columns));
  job.row_tiles = Divisor::of(ceil_div(product.m(), shape.rows));
  job.meeting = meeting;
  launch_tiled(job, tiling.tile, blocks_for(count_tiles(product, shape) * job.splits.value, 1),
               launcher);
}

}  // namespace mi::cuda
