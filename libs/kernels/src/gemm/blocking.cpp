#include "gemm/blocking.h"

#include <algorithm>

namespace mi::kernels {
namespace {

// Heights of A from which other things than reading B set the pace.
constexpr int64_t some_rows = 64;
constexpr int64_t many_rows = 512;
/// Half of the smallest L1.
constexpr int64_t floats_in_l1 = 4096;

/// Whether a tile is at most one panel, and so one cache line, wide.
bool has_narrow_tiles(const Tuning& tuning) {
  return tuning.tile_vectors * tuning.lanes <= panel_width;
}

/// The widest tile that takes all rows at once, so that B is read only once, or else the usual one.
int64_t tile_width(const Tuning& tuning, int64_t rows, int64_t columns) {
  // One more vector is better than a tile of one vector, which waits for its own sums.
  const int widened = tuning.tile_vectors + (tuning.tile_rows[tuning.tile_vectors] > 0 ? 1 : 0);
  if (ceil_div(columns, tuning.lanes) == widened) return round_up(columns, panel_width);
  for (int vectors = max_tile_vectors; vectors >= tuning.tile_vectors - 1; --vectors) {
    const int64_t width = vectors * tuning.lanes;
    if (rows <= tuning.tile_rows[vectors - 1] && width % panel_width == 0) return width;
  }
  return tuning.tile_vectors * tuning.lanes;
}

int64_t tallest_tile(const Tuning& tuning, const Product& product, int64_t columns) {
  const int rows = tuning.tile_rows[ceil_div(columns, tuning.lanes) - 1];
  return product.skips_zeros ? std::min(rows, most_listed_rows) : rows;
}

/// A plain B is read where it lies, a strip that fits in L1 at a time, unless it is too ragged for
/// whole vectors, or so large and read so often that a copy costs nothing.
bool needs_packing(const Tuning& tuning, const Product& product, int64_t k) {
  if (product.make_b || product.b.layout == Layout::transposed) return true;
  if (product.b.layout == Layout::panels) return false;
  if (product.n % tuning.lanes != 0 && (product.m > some_rows || k < 32)) return true;
  const int64_t size = k * product.b.stride;
  if (tuning.is_xeon && product.m > 2 * some_rows && size > 4 * tuning.block_size) return true;
  if (!has_narrow_tiles(tuning)) return product.m > many_rows && size > tuning.block_size;
  // A strip of one cache line a row does not stay in L1, unless all of B does.
  return product.m >
         (size <= floats_in_l1 ? some_rows : tallest_tile(tuning, product, panel_width));
}

/// So that the copy reads long stretches.
constexpr int64_t longest_copied_depth = 512;

/// Each row of a plain B is a stream. Few rows of A wait for memory, which prefers few streams.
int64_t depth_in_plain_b(const Tuning& tuning, const Product& product, bool packs) {
  const int64_t blocks = product.a.depth * product.n / tuning.block_size;
  if (tuning.is_xeon && blocks > 8 && product.m > 1 && product.m <= many_rows) {
    if (packs) return 128;
    return product.m <= 16 ? 32 : 64;
  }
  if (packs) {
    if (!has_narrow_tiles(tuning) || product.m > 40) return longest_copied_depth;
    if (blocks <= 32) return 128;  // B is small enough to stay in L3.
    return product.m <= 12 ? 16 : 24;
  }
  if (!has_narrow_tiles(tuning)) return product.m == 1 ? 16 : 128;
  if (product.m <= 2 || blocks > 128) return 8;
  if (product.m < 4) return 16;
  return product.m <= 16 && blocks > 0 ? 32 : 128;
}

/// Under narrow tiles, a block is so few columns that a large A costs more to fetch than B does. On
/// a Xeon, so is a product of one wide tile.
bool has_costly_a(const Tuning& tuning, const Product& product, int64_t k) {
  // With fewer tiles than rows, each has to fetch several rows as one stretch.
  const bool is_wide = product.n >= max_tile_rows * panel_width;
  const bool is_dense = product.n >= 3 * panel_width && k > 64 && k <= tuning.block_depth &&
                        product.a.axes[0].step == k;
  const bool is_float32_matrix = product.tiles == nullptr && product.a.run_offsets.size() == 1;
  if (!is_float32_matrix || product.m < many_rows) return false;
  if (tuning.is_xeon) {
    return product.n <= tuning.tile_vectors * tuning.lanes && product.a.axes[0].step == k &&
           product.m * k > 2 * tuning.block_size;
  }
  return has_narrow_tiles(tuning) && product.m * k > 4 * tuning.block_size && (is_wide || is_dense);
}

/// Enough tasks for each product to even out the threads, each worth at least a few microseconds.
int64_t wanted_tasks(const Tuning& tuning, const Product& product, int64_t k, int threads) {
  const int64_t least_work = tuning.is_xeon ? 1 << 18 : 1 << 17;
  if (threads == 1) return 1;
  const int64_t work = std::max<int64_t>(product.m, 8) * product.n * k;
  return std::clamp<int64_t>(work / least_work, 1, ceil_div(16 * threads, product.count()));
}

}  // namespace

ProductBlocking::ProductBlocking(const Tuning& tuning, const Product& product, int threads)
    : k(std::ssize(product.a.run_offsets) * product.a.depth),
      tile_columns(even_part(product.n, tile_width(tuning, product.m, product.n), panel_width)),
      heights(product.m, tallest_tile(tuning, product, std::min(tile_columns, product.n))),
      packs(needs_packing(tuning, product, k)),
      is_ragged(!packs && product.b.layout == Layout::plain && product.n % tuning.lanes != 0),
      rows_outermost(!packs && product.m > product.n),
      fetches_a(has_costly_a(tuning, product, k)),
      streams_b(!packs && product.b.layout == Layout::plain && k * product.n > tuning.block_size) {
  int64_t tasks = wanted_tasks(tuning, product, k, threads);
  cut_depth(tuning, product);
  // Short blocks of a plain B have to be wide, to be long streams.
  const bool has_short_blocks = tuning.is_xeon ? product.m <= product.n && product.m <= many_rows
                                               : has_narrow_tiles(tuning) && block_depth <= 32;
  const bool is_streamed = has_short_blocks && product.b.layout == Layout::plain && block_depth < k;
  cut_columns(tuning, product, is_streamed ? std::min<int64_t>(tasks, 2 * threads) : tasks);
  if (is_streamed) tasks = tuning.is_xeon ? std::min<int64_t>(tasks, threads) : column_blocks;
  cut_rows(tuning, product, tasks, threads);
  // Wide tiles want their stack in L1. Narrow ones lose more to a call than to reading from L2.
  if (has_narrow_tiles(tuning) && heights.count() > stack_tiles)
    stack_tiles =
        std::max(stack_tiles, tuning.block_size / (heights.size(0) * (k + block_columns)));
}

void ProductBlocking::cut_depth(const Tuning& tuning, const Product& product) {
  int64_t most = tuning.block_depth;
  if (product.finish || product.rescaling != nullptr) {
    most = k;  // C cannot hold integers.
  } else if (product.b.layout == Layout::plain && !product.make_b) {
    most = std::min(most, depth_in_plain_b(tuning, product, packs));
  } else if (packs) {
    most = std::min(most, longest_copied_depth);
  }
  block_depth = even_part(product.a.depth, most,
                          product.a.depth % most_terms_at_once == 0 ? most_terms_at_once : 1);
  if (block_depth == product.a.depth) {
    block_runs = even_part(std::ssize(product.a.run_offsets), most / block_depth);
  }
}

void ProductBlocking::cut_columns(const Tuning& tuning, const Product& product, int64_t tasks) {
  int64_t most = tuning.block_size / (block_runs * block_depth);
  if (tuning.is_xeon && packs && product.m > many_rows) most *= 2;  // Its L2 has room.
  if (fetches_a) most = std::max(most, max_tile_rows * tile_columns);
  if (product.finish) most = std::min<int64_t>(most, 256);  // So that finished sums fit in L1.
  if (product.m <= product.n && !fetches_a) most = std::min(most, product.n / tasks);
  block_columns = even_part(product.n, most, tile_columns);
  column_blocks = ceil_div(product.n, block_columns);
}

void ProductBlocking::cut_rows(const Tuning& tuning, const Product& product, int64_t tasks,
                               int threads) {
  row_blocks = ceil_div(tasks, column_blocks);
  if (packs && block_runs * block_depth < k) {
    // Each one packs anew.
    row_blocks = std::min<int64_t>(row_blocks, ceil_div(threads, column_blocks));
  }
  if (rows_outermost && column_blocks > 1) {
    row_blocks = std::max(row_blocks, product.m * k / tuning.block_size);  // So that A stays in L2.
  }
  row_blocks = std::min(row_blocks, heights.count());
}

}  // namespace mi::kernels
