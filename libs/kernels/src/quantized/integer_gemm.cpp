#include "mi/kernels/integer_gemm.h"

#include <algorithm>

namespace mi::kernels {
namespace {

constexpr int64_t tile_size = 4;

/// The columns of a task stay in the first-level cache while its rows pass them.
constexpr int64_t task_rows = 64;
constexpr int64_t task_columns = 16;

/// Fewer multiplications than this are not worth waking a thread for.
constexpr int64_t least_shared_work = 1 << 19;

/// `Rows` by `tile_size` dot products at once, in a loop that compilers turn into multiply-adds of
/// pairs. Columns past the last repeat it, and are not stored.
template <int Rows>
[[gnu::always_inline]] inline void multiply_tile(const IntegerGemm& problem, int64_t row,
                                                 int64_t column) {
  // No product exceeds 255 * 255, so this many cannot overflow a sum.
  constexpr int64_t safe_depth = 1 << 15;
  const int64_t depth = problem.depth;
  const int16_t* a = problem.a + row * depth;
  const int16_t* b[tile_size];
  for (int64_t j = 0; j < tile_size; ++j) {
    b[j] = problem.b + std::min(column + j, problem.n - 1) * depth;
  }
  uint32_t totals[Rows][tile_size] = {};
  for (int64_t begin = 0; begin < depth; begin += safe_depth) {
    int32_t sums[Rows][tile_size] = {};
    const int64_t count = std::min(safe_depth, depth - begin) / 32 * 32;
    for (int64_t k = begin; k < begin + count; ++k) {
#pragma GCC unroll 16
      for (int cell = 0; cell < Rows * tile_size; ++cell) {
        sums[cell / tile_size][cell % tile_size] +=
            a[cell / tile_size * depth + k] * b[cell % tile_size][k];
      }
    }
#pragma GCC unroll 16
    for (int cell = 0; cell < Rows * tile_size; ++cell) {
      totals[cell / tile_size][cell % tile_size] += sums[cell / tile_size][cell % tile_size];
    }
  }
  for (int i = 0; i < Rows; ++i) {
    int32_t* c = problem.c + (row + i) * problem.c_stride + column;
    for (int64_t j = 0; j < tile_size && column + j < problem.n; ++j) {
      c[j] = static_cast<int32_t>(totals[i][j]);
    }
  }
}

[[gnu::always_inline]] inline void multiply_block(const IntegerGemm& block) {
  for (int64_t row = 0; row < block.m;) {
    const bool full = row + tile_size <= block.m;
    for (int64_t column = 0; column < block.n; column += tile_size) {
      if (full) {
        multiply_tile<tile_size>(block, row, column);
      } else {
        multiply_tile<1>(block, row, column);
      }
    }
    row += full ? tile_size : 1;
  }
}

using BlockFunction = void (*)(const IntegerGemm&);

void multiply_baseline(const IntegerGemm& block) { multiply_block(block); }

#ifdef __x86_64__
[[gnu::target("avx2")]] void multiply_avx2(const IntegerGemm& block) { multiply_block(block); }

[[gnu::target("avx512f,avx512bw,avx512vl")]] void multiply_avx512(const IntegerGemm& block) {
  multiply_block(block);
}
#endif

BlockFunction block_function([[maybe_unused]] std::string_view instruction_set) {
#ifdef __x86_64__
  if (instruction_set == "avx512") return multiply_avx512;
  if (instruction_set == "avx2") return multiply_avx2;
#endif
  return multiply_baseline;
}

}  // namespace

void multiply(const IntegerGemm& problem, const KernelSet& kernels, ThreadPool& pool) {
  const BlockFunction function = block_function(kernels.name());
  if (problem.m * problem.n < least_shared_work / std::max<int64_t>(problem.depth, 1)) {
    return function(problem);
  }
  const int64_t column_blocks = ceil_div(problem.n, task_columns);
  pool.for_each(ceil_div(problem.m, task_rows) * column_blocks, [&](int64_t task, int) {
    const int64_t row = task / column_blocks * task_rows;
    const int64_t column = task % column_blocks * task_columns;
    function({std::min(task_rows, problem.m - row), std::min(task_columns, problem.n - column),
              problem.depth, problem.a + row * problem.depth, problem.b + column * problem.depth,
              problem.c + row * problem.c_stride + column, problem.c_stride});
  });
}

}  // namespace mi::kernels
