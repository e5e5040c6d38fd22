#include <algorithm>

#include "gemm/few_rows.h"
#include "gemm/packed_index.h"
#include "gemm/product.h"
#include "mi/core/arithmetic.h"
#include "mi/core/float_mode.h"
#include "vector_kernels.h"

namespace mi::kernels {
namespace {

/// Makes a plain copy of each transposed A, since the micro-kernel reads along rows.
void straighten_a(const Routines& routines, const Gemm& problem, const Resources& resources,
                  Product& product) {
  const int64_t products = std::max<int64_t>(std::ssize(problem.batch), 1);
  const int64_t size = problem.m * problem.k;
  float* const plain = resources.workspace.take<float>(products * size).data();
  const auto batch = resources.workspace.take<BatchOffsets>(products);
  for (int64_t i = 0; i < products; ++i) {
    batch[i] = problem.batch.empty() ? BatchOffsets() : problem.batch[i];
    const float* const a = problem.a.data + std::exchange(batch[i].a, i * size);
    const int64_t bands = ceil_div(problem.m, panel_width);
    resources.pool.for_ranges(bands, problem.k * panel_width, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin * panel_width; row < end * panel_width; row += panel_width) {
        routines.transpose(problem.k, std::min(panel_width, problem.m - row), a + row,
                           problem.a.stride, plain + i * size + row * problem.k, problem.k);
      }
    });
  }
  product.a = Rows::of_matrix(plain, problem.m, problem.k, problem.k);
  product.batch = batch;
}

/// The same product as C^T = B^T A^T.
Gemm mirrored(const Gemm& problem) {
  const auto flipped = [](const Matrix& matrix) {
    return Matrix{matrix.data, matrix.stride,
                  matrix.layout == Layout::plain ? Layout::transposed : Layout::plain};
  };
  return {problem.n, problem.m, problem.k,        flipped(problem.b), flipped(problem.a),
          problem.c, problem.m, problem.epilogue, problem.batch};
}

/// A B that is not in panels is added to C as few as four rows at a time. Past this depth, that
/// chain of additions could round by more than own_terms.h allows.
constexpr int64_t deepest_unpacked = 8192;
/// The same for a B in panels, which is added some hundreds of rows at a time.
constexpr int64_t deepest_packed = 1 << 18;

/// Sums each part of the depth by itself, and then adds it to C. A B in panels must have only one.
void multiply_in_parts(const VectorKernels& kernels, const Gemm& problem, BatchOffsets at,
                       const Resources& resources) {
  const Workspace::Scope scope(resources.workspace);
  float* const sums = resources.workspace.take<float>(problem.m * problem.n).data();
  float* const c = problem.c + at.c;
  const auto [bias, residual, activation] = problem.epilogue;
  const int64_t deepest = problem.b.layout == Layout::panels ? deepest_packed : deepest_unpacked;
  const int64_t depth = even_part(problem.k, deepest, panel_width);
  for (int64_t first = 0; first < problem.k; first += depth) {
    Gemm part{problem.m, problem.n, std::min(depth, problem.k - first), problem.a, problem.b,
              sums,      problem.n};
    part.a.data += at.a + element_index(problem.a, problem.m, 0, first);
    part.b.data += at.b + element_index(problem.b, problem.k, first, 0);
    if (first == 0) {
      part.c = c;
      part.c_stride = problem.c_stride;
      part.epilogue = {bias, residual != nullptr ? residual + at.c : nullptr};
    }
    kernels.gemm(part, resources);
    for (int64_t row = 0; first > 0 && row < problem.m; ++row) {
      float* const y = c + row * problem.c_stride;
      kernels.binary(Binary::add, {y}, {sums + row * problem.n}, y, problem.n);
    }
  }
  if (activation.kind != Unary::Kind::identity)
    kernels.routines().activate(activation, c, problem.m, problem.n, problem.c_stride);
}

/// A part of the depth is a matrix in panels only within one panel.
void multiply_panels_in_parts(const VectorKernels& kernels, const Gemm& problem, BatchOffsets at,
                              const Resources& resources) {
  for (int64_t column = 0; column < problem.n; column += panel_width) {
    Gemm panel = problem;
    panel.n = std::min(panel_width, problem.n - column);
    if (panel.epilogue.bias != nullptr) panel.epilogue.bias += column;
    const int64_t b = at.b + element_index(problem.b, problem.k, 0, column);
    multiply_in_parts(kernels, panel, {at.a, b, at.c + column}, resources);
  }
}

}  // namespace

void VectorKernels::gemm(const Gemm& problem, const Resources& resources) const {
  if (problem.m == 0 || problem.n == 0) return;
  if (problem.k == 0) return reference_kernels().gemm(problem, resources);
  const FloatModeScope mode = flush_subnormals();
  const bool is_packed = problem.b.layout == Layout::panels;
  if (problem.k > (is_packed ? deepest_packed : deepest_unpacked)) {
    const auto in_parts = is_packed ? multiply_panels_in_parts : multiply_in_parts;
    if (problem.batch.empty()) in_parts(*this, problem, {}, resources);
    for (const BatchOffsets& at : problem.batch) {
      in_parts(*this, problem, at, resources);
    }
    return;
  }
  if (has_few_rows(routines_, problem)) return multiply_few_rows(routines_, problem, resources);
  if (problem.n == 1 && problem.c_stride == 1 && problem.b.layout != Layout::panels &&
      problem.epilogue.bias == nullptr && has_few_rows(routines_, mirrored(problem))) {
    return multiply_few_rows(routines_, mirrored(problem), resources);
  }
  Product product{.m = problem.m,
                  .n = problem.n,
                  .a = Rows::of_matrix(problem.a.data, problem.m, problem.k, problem.a.stride),
                  .b = problem.b,
                  .c = problem.c,
                  .c_stride = problem.c_stride,
                  .epilogue = problem.epilogue,
                  .batch = problem.batch};
  const Workspace::Scope scope(resources.workspace);
  if (problem.a.layout == Layout::transposed) straighten_a(routines_, problem, resources, product);
  if (problem.b.has_halves()) return multiply_half_panels(routines_, product, resources);
  multiply(routines_, product, resources);
}

}  // namespace mi::kernels
