#include "reduction/fold.h"

#include <algorithm>
#include <cstring>

#include "elementwise/combine.h"
#include "mi/core/arithmetic.h"
#include "mi/kernels/strided_copy.h"

namespace mi {
namespace {

/// The most columns of one task. Their running results stay in the first-level cache.
constexpr int64_t max_width = 1024;
/// Rows of up to a quarter of this many elements are laid side by side to fill the vectors.
constexpr int64_t joined_width = 256;
/// A task folds about this many elements, or this many rows if that is more. Long axes so become
/// a tree, which threads can share and which keeps the rounding error of a sum small.
constexpr int64_t task_elements = 16384;
constexpr int64_t task_rows = 64;

/// Contiguous lines up to this long are not worth a call each, and are turned into columns.
constexpr int64_t short_line = 12;

/// Folds the middle axis of [outer, rows, columns].
class MiddleFold {
 public:
  MiddleFold(Call& call, const Combiner& combiner)
      : call_(call), combiner_(combiner), size_(size_of(combiner.dtype)) {}

  void run(const std::byte* x, const Shape& layout, std::byte* y) {
    const int64_t rows = layout[1];
    const int64_t columns = layout[2];
    if (columns == 1 && rows <= short_line && layout[0] > short_line) {
      return run(transposed(x, layout[0], rows), {1, rows, layout[0]}, y);
    }
    const int64_t width = std::min(columns, max_width);
    const int64_t height = std::min(rows, std::max(task_rows, task_elements / width));
    const int64_t bands = ceil_div(rows, height);
    const int64_t strips = ceil_div(columns, width);
    std::byte* partial =
        bands == 1 ? y : call_.scratch<std::byte>(layout[0] * bands * columns * size_).data();

    const auto run_tasks = [&](int64_t begin, int64_t end) {
      int64_t strip = begin % strips;
      int64_t band = begin / strips % bands;
      int64_t outer = begin / strips / bands;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t row = band * height;
        const int64_t column = strip * width;
        fold_block(x + ((outer * rows + row) * columns + column) * size_,
                   std::min(height, rows - row), columns, std::min(width, columns - column),
                   partial + ((outer * bands + band) * columns + column) * size_);
        if (++strip < strips) continue;
        strip = 0;
        if (++band < bands) continue;
        band = 0;
        ++outer;
      }
    };
    call_.pool().for_ranges(layout[0] * bands * strips, height * width, run_tasks);
    if (bands > 1) run(partial, {layout[0], bands, columns}, y);
  }

 private:
  const std::byte* transposed(const std::byte* x, int64_t rows, int64_t columns) const {
    std::byte* y = call_.scratch<std::byte>(rows * columns * size_).data();
    kernels::copy({{columns, rows}, size_, x, {1, columns}, y, {rows, 1}}, call_.kernels(),
                  call_.pool());
    return y;
  }

  void fold_rows(const std::byte* x, int64_t rows, int64_t stride, int64_t width,
                 std::byte* y) const {
    if (rows == 1) std::memcpy(y, x, width * size_);
    for (int64_t row = 1; row < rows; ++row) {
      combiner_.combine(row == 1 ? x : y, x + row * stride * size_, y, width);
    }
  }

  void fold_block(const std::byte* x, int64_t rows, int64_t stride, int64_t width,
                  std::byte* y) const {
    // In one order however many lines there are, so that a row's sum does not depend on its batch.
    if (rows <= short_line) return fold_rows(x, rows, stride, width, y);
    if (stride == 1) return combiner_.fold(x, rows, y);
    const int64_t group = joined_width / stride;
    if (group < 4 || rows < 2 * group) return fold_rows(x, rows, stride, width, y);

    alignas(buffer_alignment) std::byte joined[joined_width * sizeof(double)];
    const int64_t whole = rows / group * group;
    fold_rows(x, rows / group, group * width, group * width, joined);
    combiner_.combine(joined, x + whole * width * size_, joined, (rows - whole) * width);
    fold_rows(joined, group, width, width, y);
  }

  Call& call_;
  const Combiner& combiner_;
  int64_t size_;
};

}  // namespace

void fold_axes(Call& call, kernels::Binary function, const Tensor& x, AxisSet axes, Tensor& y) {
  if (x.size() == y.size()) {
    std::memmove(y.mutable_data(), x.data(), y.byte_size());
    return;
  }
  const Combiner combiner{call.kernels(), function, x.dtype()};
  const std::byte* source = x.data();
  int64_t remaining = x.size();
  int64_t columns = 1;
  // Each stretch of neighbouring folded axes takes one pass, from the innermost outwards.
  for (int axis = x.rank() - 1; remaining > y.size();) {
    for (; !axes[axis] || x.dim(axis) == 1; --axis) {
      columns *= x.dim(axis);
    }
    int64_t rows = 1;
    for (; axis >= 0 && (axes[axis] || x.dim(axis) == 1); --axis) {
      rows *= x.dim(axis);
    }
    remaining /= rows;
    std::byte* result = remaining == y.size()
                            ? y.mutable_data()
                            : call.scratch<std::byte>(remaining * size_of(x.dtype())).data();
    MiddleFold(call, combiner).run(source, {remaining / columns, rows, columns}, result);
    source = result;
  }
}

}  // namespace mi
