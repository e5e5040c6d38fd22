// Products that are in cache already, and so need no blocking.
#pragma once

#include "routines.h"

namespace mi::kernels {

inline constexpr int64_t whole_rows[] = {0};

/// Multiplies `rows` rows of `a` by one strip of B that is `vectors` whole vectors wide. `tile`
/// says where B, C, the addend and the prefetch are; the prefetch is moved on. A row has a run of
/// `tile.depth` at each of `run_offsets`.
void multiply_stack(const Routines& routines, const Tiles& tiles, StridedRows<const float> a,
                    int64_t rows, int64_t vectors, Tile& tile,
                    std::span<const int64_t> run_offsets = whole_rows);

/// The same for `count` products that lie `steps` apart. The addend is C, or null.
void multiply_stacks(const Routines& routines, const Tiles& tiles, StridedRows<const float> a,
                     int64_t rows, int64_t vectors, int64_t count, const Tile::Steps& steps,
                     Tile& tile);

}  // namespace mi::kernels
