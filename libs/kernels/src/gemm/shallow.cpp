// A product with so few terms that storing C sets its pace.
#include "epilogue.h"
#include "gemm/packed_index.h"
#include "gemm/product.h"

namespace mi::kernels {
namespace {

/// Some rows of one member of the batch, and `columns` of their columns.
void multiply_shallow_part(const Routines& routines, const Product& product, BatchOffsets at,
                           int64_t rows, int64_t first_column, int64_t columns) {
  const Matrix& b = product.b;
  const Epilogue& epilogue = product.epilogue;
  const SplitActivation activation(epilogue.activation);
  const ShallowKernels& kernels = routines.shallow[product.a.depth - 1];
  const int64_t most_rows = kernels.most_rows;
  const int64_t a_stride = product.a.axes[0].step;
  const bool is_plain = b.layout == Layout::plain;
  ShallowRows part{.a_stride = a_stride,
                   .columns = columns,
                   .b = b.data + at.b + element_index(b, product.a.depth, 0, first_column),
                   .b_row_step = is_plain ? b.stride : panel_width,
                   .b_panel_step = is_plain ? panel_width : product.a.depth * panel_width,
                   .c_stride = product.c_stride,
                   .bias = epilogue.bias != nullptr ? epilogue.bias + first_column : nullptr,
                   .clamps = activation.clamps,
                   .low = activation.low,
                   .high = activation.high};
  // An activation that takes a pass of its own should find the sums in L1.
  const int64_t most_repeats =
      activation.has_rest() ? ceil_div(routines.tuning.size_of_sums, most_rows * columns) : rows;
  for (int64_t row = 0; row < rows;) {
    const int64_t height = std::min(rows - row, most_rows);
    const int64_t corner = at.c + row * product.c_stride + first_column;
    part.a = product.a.data + product.a.run_offsets[0] + at.a + row * a_stride;
    part.c = product.c + corner;
    part.addend = epilogue.residual != nullptr ? epilogue.residual + corner : nullptr;
    part.repeats = std::min((rows - row) / height, most_repeats);
    kernels.by_rows[height - 1](part);
    if (activation.has_rest())
      routines.activate(activation.rest, part.c, part.repeats * height, columns, product.c_stride);
    row += part.repeats * height;
  }
}

}  // namespace

bool suits_shallow(const Routines& routines, const Product& product) {
  // Under fewer rows, loading B takes longer than the arithmetic.
  constexpr int least_rows = 3;
  // Shorter rows would not pay for loading A. Tiles are faster if they are whole.
  const int lanes = routines.tuning.lanes;
  const int64_t least_columns = (product.n % lanes == 0 ? 6 : 4) * lanes;
  const Rows& a = product.a;
  return a.depth <= most_shallow_depth && product.n >= least_columns &&
         routines.shallow[a.depth - 1].most_rows >= least_rows && product.is_float32() &&
         !product.is_grouped && product.b.layout != Layout::transposed &&
         a.run_offsets.size() == 1 && a.axes[0].count == product.m;
}

void multiply_shallow(const Routines& routines, const Product& product,
                      const Resources& resources) {
  const Tuning& tuning = routines.tuning;
  const int64_t k = product.a.depth;
  // A task's columns of B stay in L2 while C streams through it.
  const int64_t width = even_part(product.n, tuning.block_size / 4 / k, panel_width);
  const int64_t column_parts = ceil_div(product.n, width);
  // A store takes about as long as two multiply-adds.
  const int64_t worth = product.m * width * (k + 2) / tuning.least_task;
  const int threads = resources.pool.size();
  const int64_t row_parts = std::clamp<int64_t>(std::min(worth, product.m / most_shallow_rows), 1,
                                                threads == 1 ? 1 : 4 * threads);
  const int64_t parts = row_parts * column_parts;
  // Small members of a batch share a task.
  const int64_t size = product.m * product.n * (k + 2);
  const int64_t members = row_parts > 1 ? 1 : ceil_div(tuning.least_task, size);
  resources.pool.for_each(ceil_div(product.count(), members) * parts, [&](int64_t task, int) {
    const int64_t part = task % row_parts;
    const int64_t first_row = product.m * part / row_parts;
    const int64_t column = task % parts / row_parts * width;
    const int64_t first = task / parts * members;
    for (int64_t member = first; member < std::min(first + members, product.count()); ++member) {
      BatchOffsets at = product.batch.empty() ? BatchOffsets() : product.batch[member];
      at.a += first_row * product.a.axes[0].step;
      at.c += first_row * product.c_stride;
      multiply_shallow_part(routines, product, at, product.m * (part + 1) / row_parts - first_row,
                            column, std::min(width, product.n - column));
    }
  });
}

}  // namespace mi::kernels
