// Split K: a deep product with a small C has too few tiles for the threads, so they share its
// depth. The parts depend only on the depth, and not on the threads or the rows.
#include "epilogue.h"
#include "gemm/packed_index.h"
#include "gemm/product.h"
#include "mi/kernels/sum_order.h"

namespace mi::kernels {
namespace {

constexpr int64_t least_part_depth = 1024;
constexpr int64_t most_parts = 64;

/// C = activation(sums + bias + residual), for dense `sums`.
void finish_split(const Routines& routines, const Product& product, const float* sums,
                  int64_t first) {
  for (int64_t row = 0; row < product.m; ++row) {
    const int64_t at = first + row * product.c_stride;
    float* const y = product.c + at;
    start_sums(routines, product.epilogue, product.is_grouped ? first : 0, at, y, product.n);
    routines.binary(Binary::add, {y}, {sums + row * product.n}, y, product.n);
    routines.unary(product.epilogue.activation, y, y, product.n);
  }
}

}  // namespace

bool suits_splitting(const Product& product) {
  constexpr int64_t most_columns = 128;
  return product.is_one_float32_product() && product.a.run_offsets.size() == 1 &&
         product.m <= 2 * most_rows_summed_alike && product.n <= most_columns &&
         product.depth() >= 4 * least_part_depth;
}

void multiply_split(const Routines& routines, const Product& product, const Resources& resources) {
  const Workspace::Scope scope(resources.workspace);
  const int64_t k = product.depth();
  const int64_t count = std::min(k / least_part_depth, most_parts);
  const int64_t depth = k / count;
  const int64_t size = round_up(product.m * product.n, panel_width);
  const BatchOffsets at = product.batch.empty() ? BatchOffsets() : product.batch[0];
  // One more part takes the few rows of B that are left over.
  float* const sums = resources.workspace.take<float>((count + 1) * size).data();
  const auto parts = resources.workspace.take<BatchOffsets>(count + 1);
  const auto results = resources.workspace.take<const float*>(count + 1);
  for (int64_t i = 0; i <= count; ++i) {
    parts[i] = {at.a + i * depth, at.b + element_index(product.b, k, i * depth, 0), i * size};
    results[i] = sums + i * size;
  }
  Product split{.m = product.m,
                .n = product.n,
                .a = product.a,
                .b = product.b,
                .c = sums,
                .c_stride = product.n,
                .batch = parts.first(count),
                .panel_rows = k};
  split.a.depth = depth;
  multiply_ordinarily(routines, split, resources);
  split.a.depth = k % count;
  split.batch = parts.last(1);
  if (split.a.depth > 0) multiply_ordinarily(routines, split, resources);

  float* const total = resources.workspace.take<float>(size).data();
  routines.fold_rows(Binary::add, results.first(split.a.depth > 0 ? count + 1 : count), total,
                     product.m * product.n);
  finish_split(routines, product, total, at.c);
}

}  // namespace mi::kernels
