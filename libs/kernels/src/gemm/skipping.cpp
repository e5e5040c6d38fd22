#include "gemm/skipping.h"

namespace mi::kernels {
namespace {

/// The share of their terms that a few scattered tiles could leave out.
float share_of_zeros(const Tiles& tiles, const Rows& a, int64_t rows) {
  constexpr int64_t samples = 8;
  const int64_t length = std::min<int64_t>(a.depth, 64);
  int64_t count = 0;
  for (int64_t i = 0; i < samples; ++i) {
    RowCursor cursor(a, 0, (rows - most_listed_rows) * (2 * i + 1) / (2 * samples));
    std::array<const float*, most_listed_rows> starts{};
    std::ranges::generate(starts, [&] { return cursor.next(); });
    const int64_t run = a.run_offsets[i % a.run_offsets.size()];
    Terms terms;
    tiles.list_terms(starts, run + i % (a.depth / length) * length, length, terms);
    count += terms.count;
    if (i == 1 && count == 2 * length) return 0;  // Most operands have no zeros at all.
  }
  return 1 - static_cast<float>(count) / static_cast<float>(samples * length);
}

}  // namespace

float saving_by_skipping(const Tiles& tiles, const Rows& a, int64_t m, int64_t n) {
  constexpr int64_t least_work = 1 << 19;  // To pay for the sample.
  const int64_t k = std::ssize(a.run_offsets) * a.depth;
  if (tiles.list_terms == nullptr || m < 4 * most_listed_rows || n < 3 * panel_width || k < 32 ||
      a.depth % most_terms_at_once != 0 || m * n * k < least_work)
    return 0;
  // Checking B costs about two rows, listing A four columns, and the longer way into a tile three
  // steps of k.
  const auto share = [](float cost, int64_t size) { return cost / static_cast<float>(size); };
  const float overhead = share(tiles.are_finite != nullptr ? 2 : 0, m) + share(4, n) + share(3, k);
  return std::max(share_of_zeros(tiles, a, m) - overhead, 0.0F);
}

float saving_by_skipping(const Routines& routines, const Product& product) {
  if (product.b.layout != Layout::panels && !product.make_b) return 0;
  return saving_by_skipping(product.tiles_of(routines), product.a, product.m, product.n);
}

void multiply_skipping_zeros(const Routines& routines, Product product,
                             const Resources& resources) {
  product.skips_zeros = true;
  multiply_ordinarily(routines, product, resources);
}

Skipper::Skipper(const Tiles& tiles, const Product& product, const ProductBlocking& blocking,
                 Workspace& workspace)
    : tiles_(&tiles), keeps_lists_(blocking.column_blocks > 1) {
  int64_t lists = ceil_div(blocking.block_depth, longest_chain) * std::ssize(product.a.run_offsets);
  if (keeps_lists_) {
    lists *= ceil_div(product.a.depth, blocking.block_depth) *
             ceil_div(blocking.heights.count(), blocking.row_blocks);
  }
  lists_ = workspace.take<Terms>(lists).data();
  const int64_t column_blocks = product.count() * blocking.column_blocks;
  finite_rows_ = workspace.take<int64_t>(column_blocks).data();
  std::fill_n(finite_rows_, column_blocks, tiles.are_finite == nullptr ? blocking.k : 0);
}

void Skipper::start(int64_t row_block, int64_t column_block) {
  has_lists_ = keeps_lists_ && row_block == row_block_;
  row_block_ = row_block;
  column_block_ = column_block;
  next_ = lists_;
  rows_opened_ = 0;
}

void Skipper::open(const float* b, int64_t columns, const Tile& tile) {
  const int64_t rows = tile.runs * tile.depth;
  const int64_t first_row = std::exchange(rows_opened_, rows_opened_ + rows);
  int64_t& finite_rows = finite_rows_[column_block_];
  if (finite_rows != first_row) return;
  for (int64_t column = 0; column < columns; column += panel_width, b += tile.b_panel_step) {
    if (!tiles_->are_finite(b, rows)) return;
  }
  finite_rows = rows_opened_;
}

void Skipper::give_terms(Tile& tile, int64_t height) {
  if (!keeps_lists_) next_ = lists_;
  // Zero times an infinite weight is NaN, and must not be left out.
  tile.terms = finite_rows_[column_block_] >= rows_opened_ ? next_ : nullptr;
  int64_t count = 1;
  for (const int64_t run : std::span(tile.run_offsets, tile.runs)) {
    for (int64_t done = 0; done < tile.depth; done += longest_chain, ++next_) {
      if (!has_lists_) {
        tiles_->list_terms(std::span(tile.a).first(height), run + done,
                           std::min(longest_chain, tile.depth - done), *next_);
      }
      count += next_->count;
    }
  }
  tile.term_prefetch_step = ceil_div(tile.prefetch_step * tile.runs * tile.depth, count);
}

}  // namespace mi::kernels
