#include "conv/depthwise_lines.h"
#include "epilogue.h"
#include "mi/core/float_mode.h"
#include "quantized/reduced_kernels.h"
#include "quantized/reference.h"
#include "vector_kernels.h"

namespace mi::kernels {

void ReducedVectorKernels::run(const ByteDepthwise& layer, const Resources& resources) const {
  const auto routine = line_routine(reduced_.depthwise, layer.shape.window);
  if (routine == nullptr || SplitActivation(layer.activation).has_rest())
    return convolve_through_floats(*this, VectorKernels(routines_), layer, resources);
  if (layer.shape.batch * layer.shape.window.output_pixels() == 0) return;
  const FloatModeScope mode = flush_subnormals();
  for_each_line(layer.without_images(), resources.pool,
                [&](const DepthwiseLine& line) { routine(line, layer.images); });
}

}  // namespace mi::kernels
