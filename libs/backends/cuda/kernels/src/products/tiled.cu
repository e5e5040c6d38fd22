// The tiled product on tensor cores. A block takes one tile of C, for all of a sum or one split of
// it. The last block of a tile to arrive adds the splits in their order, and finishes the tile.

#include "common/last_block.h"
#include "products/finish.h"
#include "products/warp_sums.h"

namespace mi::cuda {
namespace {

template <Format format, int tile>
class TileProduct {
 public:
  MI_DEVICE explicit TileProduct(const TiledJob& job) : job_(job) {
    uint32_t rest = block_x();
    split_ = take_coordinate(rest, job.splits);
    tile_number_ = rest;
    first_column_ = take_coordinate(rest, job.column_tiles) * columns;
    first_row_ = take_coordinate(rest, job.row_tiles) * rows;
    batch_ = batch_offsets(job, rest);
  }

  MI_DEVICE void run() const {
    const int first_step = split_ * job_.steps_per_split;
    const int steps = lesser(job_.steps_per_split, job_.steps - first_step);
    const Stager<format, tile> stager(job_, batch_, first_row_, first_column_, row_places());
    prefetch_weights(first_step, steps);
    wait_for_previous_kernel();
    sync_block();

    WarpSums<format, tile> sums = add_steps(stager, first_step, steps);
    if constexpr (is_int8) {
      sums.take_off_zero_points(job_, stager, batch_, first_column_, steps * step_depth(format),
                                split_ == 0);
    }

    if (job_.splits.value == 1) {
      sync_block();
      sums.write(shared_memory<Sum>());
      sync_block();
    } else {
      sums.write(reinterpret_cast<Sum*>(part(split_)));
      if (!is_last_to_arrive(job_.meeting.counters + tile_number_, job_.splits.value)) return;
    }
    MI_NO_UNROLL
    for (int row = 0; row < rows && first_row_ + row < job_.rows; row += at_once * sweep) {
      finish_rows(row + thread_index() / (columns / 4));
    }
  }

 private:
  using Sum = typename WarpSums<format, tile>::Sum;
  using Sums = Vector<Sum, 4>;

  static constexpr bool is_int8 = format == Format::int8;
  static constexpr int rows = tile_shapes[tile].rows;
  static constexpr int columns = tile_shapes[tile].columns;
  static constexpr int threads = tile_shapes[tile].threads();
  static constexpr int stages = tile_shapes[tile].stages;
  static constexpr int stage_words = tile_shapes[tile].stage_words();
  static constexpr int sums_pitch = tile_shapes[tile].sums_pitch();
  static constexpr int a_words = rows * TileShape::step_words;
  /// The block finishes `sweep` rows at a time, and each thread has `at_once` reads under way.
  static constexpr int sweep = threads / (columns / 4);
  static constexpr int at_once = 4;
  static_assert(rows * sums_pitch <= stages * stage_words && rows % (at_once * sweep) == 0);

  MI_DEVICE static uint32_t* stage(int number) {
    return shared_memory<uint32_t>() + number * stage_words;
  }

  MI_DEVICE static Place* row_places() { return reinterpret_cast<Place*>(stage(stages)); }
  MI_DEVICE static float* totals() { return reinterpret_cast<float*>(row_places() + rows); }

  MI_DEVICE float* part(int split) const {
    return job_.meeting.parts +
           (int64_t{tile_number_} * job_.splits.value + split) * rows * sums_pitch;
  }

  MI_DEVICE void prefetch_weights(int first_step, int steps) const {
    if (first_row_ != 0 || !job_.b_layout.is_packed || job_.format == Format::blocks) return;
    constexpr int per_step = b_rows_per_step<format>;
    const int first = first_step * per_step;
    const int count = lesser(steps * per_step, static_cast<int>(job_.b_layout.panel / 16) - first);
    MI_NO_UNROLL
    for (int column = first_column_; column < lesser(first_column_ + columns, job_.n);
         column += 16) {
      prefetch_panel<threads>(column_of_b(job_, batch_, column) + 16 * first, count);
    }
  }

  /// The main loop. Each turn starts the copies of one step, and adds one that has arrived.
  MI_DEVICE WarpSums<format, tile> add_steps(const Stager<format, tile>& stager, int first_step,
                                             int steps) const {
    WarpSums<format, tile> sums;
    const bool has_sums =
        WarpSums<format, tile>::is_within(job_.rows - first_row_, job_.n - first_column_);
    MI_NO_UNROLL
    for (int ahead = 0; ahead < steps + stages - 1; ++ahead) {
      const int step = ahead - (stages - 1);
      if (step >= 0) {
        wait_for_copies<stages - 2>();
        sync_block();
      }
      uint32_t* const free = stage(ahead % stages);
      if (ahead < steps) stager.stage(first_step + ahead, free, free + a_words);
      commit_copies();
      if (step < 0 || !has_sums) continue;
      if constexpr (format == Format::float32) {
        if (job_.has_totals && step > 0 && step % steps_per_total == 0) {
          sums.move_to(totals(), step == steps_per_total);
        }
      }
      const uint32_t* const full = stage(step % stages);
      sums.add_step(job_, full, full + a_words);
    }
    if constexpr (format == Format::float32) {
      if (job_.has_totals && has_sums && steps > steps_per_total) sums.add(totals());
    }
    return sums;
  }

  MI_DEVICE void gather_sums(int index, Sums (&sums)[at_once]) const {
    if (job_.splits.value == 1) {
      MI_UNROLL
      for (int i = 0; i < at_once; ++i) {
        sums[i] = load<4>(shared_memory<Sum>() + index + i * sweep * sums_pitch);
      }
      return;
    }
    using Wrapping = std::conditional_t<is_int8, uint32_t, float>;
    for (uint32_t split = 0; split < job_.splits.value; ++split) {
      MI_UNROLL
      for (int i = 0; i < at_once; ++i) {
        const auto terms =
            bit_cast<Vector<Wrapping, 4>>(load_fresh(part(split) + index + i * sweep * sums_pitch));
        MI_UNROLL
        for (int j = 0; j < 4; ++j) {
          sums[i].at[j] += terms.at[j];
        }
      }
    }
  }

  MI_DEVICE Floats to_reals(const Sums& sums, const Quad& quad) const {
    Floats x = {};
    MI_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (i >= quad.count) continue;
      x.at[i] = static_cast<float>(sums.at[i]);
      if constexpr (is_int8) {
        x.at[i] *= input_scale(job_, quad.row).scale * job_.integers.scales[quad.channel + i];
      } else if (format == Format::float32 && !isfinite(x.at[i])) {
        x.at[i] = sum_plainly(job_, batch_, quad.row, quad.channel - batch_.channel + i);
      }
    }
    return x;
  }

  MI_DEVICE void finish_rows(int row) const {
    const int column = thread_index() % (columns / 4) * 4;
    const auto quad = [&](int i) {
      return quad_at(job_, batch_, first_row_ + row + i * sweep, first_column_ + column);
    };
    Floats residuals[at_once];
    MI_UNROLL
    for (int i = 0; i < at_once; ++i) {
      residuals[i] = load_residual<is_int8>(job_, quad(i));
    }
    Sums sums[at_once] = {};
    gather_sums(row * sums_pitch + column, sums);
    // One copy of the epilogue's code serves them all, and they move up through the registers.
    MI_NO_UNROLL
    for (int i = 0; i < at_once && quad(i).count > 0; ++i) {
      finish<is_int8>(job_, quad(i), to_reals(sums[0], quad(i)), residuals[0]);
      MI_UNROLL
      for (int j = 1; j < at_once; ++j) {
        sums[j - 1] = sums[j];
        residuals[j - 1] = residuals[j];
      }
    }
  }

  const TiledJob& job_;
  BatchOffsets batch_;
  int split_;
  int tile_number_;
  int first_row_;
  int first_column_;
};

template <Format format, int tile>
MI_DEVICE void multiply_tile(const TiledJob& job) {
  TileProduct<format, tile>(job).run();
}

template <Format format, int tile = 0>
void launch_format(const TiledJob& job, int wanted, unsigned blocks, const Launcher& launcher) {
  if constexpr (tile < tile_count) {
    if (wanted != tile) return launch_format<format, tile + 1>(job, wanted, blocks, launcher);
    constexpr TileShape shape = tile_shapes[tile];
    launch<multiply_tile<format, tile>, shape.threads(), shape.resident, Start::early>(
        launcher, {blocks, shape.shared_bytes(job.has_totals)}, job);
  }
}

}  // namespace

void launch_tiled(const TiledJob& job, int tile, unsigned blocks, const Launcher& launcher) {
  if (job.format == Format::int8) return launch_format<Format::int8>(job, tile, blocks, launcher);
  if (job.format == Format::bfloat16) {
    return launch_format<Format::bfloat16>(job, tile, blocks, launcher);
  }
  launch_format<Format::float32>(job, tile, blocks, launcher);
}

}  // namespace mi::cuda
