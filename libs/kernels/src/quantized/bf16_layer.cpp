#include "conv/methods.h"
#include "mi/core/float_mode.h"
#include "quantized/reduced_kernels.h"
#include "quantized/word_image.h"

namespace mi::kernels {
namespace {

/// Whether to widen each weight once rather than in every tile: for many rows, or because only the
/// tiles of float32 skip zeros. That costs some rows' time, while the floats stay in L3.
bool pays_to_widen(const Routines& routines, const Convolution& problem) {
  constexpr int64_t many_rows = 512;
  constexpr float cost_in_rows = 14;
  constexpr int64_t floats_in_l3 = 1 << 22;
  const int64_t rows = problem.batch * problem.window.output_pixels();
  return rows >= many_rows ||
         (packed_size(problem.filter) <= floats_in_l3 &&
          saving_by_skipping(routines.tiles, problem) * static_cast<float>(rows) > cost_in_rows);
}

/// Multiplies as float32 does, after widening the weights, which are words at first. With an odd
/// number of channels, half of each tap's last word is left out.
void multiply_widened(const Routines& routines, WidenPanel widen, Convolution problem,
                      const Resources& resources) {
  const int64_t inputs = problem.filter.group_inputs();
  const int64_t tap_size = inputs * panel_width;
  const int64_t tap_words = ceil_div(inputs, 2) * panel_width;
  const int64_t taps = word_panels_shape(problem.filter, 2)[0] * problem.filter.taps;
  float* const floats = resources.workspace.take<float>(taps * tap_size).data();
  const float* const words = std::exchange(problem.weights, floats);
  resources.pool.for_ranges(taps, tap_size, [&](int64_t begin, int64_t end) {
    for (int64_t tap = begin; tap < end; ++tap) {
      widen(words + tap * tap_words, inputs / 2, floats + tap * tap_size);
      if (inputs % 2 == 0) continue;
      std::array<float, 2 * panel_width> last;
      widen(words + (tap + 1) * tap_words - panel_width, 1, last.data());
      std::copy_n(last.begin(), panel_width, floats + (tap + 1) * tap_size - panel_width);
    }
  });
  multiply(routines, direct_product(problem, resources), resources);
}

/// Whether padding each pixel to whole words would cost more than widening the weights does.
bool has_costly_padding(const LayerShape& shape) {
  const int64_t channels = shape.filter.input_channels;
  return channels % 2 != 0 && channels < least_winograd_channels &&
         shape.batch * shape.window.output_pixels() >= 32 * channels;
}

/// The layer on floats that bfloat16 can hold.
Convolution with_rounded_floats(const ReducedRoutines& reduced, const Bf16Layer& layer,
                                const Resources& resources) {
  const auto& [batch, window, filter] = layer.shape;
  const int64_t size = batch * window.input_pixels() * filter.input_channels;
  float* const floats = resources.workspace.take<float>(size).data();
  resources.pool.for_ranges(size, 1, [&](int64_t begin, int64_t end) {
    reduced.round_like_bf16(layer.input + begin, floats + begin, end - begin);
  });
  return {
      batch,        window,        filter, floats, reinterpret_cast<const float*>(layer.weights),
      layer.output, layer.epilogue};
}

}  // namespace

void ReducedVectorKernels::run(const Bf16Layer& layer, const Resources& resources) const {
  if (layer.shape.batch * layer.shape.window.output_pixels() == 0) return;
  const FloatModeScope mode = flush_subnormals();
  const Workspace::Scope scope(resources.workspace);
  const WidenPanel widen = reduced_.bf16.widen;
  const bool is_widened = reduced_.bf16.tiles.parts == 2;
  if (is_widened && layer.rounded_input == nullptr && has_costly_padding(layer.shape))
    return multiply_widened(routines_, widen, with_rounded_floats(reduced_, layer, resources),
                            resources);

  WordImage image(layer.shape, 2, reduced_.bf16, resources);
  const int64_t channels = layer.shape.filter.input_channels;
  if (layer.rounded_input != nullptr) {
    image.adopt(layer.rounded_input);
  } else if (is_widened && channels % 2 == 0) {
    image.fill_parts([&](int64_t first, int64_t count, float* parts) {
      reduced_.round_like_bf16(layer.input + first * channels, parts, count * channels);
    });
  } else {
    image.fill([&](int64_t first, int64_t count, float* words) {
      reduced_.round_to_bf16({layer.input + first * channels, count, channels, words});
    });
  }
  Convolution problem = image.as_convolution(layer.weights);
  problem.output = layer.output;
  problem.epilogue = layer.epilogue;
  if (image.try_winograd(routines_, problem, {routines_.tiles, routines_.winograd})) return;
  if (is_widened && pays_to_widen(routines_, problem))
    return multiply_widened(routines_, widen, problem, resources);
  Product product = image.times(layer.weights);
  product.c = layer.output;
  product.epilogue = layer.epilogue;
  multiply(routines_, product, resources);
}

}  // namespace mi::kernels
