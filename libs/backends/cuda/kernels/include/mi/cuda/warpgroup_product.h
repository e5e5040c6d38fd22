// The products of float32 and bfloat16 on Hopper's warpgroup instructions.
#pragma once

#include <vector>

#include "mi/cuda/product.h"

namespace mi::cuda::warpgroups {

/// Whether this build has the kernel for GPUs of that `device::Properties::architecture`.
bool run_on(int architecture);

// A product needs all three. The first is also about its window and its epilogue.

bool can_write_c(const Product& product);
bool can_read_a(const Product& product);
bool can_read_b(const Product& product);

struct Plan {
  /// An entry of the format's table of tiles.
  int tile = 0;
  /// How many blocks share the sums of one tile.
  int splits = 1;
};

std::vector<Plan> possible_plans(const Product& product, int multiprocessors);
/// By a rule on shapes.
Plan choose_plan(const Product& product, int multiprocessors);

/// One launch. Equal operands and plans give equal bits.
void launch_product(const Product& product, Plan plan, int multiprocessors,
                    const Launcher& launcher);

// For operands that the kernel cannot read. Both need a product with no batch, and write the A or B
// of `padded`: the same product in float32 or bfloat16, with more channels, which are zeros.
// It may also have only one tap along the width, whose channels are those of all the others.

/// Channels-last, and narrow for a bfloat16 product.
void launch_padding_of_a(const Product& product, const Product& padded, const Launcher& launcher);
/// As panels. Integer weights are multiplied by their scales.
void launch_packing_of_b(const Product& product, const Product& padded, const Launcher& launcher);

}  // namespace mi::cuda::warpgroups
