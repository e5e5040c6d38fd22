// What the lowerings of products share.
#pragma once

#include "lowering.h"
#include "mi/cuda/product.h"

namespace mi::cuda {

/// Declines a node that has an array of 2^31 elements or more.
Status check_offsets_fit(const Node& node);
/// Also declines one that has an empty input, or an operand that is not float32.
Status check_float_operands(const Node& node);
Status check_window_fits(const kernels::Window& window);

/// Adds an outer axis to the batch, or lengthens the last one if it continues that.
Status add_batch_axis(Product& product, int64_t size, const std::array<int64_t, 4>& strides);

/// Of a convolution's input or output.
Product::Strides image_strides(int64_t pixels, int64_t channels, bool is_channels_last);

Meeting meeting_for(Step& step, Meeting::Sizes sizes);

/// Adds the commands for a product that lacks only its `b`: our kernel, or cuBLAS.
void multiply(Step& step, Product product, const Operand& b);

/// The operands of a product. Without `a`, the product has all addresses but B's already.
struct Arrays {
  Operand b;
  Operand a = {};
  Operand c = {};
  Operand residual = {};
  /// Whether integer weights, and a float A, may be rounded to bfloat16.
  bool may_round = false;
  /// Whether the step has taken over a node that copies A.
  bool replaces_copy_of_a = false;
};

/// False, with nothing added or asked for, unless the GPU has warpgroups that suit the product.
bool multiply_on_warpgroups(Step& step, Product product, const Arrays& arrays);

/// False, with nothing added, for a product that cuBLAS cannot do.
bool multiply_on_cublas(Step& step, Product product, const Operand& b);

}  // namespace mi::cuda
