// Which products the warpgroups take, with which tile, and the job that follows from that.

#include <algorithm>

#include "mi/cuda/warpgroup_product.h"
#include "products/warpgroups/job.h"

namespace mi::cuda::warpgroups {
namespace {

constexpr int hopper = 90;
constexpr int cluster_sizes[] = {1, 2, 3, 4, 6, 8};
/// Of a ring that is gone round: one being filled, one being converted and one being multiplied.
constexpr int fewest_stages = 3;
/// Of a multiprocessor, and what the system takes of that for each block.
constexpr int shared_bytes = 228 << 10;
constexpr int reserved_shared_bytes = 1 << 10;

int64_t count_tiles(const Product& product, const Tile& tile) {
  return product.batch.count * ceil_div(product.m(), tile.rows) *
         ceil_div(product.n, tile.columns());
}

int32_t c_row_stride(const Product& product) {
  return product.window.output_pixels() > 1 ? product.c_strides.pixel : product.c_strides.image;
}

/// The sizes of a launch.
struct Layout {
  Layout(const Product& product, Plan plan, int multiprocessors)
      : tile(tiles_of(product.format)[plan.tile]),
        tiles(count_tiles(product, tile)),
        steps(ceil_div(product.k(), step_depth(product.format))),
        steps_per_split(ceil_div(steps, plan.splits)),
        splits(ceil_div(steps, steps_per_split)),
        clusters(splits > 1 ? tiles : lesser(tiles, multiprocessors * tile.resident)),
        stage_words(tile.b_words() + tile.a_words() * (product.is_narrow.a ? 1 : 2)),
        inbox_words(splits > 1 ? ceil_div(tile.fragments(), splits) * splits * 8 * tile.columns()
                               : 0) {
    const int room = (shared_bytes / tile.resident - reserved_shared_bytes) / 4;
    const int fitting = (room - inbox_words - gate_words) / stage_words;
    stages = lesser(lesser(most_stages, ceil_div(tiles, clusters) * steps_per_split), fitting);
    is_possible =
        fitting >= (splits > 1 ? lesser(steps_per_split, fewest_stages) : fewest_stages) &&
        (product.format != Format::float32 || splits == 1 ||
         steps_per_split <= most_steps_in_one_sum);
  }

  Tile tile;
  int64_t tiles;
  int steps;
  int steps_per_split;
  int splits;
  int64_t clusters;
  int stage_words;
  int inbox_words;
  int stages;
  bool is_possible;
};

/// What a split sum adds to `Tile::Costs`, from the same fit.
struct MeetingCosts {
  int barrier;
  int of_block;
  /// For each row that a consumer finishes.
  double of_row;
};

constexpr MeetingCosts float32_meeting = {760, 12, 9};
constexpr MeetingCosts bfloat16_meeting = {270, 93, 23};
/// A cluster lies within one group of multiprocessors, so those of three blocks or more fill only
/// this share of the chip.
constexpr double share_for_clusters = 0.85;
/// A guess at how much longer a step of bfloat16 takes if A has floats.
constexpr double slowdown_by_rounding = 1.5;

/// Of the multiprocessor that gets the most tiles.
double estimate_nanoseconds(const Product& product, const Layout& layout, int multiprocessors) {
  const Tile& tile = layout.tile;
  const bool is_float32 = product.format == Format::float32;
  const int usable =
      layout.splits > 2 ? greater<int>(multiprocessors * share_for_clusters, 1) : multiprocessors;
  const int64_t tiles = ceil_div(layout.tiles * layout.splits, usable);
  const double step =
      greater(tiles * tile.costs.shared_step, ceil_div(tiles, tile.resident) * tile.costs.step) *
      (is_float32 || product.is_narrow.a ? 1 : slowdown_by_rounding);
  const double whole =
      tile.costs.launch + layout.steps_per_split * step + tiles * tile.costs.finish;
  if (layout.splits == 1) return whole;
  const MeetingCosts& meeting = is_float32 ? float32_meeting : bfloat16_meeting;
  return whole + meeting.barrier + meeting.of_block * layout.splits +
         meeting.of_row * tile.rows * tile.consumers / layout.splits;
}

}  // namespace

bool run_on([[maybe_unused]] int architecture) {
#if defined(__CUDACC__) && !defined(MI_BUILDS_FOR_HOPPER)
  return false;
#else
  return architecture == hopper;
#endif
}

bool can_write_c(const Product& product) {
  const auto& [depth, height, width] = product.window.axes;
  const Product::Bias& bias = product.bias;
  const int64_t pixels = product.window.output_pixels();
  const bool has_plain_epilogue = InlineActivations::have(product.activation.kind) &&
                                  product.alpha == 1 && bias.row_stride == 0 &&
                                  bias.channel_stride == 1 && bias.scale == 1;
  // The producer has a bit for each row and each column of the window.
  const bool has_small_flat_window = depth.input == 1 && depth.output == 1 && depth.kernel == 1 &&
                                     depth.pad_begin == 0 && height.kernel + width.kernel <= 32;
  const bool has_rows_of_pairs =
      product.c_strides.channel == 1 &&
      (pixels == 1 || product.c_strides.image == pixels * product.c_strides.pixel) &&
      (product.n | c_row_stride(product)) % 2 == 0 && product.starts_aligned(2, product.c, 2);
  return has_plain_epilogue && has_small_flat_window && has_rows_of_pairs;
}

bool can_read_a(const Product& product) { return job_of(product).is_a_aligned; }

bool can_read_b(const Product& product) {
  return (product.format == Format::float32 || product.format == Format::bfloat16) &&
         !product.has_taps_innermost && job_of(product).is_b_aligned;
}

std::vector<Plan> possible_plans(const Product& product, int multiprocessors) {
  std::vector<Plan> plans;
  for (int tile = 0; tile < std::ssize(tiles_of(product.format)); ++tile) {
    for (const int splits : cluster_sizes) {
      const Layout layout(product, {tile, splits}, multiprocessors);
      const bool is_one_wave = layout.tiles * splits <= multiprocessors * layout.tile.resident;
      if (layout.is_possible && layout.splits == splits && (splits == 1 || is_one_wave))
        plans.push_back({tile, splits});
    }
  }
  return plans;
}

Plan choose_plan(const Product& product, int multiprocessors) {
  return std::ranges::min(possible_plans(product, multiprocessors), {}, [&](Plan plan) {
    return estimate_nanoseconds(product, {product, plan, multiprocessors}, multiprocessors);
  });
}

void launch_product(const Product& product, Plan plan, int multiprocessors,
                    const Launcher& launcher) {
  const Layout layout(product, plan, multiprocessors);
  const bool has_parts =
      product.format == Format::float32 && layout.steps_per_split > most_steps_in_one_sum;
  Job job = {job_of(product)};
  job.splits = Divisor::of(layout.splits);
  job.column_tiles = Divisor::of(ceil_div(product.n, layout.tile.columns()));
  job.row_tiles = Divisor::of(ceil_div(product.m(), layout.tile.rows));
  job.clusters = layout.clusters;
  job.tiles = layout.tiles;
  job.steps = layout.steps;
  job.steps_per_split = layout.steps_per_split;
  job.steps_per_part = has_parts ? most_steps_in_one_sum / 2 : layout.steps_per_split;
  job.stages = layout.stages;
  job.stage_words = layout.stage_words;
  job.inbox_at = layout.stages * layout.stage_words;
  job.gates_at = job.inbox_at + layout.inbox_words;
  job.c_row_stride = c_row_stride(product);
  launch(job, plan.tile, 4 * (job.gates_at + gate_words), launcher);
}

}  // namespace mi::cuda::warpgroups
