#include "indexing/positions.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "mi/core/vectorized.h"
#include "mi/kernels/strided_loop.h"

namespace mi {
namespace {

bool is_inside(int64_t index, int64_t size) { return index >= -size && index < size; }

Status out_of_range(int64_t index, int64_t size) {
  return invalid("index {} is out of range for an axis of size {}", index, size);
}

/// Calls `body(copy)`, where `copy(to, from)` moves `bytes` bytes, without a call if they are few.
template <class Body>
void with_copier(int64_t bytes, const Body& body) {
  const auto of_fixed_size = [&]<class Element>(Element) {
    body([](std::byte* to, const std::byte* from) { std::memcpy(to, from, sizeof(Element)); });
  };
  if (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8 || bytes == 16) {
    return kernels::with_element_of_size(bytes, of_fixed_size);
  }
  body([bytes](std::byte* to, const std::byte* from) { std::memcpy(to, from, bytes); });
}

/// The indices of GatherElements or ScatterElements that are in one row of a block.
struct IndexRow {
  /// Where the row starts among the indices.
  int64_t first;
  int64_t count;
  const int64_t* indices;
  int64_t start, column_stride, axis_stride, axis_size;
  bool may_count_from_end;

  int64_t position(int64_t column) const {
    return start + column * column_stride + positive_axis(indices[column], axis_size) * axis_stride;
  }
};

bool are_within(Positions indices, int64_t lowest, int64_t size) {
  return vectorized_all(std::ssize(indices), [=, x = indices.data()](int64_t i) {
    return (x[i] >= lowest) & (x[i] < size);
  });
}

Status check_indices(Positions indices, int64_t size) {
  if (are_within(indices, -size, size)) return {};
  return out_of_range(
      *std::ranges::find_if_not(indices, [=](int64_t i) { return is_inside(i, size); }), size);
}

/// Calls `body`, on the pool, with rows whose indices have been checked.
Status for_each_index_row(Call& call, const Shape& data, const Tensor& indices, int64_t axis,
                          FunctionRef<void(IndexRow)> body) {
  const Positions all = indices.values<int64_t>();
  std::array strides = {data.strides(), indices.shape().strides()};
  const int64_t axis_stride = std::exchange(strides[0][axis], 0);
  std::atomic<bool> is_valid = true;
  const kernels::StridedLoop loop(indices.shape(), strides);
  loop.for_blocks(call.pool(), [&](const kernels::StridedLoop::Block& block) {
    const int64_t count = block.columns.size;
    const Positions own = all.subspan(block.start[1], block.rows.size * count);
    const bool may_count_from_end = !are_within(own, 0, data[axis]);
    if (may_count_from_end && !are_within(own, -data[axis], data[axis])) {
      is_valid = false;
      return;
    }
    for (int64_t row = 0, first = block.start[1]; row < block.rows.size; ++row, first += count) {
      body({first, count, all.data() + first, block.start[0] + row * block.rows.strides[0],
            block.columns.strides[0], axis_stride, data[axis], may_count_from_end});
    }
  });
  return is_valid ? Status() : check_indices(all, data[axis]);
}

}  // namespace

Result<Positions> axis_positions(Call& call, const Tensor& indices, int64_t size) {
  const Positions given = indices.values<int64_t>();
  if (are_within(given, 0, size)) return given;
  MI_TRY(check_indices(given, size));
  const std::span<int64_t> positions = call.scratch<int64_t>(indices.size());
  std::ranges::transform(given, positions.begin(),
                         [=](int64_t i) { return positive_axis(i, size); });
  return Positions(positions);
}

Result<Positions> element_positions(Call& call, const Shape& data, const Tensor& indices,
                                    int64_t axis) {
  const std::span<int64_t> positions = call.scratch<int64_t>(indices.size());
  MI_TRY(for_each_index_row(call, data, indices, axis, [&](IndexRow row) {
    int64_t* const y = positions.data() + row.first;
    vectorized_for(row.count, [=](int64_t i) { y[i] = row.position(i); });
  }));
  return Positions(positions);
}

Status take_elements(Call& call, const Tensor& x, const Tensor& indices, int64_t axis, Tensor& y) {
  return for_each_index_row(call, x.shape(), indices, axis, [&](IndexRow row) {
    kernels::with_element_of_size(size_of(x.dtype()), [&, row]<class Element>(Element) {
      const auto* from = reinterpret_cast<const Element*>(x.data());
      Element* to = reinterpret_cast<Element*>(y.mutable_data()) + row.first;
      const auto take_all = [=](const auto& position) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < row.count; ++i) {
          to[i] = from[position(i)];
        }
      };
      // Along the last axis an index is mostly a position already.
      if (row.column_stride == 0 && row.axis_stride == 1 && !row.may_count_from_end)
        return take_all([=](int64_t i) { return row.start + row.indices[i]; });
      take_all([=](int64_t i) { return row.position(i); });
    });
  });
}

Result<Positions> tuple_positions(Call& call, const Shape& data, const Tensor& indices,
                                  int64_t batch_axes) {
  const Shape addressed = data.slice(batch_axes, batch_axes + indices.dim(-1));
  const int64_t batches = data.product(0, batch_axes);
  const int64_t tuples = indices.shape().product(batch_axes, indices.rank() - 1);
  const std::span<int64_t> positions = call.scratch<int64_t>(batches * tuples);
  const auto* index = indices.data<int64_t>();
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t& position : positions.subspan(batch * tuples, tuples)) {
      position = batch;
      for (const int64_t size : addressed) {
        if (!is_inside(*index, size)) return out_of_range(*index, size);
        position = position * size + positive_axis(*index++, size);
      }
    }
  }
  return Positions(positions);
}

Status check_element_indices(const Inference& node) {
  MI_ASSIGN(const int64_t axis, checked_axis(node.attributes().integer("axis"), node.rank(0)));
  bool fits = node.rank(1) == node.rank(0);
  for (int64_t other = 0; fits && other < node.rank(0); ++other) {
    const Dim room = node.dim(0, other) - node.dim(1, other);
    fits = other == axis || !room.is_number() || room.number() >= 0;
  }
  if (fits) return {};
  return invalid("indices of shape {} do not fit in data of shape {}", node.shape(1),
                 node.shape(0));
}

Result<std::optional<Dims>> addressed_shape(const Inference& node, int64_t batch_axes) {
  const Dims& data = node.shape(0);
  const Dims& indices = node.shape(1);
  if (batch_axes < 0 || batch_axes >= std::min(node.rank(0), node.rank(1)) ||
      !may_equal(Dims(data.begin(), data.begin() + batch_axes),
                 Dims(indices.begin(), indices.begin() + batch_axes))) {
    return invalid("data {} and indices {} do not have {} batch axes and then another", data,
                   indices, batch_axes);
  }
  if (!indices.back().is_number()) return std::optional<Dims>();
  const int64_t length = indices.back().number();
  if (length > node.rank(0) - batch_axes) {
    return invalid("tuples of {} indices are too long for data of shape {}", length, data);
  }
  Dims shape(indices.begin(), indices.end() - 1);
  shape.insert(shape.end(), data.begin() + batch_axes + length, data.end());
  return std::optional(std::move(shape));
}

void take(Call& call, const Tensor& x, const Shape& layout, Positions positions, Tensor& y) {
  if (y.size() == 0) return;
  const int64_t bytes = layout[2] * size_of(x.dtype());
  const int64_t count = std::ssize(positions);
  with_copier(bytes, [&](auto copy) {
    call.pool().for_ranges(layout[0] * count, layout[2], [&](int64_t begin, int64_t end) {
      std::byte* to = y.mutable_data() + begin * bytes;
      for (int64_t outer = begin / count; outer * count < end; ++outer) {
        const std::byte* slices = x.data() + outer * layout[1] * bytes;
        const int64_t first = std::max<int64_t>(begin - outer * count, 0);
        const int64_t last = std::min(end - outer * count, count);
        const int64_t step = bytes;  // A local cannot be changed by the bytes that are written.
        for (const int64_t position : positions.subspan(first, last - first)) {
          copy(to, slices + position * step);
          to += step;
        }
      }
    });
  });
}

void put(const Tensor& x, Positions positions, Tensor& y) {
  if (x.size() == 0) return;
  const int64_t bytes = x.byte_size() / std::ssize(positions);
  with_copier(bytes, [&](auto copy) {
    const std::byte* from = x.data();
    for (const int64_t position : positions) {
      copy(y.mutable_data() + position * bytes, from);
      from += bytes;
    }
  });
}

}  // namespace mi
