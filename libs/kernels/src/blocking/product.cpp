#include "blocking/product.h"

#include <algorithm>
#include <bit>

#include "blocking/epilogue.h"
#include "blocking/product_blocking.h"
#include "mi/core/arithmetic.h"

namespace mi::kernels {
namespace {

constexpr int64_t one_run[] = {0};

/// Whatever passes over finished sums gets at most this many tiles, which fit in L1.
constexpr int64_t most_finished_tiles = 4;

/// A worker's copy of one block of B, and its room for `Product::finish`.
struct WorkerMemory {
  alignas(buffer_alignment) float* panels;
  float* sums;
  const float* source = nullptr;
  int64_t size = 0;
};

/// One task: some row tiles of one column block of one product.
class Task {
 public:
  Task(const Routines& routines, const Product& product, const ProductBlocking& blocking,
       int64_t number)
      : routines_(routines),
        product_(product),
        blocking_(blocking),
        tiles_(product.tiles != nullptr ? *product.tiles : routines.tiles),
        activation_(product.epilogue.activation) {
    const int64_t per_product = blocking.row_blocks * blocking.column_blocks;
    if (!product.batch.empty()) at_ = product.batch[number / per_product];
    number %= per_product;
    const int64_t inner = blocking.rows_outermost ? blocking.column_blocks : blocking.row_blocks;
    const int64_t row_block = blocking.rows_outermost ? number / inner : number % inner;
    first_column_ =
        (blocking.rows_outermost ? number % inner : number / inner) * blocking.block_columns;
    columns_ = std::min(blocking.block_columns, product.n - first_column_);
    whole_tiles_ = columns_ / blocking.tile_columns;
    first_tile_ = blocking.heights.count() * row_block / blocking.row_blocks;
    last_tile_ = blocking.heights.count() * (row_block + 1) / blocking.row_blocks;
  }

  void run(WorkerMemory& memory) {
    sums_ = memory.sums;
    const Rows& a = product_.a;
    aim_prefetch();
    for (int64_t run = 0; run < std::ssize(a.run_offsets); run += blocking_.block_runs) {
      for (int64_t start = 0; start < a.depth; start += blocking_.block_depth) {
        tile_.run_offsets = &a.run_offsets[run];
        tile_.runs = std::min(blocking_.block_runs, std::ssize(a.run_offsets) - run);
        tile_.depth = std::min(blocking_.block_depth, a.depth - start);
        const int64_t first_k = run * a.depth + start;
        const float* const b = block_of_b(first_k, memory);
        multiply_block(b, start, first_k == 0, first_k + tile_.runs * tile_.depth == blocking_.k);
      }
    }
  }

 private:
  /// Weights come from memory, so the next column block is fetched evenly while this one is used.
  /// After the last one come, in a model's file, the weights of the next layer.
  void aim_prefetch() {
    if (product_.b.layout != Layout::panels) {
      tile_.prefetch = reinterpret_cast<uintptr_t>(&tile_);
      tile_.prefetch_step = 0;
      return;
    }
    constexpr int64_t line = buffer_alignment;
    const int64_t tiles = blocking_.heights.count();
    const int64_t row_bytes = round_up(columns_, panel_width) * int64_t{sizeof(float)};
    const int64_t visits = tiles * ceil_div(columns_, blocking_.tile_columns);
    tile_.prefetch_step = row_bytes > visits * line ? 0 : ceil_div(row_bytes, visits);
    tile_.prefetch =
        reinterpret_cast<uintptr_t>(product_.b.data + at_.b + first_column_ * blocking_.k);
    tile_.prefetch += blocking_.k * row_bytes * (tiles + first_tile_) / tiles;
  }

  void aim_prefetch_at_rows(int64_t height) {
    tile_.steps.prefetch = product_.a.axes[0].step * int64_t{sizeof(float)};
    tile_.prefetch = reinterpret_cast<uintptr_t>(tile_.a[0]) + height * tile_.steps.prefetch;
    tile_.prefetch_step = sizeof(float);
  }

  /// Finds or packs the block, and sets the tile's steps through it.
  const float* block_of_b(int64_t first_k, WorkerMemory& packed) {
    const int64_t depth = tile_.runs * tile_.depth;
    tile_.b_row_step = panel_width;
    tile_.b_panel_step = depth * panel_width;
    if (product_.make_b) {
      (*product_.make_b)({first_k, depth, first_column_, columns_, packed.panels});
      return packed.panels;
    }
    const Matrix& b = product_.b;
    const float* const data = b.data + at_.b;
    if (b.layout == Layout::panels) {
      tile_.b_panel_step = blocking_.k * panel_width;
      return data + first_column_ * blocking_.k + first_k * panel_width;
    }
    const float* const source = b.layout == Layout::plain
                                    ? data + first_k * b.stride + first_column_
                                    : data + first_column_ * b.stride + first_k;
    if (!blocking_.packs) {
      tile_.b_row_step = b.stride;
      tile_.b_panel_step = panel_width;
      return source;
    }
    if (packed.source != source || packed.size != depth * columns_) {
      routines_.pack({source, b.stride, b.layout}, depth, columns_, packed.panels);
      packed.source = source;
      packed.size = depth * columns_;
    }
    return packed.panels;
  }

  void multiply_block(const float* b, int64_t start, bool is_first, bool is_last) {
    const Epilogue& epilogue = product_.epilogue;
    const bool has_bias = is_first && epilogue.bias != nullptr;
    bias_ = has_bias ? epilogue.bias + first_column_ + (product_.is_grouped ? at_.c : 0) : nullptr;
    addend_ = is_first ? epilogue.residual : product_.c;
    b_ = b;
    tile_.c_stride = product_.finish ? blocking_.block_columns : product_.c_stride;
    tile_.clamps = is_last && activation_.clamps;
    tile_.low = activation_.low;
    tile_.high = activation_.high;

    const EvenParts& heights = blocking_.heights;
    const bool activates = is_last && activation_.has_rest();
    // One call of the micro-kernel goes along a row of tiles, or down a stack of them if that row
    // is little work. A stack that is read again has to stay in L1.
    const int64_t width = blocking_.tile_columns;
    const bool is_shallow = tile_.runs * tile_.depth <= 64;
    const bool goes_down = columns_ <= (is_shallow ? 3 : 1) * width;
    const int64_t most_tiles = activates || product_.finish ? most_finished_tiles
                               : columns_ > width           ? 2 * most_finished_tiles
                                                            : last_tile_;
    const int64_t fetched = tile_.prefetch_step * tile_.runs * tile_.depth;
    int64_t row = heights.first(first_tile_);
    RowCursor cursor(product_.a, at_.a + start * tiles_.parts, row);
    for (int64_t tile = first_tile_; tile < last_tile_;) {
      const int64_t height = heights.size(tile);
      const int64_t stack =
          goes_down ? std::clamp<int64_t>(
                          cursor.left_in_line() / height, 1,
                          std::min({heights.same_size_from(tile), last_tile_ - tile, most_tiles}))
                    : 1;
      for (int64_t i = 0; i < height; ++i) {
        tile_.a[i] = cursor.next();
      }
      cursor.skip((stack - 1) * height);
      const int64_t corner = at_.c + row * product_.c_stride + first_column_;
      if (goes_down) {
        tile_.steps = {.a = height * product_.a.axes[0].step,
                       .c = height * tile_.c_stride,
                       .prefetch = fetched};
        for (int64_t column = 0; column < columns_; column += width) {
          multiply_tiles(corner, column, std::min(width, columns_ - column), height, stack);
        }
      } else {
        tile_.steps = {.b = width / panel_width * tile_.b_panel_step,
                       .c = width,
                       .bias = width,
                       .prefetch = fetched};
        if (blocking_.fetches_a) aim_prefetch_at_rows(height);
        multiply_tiles(corner, 0, width, height, whole_tiles_);
        const int64_t done = whole_tiles_ * width;
        if (done < columns_) multiply_tiles(corner, done, columns_ - done, height, 1);
      }
      if (product_.finish) {
        (*product_.finish)(
            {sums_, tile_.c_stride, row, stack * height, at_.c + first_column_, columns_});
      } else if (activates) {
        routines_.activate(activation_.rest, product_.c + corner, stack * height, columns_,
                           product_.c_stride);
      }
      row += stack * height;
      tile += stack;
    }
  }

  /// `corner` is the offset in C of the rows' first column of this task.
  void multiply_tiles(int64_t corner, int64_t column, int64_t width, int64_t height,
                      int64_t repeats) {
    const auto lanes = static_cast<unsigned>(routines_.tuning.lanes);
    tile_.b = b_ + column / panel_width * tile_.b_panel_step;
    tile_.c = (product_.finish ? sums_ : product_.c + corner) + column;
    tile_.last_lanes = static_cast<int>((width - 1) & (lanes - 1)) + 1;
    tile_.bias = bias_ != nullptr ? bias_ + column : nullptr;
    tile_.addend = addend_ != nullptr ? addend_ + corner + column : nullptr;
    const int64_t channel = first_column_ + (product_.is_grouped ? at_.c : 0) + column;
    tile_.scales = product_.scales != nullptr ? product_.scales + channel : nullptr;
    tile_.offsets = product_.scales != nullptr ? product_.offsets + channel : nullptr;
    tile_.repeats = repeats;
    tiles_.kernels[(width - 1) >> std::countr_zero(lanes)][height - 1](tile_);
    tile_.prefetch += repeats * tile_.steps.prefetch;
  }

  const Routines& routines_;
  const Product& product_;
  const ProductBlocking& blocking_;
  const Tiles& tiles_;
  const SplitActivation activation_;
  BatchOffsets at_;
  int64_t first_column_;
  int64_t columns_;
  int64_t first_tile_;
  int64_t last_tile_;
  int64_t whole_tiles_;
  float* sums_;
  // Of the block at hand.
  const float* b_;
  const float* bias_;
  const float* addend_;
  Tile tile_;
};

}  // namespace

Rows Rows::of_matrix(const float* data, int64_t rows, int64_t columns, int64_t stride) {
  return {data, {{{rows, stride}, {}, {}, {}}}, one_run, columns};
}

void multiply_stack(const Routines& routines, StridedRows<const float> a, int64_t rows,
                    int64_t vectors, Tile& tile) {
  const EvenParts heights(rows, routines.tuning.tile_rows[vectors - 1]);
  tile.run_offsets = one_run;
  tile.runs = 1;
  tile.last_lanes = routines.tuning.lanes;
  for (int64_t number = 0; number < heights.count(); number += tile.repeats) {
    const int64_t height = heights.size(number);
    for (int64_t i = 0; i < height; ++i) {
      tile.a[i] = a.row(heights.first(number) + i);
    }
    tile.repeats = heights.same_size_from(number);
    tile.steps = {.a = height * a.stride,
                  .c = height * tile.c_stride,
                  .prefetch = tile.prefetch_step * tile.depth};
    routines.tiles.kernels[vectors - 1][height - 1](tile);
    tile.c += tile.repeats * tile.steps.c;
    if (tile.addend != nullptr) tile.addend += tile.repeats * tile.steps.c;
    tile.prefetch += tile.repeats * tile.steps.prefetch;
  }
}

void multiply(const Routines& routines, const Product& product, const Resources& resources) {
  const bool is_float32 = product.tiles == nullptr && !product.make_b;
  if (is_float32 && suits_pairing(routines, product))
    return multiply_paired(routines, product, resources);
  if (suits_strassen(routines, product)) return multiply_strassen(routines, product, resources);
  const ProductBlocking blocking(routines.tuning, product, resources.pool.size());
  const int64_t tasks = std::max<int64_t>(std::ssize(product.batch), 1) * blocking.row_blocks *
                        blocking.column_blocks;
  const Workspace::Scope scope(resources.workspace);
  const auto workers = resources.workspace.take<WorkerMemory>(resources.pool.size());
  const int64_t block_size =
      blocking.packs ? blocking.block_runs * blocking.block_depth * blocking.block_columns : 0;
  const int64_t sums_size =
      product.finish ? most_finished_tiles * max_tile_rows * blocking.block_columns : 0;
  for (WorkerMemory& memory : workers) {
    memory = {resources.workspace.take<float>(block_size).data(),
              resources.workspace.take<float>(sums_size).data()};
  }
  resources.pool.for_each(tasks, [&](int64_t task, int worker) {
    Task(routines, product, blocking, task).run(workers[worker]);
  });
}

}  // namespace mi::kernels
