#include "mi/kernels/strided_loop.h"

#include <algorithm>

#include "mi/core/arithmetic.h"

namespace mi::kernels {
namespace {

using Axis = StridedLoop::Axis;
using Offsets = StridedLoop::Offsets;

/// Enough elements to hide the cost of a block, and few enough to share evenly between threads.
constexpr int64_t block_elements = 8192;

void move_by(Offsets& offsets, const Axis& axis, int64_t steps) {
  for (size_t array = 0; array < offsets.size(); ++array) {
    offsets[array] += steps * axis.strides[array];
  }
}

/// The distance covered by `steps` steps along `axis`.
Offsets extent(const Axis& axis, int64_t steps) {
  Offsets offsets{};
  move_by(offsets, axis, steps);
  return offsets;
}

/// A position among some axes, and where it lies in each array.
struct Cursor {
  Cursor(std::span<const Axis> all, int64_t position) : axes(all) {
    for (size_t axis = axes.size(); position > 0 && axis-- > 0;) {
      index[axis] = position % axes[axis].size;
      position /= axes[axis].size;
      move_by(offsets, axes[axis], index[axis]);
    }
  }

  void advance() {
    for (size_t axis = axes.size(); axis-- > 0;) {
      if (++index[axis] < axes[axis].size) return move_by(offsets, axes[axis], 1);
      move_by(offsets, axes[axis], 1 - axes[axis].size);
      index[axis] = 0;
    }
  }

  std::span<const Axis> axes;
  std::array<int64_t, max_rank> index{};
  Offsets offsets{};
};

}  // namespace

StridedLoop::StridedLoop(const Shape& shape, std::span<const Shape> strides) {
  for (int position = 0; position < shape.rank(); ++position) {
    if (shape[position] == 1) continue;
    Axis axis{shape[position], {}};
    for (size_t array = 0; array < strides.size(); ++array) {
      axis.strides[array] = strides[array][position];
    }
    if (rank_ > 0 && axes_[rank_ - 1].strides == extent(axis, axis.size)) {
      axis.size *= axes_[--rank_].size;
    }
    axes_[rank_++] = axis;
  }
  if (rank_ == 0) axes_[rank_++] = {1, {1, 1, 1, 1}};
  if (rank_ == 1) {
    axes_[rank_++] = axes_[0];
    axes_[0] = {1, {}};
  }
}

void StridedLoop::for_blocks(int64_t max_rows, int64_t max_columns, ThreadPool& pool,
                             FunctionRef<void(const Block&)> body) const {
  const int64_t height = std::min(max_rows, rows().size);
  const int64_t width = std::min(max_columns, columns().size);
  if (height == 0 || width == 0) return;
  if (rank_ == 2 && height == rows().size && width == columns().size) {
    return body({{}, rows(), columns()});
  }

  std::array<Axis, max_rank> grid;
  std::copy_n(axes_.begin(), rank_, grid.begin());
  grid[rank_ - 2] = {ceil_div(rows().size, height), extent(rows(), height)};
  grid[rank_ - 1] = {ceil_div(columns().size, width), extent(columns(), width)};
  int64_t count = 1;
  for (size_t axis = 0; axis < rank_; ++axis) {
    count *= grid[axis].size;
  }

  pool.for_ranges(count, height * width, [&](int64_t begin, int64_t end) {
    Cursor cursor({grid.data(), rank_}, begin);
    Block block{{}, rows(), columns()};
    for (int64_t i = begin; i < end; ++i, cursor.advance()) {
      block.start = cursor.offsets;
      block.rows.size = std::min(height, rows().size - cursor.index[rank_ - 2] * height);
      block.columns.size = std::min(width, columns().size - cursor.index[rank_ - 1] * width);
      body(block);
    }
  });
}

void StridedLoop::for_blocks(ThreadPool& pool, FunctionRef<void(const Block&)> body) const {
  const int64_t width = std::clamp<int64_t>(columns().size, 1, block_elements);
  for_blocks(block_elements / width, width, pool, body);
}

}  // namespace mi::kernels
