// A float32 product whose B is stored as float16 or bfloat16, which halves what it reads.
#include "gemm/packed_index.h"
#include "gemm/product.h"
#include "mi/kernels/sum_order.h"

namespace mi::kernels {

void multiply_half_panels(const Routines& routines, Product product, const Resources& resources) {
  const HalfPanelRoutines& halves =
      product.b.element == Element::float16 ? routines.float16_panels : routines.bfloat16_panels;
  // Few rows wait for memory, and have the time to widen B in their registers.
  if (product.m <= most_rows_summed_alike) {
    product.tiles = &halves.tiles;
    return multiply_ordinarily(routines, product, resources);
  }
  const int64_t k = product.depth();
  const auto widen = [&](const BlockOfB& block) {
    for (int64_t column = 0; column < block.columns; column += panel_width) {
      const int64_t at = element_index(product.b, k, block.first_row, block.first_column + column);
      halves.widen(product.b.data + at, block.rows, block.panels + column * block.rows);
    }
  };
  product.make_b = widen;
  multiply(routines, product, resources);
}

}  // namespace mi::kernels
