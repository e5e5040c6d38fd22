#include "mi/ops/window.h"

#include <algorithm>

namespace mi {
namespace {

/// Far above real use, and low enough that no product of two overflows.
constexpr int64_t largest_setting = int64_t{1} << 30;
/// Padding lets a pooling window be far larger than its image, and each of its taps takes time.
constexpr int64_t most_taps = int64_t{1} << 26;

bool pads_to_same(const Attributes& attributes) {
  return attributes.text("auto_pad").starts_with("SAME");
}

/// One axis of `rank`, with its padding as the attribute gives it.
kernels::WindowAxis settings_of(const Attributes& attributes, std::span<const int64_t> kernel,
                                size_t axis) {
  const auto entry = [&](std::string_view name, size_t index, int64_t fallback) {
    const std::span<const int64_t> list = attributes.integers(name);
    return list.empty() ? fallback : list[index];
  };
  const bool padded = attributes.text("auto_pad") != "VALID";
  return {.kernel = kernel[axis],
          .stride = entry("strides", axis, 1),
          .dilation = entry("dilations", axis, 1),
          .pad_begin = padded ? entry("pads", axis, 0) : 0,
          .pad_end = padded ? entry("pads", axis + kernel.size(), 0) : 0};
}

int64_t extent_of(const kernels::WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

Status check_list(std::string_view name, std::span<const int64_t> list, size_t length,
                  int64_t least) {
  if (!list.empty() && list.size() != length) {
    return invalid("\"{}\" has {} entries, not {}", name, list.size(), length);
  }
  for (const int64_t entry : list) {
    if (entry < least || entry > largest_setting)
      return invalid("\"{}\" has entry {}", name, entry);
  }
  return {};
}

}  // namespace

Result<Dims> window_output(const Attributes& attributes, std::span<const Dim> input,
                           std::span<const int64_t> kernel) {
  const size_t rank = input.size();
  if (rank > 3) return unsupported("windows of {} dimensions are not supported", rank);
  if (rank == 0 || kernel.size() != rank) {
    return invalid("a kernel of {} dimensions does not fit an image of {}", kernel.size(), rank);
  }
  MI_TRY(check_list("kernel_shape", kernel, rank, 1));
  MI_TRY(check_list("strides", attributes.integers("strides"), rank, 1));
  MI_TRY(check_list("dilations", attributes.integers("dilations"), rank, 1));
  MI_TRY(check_list("pads", attributes.integers("pads"), 2 * rank, 0));
  const Dim taps = product(to_dims(kernel));
  if (!taps.is_number() || taps.number() > most_taps) {
    return invalid("a window of {} is past the limit of {} taps", join(kernel, "x"), most_taps);
  }

  Dims output;
  for (size_t index = 0; index < rank; ++index) {
    const kernels::WindowAxis axis = settings_of(attributes, kernel, index);
    if (pads_to_same(attributes)) {
      output.push_back(ceil_div(input[index], Dim(axis.stride)));
      continue;
    }
    int64_t slack = axis.pad_begin + axis.pad_end - extent_of(axis);
    if (attributes.flag("ceil_mode")) {
      // Rounds up, unless that would start a window past the end of the image.
      slack = std::min(slack + axis.stride - 1, std::max(slack, axis.pad_begin - 1));
    }
    if (input[index].is_number() && input[index].number() + slack < 0) {
      return invalid("a window of {} does not fit an axis of {}", extent_of(axis), input[index]);
    }
    output.push_back(floor_div(input[index] + slack, Dim(axis.stride)) + 1);
  }
  return output;
}

kernels::Window window_of(const Attributes& attributes, std::span<const int64_t> input,
                          std::span<const int64_t> kernel, std::span<const int64_t> output) {
  kernels::Window window;
  for (size_t index = 0; index < input.size(); ++index) {
    kernels::WindowAxis& axis = window.axes[window.axes.size() - input.size() + index];
    axis = settings_of(attributes, kernel, index);
    axis.input = input[index];
    axis.output = output[index];
    if (!pads_to_same(attributes)) continue;
    const int64_t total =
        std::max<int64_t>((axis.output - 1) * axis.stride + extent_of(axis) - axis.input, 0);
    axis.pad_begin = attributes.text("auto_pad") == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
  }
  return window;
}

kernels::Filter filter_of(const Attributes& attributes, int64_t input_channels) {
  return {input_channels, attributes.integer("output_channels"), attributes.integer("group"),
          Shape(attributes.integers("kernel_shape")).element_count()};
}

}  // namespace mi
