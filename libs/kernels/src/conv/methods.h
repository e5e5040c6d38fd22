#pragma once

#include "gemm/product.h"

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

/// For a depthwise one.
bool suits_flat_lines(const Routines& routines, const Convolution& problem);
void convolve_flat_lines(const Routines& routines, const Convolution& problem,
                         const Resources& resources);

/// Groups of 4 or 8 channels would leave a product's vectors half empty or its runs short, so they
/// go the way of depthwise layers.
bool has_narrow_groups(const Routines& routines, const Convolution& problem);
void convolve_narrow_groups(const Routines& routines, Convolution problem,
                            const Resources& resources);

bool suits_tap_by_tap(const Convolution& problem);
void convolve_tap_by_tap(const Routines& routines, const Convolution& problem,
                         const Resources& resources);

/// What Winograd's method multiplies.
struct WinogradOperands {
  /// These multiply the image's elements, which are floats or pairs of 16-bit integers.
  const Tiles& tiles;
  std::span<const WinogradMethod> methods;
  /// Null, unless the weights are words that each stand for two such elements.
  WidenPanel widen = nullptr;
  /// As for `direct_product`.
  std::span<const float> padding;
  /// For integers, as in `Product`.
  std::optional<FunctionRef<void(const Sums&)>> finish;
};

/// The fastest one. Null unless the problem is a 3x3 convolution of stride 1 for which one beats
/// the direct way. That takes `direct_cost()` of the time that the operands' tiles would.
const WinogradMethod* best_winograd_method(const Routines& routines,
                                           const WinogradOperands& operands,
                                           const Convolution& problem,
                                           FunctionRef<float()> direct_cost);
void convolve_winograd(const Routines& routines, const WinogradOperands& operands,
                       const Convolution& problem, const WinogradMethod& method,
                       const Resources& resources);

/// Whether the window extends along one axis only, as over a signal, and F(4, 4) is faster there.
bool suits_line_winograd(const Routines& routines, const Convolution& problem,
                         FunctionRef<float()> direct_cost);
void convolve_line_winograd(const Routines& routines, const Convolution& problem,
                            const Resources& resources);

}  // namespace mi::kernels
