#pragma once

#include "mi/vendor/work.h"
#include "primitive.h"

// Work in oneDNN's terms. All that differs between its versions 2 and 3 is behind these functions.

namespace mi::onednn {

struct Description {
  /// Empty if oneDNN cannot do the work, or would give it another meaning.
  dnnl::primitive_desc primitive;
  /// The layout of the weights before any reordering.
  Layout plain_weights;
  /// Whether the primitive reads the bias itself.
  bool takes_bias = false;
  /// The addends that must be in the output beforehand, and the activation to apply afterwards.
  vendor::Finish left_over;
};

// With `choose_weights`, the primitive picks the layout of its weights. These throw `dnnl::error`.

Description describe(const vendor::BatchedGemm& product, bool choose_weights);
Description describe(const vendor::Convolution& convolution, bool choose_weights);
Description describe(const vendor::Pooling& pooling);

}  // namespace mi::onednn
