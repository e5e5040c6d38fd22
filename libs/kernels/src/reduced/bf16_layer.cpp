#include "blocking/convolution_methods.h"
#include "mi/core/float_mode.h"
#include "reduced/vector_kernels.h"
#include "reduced/word_image.h"

namespace mi::kernels {
namespace {

/// From this many rows on, it pays to widen each weight once rather than in every tile.
constexpr int64_t many_rows = 512;

/// Float panels, in which each row of words has become two rows.
const float* widened_weights(const Tiles& tiles, const Bf16Layer& layer,
                             const Resources& resources) {
  constexpr int64_t row_size = 2 * panel_width;
  const int64_t size = word_panels_shape(layer.shape.filter, 2).element_count();
  float* const floats = resources.workspace.take<float>(size).data();
  resources.pool.for_ranges(size / row_size, row_size, [&](int64_t begin, int64_t end) {
    tiles.widen_b(reinterpret_cast<const float*>(layer.weights + begin * row_size), end - begin,
                  floats + begin * row_size);
  });
  return floats;
}

}  // namespace

void ReducedVectorKernels::run(const Bf16Layer& layer, const Resources& resources) const {
  if (layer.shape.batch * layer.shape.window.output_pixels() == 0) return;
  const FloatModeScope mode = flush_subnormals();
  const Workspace::Scope scope(resources.workspace);
  WordImage image(layer.shape, 2, reduced_.bf16, resources);
  const bool is_widened = reduced_.bf16.tiles.parts == 2;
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
  if (is_widened) {
    // Without dot products the arithmetic is float32's, and so is the fastest method.
    Convolution widened = image.as_convolution(layer.weights);
    widened.output = layer.output;
    widened.epilogue = layer.epilogue;
    if (const WinogradMethod* method =
            best_winograd_method(routines_, reduced_.bf16.tiles, widened))
      return convolve_winograd(routines_, reduced_.bf16.tiles, widened, *method, resources);
    if (widened.batch * widened.window.output_pixels() >= many_rows) {
      widened.weights = widened_weights(reduced_.bf16.tiles, layer, resources);
      return multiply(routines_, direct_product(widened, resources), resources);
    }
  }
  Product product = image.times(layer.weights);
  product.c = layer.output;
  product.epilogue = layer.epilogue;
  multiply(routines_, product, resources);
}

}  // namespace mi::kernels
