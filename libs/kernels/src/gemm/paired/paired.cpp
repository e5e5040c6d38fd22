// The loops around the routines of paired_routines.h.
#include <algorithm>
#include <cmath>

#include "epilogue.h"
#include "gemm/packed_index.h"
#include "gemm/product.h"
#include "mi/core/arithmetic.h"

namespace mi::kernels {
namespace {

/// A slab of rows, a block of depth at a time, is staged in L2. Strips of a few panels of B are
/// staged one after another, and each meets the whole slab. A task is one slab and some strips.
///
/// Nothing that changes the rounding depends on the number of threads; only `slabs` and `ranges`
/// do.
struct Blocking {
  Blocking(const Tuning& tuning, const Product& product, int threads)
      : k(product.depth()),
        depth(even_part(k, std::min(tuning.block_depth, paired_depth), panel_width)),
        depth_blocks(ceil_div(k, depth)),
        tiles(product.m, paired_rows),
        // A staged row takes as much memory however shallow it is.
        slabs(tiles.count(),
              std::max<int64_t>(tuning.block_size / std::max(depth, paired_depth / 2) / paired_rows,
                                4)),
        strips(ceil_div(product.n, panel_width), paired_panels) {
    const int64_t products = product.count();
    // Where A and C outweigh B, threads do best with rows of their own: those are what they have
    // written in the layer before, and will read in the next.
    const int64_t whole = products * slabs.count();
    if (product.m > k * product.n / (k + product.n) && whole % threads != 0 && whole < 4 * threads)
      slabs = EvenParts(tiles.count(), ceil_div(slabs.size(0), 2));
    // Each thread stages its rows and its columns, which costs least if its share of C is square.
    const int64_t sharing = ceil_div(threads, products);
    const auto square = static_cast<int64_t>(
        std::sqrt(static_cast<double>(sharing * product.m) / static_cast<double>(product.n)));
    const int64_t wanted = std::max(square, ceil_div(sharing, strips.count()));
    if (wanted > slabs.count())
      slabs = EvenParts(tiles.count(), std::max<int64_t>(ceil_div(tiles.count(), wanted), 2));
    if (threads > 1 && products * slabs.count() < 8 * threads)
      ranges = std::min(strips.count(), ceil_div(8 * threads, products * slabs.count()));
  }

  int64_t k;
  int64_t depth;
  int64_t depth_blocks;
  /// Rows in tiles, tiles in slabs, and panels in strips.
  EvenParts tiles;
  EvenParts slabs;
  EvenParts strips;
  /// How many tasks share a slab's strips.
  int64_t ranges = 1;
};

constexpr std::array<float, paired_depth> zeros{};

Pairing pairing_for(float fullness_of_rows, float fullness_of_columns) {
  if (std::min(fullness_of_rows, fullness_of_columns) == unscaled) return Pairing::restored;
  return fullness_of_rows + fullness_of_columns >= least_fullness ? Pairing::paired
                                                                  : Pairing::unpaired;
}

/// One block of depth of a slab.
struct StagedRows {
  float* values;
  RowFactors* factors;
  /// For each tile.
  float* fullness;
};

class alignas(buffer_alignment) Worker {
 public:
  Worker(const Routines& routines, const Product& product, const Blocking& blocking,
         Workspace& workspace)
      : routines_(routines),
        product_(product),
        blocking_(blocking),
        activation_(product.epilogue.activation),
        // A worker that may come back to a slab for more strips keeps all of it.
        staged_(workspace.take<StagedRows>(blocking.ranges > 1 ? blocking.depth_blocks : 1)),
        strip_(workspace.take<float>(paired_panels * staged_panel_size).data()) {
    const int64_t rows = blocking.slabs.size(0) * paired_rows;
    for (StagedRows& block : staged_) {
      block.values = workspace.take<float>(rows * staged_row_size).data();
      block.factors = workspace.take<RowFactors>(rows).data();
      block.fullness = workspace.take<float>(blocking.slabs.size(0)).data();
    }
  }

  void run(int64_t task) {
    const int64_t job = task / blocking_.ranges;
    const int64_t range = task % blocking_.ranges;
    const int64_t slab = job % blocking_.slabs.count();
    const bool is_staged = std::exchange(job_, job) == job;
    at_ = product_.batch.empty() ? BatchOffsets() : product_.batch[job / blocking_.slabs.count()];
    first_tile_ = blocking_.slabs.first(slab);
    end_tile_ = blocking_.slabs.first(slab + 1);
    const int64_t first_strip = blocking_.strips.count() * range / blocking_.ranges;
    const int64_t end_strip = blocking_.strips.count() * (range + 1) / blocking_.ranges;

    for (int64_t block = 0; block < blocking_.depth_blocks; ++block) {
      StagedRows& rows = staged_[block % std::ssize(staged_)];
      first_k_ = block * blocking_.depth;
      depth_ = std::min(blocking_.depth, blocking_.k - first_k_);
      first_run_ = first_k_ / product_.a.depth;
      first_in_run_ = first_k_ % product_.a.depth;
      if (!is_staged) stage_rows(rows);
      for (int64_t strip = first_strip; strip < end_strip; ++strip) {
        const bool returns = strip + 1 == end_strip && block + 1 < blocking_.depth_blocks;
        const bool goes_on = strip + 1 < end_strip;
        next_ = source_address(returns   ? first_k_ + depth_
                               : goes_on ? first_k_
                                         : 0,
                               blocking_.strips.first(returns ? first_strip : strip + 1));
        multiply_strip(rows, blocking_.strips.first(strip), blocking_.strips.size(strip));
      }
    }
  }

 private:
  void stage_rows(StagedRows& staged) {
    RowCursor cursor(product_.a, at_.a, blocking_.tiles.first(first_tile_));
    for (int64_t tile = first_tile_, done = 0; tile < end_tile_;
         done += blocking_.tiles.size(tile++)) {
      float* const copies = staged.values + done * staged_row_size;
      // A short tile fills up with zeros, which the next one overwrites.
      std::array<const float*, paired_rows> rows;
      rows.back() = zeros.data();
      for (int64_t i = 0; i < blocking_.tiles.size(tile); ++i) {
        rows[i] = block_of(cursor.next(), copies + i * staged_row_size);
      }
      staged.fullness[tile - first_tile_] =
          routines_.paired.stage_rows(rows, depth_, copies, staged.factors + done);
    }
  }

  /// A row's elements in this block of depth: where they lie, or at `copy` if they span runs.
  const float* block_of(const float* row, float* copy) const {
    const Rows& a = product_.a;
    const float* const source = row + a.run_offsets[first_run_] + first_in_run_;
    if (first_in_run_ + depth_ <= a.depth) return source;
    float* next = std::copy_n(source, a.depth - first_in_run_, copy);
    for (int64_t run = first_run_ + 1; next < copy + depth_; ++run) {
      next = std::copy_n(row + a.run_offsets[run], std::min(a.depth, copy + depth_ - next), next);
    }
    return copy;
  }

  /// The distances in B between rows and between panels.
  std::pair<int64_t, int64_t> source_steps() const {
    const Matrix& b = product_.b;
    if (b.layout == Layout::panels) return {panel_row_size(b), blocking_.k * panel_row_size(b)};
    return b.layout == Layout::plain ? std::pair(b.stride, panel_width)
                                     : std::pair(int64_t{1}, b.stride * panel_width);
  }

  int64_t source_offset(int64_t k, int64_t panel) const {
    return at_.b + k * source_steps().first + panel * source_steps().second;
  }

  uintptr_t source_address(int64_t k, int64_t panel) const {
    return reinterpret_cast<uintptr_t>(product_.b.data) + source_offset(k, panel) * sizeof(float);
  }

  /// Gives its fullness.
  float stage_strip(int64_t first_panel, int64_t panels) {
    const Matrix& b = product_.b;
    float fullness = 1;
    for (int64_t panel = 0; panel < panels; ++panel) {
      const float* source = b.data + source_offset(first_k_, first_panel + panel);
      float* const copy = strip_ + panel * staged_panel_size;
      const int64_t columns =
          std::min(panel_width, product_.n - (first_panel + panel) * panel_width);
      if (product_.make_b) {
        (*product_.make_b)({first_k_, depth_, (first_panel + panel) * panel_width, columns, copy});
        source = copy;
      } else if (b.layout == Layout::transposed ||
                 (b.layout == Layout::plain && columns < panel_width)) {
        routines_.pack({source, b.stride, b.layout}, depth_, columns, copy);
        source = copy;
      }
      const int64_t row_step = source == copy ? panel_width : source_steps().first;
      fullness = std::min(
          fullness, routines_.paired.stage_panel(source, row_step, depth_, copy, columns_[panel]));
    }
    return fullness;
  }

  /// Has a slab's tiles, between them, fetch the next strip: each takes a part of one panel.
  class Prefetcher {
   public:
    explicit Prefetcher(const Worker& worker) : address_(worker.next_) {
      const auto [row_step, panel_step] = worker.source_steps();
      const Layout layout = worker.product_.b.layout;
      if (layout == Layout::panels)
        parts_ = std::max((worker.end_tile_ - worker.first_tile_) / paired_panels, parts_);
      turns_left_ = layout == Layout::transposed ? 0 : parts_ * paired_panels;
      step_ = ceil_div(2 * row_step * int64_t{sizeof(float)}, parts_);
      part_step_ = worker.depth_ / 2 * step_;
      panel_step_ = panel_step * int64_t{sizeof(float)};
    }

    void aim(PairedTile& tile) {
      const bool has_work = turns_left_-- > 0;
      tile.prefetch = has_work ? address_ + part_ * part_step_ : reinterpret_cast<uintptr_t>(&tile);
      tile.prefetch_step = has_work ? step_ : 0;
      if (++part_ < parts_) return;
      part_ = 0;
      address_ += panel_step_;
    }

   private:
    uintptr_t address_;
    int64_t parts_ = 2;
    int64_t part_ = 0;
    int64_t turns_left_;
    // In bytes.
    int64_t step_;
    int64_t part_step_;
    int64_t panel_step_;
  };

  void multiply_strip(const StagedRows& rows, int64_t first_panel, int64_t panels) {
    const float fullness = stage_strip(first_panel, panels);
    const Epilogue& epilogue = product_.epilogue;
    const int64_t column = first_panel * panel_width;
    const int64_t width = std::min(panels * panel_width, product_.n - column);
    const bool is_first = first_k_ == 0;
    const bool is_last = first_k_ + depth_ == blocking_.k;
    const float* const addend = is_first ? epilogue.residual : product_.c;
    const bool has_bias = is_first && epilogue.bias != nullptr;
    PairedTile tile{
        .a = rows.values,
        .rows = rows.factors,
        .b = strip_,
        .columns = columns_.data(),
        .depth = round_up(depth_, paired_step),
        .c_stride = product_.c_stride,
        .last_lanes = static_cast<int>(width - (panels - 1) * panel_width),
        .bias = has_bias ? epilogue.bias + column + (product_.is_grouped ? at_.c : 0) : nullptr,
        .clamps = is_last && activation_.clamps,
        .low = activation_.low,
        .high = activation_.high};
    Prefetcher prefetcher(*this);
    for (int64_t number = first_tile_; number < end_tile_; ++number) {
      const int64_t height = blocking_.tiles.size(number);
      const int64_t corner = at_.c + blocking_.tiles.first(number) * product_.c_stride + column;
      tile.c = product_.c + corner;
      tile.addend = addend != nullptr ? addend + corner : nullptr;
      prefetcher.aim(tile);
      prefetch_rows(tile.c, height, width, tile.c_stride);
      const Pairing pairing = pairing_for(rows.fullness[number - first_tile_], fullness);
      routines_.paired.tiles[static_cast<int>(pairing)][panels - 1][height == paired_rows ? 1 : 0](
          tile);
      if (is_last && activation_.has_rest()) {
        routines_.activate(activation_.rest, tile.c, height, width, product_.c_stride);
      }
      tile.a += height * staged_row_size;
      tile.rows += height;
    }
  }

  const Routines& routines_;
  const Product& product_;
  const Blocking& blocking_;
  const SplitActivation activation_;
  std::span<StagedRows> staged_;
  float* strip_;
  alignas(buffer_alignment) std::array<ColumnFactors, paired_panels> columns_;

  /// Which slab of which product is staged.
  int64_t job_ = -1;
  BatchOffsets at_;
  int64_t first_tile_ = 0;
  int64_t end_tile_ = 0;
  int64_t first_k_ = 0;
  int64_t first_run_ = 0;
  int64_t first_in_run_ = 0;
  int64_t depth_ = 0;
  /// Where the strip after this one lies in B.
  uintptr_t next_ = 0;
};

}  // namespace

bool suits_pairing(const Routines& routines, const Product& product) {
  const int64_t k = product.depth();
  // Staging B costs about ten rows of the product, staging A ten columns, and undoing both ten
  // steps of k.
  const auto share = [](int64_t size) { return 10 / static_cast<float>(size); };
  const float overhead = share(product.m) + share(product.n) + share(std::min(k, paired_depth));
  const PairingRule& rule = routines.tuning.pairing;
  const bool is_float32 = product.tiles == nullptr && (!product.make_b || product.b.has_halves());
  return is_float32 && product.n >= rule.least_columns && overhead < rule.most_overhead;
}

void multiply_paired(const Routines& routines, const Product& product, const Resources& resources) {
  const Blocking blocking(routines.tuning, product, resources.pool.size());
  const Workspace::Scope scope(resources.workspace);
  const auto workers = resources.workspace.take<Worker>(resources.pool.size());
  for (Worker& worker : workers) {
    new (&worker) Worker(routines, product, blocking, resources.workspace);
  }
  resources.pool.for_each(product.count() * blocking.slabs.count() * blocking.ranges,
                          [&](int64_t task, int worker) { workers[worker].run(task); });
}

}  // namespace mi::kernels
