#include "gemm/blocking.h"

#include <algorithm>

namespace mi::kernels {
namespace {

/// The first of the rules that `fits`, or null.
template <class Rule, class Fits>
const Rule* find_rule(const Rules<Rule>& rules, const Fits& fits) {
  const Rule* const rule = std::ranges::find_if(rules, fits);
  return rule != rules.end() ? rule : nullptr;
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

/// A plain B is read where it lies, unless a copy pays.
bool needs_packing(const Tuning& tuning, const Product& product, int64_t k) {
  if (product.make_b || product.b.layout == Layout::transposed) return true;
  if (product.b.layout == Layout::panels) return false;
  if (product.n % tuning.lanes != 0 && product.m > tuning.most_rows_if_ragged) return true;
  return std::ranges::any_of(tuning.packing, [&](const PackingRule& rule) {
    return rule.rows.holds(product.m) && rule.size_of_b.holds(k * product.b.stride);
  });
}

/// The most rows in a block of B.
int64_t deepest_block(const Tuning& tuning, const Product& product, bool packs) {
  // So that the copy reads long stretches.
  constexpr int64_t deepest_copy = 512;
  const int64_t most = packs ? std::min(tuning.block_depth, deepest_copy) : tuning.block_depth;
  if (product.b.layout != Layout::plain || product.make_b) return most;
  const DepthRule* const rule = find_rule(
      packs ? tuning.depth_when_packed : tuning.depth_in_place, [&](const DepthRule& rule) {
        return rule.rows.holds(product.m) && rule.size_of_b.holds(product.a.depth * product.n);
      });
  return rule != nullptr ? std::min(most, rule->depth) : most;
}

/// Whether A costs more to fetch than B does.
bool has_costly_a(const Tuning& tuning, const Product& product, int64_t k) {
  const bool is_float32_matrix = product.tiles == nullptr && product.a.run_offsets.size() == 1;
  if (!is_float32_matrix || product.m < many_rows) return false;
  return std::ranges::any_of(tuning.prefetching_a, [&](const PrefetchRule& rule) {
    return rule.columns.holds(product.n) && rule.depth.holds(k) &&
           rule.size_of_a.holds(product.m * k) &&
           (!rule.needs_dense_a || product.a.axes[0].step == k);
  });
}

/// Null unless B is swept.
const SweepRule* sweep_of(const Tuning& tuning, const Product& product, int64_t block_depth,
                          int64_t k) {
  if (product.b.layout != Layout::plain || block_depth >= k) return nullptr;
  return find_rule(tuning.sweeping, [&](const SweepRule& rule) {
    return rule.rows.holds(product.m) && rule.block_depth.holds(block_depth) &&
           (!rule.needs_more_columns_than_rows || product.m <= product.n);
  });
}

/// Enough tasks for each product to even out the threads, each worth at least a few microseconds.
int64_t wanted_tasks(const Tuning& tuning, const Product& product, int64_t k, int threads) {
  constexpr int64_t tasks_for_each_thread = 16;
  if (threads == 1) return 1;
  // Fewer rows than a tile has take as long as a whole one.
  const int64_t work = std::max<int64_t>(product.m, max_tile_rows) * product.n * k;
  return std::clamp<int64_t>(work / tuning.least_task, 1,
                             ceil_div(tasks_for_each_thread * threads, product.count()));
}

}  // namespace

ProductBlocking::ProductBlocking(const Tuning& tuning, const Product& product, int threads)
    : k(product.depth()),
      tile_columns(even_part(product.n, tile_width(tuning, product.m, product.n), panel_width)),
      heights(product.m, tallest_tile(tuning, product, std::min(tile_columns, product.n))),
      packs(needs_packing(tuning, product, k)),
      rows_outermost(!packs && product.m > product.n),
      fetches_a(has_costly_a(tuning, product, k)),
      fetches_b_ahead(!packs && product.b.layout == Layout::plain &&
                      k * product.n > tuning.block_size) {
  int64_t tasks = wanted_tasks(tuning, product, k, threads);
  cut_depth(tuning, product);
  const SweepRule* const sweep = sweep_of(tuning, product, block_depth, k);
  cut_columns(tuning, product, sweep != nullptr ? std::min<int64_t>(tasks, 2 * threads) : tasks);
  if (sweep != nullptr)
    tasks = sweep->shares_rows ? std::min<int64_t>(tasks, threads) : column_blocks;
  cut_rows(tuning, product, tasks, threads);
  if (tuning.stacks_fill_l2 && heights.count() > stack_tiles)
    stack_tiles =
        std::max(stack_tiles, tuning.block_size / (heights.size(0) * (k + block_columns)));
}

void ProductBlocking::cut_depth(const Tuning& tuning, const Product& product) {
  // C cannot hold integers between blocks.
  const bool has_integer_sums = product.finish || product.rescaling != nullptr;
  const int64_t most = has_integer_sums ? k : deepest_block(tuning, product, packs);
  block_depth = even_part(product.a.depth, most,
                          product.a.depth % most_terms_at_once == 0 ? most_terms_at_once : 1);
  if (block_depth == product.a.depth) {
    block_runs = even_part(std::ssize(product.a.run_offsets), most / block_depth);
  }
}

void ProductBlocking::cut_columns(const Tuning& tuning, const Product& product, int64_t tasks) {
  constexpr int64_t most_finished_columns = 256;  // So that finished sums fit in L1.
  int64_t most = tuning.block_size / (block_runs * block_depth);
  if (packs && product.m > many_rows) most *= tuning.tall_block_factor;
  if (fetches_a) most = std::max(most, max_tile_rows * tile_columns);
  if (product.finish) most = std::min(most, most_finished_columns);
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
