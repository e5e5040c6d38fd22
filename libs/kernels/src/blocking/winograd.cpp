// Takes patches to Winograd's points and back, and shares the work between threads.
#include <algorithm>

#include "blocking/convolution_methods.h"
#include "blocking/epilogue.h"
#include "blocking/winograd_products.h"

namespace mi::kernels {
namespace {

class alignas(buffer_alignment) Worker {
 public:
  Worker(const Routines& routines, const Tiles& tiles, const Convolution& problem,
         const WinogradBlocking& blocking, const float* zeros, Workspace& workspace)
      : routines_(routines),
        problem_(problem),
        blocking_(blocking),
        zeros_(zeros),
        products_(routines, tiles, problem, blocking, workspace) {}

  void run(int64_t task) {
    const int64_t block = task / blocking_.column_blocks;
    const int64_t first_patch = blocking_.patches.first(block);
    const int64_t patches = blocking_.patches.size(block);
    first_column_ = task % blocking_.column_blocks * blocking_.columns;
    columns_ = std::min(blocking_.columns, problem_.filter.output_channels - first_column_);

    if (std::exchange(transformed_block_, block) != block) {
      for (int64_t patch = 0; patch < patches; ++patch) {
        transform_input(patch, corner_of(first_patch + patch));
      }
    }
    products_.multiply(patches, first_column_, columns_);
    for (int64_t patch = 0; patch < patches; ++patch) {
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

  void transform_input(int64_t patch, Corner corner) {
    WinogradInput input{.channels = channels(),
                        .points = products_.input_of(patch),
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

  void transform_output(int64_t patch, Corner corner) {
    const Epilogue& epilogue = problem_.epilogue;
    const SplitActivation activation(epilogue.activation);
    const int64_t channels = problem_.filter.output_channels;
    const int outputs = blocking_.method.outputs;
    const int64_t lines = std::min<int64_t>(outputs, height().output - corner.y);
    const int64_t length = std::min<int64_t>(outputs, width().output - corner.x);
    WinogradOutput output{
        .points = products_.sums_of(patch),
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
  const Convolution& problem_;
  const WinogradBlocking& blocking_;
  const float* zeros_;
  WinogradProducts products_;

  int64_t transformed_block_ = -1;
  int64_t first_column_ = 0;
  int64_t columns_ = 0;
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
