#include "mi/kernels/integer_gemm.h"

#include <algorithm>
#include <cstring>

#include "gemm/packed_index.h"
#include "gemm/product.h"
#include "quantized/reduced_kernels.h"

namespace mi::kernels {

void pack_lines(const int16_t* lines, int64_t count, int64_t depth, int16_t* panels) {
  std::fill_n(panels, packed_lines_size(count, depth), 0);
  for (int64_t line = 0; line < count; ++line) {
    for (int64_t pair = 0; pair < depth / 2; ++pair) {
      std::copy_n(lines + line * depth + 2 * pair, 2,
                  panels + 2 * panel_index(depth / 2, pair, line));
    }
  }
}

void ReducedVectorKernels::run(const IntegerGemm& problem, const Resources& resources) const {
  if (problem.m == 0 || problem.n == 0) return;
  if (problem.depth == 0) return reduced_kernels(reference_kernels()).run(problem, resources);
  const auto store = [&](const Sums& sums) {
    for (int64_t row = 0; row < sums.rows; ++row) {
      std::memcpy(problem.c + (sums.first_row + row) * problem.c_stride + sums.first_column,
                  sums.data + row * sums.stride, sums.columns * sizeof(int32_t));
    }
  };
  const int64_t pairs = problem.depth / 2;
  multiply(
      routines_,
      {.m = problem.m,
       .n = problem.n,
       .a = Rows::of_matrix(reinterpret_cast<const float*>(problem.a), problem.m, pairs, pairs),
       .b = {reinterpret_cast<const float*>(problem.b), pairs,
             problem.b_is_packed ? Layout::panels : Layout::transposed},
       .tiles = &reduced_.int16,
       .finish = store},
      resources);
}

}  // namespace mi::kernels
