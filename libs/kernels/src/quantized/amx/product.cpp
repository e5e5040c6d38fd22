// Products on AMX. A task is a block of rows by a block of columns, over the whole depth, and both
// operands come from L2. No cut changes a sum.

#include <algorithm>

#include "epilogue.h"
#include "gemm/product.h"

namespace mi::kernels {
namespace {

/// Whether A is a matrix whose rows are whole cache lines, and so can be loaded where it lies.
bool lies_in_lines(const Product& product) {
  const Rows& a = product.a;
  const auto is_aligned = [&](const BatchOffsets& at) {
    return reinterpret_cast<uintptr_t>(a.data + a.run_offsets[0] + at.a) % buffer_alignment == 0;
  };
  return a.run_offsets.size() == 1 && a.axes[0].count == product.m && a.depth % amx_size == 0 &&
         a.axes[0].step % amx_size == 0 && is_aligned({}) &&
         std::ranges::all_of(product.batch, is_aligned);
}

/// Whether something passes over the sums after the unit has finished them.
bool has_pass(const Product& product) {
  return product.finish || SplitActivation(product.epilogue.activation).has_rest();
}

/// Enough for each product to even out the threads, each worth at least a few microseconds.
int64_t wanted_tasks(const Product& product, int64_t k, int threads) {
  constexpr int64_t least_work = 1 << 21;
  if (threads == 1) return 1;
  // Below these sizes, reading B or writing C sets the pace.
  const int64_t work = std::max(product.m, 2 * amx_square) * product.n * std::max(k, 4 * amx_size);
  return std::clamp<int64_t>(work / least_work, 1, ceil_div(4 * threads, product.count()));
}

struct AmxBlocking {
  AmxBlocking(const Tuning& tuning, const Product& product, int threads)
      : k(product.depth()),
        stages(!lies_in_lines(product)),
        // An odd number of lines spreads the rows over the sets of the cache.
        a_stride(stages ? (ceil_div(k, amx_size) | 1) * amx_size : product.a.axes[0].step) {
    // In words. A, B and the next block of B share L2, which is 2 MiB in every CPU with AMX.
    const int64_t most_of_b = tuning.block_size;
    const int64_t most_of_a = tuning.block_size * 3 / 2;
    const int64_t most_in_l1 = tuning.block_size / 16;
    const int64_t tasks = wanted_tasks(product, k, threads);
    // Threads that write parts of the same short rows take cache lines from each other.
    const bool shares_by_rows =
        product.n < product.m ||
        (product.m >= 2 * amx_square && product.n <= 3 * product.m && product.n * k <= most_of_b);

    int64_t most_columns = most_of_b / k;
    if (has_pass(product)) most_columns = std::min(most_columns, most_in_l1 / amx_square);
    if (!shares_by_rows) most_columns = std::min(most_columns, product.n / tasks);
    columns = even_part(product.n, most_columns, amx_square);
    column_blocks = ceil_div(product.n, columns);

    const int64_t most_rows = (stages && column_blocks == 1 ? most_in_l1 : most_of_a) / k;
    rows = even_part(product.m, std::min(most_rows, product.m / ceil_div(tasks, column_blocks)),
                     amx_square);
    row_blocks = ceil_div(product.m, rows);
    rows_in_pass = has_pass(product) ? even_part(rows, most_in_l1 / columns, amx_square) : rows;
  }

  int64_t k;
  /// Whether the rows of A are copied.
  bool stages;
  int64_t a_stride;
  int64_t columns;
  int64_t column_blocks;
  int64_t rows;
  int64_t row_blocks;
  /// How many rows are multiplied before their sums are activated or finished.
  int64_t rows_in_pass;
};

/// One thread's part. Its neighbouring tasks have the same rows, which it stages only once.
class alignas(buffer_alignment) Worker {
 public:
  Worker(const Routines& routines, const Product& product, const AmxBlocking& blocking,
         Workspace& workspace)
      : routines_(routines),
        amx_(product.tiles->amx),
        product_(product),
        blocking_(blocking),
        activation_(product.epilogue.activation),
        staged_(workspace.take<float>(blocking.stages ? blocking.rows * blocking.a_stride : 0)),
        ends_of_b_(
            workspace.take<float>(blocking.k % amx_size != 0 ? blocking.columns * amx_size : 0)),
        sums_(
            workspace.take<float>(product.finish ? blocking.rows_in_pass * blocking.columns : 0)) {}

  void run(int64_t task) {
    const int64_t row_block = task / blocking_.column_blocks;
    const BatchOffsets at =
        product_.batch.empty() ? BatchOffsets() : product_.batch[row_block / blocking_.row_blocks];
    const int64_t first_row = row_block % blocking_.row_blocks * blocking_.rows;
    const int64_t rows = std::min(blocking_.rows, product_.m - first_row);
    const int64_t column = task % blocking_.column_blocks * blocking_.columns;
    RowCursor cursor(product_.a, at.a, first_row);
    if (blocking_.stages && std::exchange(staged_block_, row_block) != row_block)
      stage(cursor, rows);

    AmxBlock block{
        .columns = std::min(blocking_.columns, product_.n - column),
        .whole_steps = blocking_.k / amx_size,
        .a = blocking_.stages ? staged_.data() : cursor.next() + product_.a.run_offsets[0],
        .a_stride = blocking_.a_stride,
        .b = product_.b.data + at.b + column * blocking_.k,
        .b_panel_step = blocking_.k * panel_width};
    if (!ends_of_b_.empty()) block.ends_of_b = pad_ends_of_b(block);
    for (int64_t done = 0; done < rows; done += block.rows) {
      block.rows = std::min(blocking_.rows_in_pass, rows - done);
      block.prefetch = blocking_.column_blocks == 1
                           ? rows_of_c(at.c + (first_row + done) * product_.c_stride, block.rows)
                           : next_block_of_b(block, column, done, rows);
      multiply(block, at, first_row + done, column);
      if (done + block.rows < rows) block.a += block.rows * block.a_stride;
    }
  }

 private:
  void stage(RowCursor cursor, int64_t rows) const {
    const Rows& a = product_.a;
    for (int64_t row = 0; row < rows;) {
      const int64_t count = std::min(cursor.left_in_line(), rows - row);
      amx_.stage({cursor.next(), count, a.axes[0].step, a.run_offsets, a.depth,
                  &staged_[row * blocking_.a_stride], blocking_.a_stride});
      cursor.skip(count - 1);
      row += count;
    }
  }

  const float* pad_ends_of_b(const AmxBlock& block) {
    if (std::exchange(padded_block_, block.b) == block.b) return ends_of_b_.data();
    const int64_t start = block.whole_steps * amx_register;
    for (int64_t panel = 0; panel * panel_width < block.columns; ++panel) {
      const float* const words = block.b + panel * block.b_panel_step;
      float* const padded = &ends_of_b_[panel * amx_register];
      std::fill(std::copy(words + start, words + block.b_panel_step, padded), padded + amx_register,
                0.0F);
    }
    return ends_of_b_.data();
  }

  /// A square further on, if C is dense and too large to be in L2 already.
  AmxBlock::Prefetch rows_of_c(int64_t corner, int64_t rows) const {
    if (product_.c == nullptr || product_.c_stride != product_.n ||
        product_.m * product_.n <= routines_.tuning.block_size)
      return {};
    const int64_t row_bytes = product_.n * int64_t{sizeof(float)};
    return {reinterpret_cast<uintptr_t>(product_.c + corner) + amx_square * row_bytes,
            rows * row_bytes};
  }

  /// The share of a block that follows `done` of its task's `rows`. The rows of a single register
  /// are bound by memory as it is.
  AmxBlock::Prefetch next_block_of_b(const AmxBlock& block, int64_t column, int64_t done,
                                     int64_t rows) const {
    if (product_.m <= amx_size) return {};
    const int64_t column_bytes = blocking_.k * int64_t{sizeof(float)};
    const int64_t bytes =
        std::min(blocking_.columns, product_.n - column - block.columns) * column_bytes;
    const uintptr_t next = reinterpret_cast<uintptr_t>(block.b) + block.columns * column_bytes;
    return {next + bytes * done / rows, bytes * block.rows / rows};
  }

  void multiply(const AmxBlock& block, const BatchOffsets& at, int64_t row, int64_t column) const {
    const int64_t corner = at.c + row * product_.c_stride + column;
    const auto moved = [](auto* data, int64_t by) { return data != nullptr ? data + by : nullptr; };
    const int64_t layer_column = column + (product_.is_grouped ? at.c : 0);
    amx_.multiply(block, {.c = product_.finish ? sums_.data() : moved(product_.c, corner),
                          .c_stride = product_.finish ? blocking_.columns : product_.c_stride,
                          .bias = moved(product_.epilogue.bias, layer_column),
                          .addend = moved(product_.epilogue.residual, corner),
                          .rescaling = product_.rescaling,
                          .row = row,
                          .column = layer_column,
                          .clamps = activation_.clamps,
                          .low = activation_.low,
                          .high = activation_.high});
    if (product_.finish) {
      (*product_.finish)(
          {sums_.data(), blocking_.columns, row, block.rows, at.c + column, block.columns});
    } else if (activation_.has_rest()) {
      routines_.activate(activation_.rest, product_.c + corner, block.rows, block.columns,
                         product_.c_stride);
    }
  }

  const Routines& routines_;
  const AmxRoutines& amx_;
  const Product& product_;
  const AmxBlocking& blocking_;
  const SplitActivation activation_;
  std::span<float> staged_;
  std::span<float> ends_of_b_;
  std::span<float> sums_;
  // What the first two hold.
  int64_t staged_block_ = -1;
  const float* padded_block_ = nullptr;
};

}  // namespace

bool suits_amx(const Product& product) {
  return product.tiles != nullptr && product.tiles->amx.multiply != nullptr &&
         product.m >= product.tiles->amx.least_rows;
}

void multiply_on_amx(const Routines& routines, const Product& product, const Resources& resources) {
  const AmxBlocking blocking(routines.tuning, product, resources.pool.size());
  const Workspace::Scope scope(resources.workspace);
  const auto workers = resources.workspace.take<Worker>(resources.pool.size());
  for (Worker& worker : workers) {
    new (&worker) Worker(routines, product, blocking, resources.workspace);
  }
  resources.pool.for_each(product.count() * blocking.row_blocks * blocking.column_blocks,
                          [&](int64_t task, int worker) { workers[worker].run(task); });
}

}  // namespace mi::kernels
