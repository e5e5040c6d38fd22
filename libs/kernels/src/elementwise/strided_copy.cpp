#include "mi/kernels/strided_copy.h"

#include <algorithm>
#include <cstring>

#include "elementwise/transposition.h"
#include "mi/kernels/strided_loop.h"

namespace mi::kernels {
namespace {

using Axis = StridedLoop::Axis;
using Block = StridedLoop::Block;

// The arrays of the loop.
constexpr int source = 0;
constexpr int destination = 1;

/// Rows shorter than this cost more to start than to copy.
constexpr int64_t short_row = 8;

/// The source and the destination of a tile fit in the second-level cache together.
constexpr int64_t tile_area = 64 * 512;
/// Its short side.
constexpr int64_t tile_side = 64;

/// Orders the axes as the destination has them, so that writes are sequential.
StridedLoop loop_of(const StridedCopy& problem) {
  Shape shape = problem.shape;
  std::array strides = {problem.source_strides, problem.destination_strides};
  for (int next = 1; next < shape.rank(); ++next) {
    for (int at = next; at > 0 && strides[destination][at - 1] < strides[destination][at]; --at) {
      std::swap(shape[at - 1], shape[at]);
      std::swap(strides[source][at - 1], strides[source][at]);
      std::swap(strides[destination][at - 1], strides[destination][at]);
    }
  }
  return {shape, strides};
}

template <class Element>
void copy_row(const Element* from, Element* to, Axis row) {
  const int64_t from_step = row.strides[source];
  const int64_t to_step = row.strides[destination];
  if (to_step == 1 && from_step == 1) {
    std::memcpy(to, from, row.size * sizeof(Element));
  } else if (to_step == 1 && from_step == 0) {
    std::fill_n(to, row.size, Element(*from));
  } else if (to_step == 1 && from_step == 2) {
    // The compiler makes shuffles of a step that it knows.
    for (int64_t i = 0; i < row.size; ++i) {
      to[i] = from[2 * i];
    }
  } else {
    for (int64_t i = 0; i < row.size; ++i) {
      to[i * to_step] = from[i * from_step];
    }
  }
}

void copy_block(const StridedCopy& problem, const Block& block) {
  const bool turn = block.columns.size < short_row && block.rows.size > block.columns.size;
  const Axis& outer = turn ? block.columns : block.rows;
  const Axis& inner = turn ? block.rows : block.columns;
  with_element_of_size(problem.element_size, [&]<class Element>(Element) {
    const auto* from = reinterpret_cast<const Element*>(problem.source) + block.start[source];
    auto* to = reinterpret_cast<Element*>(problem.destination) + block.start[destination];
    for (int64_t i = 0; i < outer.size; ++i) {
      copy_row(from + i * outer.strides[source], to + i * outer.strides[destination], inner);
    }
  });
}

/// If the source is contiguous along another axis than the destination, makes that one the rows.
bool arrange_as_transposition(StridedLoop& loop) {
  if (loop.columns().strides[destination] != 1 || loop.columns().strides[source] <= 1) return false;
  const std::span<Axis> outer = loop.axes().first(loop.axes().size() - 1);
  const auto contiguous =
      std::ranges::find_if(outer, [](const Axis& axis) { return axis.strides[source] == 1; });
  if (contiguous == outer.end()) return false;
  std::rotate(contiguous, contiguous + 1, outer.end());
  return true;
}

void transpose(const StridedCopy& problem, const StridedLoop& loop, const KernelSet& kernels,
               ThreadPool& pool) {
  // Where one side is short, the other grows to keep the tile's area. Otherwise the tile is long
  // where that makes few long streams of the array whose lines lie further apart.
  const bool has_far_source = loop.columns().strides[source] > loop.rows().strides[destination];
  const int64_t height =
      tile_area / std::min(loop.columns().size, has_far_source ? tile_side : tile_area / tile_side);
  const int64_t width = tile_area / std::min(loop.rows().size, height);
  loop.for_blocks(height, width, pool, [&](const Block& block) {
    const int64_t size = problem.element_size;
    const bool is_done =
        transpose_in_vectors({.rows = block.columns.size,
                              .columns = block.rows.size,
                              .element_size = size,
                              .x = problem.source + block.start[source] * size,
                              .x_stride = block.columns.strides[source],
                              .y = problem.destination + block.start[destination] * size,
                              .y_stride = block.rows.strides[destination]},
                             kernels);
    if (!is_done) copy_block(problem, block);
  });
}

}  // namespace

void copy(const StridedCopy& problem, const KernelSet& kernels, ThreadPool& pool) {
  if (problem.shape.element_count() == 0) return;
  StridedLoop loop = loop_of(problem);
  if (arrange_as_transposition(loop)) return transpose(problem, loop, kernels, pool);
  loop.for_blocks(pool, [&](const Block& block) { copy_block(problem, block); });
}

}  // namespace mi::kernels
