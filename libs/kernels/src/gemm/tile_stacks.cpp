#include "gemm/tile_stacks.h"

#include "even_parts.h"

namespace mi::kernels {
namespace {

void take_runs(const Routines& routines, std::span<const int64_t> run_offsets, Tile& tile) {
  tile.run_offsets = run_offsets.data();
  tile.runs = std::ssize(run_offsets);
  tile.last_lanes = routines.tuning.lanes;
}

void find_rows(StridedRows<const float> a, int64_t first, int64_t count, Tile& tile) {
  for (int64_t i = 0; i < count; ++i) {
    tile.a[i] = a.row(first + i);
  }
}

}  // namespace

void multiply_stack(const Routines& routines, const Tiles& tiles, StridedRows<const float> a,
                    int64_t rows, int64_t vectors, Tile& tile,
                    std::span<const int64_t> run_offsets) {
  const EvenParts heights(rows, routines.tuning.tile_rows[vectors - 1]);
  take_runs(routines, run_offsets, tile);
  for (int64_t number = 0; number < heights.count(); number += tile.repeats) {
    const int64_t height = heights.size(number);
    find_rows(a, heights.first(number), height, tile);
    tile.repeats = heights.same_size_from(number);
    tile.steps = {.a = height * a.stride,
                  .c = height * tile.c_stride,
                  .prefetch = tile.prefetch_step * tile.depth * tile.runs};
    tiles.kernels[vectors - 1][height - 1](tile);
    tile.c += tile.repeats * tile.steps.c;
    if (tile.addend != nullptr) tile.addend += tile.repeats * tile.steps.c;
    tile.prefetch += tile.repeats * tile.steps.prefetch;
  }
}

void multiply_stacks(const Routines& routines, const Tiles& tiles, StridedRows<const float> a,
                     int64_t rows, int64_t vectors, int64_t count, const Tile::Steps& steps,
                     Tile& tile) {
  const EvenParts heights(rows, routines.tuning.tile_rows[vectors - 1]);
  const auto place = [&tile, b = tile.b, c = tile.c](int64_t b_offset, int64_t c_offset) {
    tile.b = b + b_offset;
    tile.c = c + c_offset;
    if (tile.addend != nullptr) tile.addend = tile.c;
  };
  // A call of the micro-kernel goes down a stack or through the products, whichever is longer.
  if (heights.count() > count) {
    for (int64_t i = 0; i < count; ++i) {
      place(i * steps.b, i * steps.c);
      multiply_stack(routines, tiles, {a.data + i * steps.a, a.stride}, rows, vectors, tile);
    }
    return;
  }
  take_runs(routines, whole_rows, tile);
  tile.repeats = count;
  tile.steps = steps;
  tile.steps.prefetch = tile.prefetch_step * tile.depth;
  for (int64_t number = 0; number < heights.count(); ++number) {
    find_rows(a, heights.first(number), heights.size(number), tile);
    place(0, heights.first(number) * tile.c_stride);
    tiles.kernels[vectors - 1][heights.size(number) - 1](tile);
    tile.prefetch += count * tile.steps.prefetch;
  }
}

}  // namespace mi::kernels
