// The loops around the routines of winograd_routines.h.
//
// Weights are transformed as they are needed, in cache. Stored, they would be up to four times the
// size, and reading those from memory costs more than making them does.
#include <algorithm>

#include "blocking/convolution_methods.h"
#include "blocking/epilogue.h"
#include "blocking/product.h"
#include "blocking/winograd_blocking.h"

namespace mi::kernels {
namespace {

/// Along one side of the filter.
constexpr int taps = 3;

class alignas(buffer_alignment) Worker {
 public:
  Worker(const Routines& routines, const Tiles& tiles, const Convolution& problem,
         const WinogradBlocking& blocking, const float* zeros, Workspace& workspace)
      : routines_(routines),
        tiles_(tiles),
        problem_(problem),
        blocking_(blocking),
        zeros_(zeros),
        inputs_(
            workspace.take<float>((blocking.in_registers ? 2 : 1) * blocking.group_size).data()),
        widened_(
            workspace.take<float>(tiles.parts > 1 ? taps * taps * blocking.weight_step : 0).data()),
        half_weights_(
            workspace.take<float>(blocking.method.outputs * taps * blocking.weight_step).data()),
        weights_(workspace.take<float>(blocking.method.outputs * blocking.weight_step).data()),
        sums_(workspace.take<float>(blocking.points() * blocking.sum_step).data()) {}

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
  int64_t channels() const { return problem_.filter.input_channels; }

  Corner corner_of(int64_t patch) const {
    const int64_t line = patch / blocking_.patches_across;
    const int outputs = blocking_.method.outputs;
    return {line / blocking_.patches_down, line % blocking_.patches_down * outputs,
            patch % blocking_.patches_across * outputs};
  }

  /// In floats or words.
  int64_t tap_step() const { return channels() / tiles_.parts * panel_width; }

  const float* panel_of(int64_t column) const {
    return problem_.weights + column / panel_width * problem_.filter.taps * tap_step();
  }

  /// Where the first channel of a patch's first point lies.
  float* input_of(int64_t patch) const {
    if (!blocking_.in_registers) return inputs_ + patch * blocking_.depth;
    return inputs_ + patch / winograd_group * blocking_.group_size +
           patch % winograd_group * panel_width;
  }

  void multiply_in_registers() {
    const int side = blocking_.side;
    const int64_t turns = side * ceil_div(patches_, winograd_group);
    const int64_t step =
        ceil_div(problem_.filter.taps * panel_width * int64_t{sizeof(float)}, 2 * turns);
    for (int64_t column = 0; column < columns_; column += panel_width) {
      auto prefetch = reinterpret_cast<uintptr_t>(panel_of(first_column_ + column + panel_width));
      for (int64_t turn = 0; turn < turns; ++turn, prefetch += 2 * step * channels()) {
        const int row = static_cast<int>(turn % side);
        const int64_t patch = turn / side * winograd_group;
        float* const sums =
            sums_ + row * side * blocking_.sum_step + patch * blocking_.columns + column;
        blocking_.method.multiply_row({row,
                                       {panel_of(first_column_ + column), tap_step(), channels()},
                                       sums,
                                       blocking_.sum_step,
                                       blocking_.columns,
                                       input_of(patch) + row * side * blocking_.input_step,
                                       prefetch,
                                       step});
      }
    }
  }

  void multiply_through_cache() {
    aim_prefetch();
    for (channel_ = 0; channel_ < channels(); channel_ += blocking_.depth) {
      tile_.depth = std::min(blocking_.depth, channels() - channel_);
      const Blocks filter = filter_in_floats();
      const Blocks lines = packed(half_weights_);
      for (int x = 0; x < taps; ++x) {
        transform_weights(filter.every(taps, x), half_weights_ + x * lines.step, taps * lines.step);
      }
      multiply_row(0, filter);
      multiply_row(blocking_.side - 1, filter.every(1, 2 * taps));
      for (int row = 1; row + 1 < blocking_.side; ++row) {
        multiply_row(row, lines.every(1, (row - 1) * taps));
      }
    }
  }

  /// The weights of the chunk and the columns at hand, for several taps or points.
  struct Blocks {
    Blocks every(int stride, int start) const {
      return {first + start * step, stride * step, panel_step};
    }

    const float* first;
    int64_t step;
    int64_t panel_step;
  };

  Blocks packed(const float* memory) const {
    return {memory, blocking_.weight_step, tile_.depth * panel_width};
  }

  Blocks filter_in_floats() {
    const Blocks stored{panel_of(first_column_) + channel_ / tiles_.parts * panel_width, tap_step(),
                        taps * taps * tap_step()};
    if (tiles_.parts == 1) return stored;
    for (int64_t column = 0; column < columns_; column += panel_width) {
      for (int tap = 0; tap < taps * taps; ++tap) {
        tiles_.widen_b(stored.first + column / panel_width * stored.panel_step + tap * stored.step,
                       tile_.depth / tiles_.parts,
                       widened_ + tap * blocking_.weight_step + column * tile_.depth);
      }
    }
    return packed(widened_);
  }

  void transform_weights(Blocks line, float* points, int64_t point_step) const {
    for (int64_t column = 0; column < columns_; column += panel_width) {
      blocking_.method.transform_weights(
          {line.first + column / panel_width * line.panel_step, line.step, tile_.depth},
          points + column * tile_.depth, point_step);
    }
  }

  void multiply_row(int row, Blocks line) {
    const int side = blocking_.side;
    transform_weights(line, weights_, blocking_.weight_step);
    multiply_points(row * side, 2, side - 1, line.every(2, 0));
    multiply_points(row * side + 1, side - 2, 1, packed(weights_));
  }

  /// Fetches the next task's weights, or the next layer's, in the course of this task.
  void aim_prefetch() {
    const Tuning& tuning = routines_.tuning;
    const int64_t columns = round_up(columns_, panel_width);
    const int64_t visits = blocking_.points() *
                           ceil_div(patches_, tuning.tile_rows[tuning.tile_vectors - 1]) *
                           ceil_div(columns, tuning.lanes * tuning.tile_vectors);
    tile_.prefetch = reinterpret_cast<uintptr_t>(panel_of(first_column_ + columns));
    tile_.prefetch_step =
        ceil_div(columns * problem_.filter.taps * int64_t{sizeof(float)}, visits * tiles_.parts);
  }

  void transform_input(int64_t patch, Corner corner) {
    WinogradInput input{.channels = channels(),
                        .points = input_of(patch),
                        .point_step = blocking_.input_step,
                        .chunk = blocking_.depth,
                        .chunk_step = blocking_.points() * blocking_.input_step};
    auto* pixel = input.pixels.begin();
    const int side = blocking_.side;
    for (int64_t y = height().source(corner.y, 0); y < height().source(corner.y, side); ++y) {
      const int64_t line = (corner.image * height().input + y) * width().input;
      for (int64_t x = width().source(corner.x, 0); x < width().source(corner.x, side); ++x) {
        const bool is_inside = height().contains(y) && width().contains(x);
        *pixel++ = is_inside ? problem_.input + (line + x) * channels() : zeros_;
      }
    }
    blocking_.method.transform_input(input);
  }

  /// Adds the chunk's products to the sums of `count` points that are `stride` apart.
  void multiply_points(int first, int count, int stride, Blocks weights) {
    const Tuning& tuning = routines_.tuning;
    const int64_t chunk = channel_ / blocking_.depth;
    const float* const inputs =
        inputs_ + (chunk * blocking_.points() + first) * blocking_.input_step;
    tile_.b_row_step = panel_width;
    tile_.b_panel_step = weights.panel_step;
    tile_.c_stride = blocking_.columns;
    const Tile::Steps steps{
        .a = stride * blocking_.input_step, .b = weights.step, .c = stride * blocking_.sum_step};
    const int64_t tile_columns = tuning.lanes * tuning.tile_vectors;
    for (int64_t column = 0; column < columns_; column += tile_columns) {
      const int64_t vectors = ceil_div(std::min(tile_columns, columns_ - column), tuning.lanes);
      tile_.b = weights.first + column / panel_width * weights.panel_step;
      tile_.c = sums_ + first * blocking_.sum_step + column;
      tile_.addend = channel_ > 0 ? tile_.c : nullptr;
      multiply_stacks(routines_, {inputs, blocking_.depth}, patches_, vectors, count, steps, tile_);
    }
  }

  void transform_output(int64_t patch, Corner corner) {
    const Epilogue& epilogue = problem_.epilogue;
    const SplitActivation activation(epilogue.activation);
    const int64_t channels = problem_.filter.output_channels;
    const int outputs = blocking_.method.outputs;
    const int64_t lines = std::min<int64_t>(outputs, height().output - corner.y);
    const int64_t length = std::min<int64_t>(outputs, width().output - corner.x);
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
        output.pixels[y * outputs + x] = (first + x) * channels + first_column_;
      }
    }
    blocking_.method.transform_output(output);
    for (int64_t y = 0; y < lines && activation.has_rest(); ++y) {
      float* const line = problem_.output + output.pixels[y * outputs];
      routines_.activate(activation.rest, line, length, columns_, channels);
    }
  }

  const Routines& routines_;
  /// Only to read the weights. The products are float32's.
  const Tiles& tiles_;
  const Convolution& problem_;
  const WinogradBlocking& blocking_;
  const float* zeros_;
  /// [group of patches][chunk][point][patch][input channel]. Through the cache, there is one group.
  float* inputs_;
  /// [tap][panel][input channel][16], if the filter is not in floats.
  float* widened_;
  /// Transformed along one axis: [row of points][tap][panel][input channel][16]
  float* half_weights_;
  /// [point of one row][panel][input channel][16]
  float* weights_;
  /// [point][patch][output channel]
  float* sums_;

  int64_t transformed_block_ = -1;
  int64_t patches_ = 0;
  int64_t first_column_ = 0;
  int64_t columns_ = 0;
  /// The first of the chunk at hand.
  int64_t channel_ = 0;
  Tile tile_{};
};

}  // namespace

void convolve_winograd(const Routines& routines, const Tiles& tiles, const Convolution& problem,
                       const WinogradMethod& method, const Resources& resources) {
  const WinogradBlocking blocking(routines, tiles, problem, method);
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
