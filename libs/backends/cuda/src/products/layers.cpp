#include "products/layers.h"

#include <algorithm>

#include "mi/core/arithmetic.h"
#include "mi/kernels/gemm.h"
#include "mi/ops/activation.h"
#include "mi/ops/quantization.h"
#include "mi/ops/window.h"
#include "products/multiply.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

using Format = Product::Format;
using kernels::panel_width;
using enum layer::Slot;

/// A layer without a "kernel_shape" is a matrix product.
Result<Product> describe_shapes(const Node& node, Format format) {
  const Attributes& attributes = node.attributes();
  const Operand& input = node.input(x);
  const Operand& output = node.output();
  MI_TRY(check_offsets_fit(node));
  if (input.size() == 0) return unsupported("its input is empty");
  Product product = {.format = format};
  kernels::Filter filter = {input.dim(-1), output.dim(-1)};
  if (attributes.has("kernel_shape")) {
    const std::span<const int64_t> kernel = attributes.integers("kernel_shape");
    product.window = window_of(attributes, input.shape().dims().subspan(1, kernel.size()), kernel,
                               output.shape().dims().subspan(1, kernel.size()));
    MI_TRY(check_window_fits(product.window));
    filter = filter_of(attributes, input.dim(-1));
  }
  if (filter.is_depthwise()) return unsupported("a depthwise convolution is no matrix product");
  product.images = output.size() / output.dim(-1) / product.window.output_pixels();
  product.channels = filter.group_inputs();
  product.n = filter.group_outputs();
  product.a_strides = image_strides(product.window.input_pixels(), input.dim(-1), true);
  product.c_strides = image_strides(product.window.output_pixels(), output.dim(-1), true);
  product.b_layout = Product::Layout::panels(product.k() / product.per_word());
  const int64_t group_words = ceil_div(product.n, panel_width) * product.b_layout.panel;
  MI_TRY(add_batch_axis(product, filter.groups,
                        {product.channels, group_words, product.n, product.n}));
  return product;
}

Product::Blocks describe_blocks(Step& step, const Node& node) {
  return {.scales = step.read(node.input(scales)),
          .zero_points = step.read<uint8_t>(node.input(zero_points)),
          .bits = static_cast<int32_t>(node.attributes().integer("bits")),
          .size = static_cast<int32_t>(node.attributes().integer("block_size")),
          .has_bfloat16_scales = node.input(scales).dtype() == DataType::bfloat16};
}

ByteScale byte_scale(const Attributes& attributes, std::string_view role) {
  const std::optional<kernels::Quantization> how = quantization_of(attributes, role);
  return how ? ByteScale{how->scale, how->zero_point} : ByteScale{};
}

Product::Integers describe_integers(Step& step, const Node& node) {
  const Attributes& attributes = node.attributes();
  const bool has_residual_bytes =
      node.input(residual) && node.input(residual).dtype() == DataType::uint8;
  return {.scales = step.read<float>(node.input(scales)),
          .sums = step.read<int32_t>(node.input(sums)),
          .zero_points = step.read<int32_t>(node.input(zero_points)),
          .input = byte_scale(attributes, "input"),
          .rounding = byte_scale(attributes, "sum"),
          .residual = has_residual_bytes ? byte_scale(attributes, "residual") : ByteScale{},
          .output = byte_scale(attributes, "output")};
}

void quantize_input(Step& step, Product& product) {
  const int64_t size = step.node().input(x).size();
  const ByteScale given = product.integers.input;
  const bool is_by_image = given.scale == 0 && step.node().attributes().text("scaling") != "tensor";
  const int32_t parts = is_by_image ? product.images : 1;
  Quantizing quantizing = {static_cast<const float*>(product.a), step.scratch<uint8_t>(size), parts,
                           static_cast<int32_t>(size / parts), given};
  if (given.scale == 0) quantizing.measured = step.scratch<ByteScale>(parts);
  if (given.scale == 0 && quantizing.size > Quantizing::small_part) {
    quantizing.scratch = step.scratch<float>(int64_t{parts} * Quantizing::scratch_per_part);
  }
  launch_quantizing(quantizing, StepLauncher(step));
  product.a = quantizing.y;
  product.integers.measured = quantizing.measured;
  product.integers.measured_step = is_by_image ? 1 : 0;
}

Arrays arrays_of(const Node& node) {
  return {node.input(weight), node.input(x), node.output(), node.input(residual),
          may_keep_float_input(node) || node.attributes().flag("int8_activations")};
}

Status lower_layer(Step& step) {
  const Node& node = step.node();
  MI_ASSIGN(Product product, describe_layer(step, node));
  if (multiply_on_warpgroups(step, product, arrays_of(node))) return {};
  product.a = step.read(node.input(x));
  product.c = step.write(node.output());
  product.residual = step.read(node.input(residual));
  if (product.format == Format::int8 && node.input(x).dtype() == DataType::float32)
    quantize_input(step, product);
  multiply(step, product, node.input(weight));
  return {};
}

MI_CUDA_LOWERING({
    .operators = "Linear ConvNHWC LinearBF16 ConvBF16 LinearInt8 ConvInt8 LinearBlockwise",
    .lower = lower_layer,
});

Status lower_channels_first(Step& step) {
  const Node& convolution = step.nodes()[1];
  MI_ASSIGN(Product product, describe_layer(step, convolution));
  product.a_strides = image_strides(product.window.input_pixels(), product.channels, false);
  Arrays arrays = arrays_of(convolution);
  arrays.a = step.node().input(0);
  arrays.replaces_copy_of_a = true;
  if (product.batch.count == 1 && multiply_on_warpgroups(step, product, arrays)) return {};
  return unsupported("only the warpgroups' product transposes its input");
}

MI_CUDA_LOWERING({.match = match_channels_first, .lower = lower_channels_first});

}  // namespace

size_t match_channels_first(Row row) {
  if (row.size() < 2 || row[0].op->name != "Transpose" || !layer_format(row[1])) return 0;
  const Operand& images = row[0].output();
  const bool matches =
      std::ranges::equal(row[0].attributes().integers("perm"), std::array{0, 2, 3, 1}) &&
      row[1].attributes().has("kernel_shape") && row[1].input(x).elements == images.elements &&
      row[1].input(x).shape() == images.shape() && !row[1].input(residual) &&
      images.dtype() == DataType::float32 && !is_read_after(images, row.first(2));
  return matches ? 2 : 0;
}

std::optional<Format> layer_format(const Node& node) {
  const std::string_view name = node.op->name;
  if (name == "Linear" || name == "ConvNHWC") return Format::float32;
  if (name == "LinearBF16" || name == "ConvBF16") return Format::bfloat16;
  if (name == "LinearInt8" || name == "ConvInt8") return Format::int8;
  if (name == "LinearBlockwise") return Format::blocks;
  return std::nullopt;
}

Result<Product> describe_layer(Step& step, const Node& node) {
  const Format format = *layer_format(node);
  if (format != Format::int8 && node.input(x).dtype() != DataType::float32)
    return unsupported("its kernel takes float32");
  if (format == Format::float32 && node.input(weight).dtype() != DataType::float32)
    return unsupported("its kernel takes a float32 weight");
  MI_ASSIGN(Product product, describe_shapes(node, format));
  product.bias.data = step.read<float>(node.input(bias));
  product.activation = fused_activation(node.attributes());
  if (format == Format::int8) {
    product.integers = describe_integers(step, node);
  } else if (format == Format::blocks) {
    product.b_layout = Product::Layout::panels(node.input(weight).dim(1));
    product.blocks = describe_blocks(step, node);
  } else if (node.attributes().text("layout") == "plain") {
    product.b_layout = Product::Layout::plain(product.n);
  }
  return product;
}

bool has_float_activations(const Node& node) {
  return std::ranges::all_of(
      std::array{node.input(x), node.input(residual), node.output()},
      [](const Operand& operand) { return !operand || operand.dtype() == DataType::float32; });
}

bool may_keep_float_input(const Node& node) {
  const Attributes& attributes = node.attributes();
  return layer_format(node) == Format::int8 && has_float_activations(node) &&
         !quantization_of(attributes, "input") && !quantization_of(attributes, "sum") &&
         attributes.text("scaling") != "tensor";
}

}  // namespace mi::cuda
