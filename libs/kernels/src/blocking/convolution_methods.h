#pragma once

#include "blocking/product.h"

namespace mi::kernels {

// The ways to convolve. None is given an empty problem.

/// The direct way, as a product that lasts as long as what it takes from the workspace. `padding`
/// has the value around each image, or around all of them, or is empty for zero.
Product direct_product(const Convolution& problem, const Resources& resources,
                       const Tiles* tiles = nullptr, std::span<const float> padding = {});

/// As for a product, of the direct way.
float saving_by_skipping(const Tiles& tiles, const Convolution& problem);

void convolve_depthwise(const Routines& routines, const Convolution& problem,
                        const Resources& resources);

/// The fastest one. Null unless the problem is a 3x3 convolution of stride 1 for which one pays.
const WinogradMethod* best_winograd_method(const Routines& routines, const Tiles& tiles,
                                           const Convolution& problem);
/// The weights are in the form that `tiles` read, and the input is floats.
void convolve_winograd(const Routines& routines, const Tiles& tiles, const Convolution& problem,
                       const WinogradMethod& method, const Resources& resources);

}  // namespace mi::kernels
