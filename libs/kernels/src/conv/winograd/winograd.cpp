// Takes patches to Winograd's points and back, and shares the work between threads.
#include <algorithm>

#include "conv/methods.h"
#include "conv/winograd/products.h"
#include "epilogue.h"

namespace mi::kernels {
namespace {

/// The width of the patches whose integer sums are finished together, while they are in L1.
constexpr int64_t finished_pixels = 16;

class alignas(buffer_alignment) Worker {
 public:
  Worker(const Routines& routines, const WinogradOperands& operands, const Convolution& problem,
         const WinogradBlocking& blocking, std::span<const float> padding, Workspace& workspace)
      : routines_(routines),
        operands_(operands),
        problem_(problem),
        blocking_(blocking),
        padding_(padding),
        patches_(workspace.take<WinogradPatch>(blocking.patches.size(0))),
        products_(routines, operands, problem, blocking, workspace) {
    if (operands.finish)
      integers_ = workspace.take<float>(most_winograd_outputs * line_of_integers()).data();
  }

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
    products_.multiply(patches, first_column_, columns_,
                       upcoming_input(first_patch, patches, task % blocking_.column_blocks));
    for (int64_t patch = 0; patch < patches;) {
      const Corner corner = corner_of(first_patch + patch);
      if (operands_.finish) {
        patch += finish_integers(patch, patches - patch, corner);
      } else {
        transform_output(patch++, corner);
      }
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

  int64_t line_of_integers() const { return finished_pixels * blocking_.columns; }

  /// Of line `y` of a patch's outputs.
  int64_t first_pixel(Corner corner, int64_t y) const {
    return (corner.image * height().output + corner.y + y) * width().output + corner.x;
  }

  Corner corner_of(int64_t patch) const {
    const int64_t line = patch / blocking_.patches_across;
    const int outputs = blocking_.method.outputs;
    return {line / blocking_.patches_down, line % blocking_.patches_down * outputs,
            patch % blocking_.patches_across * outputs};
  }

  /// Of an image that is too large for L2, the share of the lines below a block that one of its
  /// tasks should fetch. Otherwise their transform would wait for memory with nothing else to do.
  std::span<const float> upcoming_input(int64_t first_patch, int64_t patches, int64_t part) const {
    const int64_t size = problem_.batch * problem_.window.input_pixels() * channels();
    if (size <= 4 * routines_.tuning.block_size) return {};
    const int64_t of_patch = size / blocking_.patches.total();
    const int64_t lead = std::max(patches, blocking_.patches_across) + blocking_.patches_across / 2;
    const int64_t share = patches * of_patch / blocking_.column_blocks;
    const int64_t first = std::min((first_patch + lead) * of_patch + part * share, size);
    return {problem_.input + first, static_cast<size_t>(std::min(share, size - first))};
  }

  void transform_input(int64_t patch, Corner corner) {
    WinogradInput input{.patch = &patches_[patch],
                        .channels = channels(),
                        .points = products_.input_of(patch),
                        .point_step = blocking_.input_step,
                        .chunk = blocking_.depth,
                        .chunk_step = blocking_.points() * blocking_.input_step};
    const float* const outside = &padding_[corner.image * channels() % padding_.size()];
    auto* pixel = input.patch->pixels.begin();
    const int side = blocking_.side;
    for (int64_t y = height().source(corner.y, 0); y < height().source(corner.y, side); ++y) {
      const int64_t line = (corner.image * height().input + y) * width().input;
      for (int64_t x = width().source(corner.x, 0); x < width().source(corner.x, side); ++x) {
        const bool is_inside = height().contains(y) && width().contains(x);
        *pixel++ = is_inside ? problem_.input + (line + x) * channels() : outside;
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
        .patch = &patches_[patch],
        .filter = products_.filter(),
        .bias = epilogue.bias != nullptr ? epilogue.bias + first_column_ : nullptr,
        .addend = epilogue.residual,
        .low = activation.low,
        .high = activation.high};
    output.pixels.fill(-1);
    for (int64_t y = 0; y < lines; ++y) {
      const int64_t first = first_pixel(corner, y);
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

  /// Takes up to `most` patches that lie side by side, and gives their number.
  int64_t finish_integers(int64_t first_patch, int64_t most, Corner corner) {
    const int outputs = blocking_.method.outputs;
    const int64_t lines = std::min<int64_t>(outputs, height().output - corner.y);
    const int64_t length = std::min({most * outputs, finished_pixels, width().output - corner.x});
    WinogradOutput output{.point_step = blocking_.sum_step, .channels = columns_};
    for (int i = 0; i < outputs * outputs; ++i) {
      output.pixels[i] = i / outputs * line_of_integers() + i % outputs * blocking_.columns;
    }
    for (int64_t x = 0; x < length; x += outputs) {
      output.points = products_.sums_of(first_patch + x / outputs);
      output.output = integers_ + x * blocking_.columns;
      blocking_.method.transform_output(output);
    }
    for (int64_t y = 0; y < lines; ++y) {
      (*operands_.finish)({integers_ + y * line_of_integers(), blocking_.columns,
                           first_pixel(corner, y), length, first_column_, columns_});
    }
    return ceil_div(length, outputs);
  }

  const Routines& routines_;
  const WinogradOperands& operands_;
  const Convolution& problem_;
  const WinogradBlocking& blocking_;
  /// A pixel for each image, or one for all.
  std::span<const float> padding_;
  /// Of the block that has been transformed.
  std::span<WinogradPatch> patches_;
  /// The outputs of some neighbouring patches, on their way to `finish`.
  float* integers_ = nullptr;
  WinogradProducts products_;

  int64_t transformed_block_ = -1;
  int64_t first_column_ = 0;
  int64_t columns_ = 0;
};

}  // namespace

void convolve_winograd(const Routines& routines, const WinogradOperands& operands,
                       const Convolution& problem, const WinogradMethod& method,
                       const Resources& resources) {
  const WinogradBlocking blocking(routines, operands, problem, method, resources.pool.size());
  const int64_t channels = problem.filter.input_channels;
  const int64_t images = std::max<int64_t>(std::ssize(operands.padding), 1);
  const auto padding = resources.workspace.take<float>(images * channels);
  for (int64_t image = 0; image < images; ++image) {
    std::fill_n(&padding[image * channels], channels,
                operands.padding.empty() ? 0 : operands.padding[image]);
  }
  const auto workers = resources.workspace.take<Worker>(resources.pool.size());
  for (Worker& worker : workers) {
    new (&worker) Worker(routines, operands, problem, blocking, padding, resources.workspace);
  }
  resources.pool.for_each(blocking.patches.count() * blocking.column_blocks,
                          [&](int64_t task, int worker) { workers[worker].run(task); });
}

}  // namespace mi::kernels
