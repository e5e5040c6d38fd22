#include "conv/winograd/blocking.h"

#include <algorithm>

namespace mi::kernels {
namespace {

/// Enough to pay for transforming the weights, and few enough for the sums to stay in L2.
constexpr int64_t most_patches = 64;
/// Of one point of a chunk. Sixteen such blocks have to stay in L2.
constexpr int64_t most_weights = 8192;

/// With few patches the time goes to the weights, so a task takes only as many as stay in L2.
int64_t columns_of_task(const Tuning& tuning, int64_t patches) {
  return patches <= 16 ? tuning.lanes * tuning.tile_vectors : 64;
}

bool is_plain_three_by_three(const Convolution& problem) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.dilation == 1;
  };
  return is_plain(problem.window.axes[1]) && is_plain(problem.window.axes[2]) &&
         problem.window.is_flat();
}

// Times are in multiply-adds. The constants are fitted to maps from 2x2 to 28x28, of 16 to 512
// channels, on Zen 3.

/// For one channel of one point of a patch, on the way in or out.
constexpr double cost_of_point = 12;

/// For each pair of an input and an output channel.
double cost_of_weights(const WinogradBlocking& blocking, bool widens) {
  return blocking.in_registers ? 60 : (widens ? 110 : 80) + 2.5 * blocking.points();
}

/// The whole time on one thread, for each such pair.
double cost_of(const WinogradBlocking& blocking, const Filter& filter, int lanes, bool widens) {
  // Fewer rows leave a tile waiting for its own sums.
  const int64_t rows = std::max<int64_t>(blocking.patches.total(), 4);
  const double of_patch =
      cost_of_point / static_cast<double>(filter.input_channels) +
      cost_of_point / static_cast<double>(round_up(filter.output_channels, lanes));
  return static_cast<double>(rows * blocking.points()) * (1 + of_patch) +
         static_cast<double>(blocking.patches.count()) * cost_of_weights(blocking, widens);
}

/// The time of the busiest thread, for each input channel. Smaller blocks give more tasks, but each
/// task transforms its own weights, and each thread its own patches.
double shared_cost(const WinogradBlocking& blocking, const Filter& filter, const EvenParts& patches,
                   int64_t columns, int threads) {
  const int64_t column_blocks = ceil_div(filter.output_channels, columns);
  const int64_t tasks = ceil_div(patches.count() * column_blocks, threads);
  const auto points =
      static_cast<double>(std::max<int64_t>(patches.size(0), 4) * blocking.points());
  // Narrow tiles load more for each multiply-add.
  const double of_product = 1 + 4.0 / static_cast<double>(columns);
  const double of_column =
      points * (of_product + cost_of_point / static_cast<double>(filter.input_channels)) +
      cost_of_weights(blocking, false);
  return static_cast<double>(tasks * std::min(columns, filter.output_channels)) * of_column +
         static_cast<double>(ceil_div(tasks, column_blocks)) * points * cost_of_point;
}

}  // namespace

WinogradBlocking::WinogradBlocking(const Routines& routines, const WinogradOperands& operands,
                                   const Convolution& problem, const WinogradMethod& method,
                                   int threads)
    : method(method),
      side(method.outputs + 2),
      patches_down(ceil_div(problem.window.axes[1].output, method.outputs)),
      patches_across(ceil_div(problem.window.axes[2].output, method.outputs)),
      patches(problem.batch * patches_down * patches_across, most_patches),
      in_registers(method.multiply_row != nullptr && operands.widen == nullptr &&
                   patches.total() <= 2 * winograd_group),
      columns(columns_of_task(routines.tuning, patches.total())),
      depth(in_registers
                ? panel_width
                : even_part(problem.filter.input_channels,
                            std::min(most_weights / columns, longest_chain), panel_width)) {
  if (threads > 1) share(problem.filter, threads);
  column_blocks = ceil_div(problem.filter.output_channels, columns);
  input_step = in_registers ? winograd_group * depth : skewed(patches.size(0) * depth);
  weight_step = skewed(depth * columns);
  sum_step = skewed(round_up(patches.size(0), winograd_group) * columns);
  group_size = ceil_div(problem.filter.input_channels, depth) * points() * input_step;
}

void WinogradBlocking::share(const Filter& filter, int threads) {
  constexpr double least_gain = 1.05;
  double least = shared_cost(*this, filter, patches, columns, threads);
  for (int64_t width = columns; width >= panel_width; width /= 2) {
    for (const int64_t most : {64, 48, 32, 24, 18, 12, 6}) {
      if (in_registers && most < patches.total()) break;
      const EvenParts parts(patches.total(), most);
      const double cost = shared_cost(*this, filter, parts, width, threads);
      if (cost * least_gain >= least) continue;
      least = cost;
      patches = parts;
      columns = width;
    }
  }
}

const WinogradMethod* best_winograd_method(const Routines& routines,
                                           const WinogradOperands& operands,
                                           const Convolution& problem,
                                           FunctionRef<float()> direct_cost) {
  if (!may_use_winograd(problem.window, problem.filter) || !is_plain_three_by_three(problem))
    return nullptr;
  const WinogradMethod* best = nullptr;
  double least_cost =
      static_cast<double>(problem.batch * problem.window.output_pixels() * problem.filter.taps) *
      direct_cost();
  for (const WinogradMethod& method : operands.methods) {
    const double cost = cost_of({routines, operands, problem, method, 1}, problem.filter,
                                routines.tuning.lanes, operands.widen != nullptr);
    if (cost >= least_cost) continue;
    best = &method;
    least_cost = cost;
  }
  return best;
}

}  // namespace mi::kernels
