// A product with so few columns that they would leave much of a vector empty. Its vectors run along
// the depth instead, and each result is a dot product. A row gets the same bits among any others.
#include "gemm/product.h"
#include "mi/kernels/sum_order.h"

namespace mi::kernels {
namespace {

/// The columns that go through the kernel together.
EvenParts widths_of(const Routines& routines, const Product& product) {
  return {product.n, most_dot_columns(routines.tuning.lanes)};
}

/// B with each column in one stretch.
Matrix columns_of(const Routines& routines, const Product& product, Workspace& workspace) {
  const Matrix& b = product.b;
  if (b.layout == Layout::transposed) return b;
  const int64_t k = product.depth();
  // An odd number of cache lines, so that the columns do not crowd one set of L1.
  const int64_t stride = round_up(k, panel_width) | panel_width;
  float* const columns = workspace.take<float>(product.n * stride).data();
  const int64_t row_step = b.layout == Layout::panels ? panel_width : b.stride;
  const EvenParts widths = widths_of(routines, product);
  for (int64_t part = 0, first = 0; part < widths.count(); first += widths.size(part++)) {
    routines.dots[widths.size(part) - 1].transpose(b.data + first, row_step, k,
                                                   columns + first * stride, stride);
  }
  return {columns, stride, Layout::transposed};
}

void multiply_rows(const Routines& routines, const Product& product, int64_t begin, int64_t end) {
  const Epilogue& epilogue = product.epilogue;
  const EvenParts widths = widths_of(routines, product);
  // Rows that are read again for further columns should still be in L1.
  const int64_t most_rows =
      widths.count() == 1
          ? end
          : round_up(ceil_div(routines.tuning.dots_size_of_a, product.depth()), Dots::tile_rows);
  RowCursor cursor(product.a, 0, begin);
  Dots dots{.a_step = product.a.axes[0].step,
            .run_offsets = product.a.run_offsets,
            .depth = product.a.depth,
            .b_stride = product.b.stride,
            .c_stride = product.c_stride};
  for (int64_t row = begin; row < end; row += dots.rows) {
    dots.rows = std::min({end - row, cursor.left_in_line(), most_rows});
    dots.a = cursor.next();
    cursor.skip(dots.rows - 1);
    for (int64_t part = 0, first = 0; part < widths.count(); first += widths.size(part++)) {
      const int64_t corner = row * product.c_stride + first;
      dots.b = product.b.data + first * dots.b_stride;
      dots.c = product.c + corner;
      dots.bias = epilogue.bias != nullptr ? epilogue.bias + first : nullptr;
      dots.addend = epilogue.residual != nullptr ? epilogue.residual + corner : nullptr;
      routines.dots[widths.size(part) - 1].multiply(dots);
    }
  }
  if (epilogue.activation.kind == Unary::Kind::identity) return;
  float* const c = product.c + begin * product.c_stride;
  if (product.c_stride == product.n)
    return routines.unary(epilogue.activation, c, c, (end - begin) * product.n);
  routines.activate(epilogue.activation, c, end - begin, product.n, product.c_stride);
}

}  // namespace

bool are_few_columns(const Routines& routines, int64_t n) { return 2 * n <= routines.tuning.lanes; }

bool suits_dots(const Routines& routines, const Product& product) {
  // Longer chains of additions could round by more than own_terms.h allows.
  constexpr int64_t most_vectors = 1024;
  // What it costs to add up a result's lanes and to store it, in multiply-adds.
  constexpr int64_t cost_of_result = 4;
  const int lanes = routines.tuning.lanes;
  // With more columns it takes many rows to pay for transposing B, which then has to stay in L1.
  const bool is_narrow = are_few_columns(routines, product.n) ||
                         (4 * product.n <= 3 * lanes && product.m > most_rows_summed_alike &&
                          product.n * product.depth() <= routines.tuning.dots_size_of_b);
  if (!product.is_one_float32_product() || !is_narrow) return false;
  const int64_t vectors = std::ssize(product.a.run_offsets) * ceil_div(product.a.depth, lanes);
  return vectors <= most_vectors && product.n * (vectors + cost_of_result) < product.depth();
}

void multiply_as_dots(const Routines& routines, Product product, const Resources& resources) {
  for (const BatchOffsets& at : product.batch) {
    product.a.data += at.a;
    product.b.data += at.b;
    product.c += at.c;
    if (product.epilogue.residual != nullptr) product.epilogue.residual += at.c;
  }
  const Workspace::Scope scope(resources.workspace);
  product.b = columns_of(routines, product, resources.workspace);
  const int64_t cost = product.depth() * ceil_div(product.n, 4);
  resources.pool.for_ranges(ceil_div(product.m, Dots::tile_rows), cost,
                            [&](int64_t begin, int64_t end) {
                              multiply_rows(routines, product, begin * Dots::tile_rows,
                                            std::min(end * Dots::tile_rows, product.m));
                            });
}

}  // namespace mi::kernels
