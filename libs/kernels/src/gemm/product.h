#pragma once

#include <algorithm>
#include <optional>

#include "even_parts.h"
#include "mi/core/arithmetic.h"
#include "routines.h"

namespace mi::kernels {

/// The rows of a product's left side: those of a matrix, or the windows of an image.
struct Rows {
  struct Axis {
    int64_t count = 1;
    int64_t step = 0;
  };

  const float* data = nullptr;
  /// Rows are numbered through these, the first fastest: an image's width, height, depth and batch.
  std::array<Axis, 4> axes;
  /// A row is made of stretches of `depth` floats, at these offsets from its start.
  std::span<const int64_t> run_offsets;
  int64_t depth = 0;

  static Rows of_matrix(const float* data, int64_t rows, int64_t columns, int64_t stride);
};

/// Walks the rows in order, without dividing.
class RowCursor {
 public:
  RowCursor(const Rows& rows, int64_t offset, int64_t row) : rows_(rows), offset_(offset) {
    for (size_t axis = 0; row > 0; ++axis) {
      index_[axis] = row % rows.axes[axis].count;
      offset_ += index_[axis] * rows.axes[axis].step;
      row /= rows.axes[axis].count;
    }
  }

  const float* next() {
    const float* const row = rows_.data + offset_;
    for (size_t axis = 0; axis < index_.size(); ++axis) {
      offset_ += rows_.axes[axis].step;
      if (++index_[axis] < rows_.axes[axis].count) break;
      offset_ -= rows_.axes[axis].step * std::exchange(index_[axis], 0);
    }
    return row;
  }

  int64_t left_in_line() const { return rows_.axes[0].count - index_[0]; }

  /// At most `left_in_line()`.
  void skip(int64_t count) {
    if (count == 0) return;
    index_[0] += count - 1;
    offset_ += (count - 1) * rows_.axes[0].step;
    next();
  }

 private:
  const Rows& rows_;
  int64_t offset_;
  std::array<int64_t, 4> index_{};
};

/// A `Gemm` with any `Rows` for A, and not empty.
struct Product {
  int64_t m = 0;
  int64_t n = 0;
  Rows a;
  Matrix b;
  float* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue;
  std::span<const BatchOffsets> batch;
  /// Whether the batch lies side by side in C, as groups do, so that its offsets move the bias too.
  bool is_grouped = false;
  /// Whether tiles leave out the columns of A in which all their rows are zero. `multiply` decides.
  bool skips_zeros = false;
  /// If not zero, B is some rows of panels that have so many. Only for the ordinary method.
  int64_t panel_rows = 0;

  // For reduced precision. The functions are called from any thread.

  /// If not null, these take the place of the float32 tiles, and A and B hold their words.
  const Tiles* tiles = nullptr;
  /// Integer sums need either this, as in `Tile`, or `finish`.
  const Rescaling* rescaling = nullptr;
  /// If not null, `Tile::short_chain` for each row.
  const uint8_t* short_chains = nullptr;
  /// Takes the place of `b`, which may still say what to prefetch.
  std::optional<FunctionRef<void(const BlockOfB&)>> make_b;
  /// Takes the place of `c` and the epilogue, while the sums are in L1. B must not be plain.
  std::optional<FunctionRef<void(const Sums&)>> finish;

  int64_t depth() const { return std::ssize(a.run_offsets) * a.depth; }
  int64_t count() const { return std::max<int64_t>(std::ssize(batch), 1); }

  bool is_float32() const { return tiles == nullptr && !make_b && !finish; }
  bool is_one_float32_product() const { return is_float32() && count() == 1; }

  const Tiles& tiles_of(const Routines& routines) const {
    return tiles != nullptr ? *tiles : routines.tiles;
  }
};

/// Multiplies by the method that suits the product, on all threads.
void multiply(const Routines& routines, const Product& product, const Resources& resources);

/// The same for a B of halves.
void multiply_half_panels(const Routines& routines, Product product, const Resources& resources);

// The methods that `multiply` chooses between. Those that go past the FMA peak suit a product if
// the CPU has them, and the product is large enough to pay for staging.

void multiply_ordinarily(const Routines& routines, const Product& product,
                         const Resources& resources);

/// Whether `n` columns would leave half of a vector empty.
bool are_few_columns(const Routines& routines, int64_t n);
bool suits_dots(const Routines& routines, const Product& product);
void multiply_as_dots(const Routines& routines, Product product, const Resources& resources);

bool suits_shallow(const Routines& routines, const Product& product);
void multiply_shallow(const Routines& routines, const Product& product, const Resources& resources);

bool suits_splitting(const Product& product);
void multiply_split(const Routines& routines, const Product& product, const Resources& resources);

/// The share of its time that a product with B in panels would save by `skips_zeros`, going by a
/// sample of A.
float saving_by_skipping(const Tiles& tiles, const Rows& a, int64_t m, int64_t n);
/// Zero if B is not in panels.
float saving_by_skipping(const Routines& routines, const Product& product);
void multiply_skipping_zeros(const Routines& routines, Product product, const Resources& resources);

bool suits_pairing(const Routines& routines, const Product& product);
void multiply_paired(const Routines& routines, const Product& product, const Resources& resources);

bool suits_amx(const Product& product);
void multiply_on_amx(const Routines& routines, const Product& product, const Resources& resources);

bool suits_strassen(const Routines& routines, const Product& product);
void multiply_strassen(const Routines& routines, const Product& product,
                       const Resources& resources);

/// Starts to bring a block of a matrix into L2.
inline void prefetch_rows(const float* corner, int64_t rows, int64_t columns, int64_t stride) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; column += buffer_alignment / sizeof(float)) {
      __builtin_prefetch(corner + row * stride + column, 0, 2);
    }
  }
}

}  // namespace mi::kernels
