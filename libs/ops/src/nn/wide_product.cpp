// Matrix products of 64-bit elements. Each result adds its terms in order, so its bits do not
// depend on the threads, or on the other rows and columns.
#include <algorithm>
#include <cstring>

#include "mi/core/arithmetic.h"
#include "mi/core/vectorized.h"
#include "mi/ops/arithmetic.h"

namespace mi {
namespace {

using kernels::Layout;

/// A tile of C lives in registers. It is this high, and four vectors wide, or two with AVX2.
constexpr int tile_height = 6;
/// A task computes a block of C of this size.
constexpr int64_t block_height = 32 * int64_t{tile_height};
template <class T>
constexpr int block_width = 256 / sizeof(T);
/// It takes this many rows of B at a time, which stay in the first-level cache.
constexpr int64_t block_depth = 128;

/// Up to this many rows of A, copying B costs more than it gains.
constexpr int64_t most_rows_in_place = 32;

template <class T>
struct Strided {
  Strided(const MatrixOf<T>& matrix, int64_t offset)
      : data(matrix.data + offset),
        row_step(matrix.layout == Layout::plain ? matrix.stride : 1),
        column_step(matrix.layout == Layout::plain ? 1 : matrix.stride) {}

  const T& at(int64_t row, int64_t column) const {
    return data[row * row_step + column * column_step];
  }

  Strided from(int64_t row, int64_t column) const {
    Strided part = *this;
    part.data = &at(row, column);
    return part;
  }

  const T* data;
  int64_t row_step;
  int64_t column_step;
};

/// C += A B, for at most `block_width` columns and `block_depth` terms.
template <class T>
struct Block {
  int64_t rows, columns, depth;
  Strided<T> a, b;
  T* c;
  int64_t c_stride;
  /// If not, C starts from zero.
  bool adds;
};

template <class T>
[[gnu::noinline]] void store_first(const void* vector, T* c, int64_t count, bool adds) {
  for (int64_t i = 0; i < count; ++i) {
    c[i] = (adds ? c[i] : 0) + static_cast<const T*>(vector)[i];
  }
}

/// Stores as many of the sums as there is room for, or adds them.
template <class Vector, class T>
void store(const Vector& sums, T* c, int64_t room, bool adds) {
  if (room * sizeof(T) < sizeof(Vector)) {
    const Vector copy = sums;  // Only this one has to leave its register.
    return store_first(&copy, c, room, adds);
  }
  Vector total = {};
  if (adds) std::memcpy(&total, c, sizeof total);
  total += sums;
  std::memcpy(c, &total, sizeof total);
}

/// B must be readable to the tile's full width. Rows past the block's last repeat that one.
template <int height, int vectors, int vector_size, class T>
void multiply_tile(const Block<T>& block, int64_t row, int64_t column) {
  using Vector [[gnu::vector_size(vector_size)]] = T;
  constexpr int64_t lanes = vector_size / sizeof(T);
  const int64_t rows = std::min<int64_t>(height, block.rows - row);
  const T* a[height];
  for (int i = 0; i < height; ++i) {
    a[i] = &block.a.at(row + std::min<int64_t>(i, rows - 1), 0);
  }
  Vector sums[height][vectors] = {};
  for (int64_t k = 0; k < block.depth; ++k) {
#pragma GCC unroll 4
    for (int j = 0; j < vectors; ++j) {
      Vector b;
      std::memcpy(&b, &block.b.at(k, 0) + column + j * lanes, sizeof b);
#pragma GCC unroll 8
      for (int i = 0; i < height; ++i) {
        sums[i][j] += a[i][k * block.a.column_step] * b;
      }
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < height; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < vectors; ++j) {
      const int64_t first = column + j * lanes;
      if (i >= rows || first >= block.columns) continue;
      store(sums[i][j], block.c + (row + i) * block.c_stride + first, block.columns - first,
            block.adds);
    }
  }
}

template <int height, int vectors, int vector_size, class T>
void multiply_tiles(const Block<T>& block) {
  for (int64_t column = 0; column < block.columns; column += vectors * vector_size / sizeof(T)) {
    for (int64_t row = 0; row < block.rows; row += height) {
      multiply_tile<height, vectors, vector_size>(block, row, column);
    }
  }
}

/// Copies the block's part of B into rows of `block_width`, with zeros after its last column.
template <class T>
void pack(const Block<T>& block, T* packed) {
  const Strided<T> b = block.b;
  const int64_t columns = block.columns;
  if (columns < block_width<T>) std::fill_n(packed, block.depth * block_width<T>, 0);
  for (int64_t k = 0; k < block.depth; ++k, packed += block_width<T>) {
    if (b.column_step == 1 && columns == block_width<T>) {
      std::memcpy(packed, &b.at(k, 0), block_width<T> * sizeof(T));
      continue;
    }
    for (int64_t column = 0; column < columns; ++column) {
      packed[column] = b.at(k, column);
    }
  }
}

template <class T>
void multiply_block(Block<T> block) {
  alignas(buffer_alignment) T packed[block_depth * block_width<T>];
  if (block.rows > most_rows_in_place || block.columns < block_width<T> ||
      block.b.column_step != 1) {
    pack(block, packed);
    block.b = {{packed, block_width<T>}, 0};
  }
  with_vector_size([block]<int size>(VectorSize<size>) {
    if (block.columns * sizeof(T) <= size) return multiply_tiles<tile_height, 1, size>(block);
    if (block.rows <= 2) return multiply_tiles<1, 4, size>(block);
    multiply_tiles<tile_height, size == 32 ? 2 : 4, size>(block);
  });
}

/// The block of C that starts at `row` and `column`.
template <class T>
void compute_block(const GemmOf<T>& product, const kernels::BatchOffsets& offsets, int64_t row,
                   int64_t column) {
  const int64_t rows = std::min(block_height, product.m - row);
  const int64_t columns = std::min<int64_t>(block_width<T>, product.n - column);
  const int64_t corner = offsets.c + row * product.c_stride + column;
  const bool has_start = product.bias || product.residual || product.k == 0;
  for (int64_t i = 0, at = corner; has_start && i < rows; ++i, at += product.c_stride) {
    for (int64_t j = 0; j < columns; ++j) {
      product.c[at + j] = (product.bias ? product.bias[column + j] : 0) +
                          (product.residual ? product.residual[at + j] : 0);
    }
  }
  for (int64_t k = 0; k < product.k; k += block_depth) {
    multiply_block<T>({rows, columns, std::min(block_depth, product.k - k),
                       Strided(product.a, offsets.a).from(row, k),
                       Strided(product.b, offsets.b).from(k, column), product.c + corner,
                       product.c_stride, has_start || k > 0});
  }
}

template <class T>
void multiply_in_blocks(const GemmOf<T>& product, ThreadPool& pool) {
  const int64_t across = ceil_div(product.n, block_width<T>);
  const int64_t blocks = ceil_div(product.m, block_height) * across;
  const int64_t cost = std::min(product.m, block_height) * product.k * 4;
  const auto compute = [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      compute_block(product,
                    product.batch.empty() ? kernels::BatchOffsets() : product.batch[task / blocks],
                    task % blocks / across * block_height, task % across * block_width<T>);
    }
  };
  pool.for_ranges(std::max<int64_t>(std::ssize(product.batch), 1) * blocks, cost, compute);
}

}  // namespace

void Arithmetic::multiply(const GemmOf<double>& product) const {
  multiply_in_blocks(product, resources_.pool);
}

void Arithmetic::multiply(const GemmOf<uint64_t>& product) const {
  multiply_in_blocks(product, resources_.pool);
}

}  // namespace mi
