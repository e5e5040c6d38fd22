// Direct convolution: a matrix product whose rows are the windows, read in place from the image.
#include <algorithm>

#include "conv/methods.h"
#include "gemm/product.h"
#include "mi/core/float_mode.h"
#include "mi/core/shape.h"
#include "vector_kernels.h"

namespace mi::kernels {
namespace {

/// How much of the padded axis the windows cover.
int64_t covered(const WindowAxis& axis) {
  return axis.source(axis.output - 1, axis.kernel - 1) + axis.pad_begin + 1;
}

bool meets_padding(const WindowAxis& axis) {
  return axis.pad_begin > 0 || covered(axis) > axis.input;
}

/// Copies the image with its padding, so that every window is whole and has the same offsets. The
/// copy costs well under a hundredth of the product.
Convolution with_padding_copied(const Convolution& problem, const Resources& resources,
                                std::span<const float> padding) {
  const auto& [depth, height, width] = problem.window.axes;
  const int64_t channels = problem.filter.input_channels;
  const Shape size{problem.batch, covered(depth), covered(height), covered(width), channels};
  if (!Shape::checked(size.dims()).ok()) throw std::bad_alloc();
  float* const image = resources.workspace.take<float>(size.element_count()).data();

  const int64_t line_size = size[3] * channels;
  const int64_t before = std::min(width.pad_begin * channels, line_size);
  const int64_t copied = std::min(width.input * channels, line_size - before);
  const auto& axes = problem.window.axes;
  resources.pool.for_ranges(size.product(0, 3), line_size, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const int64_t y = line % size[2] - axes[1].pad_begin;
      const int64_t z = line / size[2] % size[1] - axes[0].pad_begin;
      const int64_t plane = line / size[2] / size[1] * axes[0].input + z;
      const float zero = padding.empty() ? 0 : padding[line / size[2] / size[1] % padding.size()];
      float* next = image + line * line_size;
      if (axes[0].contains(z) && axes[1].contains(y)) {
        next = std::fill_n(next, before, zero);
        next = std::copy_n(problem.input + (plane * axes[1].input + y) * axes[2].input * channels,
                           copied, next);
      }
      std::fill(next, image + (line + 1) * line_size, zero);
    }
  });

  Convolution padded = problem;
  padded.input = image;
  for (WindowAxis& axis : padded.window.axes) {
    axis.input = covered(axis);
    axis.pad_begin = axis.pad_end = 0;
  }
  return padded;
}

Rows windows_of(const Convolution& problem, Workspace& workspace) {
  const auto& [depth, height, width] = problem.window.axes;
  const Filter& filter = problem.filter;
  const int64_t pixel = filter.input_channels;
  const int64_t line = width.input * pixel;
  const int64_t plane = height.input * line;

  // Taps that lie side by side in memory are one run, which matters when there are few channels.
  const int64_t taps_in_run = filter.groups == 1 && width.dilation == 1 ? width.kernel : 1;
  const auto offsets = workspace.take<int64_t>(filter.taps / taps_in_run);
  auto offset = offsets.begin();
  for (int64_t z = 0; z < depth.kernel; ++z) {
    for (int64_t y = 0; y < height.kernel; ++y) {
      for (int64_t x = 0; x < width.kernel; x += taps_in_run) {
        *offset++ =
            depth.source(0, z) * plane + height.source(0, y) * line + width.source(0, x) * pixel;
      }
    }
  }
  if (filter.taps == 1 && problem.window.input_pixels() == problem.window.output_pixels()) {
    const int64_t pixels = problem.batch * problem.window.input_pixels();
    return Rows::of_matrix(problem.input, pixels, filter.group_inputs(), pixel);
  }
  return {.data = problem.input,
          .axes = {{{width.output, width.stride * pixel},
                    {height.output, height.stride * line},
                    {depth.output, depth.stride * plane},
                    {problem.batch, depth.input * plane}}},
          .run_offsets = offsets,
          .depth = taps_in_run * filter.group_inputs()};
}

/// Cuts the batch in two, or else the outermost axis. Nothing if a half would be empty.
std::optional<std::array<Convolution, 2>> halves_of(const Convolution& problem) {
  std::array halves{problem, problem};
  auto& [first, second] = halves;
  int64_t skipped_pixels = 0;
  if (problem.batch > 1) {
    first.batch /= 2;
    second.batch -= first.batch;
    skipped_pixels = first.batch * problem.window.input_pixels();
  } else {
    size_t outer = 0;
    while (outer < 2 && first.window.axes[outer].input * first.window.axes[outer].output == 1) {
      ++outer;
    }
    WindowAxis& axis = second.window.axes[outer];
    const int64_t cut = axis.output / 2;
    const int64_t source = axis.source(cut, 0);
    if (cut == 0 || !axis.contains(source)) return std::nullopt;
    skipped_pixels = problem.window.input_pixels() / axis.input * source;
    first.window.axes[outer].output = cut;
    axis.output -= cut;
    axis.input -= source;
    axis.pad_begin = 0;
  }
  const int64_t done = first.batch * first.window.output_pixels() * problem.filter.output_channels;
  second.input += skipped_pixels * problem.filter.input_channels;
  second.output += done;
  if (second.epilogue.residual != nullptr) second.epilogue.residual += done;
  return halves;
}

/// A large padded copy is made a part at a time, so that it takes little memory and stays in cache.
void convolve_directly(const Routines& routines, const Convolution& problem,
                       const Resources& resources) {
  double copied = static_cast<double>(problem.batch * problem.filter.input_channels);
  for (const WindowAxis& axis : problem.window.axes) {
    copied *= static_cast<double>(covered(axis));
  }
  const bool is_large = std::ranges::any_of(problem.window.axes, meets_padding) &&
                        copied > static_cast<double>(routines.tuning.block_size) * 8;
  if (const auto halves = is_large ? halves_of(problem) : std::nullopt) {
    for (const Convolution& half : *halves) {
      convolve_directly(routines, half, resources);
    }
    return;
  }
  const Workspace::Scope scope(resources.workspace);
  multiply(routines, direct_product(problem, resources), resources);
}

}  // namespace

Product direct_product(const Convolution& problem, const Resources& resources, const Tiles* tiles,
                       std::span<const float> padding) {
  const Filter& filter = problem.filter;
  const bool is_padded = std::ranges::any_of(problem.window.axes, meets_padding);
  Rows windows = windows_of(is_padded ? with_padding_copied(problem, resources, padding) : problem,
                            resources.workspace);
  if (tiles != nullptr) windows.depth /= tiles->parts;

  const int64_t group_weights =
      packed_size(std::ssize(windows.run_offsets) * windows.depth, filter.group_outputs());
  const auto groups = resources.workspace.take<BatchOffsets>(filter.groups);
  for (int64_t group = 0; group < filter.groups; ++group) {
    groups[group] = {group * filter.group_inputs(), group * group_weights,
                     group * filter.group_outputs()};
  }
  return {.m = problem.batch * problem.window.output_pixels(),
          .n = filter.group_outputs(),
          .a = windows,
          .b = {problem.weights, 0, Layout::panels},
          .c = problem.output,
          .c_stride = filter.output_channels,
          .epilogue = problem.epilogue,
          .batch = groups,
          .is_grouped = true,
          .tiles = tiles};
}

float saving_by_skipping(const Tiles& tiles, const Convolution& problem) {
  // The windows have about as many zeros as the pixels have.
  const Filter& filter = problem.filter;
  const Rows pixels = Rows::of_matrix(problem.input, problem.batch * problem.window.input_pixels(),
                                      filter.group_inputs(), filter.input_channels);
  return saving_by_skipping(tiles, pixels, pixels.axes[0].count, filter.group_outputs());
}

void VectorKernels::convolve(const Convolution& problem, const Resources& resources) const {
  const Filter& filter = problem.filter;
  if (problem.batch * problem.window.output_pixels() * filter.output_channels == 0) return;
  if (filter.input_channels == 0) return reference_kernels().convolve(problem, resources);

  const FloatModeScope mode = flush_subnormals();
  const Workspace::Scope scope(resources.workspace);
  if (filter.is_depthwise()) return convolve_depthwise(routines_, problem, resources);
  if (has_narrow_groups(routines_, problem))
    return convolve_narrow_groups(routines_, problem, resources);
  if (suits_tap_by_tap(problem)) return convolve_tap_by_tap(routines_, problem, resources);
  // Winograd's points would leave lanes empty, where dot products fill them all.
  if (are_few_columns(routines_, filter.output_channels))
    return convolve_directly(routines_, problem, resources);
  const WinogradOperands floats{routines_.tiles, routines_.winograd};
  const auto direct_cost = [&] { return 1 - saving_by_skipping(routines_.tiles, problem); };
  if (const WinogradMethod* method = best_winograd_method(routines_, floats, problem, direct_cost))
    return convolve_winograd(routines_, floats, problem, *method, resources);
  if (suits_line_winograd(routines_, problem, direct_cost))
    return convolve_line_winograd(routines_, problem, resources);
  convolve_directly(routines_, problem, resources);
}

bool may_use_winograd(const Window& window, const Filter& filter) {
  const int64_t longest = std::ranges::max(window.axes, {}, &WindowAxis::kernel).kernel;
  const bool is_along_one_axis = filter.taps >= 3 && longest == filter.taps;
  return (filter.taps == 9 || is_along_one_axis) && filter.groups == 1 &&
         filter.input_channels >= least_winograd_channels &&
         std::ranges::all_of(window.axes, [](const WindowAxis& axis) { return axis.stride == 1; });
}

}  // namespace mi::kernels
