// Which products go by the routines of strassen_routines.h, and the outer loops around those.
#include <algorithm>

#include "gemm/packed_index.h"
#include "gemm/strassen/task.h"

namespace mi::kernels {
namespace {

/// From here on, pairs of rows always come out in tiles of the two heights.
constexpr int64_t least_rows = 2 * (tile_pairs - 1) * (tile_pairs - 2);

/// In floats of A.
int64_t depth_of(const Routines& routines, const Product& product) {
  return product.a.depth * product.tiles_of(routines).parts;
}

void stage_tile(const Routines& routines, const Product& product, const StrassenBlocking& blocking,
                int64_t tile, const StagedSlabs& staged) {
  const int64_t first_pair = blocking.tiles.first(tile);
  const int64_t slab = blocking.slabs.part_with(tile);
  RowStaging staging{.pairs = static_cast<int>(blocking.tiles.size(tile)),
                     .product_step = blocking.factor_size};
  RowCursor cursor(product.a, product.a.run_offsets[0], 2 * first_pair);
  const auto rows = std::span(staging.rows).first(2 * staging.pairs);
  staging.measured =
      staged.rows + blocking.measured_offset(slab) + 2 * (first_pair - blocking.first_pair(slab));
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    rows[i] = 2 * first_pair + i < product.m ? cursor.next() : rows[i - 1];
    staging.measured[i] = routines.strassen.measure_row(rows[i], blocking.whole_depth());
  }
  for (int64_t block = 0; block < blocking.blocks.count(); ++block) {
    staging.depth = blocking.half_depth(block);
    staging.staged = staged.factors + blocking.staged_offset(slab, block) +
                     (first_pair - blocking.first_pair(slab)) * staging.depth;
    routines.strassen.stage_rows(staging);
    for (const float*& row : rows) {
      row += 2 * staging.depth;
    }
  }
}

void multiply_whole_units(const Routines& routines, const Product& product,
                          const Resources& resources) {
  const StrassenBlocking blocking(product, depth_of(routines, product), resources.pool.size());
  const Workspace::Scope scope(resources.workspace);
  const auto workers = resources.workspace.take<StrassenMemory>(resources.pool.size());
  const int64_t panels_size = needs_panels(product) ? task_units * unit_columns * blocking.k : 0;
  for (StrassenMemory& memory : workers) {
    memory.panels = resources.workspace.take<float>(panels_size).data();
  }
  const int64_t slabs = blocking.slabs_at_once;
  const StagedSlabs staged{
      resources.workspace.take<float>(slabs * strassen_products * blocking.factor_size).data(),
      resources.workspace.take<MeasuredRow>(slabs * 2 * slab_pairs).data()};
  const int64_t ranges = blocking.ranges.count();
  for (int64_t slab = 0; slab < blocking.slabs.count(); slab += blocking.slabs_at_once) {
    const int64_t end = std::min(slab + blocking.slabs_at_once, blocking.slabs.count());
    const int64_t first_tile = blocking.slabs.first(slab);
    resources.pool.for_each(blocking.slabs.first(end) - first_tile, [&](int64_t tile, int) {
      stage_tile(routines, product, blocking, first_tile + tile, staged);
    });
    resources.pool.for_each((end - slab) * ranges, [&](int64_t task, int worker) {
      run_strassen_task(routines, product, blocking, slab + task / ranges, task % ranges, staged,
                        workers[worker]);
    });
  }
}

/// One product of a batch, from a column on.
Product part_of(Product product, BatchOffsets at, int64_t column) {
  product.batch = {};
  product.n -= column;
  product.a.data += at.a;
  product.b.data += at.b + element_index(product.b, product.a.depth, 0, column);
  product.c += at.c + column;
  Epilogue& epilogue = product.epilogue;
  if (epilogue.bias != nullptr) epilogue.bias += (product.is_grouped ? at.c : 0) + column;
  if (epilogue.residual != nullptr) epilogue.residual += at.c + column;
  return product;
}

/// Whether at least `eighths` in 8 of a scattered sample are not zero.
template <class Test>
bool is_dense(int64_t rows, int64_t columns, int eighths, const Test& is_nonzero) {
  constexpr int64_t samples = 32;
  int64_t missing = samples / 8 * eighths;
  for (int64_t i = 0; i < samples && missing > 0; ++i) {
    if (is_nonzero(i * 7919 % rows, (i * 104729 + 1) % columns)) --missing;
  }
  return missing == 0;
}

/// With sparse operands, such as masks and filter banks, most results would be made twice.
bool has_dense_operands(const Product& product, int64_t k) {
  const auto of_a = [&](int64_t row, int64_t column) {
    return RowCursor(product.a, product.a.run_offsets[0], row).next()[column] != 0;
  };
  const Matrix& b = product.b;
  const auto of_b = [&](int64_t row, int64_t column) {
    if (!b.has_halves()) return b.data[element_index(b, product.a.depth, row, column)] != 0;
    const auto* const halves = reinterpret_cast<const uint16_t*>(b.data);
    return (halves[panel_index(product.a.depth, row, column)] & 0x7fffU) != 0;
  };
  return is_dense(product.m, k, 1, of_a) &&
         (b.data == nullptr || is_dense(product.a.depth, product.n, 6, of_b));
}

}  // namespace

bool suits_strassen(const Routines& routines, const Product& product) {
  const int64_t k = depth_of(routines, product);
  const int64_t columns = product.n / unit_columns * unit_columns;
  if (product.tiles_of(routines).multiply_strip == nullptr || product.a.run_offsets.size() != 1 ||
      product.m < least_rows || columns == 0 || (product.make_b && columns < product.n))
    return false;
  // A shallow product gains too little to pay for what may have to be done again.
  if (k <= longest_chain || k > deepest_slab) return false;
  // An eighth is saved. Subtracting B costs about 3 rows, staging A 14 columns, and combining 18
  // steps of k.
  const auto share = [](float cost, int64_t size) { return cost / static_cast<float>(size); };
  return share(3, product.m) + share(14, columns) + share(18, k) <= 0.105F;
}

void multiply_strassen(const Routines& routines, const Product& product,
                       const Resources& resources) {
  constexpr BatchOffsets single[1];
  for (const BatchOffsets& at : product.batch.empty() ? single : product.batch) {
    const Product part = part_of(product, at, 0);
    int64_t done = 0;
    if (has_dense_operands(part, depth_of(routines, part))) {
      multiply_whole_units(routines, part, resources);
      done = part.n / unit_columns * unit_columns;
    }
    if (done < part.n) multiply_ordinarily(routines, part_of(part, {}, done), resources);
  }
}

}  // namespace mi::kernels
