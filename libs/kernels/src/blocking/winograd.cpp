// 3x3 convolution with a quarter of the multiplications: patches and weights are taken to 36
// points, where the convolution is 36 independent matrix products, and the sums are taken back.
//
// Weights are transformed as they are needed, in cache. Stored, they would be four times the size,
// and reading those from memory costs about as much as making them does.
#include <algorithm>
#include <bit>

#include "blocking/convolution_methods.h"
#include "blocking/epilogue.h"
#include "blocking/product.h"
#include "mi/core/arithmetic.h"

namespace mi::kernels {
namespace {

constexpr int64_t points = winograd_points * winograd_points;

int64_t patches_along(const WindowAxis& axis) { return ceil_div(axis.output, winograd_outputs); }

int64_t patch_count(const Convolution& problem) {
  return problem.batch * patches_along(problem.window.axes[1]) *
         patches_along(problem.window.axes[2]);
}

/// A distance between points that spreads them over the sets of the cache.
int64_t skewed(int64_t floats) { return round_up(floats, 2 * panel_width) + panel_width; }

/// With few patches the time goes to the weights, so a task takes only as many as stay in L2.
int64_t columns_of_task(const Tuning& tuning, int64_t patches) {
  return patches <= 16 ? tuning.lanes * tuning.tile_vectors : 64;
}

/// A task is a block of patches and a block of output channels.
struct Blocking {
  Blocking(const Routines& routines, const Tiles& tiles, const Convolution& problem)
      : patches(patch_count(problem), most_patches),
        in_registers(routines.winograd_row != nullptr && tiles.parts == 1 &&
                     patch_count(problem) <= 2 * winograd_group),
        columns(columns_of_task(routines.tuning, patch_count(problem))),
        depth(std::min(problem.filter.input_channels,
                       std::min(routines.tuning.block_size / 256, longest_chain))),
        column_blocks(ceil_div(problem.filter.output_channels, columns)),
        input_step(skewed(round_up(patches.size(0), winograd_group) *
                          round_up(problem.filter.input_channels, panel_width))),
        weight_step(skewed(depth * columns)),
        sum_step(skewed(round_up(patches.size(0), winograd_group) * columns)) {}

  // Enough patches to pay for transforming the weights, and few enough for the sums to stay in L2.
  static constexpr int64_t most_patches = 64;

  EvenParts patches;
  /// Whether the weights are transformed by `winograd_row`.
  bool in_registers;
  int64_t columns;
  int64_t depth;
  int64_t column_blocks;
  // The distances between points.
  int64_t input_step;
  int64_t weight_step;
  int64_t sum_step;
};

class alignas(buffer_alignment) Worker {
 public:
  Worker(const Routines& routines, const Tiles& tiles, const Convolution& problem,
         const Blocking& blocking, const float* zeros, Workspace& workspace)
      : routines_(routines),
        tiles_(tiles),
        problem_(problem),
        blocking_(blocking),
        zeros_(zeros),
        inputs_(workspace.take<float>(points * blocking.input_step).data()),
        weights_(workspace.take<float>(winograd_points * blocking.weight_step).data()),
        sums_(workspace.take<float>(points * blocking.sum_step).data()) {}

  void run(int64_t task) {
    const int64_t block = task / blocking_.column_blocks;
    const int64_t first_patch = blocking_.patches.first(block);
    patches_ = blocking_.patches.size(block);
    first_column_ = task % blocking_.column_blocks * blocking_.columns;
    columns_ = std::min(blocking_.columns, problem_.filter.output_channels - first_column_);

    if (std::exchange(transformed_block_, block) != block) {
      for (int64_t patch = 0; patch < patches_; ++patch) {
        transform_input(patch, corner_of(first_patch + patch));
      }
    }
    if (blocking_.in_registers) {
      multiply_in_registers();
    } else {
      multiply_through_cache();
    }
    for (int64_t patch = 0; patch < patches_; ++patch) {
      transform_output(patch, corner_of(first_patch + patch));
    }
  }

 private:
  /// The first output of a patch.
  struct Corner {
    int64_t image, y, x;
  };

  const WindowAxis& height() const { return problem_.window.axes[1]; }
  const WindowAxis& width() const { return problem_.window.axes[2]; }

  Corner corner_of(int64_t patch) const {
    const int64_t line = patch / patches_along(width());
    return {line / patches_along(height()), line % patches_along(height()) * winograd_outputs,
            patch % patches_along(width()) * winograd_outputs};
  }

  /// In floats or words.
  int64_t tap_step() const { return problem_.filter.input_channels / tiles_.parts * panel_width; }

  const float* panel_of(int64_t column) const {
    return problem_.weights + column / panel_width * problem_.filter.taps * tap_step();
  }

  /// Where a group of patches lies, in the layout of `WinogradRow`.
  float* group_of(int64_t patch) const {
    return inputs_ + patch / winograd_group * winograd_group * points *
                         round_up(problem_.filter.input_channels, panel_width);
  }

  void multiply_in_registers() {
    const int64_t channels = problem_.filter.input_channels;
    const int64_t turns = winograd_points * ceil_div(patches_, winograd_group);
    const int64_t step =
        ceil_div(problem_.filter.taps * panel_width * int64_t{sizeof(float)}, 2 * turns);
    for (int64_t column = 0; column < columns_; column += panel_width) {
      auto prefetch = reinterpret_cast<uintptr_t>(panel_of(first_column_ + column + panel_width));
      for (int64_t turn = 0; turn < turns; ++turn, prefetch += 2 * step * channels) {
        const int row = static_cast<int>(turn % winograd_points);
        const int64_t patch = turn / winograd_points * winograd_group;
        float* const sums =
            sums_ + row * winograd_points * blocking_.sum_step + patch * blocking_.columns + column;
        routines_.winograd_row(
            {{row, panel_of(first_column_ + column), channels * panel_width, sums,
              blocking_.sum_step, channels},
             blocking_.columns,
             group_of(patch) + row * winograd_points * winograd_group * panel_width,
             prefetch,
             step});
      }
    }
  }

  void multiply_through_cache() {
    aim_prefetch();
    const int64_t channels = problem_.filter.input_channels;
    for (int row = 0; row < winograd_points; ++row) {
      for (int64_t channel = 0; channel < channels; channel += blocking_.depth) {
        const int64_t depth = std::min(blocking_.depth, channels - channel);
        transform_weights(row, channel, depth);
        for (int column = 0; column < winograd_points; ++column) {
          multiply_point(row * winograd_points + column, channel, depth);
        }
      }
    }
  }

  /// Fetches the next task's weights, or the next layer's, in the course of this task.
  void aim_prefetch() {
    const int64_t columns = round_up(columns_, panel_width);
    const int64_t tile_size =
        routines_.tuning.lanes * routines_.tuning.tile_vectors * max_tile_rows;
    const int64_t visits = points * ceil_div(patches_ * columns, tile_size);
    tile_.prefetch = reinterpret_cast<uintptr_t>(panel_of(first_column_ + columns));
    tile_.prefetch_step =
        ceil_div(columns * problem_.filter.taps * int64_t{sizeof(float)}, visits * tiles_.parts);
  }

  void transform_input(int64_t patch, Corner corner) {
    const int64_t channels = problem_.filter.input_channels;
    WinogradInput input{
        {}, channels, inputs_ + patch * channels, blocking_.input_step, panel_width};
    if (blocking_.in_registers) {
      input.points = group_of(patch) + patch % winograd_group * panel_width;
      input.point_step = winograd_group * panel_width;
      input.chunk_step = points * input.point_step;
    }
    auto* pixel = input.pixels.begin();
    for (int64_t y = height().source(corner.y, 0); pixel != input.pixels.end(); ++y) {
      const int64_t line = (corner.image * height().input + y) * width().input;
      for (int64_t x = width().source(corner.x, 0); x < width().source(corner.x, winograd_points);
           ++x) {
        const bool is_inside = height().contains(y) && width().contains(x);
        *pixel++ = is_inside ? problem_.input + (line + x) * channels : zeros_;
      }
    }
    routines_.winograd_input(input);
  }

  void transform_weights(int row, int64_t channel, int64_t depth) {
    for (int64_t column = 0; column < columns_; column += panel_width) {
      tiles_.winograd_weights(
          {.row = row,
           .taps = panel_of(first_column_ + column) + channel / tiles_.parts * panel_width,
           .tap_step = tap_step(),
           .points = weights_ + column * depth,
           .point_step = blocking_.weight_step,
           .depth = depth});
    }
  }

  /// Adds the products of `depth` channels to the sums of one point.
  void multiply_point(int64_t point, int64_t channel, int64_t depth) {
    const Tuning& tuning = routines_.tuning;
    const int64_t channels = problem_.filter.input_channels;
    const float* const inputs = inputs_ + point * blocking_.input_step;
    const float* const weights = weights_ + point % winograd_points * blocking_.weight_step;
    tile_.depth = depth;
    tile_.b_row_step = panel_width;
    tile_.b_panel_step = depth * panel_width;
    tile_.c_stride = blocking_.columns;

    const int64_t tile_columns = tuning.lanes * tuning.tile_vectors;
    for (int64_t column = 0; column < columns_; column += tile_columns) {
      const int64_t vectors = ceil_div(std::min(tile_columns, columns_ - column), tuning.lanes);
      tile_.b = weights + column * depth;
      tile_.c = sums_ + point * blocking_.sum_step + column;
      tile_.addend = channel > 0 ? tile_.c : nullptr;
      multiply_stack(routines_, {inputs + channel, channels}, patches_, vectors, tile_);
    }
  }

  void transform_output(int64_t patch, Corner corner) {
    const Epilogue& epilogue = problem_.epilogue;
    const SplitActivation activation(epilogue.activation);
    const int64_t channels = problem_.filter.output_channels;
    const int64_t lines = std::min<int64_t>(winograd_outputs, height().output - corner.y);
    const int64_t length = std::min<int64_t>(winograd_outputs, width().output - corner.x);
    WinogradOutput output{
        .points = sums_ + patch * blocking_.columns,
        .point_step = blocking_.sum_step,
        .channels = columns_,
        .output = problem_.output,
        .bias = epilogue.bias != nullptr ? epilogue.bias + first_column_ : nullptr,
        .addend = epilogue.residual,
        .low = activation.low,
        .high = activation.high};
    output.pixels.fill(-1);
    for (int64_t y = 0; y < lines; ++y) {
      const int64_t first =
          (corner.image * height().output + corner.y + y) * width().output + corner.x;
      for (int64_t x = 0; x < length; ++x) {
        output.pixels[y * winograd_outputs + x] = (first + x) * channels + first_column_;
      }
    }
    routines_.winograd_output(output);
    for (int64_t y = 0; y < lines && activation.has_rest(); ++y) {
      float* const line = problem_.output + output.pixels[y * winograd_outputs];
      routines_.activate(activation.rest, line, length, columns_, channels);
    }
  }

  const Routines& routines_;
  /// Only to read the weights. The products are float32's.
  const Tiles& tiles_;
  const Convolution& problem_;
  const Blocking& blocking_;
  const float* zeros_;
  /// [point][patch][input channel]
  float* inputs_;
  /// [point of one row][panel][input channel][16]
  float* weights_;
  /// [point][patch][output channel]
  float* sums_;

  int64_t transformed_block_ = -1;
  int64_t patches_ = 0;
  int64_t first_column_ = 0;
  int64_t columns_ = 0;
  Tile tile_{};
};

}  // namespace

bool suits_winograd(const Routines& routines, const Convolution& problem) {
  const auto& [depth, height, width] = problem.window.axes;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const Filter& filter = problem.filter;
  if (!is_plain(height) || !is_plain(width) || filter.groups > 1) return false;
  if (depth.input > 1 || depth.output > 1 || depth.kernel > 1 || depth.pad_begin > 0) return false;
  // The transforms have to be shared by enough channels and pixels, and patches be half full.
  const int64_t pixels = problem.batch * problem.window.output_pixels();
  return std::min(filter.input_channels, filter.output_channels) >= 16 &&
         pixels >= (routines.winograd_row != nullptr ? 32 : 48) &&
         pixels >= 8 * patch_count(problem);
}

void convolve_winograd(const Routines& routines, const Tiles& tiles, const Convolution& problem,
                       const Resources& resources) {
  const Blocking blocking(routines, tiles, problem);
  const auto zeros = resources.workspace.take<float>(problem.filter.input_channels);
  std::ranges::fill(zeros, 0.0F);
  const auto workers = resources.workspace.take<Worker>(resources.pool.size());
  for (Worker& worker : workers) {
    new (&worker) Worker(routines, tiles, problem, blocking, zeros.data(), resources.workspace);
  }
  resources.pool.for_each(blocking.patches.count() * blocking.column_blocks,
                          [&](int64_t task, int worker) { workers[worker].run(task); });
}

}  // namespace mi::kernels
