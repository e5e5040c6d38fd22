// The loops around the routines of strassen_routines.h.
#include <algorithm>

#include "blocking/epilogue.h"
#include "blocking/product.h"
#include "mi/core/arithmetic.h"

namespace mi::kernels {
namespace {

/// Of half a block. A strip then fills half of L1.
constexpr int64_t strip_depth = longest_chain;
constexpr int64_t task_units = 2;
/// From here on, pairs of rows always come out in tiles of the two heights.
constexpr int64_t least_rows = 2 * (tile_pairs - 1) * (tile_pairs - 2);

alignas(buffer_alignment) constexpr std::array<float, unit_columns> zeros{};

enum Quarter { b11, b12, b21, b22, nothing };
/// The right factor of each product is the first less the second.
constexpr std::array<std::array<Quarter, 2>, strassen_products> right_factors{
    {{b11, nothing}, {b22, nothing}, {b22, b12}, {b11, b12}, {b21, b11}, {b21, b22}, {b11, b22}}};

/// A product's B, in rows of floats or of words.
class RightSide {
 public:
  RightSide(const Routines& routines, const Product& product)
      : tiles(product.tiles != nullptr ? *product.tiles : routines.tiles),
        is_plain(product.b.layout == Layout::plain),
        row_step(is_plain ? product.b.stride : panel_width),
        panel_step(is_plain ? panel_width : product.a.depth * panel_width),
        data_(product.b.data) {}

  /// Row `k` counts floats of A.
  const float* at(int64_t k, int64_t column) const {
    return data_ + k / tiles.parts * row_step + column / panel_width * panel_step +
           column % panel_width;
  }

  const Tiles& tiles;
  const bool is_plain;
  const int64_t row_step;
  const int64_t panel_step;

 private:
  const float* data_;
};

/// The left factors of a slab of rows are staged for all of k. A task multiplies them by a few
/// units. For each block of depth and each product, a strip of B stays in L1 while the slab streams
/// past it. Nothing that changes the rounding depends on the number of threads.
struct Blocking {
  Blocking(const Product& product, int64_t k, int threads)
      : k(k),
        tiles(ceil_div(product.m, 2), tile_pairs),
        slabs(tiles.count(), slab_pairs / tile_pairs),
        blocks(k / (2 * staged_run), strip_depth / staged_run),
        ranges(product.n / unit_columns,
               threads == 1 || product.n / unit_columns >= 16 * threads ? task_units : 1),
        slabs_at_once(
            threads == 1 ? 1 : std::min(slabs.count(), ceil_div(8 * threads, ranges.count()))),
        // Off a multiple of 4 KiB, so that the seven do not share a set of L1.
        factor_size(round_up(first_pair(1) * k / 2, 1024) + 144) {}

  int64_t first_pair(int64_t slab) const { return tiles.first(slabs.first(slab)); }
  int64_t pairs(int64_t slab) const { return first_pair(slab + 1) - first_pair(slab); }
  int64_t first_k(int64_t block) const { return blocks.first(block) * 2 * staged_run; }
  int64_t half_depth(int64_t block) const { return blocks.size(block) * staged_run; }

  /// Where a block of a slab's first factor is staged.
  int64_t staged_offset(int64_t slab, int64_t block) const {
    return slab % slabs_at_once * strassen_products * factor_size +
           first_k(block) / 2 * pairs(slab);
  }

  int64_t k;
  /// Pairs of rows in tiles, tiles in slabs, pairs of runs in blocks, and units in ranges.
  EvenParts tiles;
  EvenParts slabs;
  EvenParts blocks;
  EvenParts ranges;
  int64_t slabs_at_once;
  int64_t factor_size;
};

void stage_tile(const Routines& routines, const Product& product, const Blocking& blocking,
                int64_t tile, float* staged) {
  const int64_t first_pair = blocking.tiles.first(tile);
  const int64_t slab = blocking.slabs.part_with(tile);
  RowStaging staging{.pairs = static_cast<int>(blocking.tiles.size(tile)),
                     .product_step = blocking.factor_size};
  RowCursor cursor(product.a, product.a.run_offsets[0], 2 * first_pair);
  const auto rows = std::span(staging.rows).first(2 * staging.pairs);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    rows[i] = 2 * first_pair + i < product.m ? cursor.next() : rows[i - 1];
  }
  for (int64_t block = 0; block < blocking.blocks.count(); ++block) {
    staging.depth = blocking.half_depth(block);
    staging.staged = staged + blocking.staged_offset(slab, block) +
                     (first_pair - blocking.first_pair(slab)) * staging.depth;
    routines.strassen.stage_rows(staging);
    for (const float*& row : rows) {
      row += 2 * staging.depth;
    }
  }
}

struct WorkerMemory {
  using StripMemory = std::array<float, strip_depth * panel_width>;
  /// One row more than a slab has, so that the seven do not share a set of L1.
  using Sums = std::array<float, (slab_pairs + 1) * panel_width>;

  alignas(buffer_alignment) StripMemory difference;
  std::array<std::array<Sums, strassen_products>, task_units> sums;
  std::array<float, 2 * slab_pairs * unit_columns> kept_addend;
  Verdict verdict;
  /// The rows of a plain B lie too far apart to stay in cache. The first two products leave copies
  /// of B11 and B22, which the others then read instead.
  alignas(buffer_alignment) std::array<std::array<StripMemory, 2>, task_units> copies;
};

struct Span {
  int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

/// Visits each stretch of unsound parts. Parts have `size` items, of `total`.
void for_each_failure(std::span<const bool> is_sound, int64_t size, int64_t total,
                      FunctionRef<void(Span)> visit) {
  const auto begin = is_sound.begin();
  const auto end = begin + ceil_div(total, size);
  for (auto first = std::find(begin, end, false); first != end;) {
    const auto last = std::find(first, end, true);
    visit({(first - begin) * size, std::min((last - begin) * size, total)});
    first = std::find(last, end, false);
  }
}

/// One slab times one range of units.
class Task {
 public:
  Task(const Routines& routines, const Product& product, const Blocking& blocking, int64_t slab,
       int64_t range, WorkerMemory& memory)
      : routines_(routines),
        product_(product),
        blocking_(blocking),
        b_(routines, product),
        activation_(product.epilogue.activation),
        memory_(memory),
        slab_(slab),
        first_row_(2 * blocking.first_pair(slab)),
        rows_(std::min(2 * blocking.pairs(slab), product.m - first_row_)),
        first_column_(blocking.ranges.first(range) * unit_columns),
        units_(blocking.ranges.size(range)) {}

  void run(const float* staged) {
    const int64_t tiles = blocking_.slabs.size(slab_);
    StripProduct strip{.tiles = tiles,
                       .tall_tiles = blocking_.pairs(slab_) - tiles * (tile_pairs - 1),
                       .next = terms_of({})};
    for (Step step; step.first_unit == 0; step = after(step)) {
      strip.a = staged + blocking_.staged_offset(slab_, step.block) +
                step.product * blocking_.factor_size;
      strip.depth = blocking_.half_depth(step.block);
      strip.terms = std::exchange(strip.next, terms_of(after(step)));
      strip.difference = place_for_difference(step);
      strip.output = output_to_fetch(step);
      strip.sums = memory_.sums[step.unit][step.product].data();
      strip.adds_to_sums = step.block > 0;
      b_.tiles.multiply_strip(strip);
    }
    for (int64_t unit = 0; unit < units_; ++unit) {
      finish(unit);
    }
  }

 private:
  /// A place in the loops, the innermost first. After the last comes the next task's first.
  struct Step {
    int64_t unit = 0;
    int product = 0;
    int64_t block = 0;
    int64_t first_unit = 0;
  };

  Step after(Step step) const {
    if (step.unit + 1 < units_) return {step.unit + 1, step.product, step.block};
    if (step.product + 1 < strassen_products) return {0, step.product + 1, step.block};
    if (step.block + 1 < blocking_.blocks.count()) return {.block = step.block + 1};
    return {.first_unit = units_};
  }

  std::array<Strip, 2> terms_of(Step step) const {
    int64_t column = first_column_ + (step.first_unit + step.unit) * unit_columns;
    if (column + unit_columns > product_.n) column = 0;  // The next slab starts over.
    const auto strip_of = [&](Quarter quarter) -> Strip {
      if (quarter == nothing) return {zeros.data(), 0};
      if (b_.is_plain && step.product >= 2 && (quarter == b11 || quarter == b22))
        return {memory_.copies[step.unit][quarter == b22 ? 1 : 0].data(), panel_width};
      const int64_t k =
          blocking_.first_k(step.block) + quarter / 2 * blocking_.half_depth(step.block);
      return {b_.at(k, column + quarter % 2 * panel_width), b_.row_step};
    };
    return {strip_of(right_factors[step.product][0]), strip_of(right_factors[step.product][1])};
  }

  float* place_for_difference(Step step) const {
    if (right_factors[step.product][1] != nothing || b_.tiles.parts > 1)
      return memory_.difference.data();
    return b_.is_plain ? memory_.copies[step.unit][step.product].data() : nullptr;
  }

  /// The unit's last few products fetch its place in C between them.
  Strip output_to_fetch(Step step) const {
    const int64_t row =
        (strassen_products - 1 - step.product) * fetched_rows * blocking_.slabs.size(slab_);
    if (step.block + 1 < blocking_.blocks.count() || row >= rows_) return {};
    return {product_.c + (first_row_ + row) * product_.c_stride + first_column_ +
                step.unit * unit_columns,
            product_.c_stride};
  }

  void finish(int64_t unit) {
    const int64_t column = first_column_ + unit * unit_columns;
    const int64_t corner = first_row_ * product_.c_stride + column;
    const Epilogue& epilogue = product_.epilogue;
    UnitSums sums{.sums = memory_.sums[unit][0].data(),
                  .product_step = std::ssize(memory_.sums[unit][0]),
                  .rows = rows_,
                  .c = product_.c + corner,
                  .c_stride = product_.c_stride,
                  .bias = zeros.data(),
                  .addend = epilogue.residual != nullptr ? epilogue.residual + corner : nullptr,
                  .kept_addend = memory_.kept_addend.data(),
                  .verdict = &memory_.verdict};
    const int64_t whole_depth = blocking_.first_k(blocking_.blocks.count());
    if (whole_depth < blocking_.k) {
      multiply_plainly(sums, column, {0, rows_}, {0, unit_columns}, {whole_depth, blocking_.k});
      sums.addend = sums.c;
    }
    if (epilogue.bias != nullptr) sums.bias = epilogue.bias + column;
    sums.clamps = activation_.clamps;
    sums.low = activation_.low;
    sums.high = activation_.high;
    routines_.strassen.combine(sums);

    const auto redo = [&](Span rows, Span columns) {
      for (int64_t row = rows.begin; sums.addend == sums.c && row < rows.end; ++row) {
        std::copy_n(sums.kept_addend + row * unit_columns + columns.begin, columns.size(),
                    sums.c + row * sums.c_stride + columns.begin);
      }
      multiply_plainly(sums, column, rows, columns, {0, whole_depth});
    };
    const Verdict& verdict = memory_.verdict;
    for_each_failure(verdict.vectors, staged_run, unit_columns, [&](Span columns) {
      redo({0, rows_}, columns);
    });
    if (std::ranges::any_of(verdict.vectors, std::identity())) {
      for_each_failure(verdict.pairs, 2, rows_, [&](Span rows) { redo(rows, {0, unit_columns}); });
    }
    if (activation_.has_rest())
      routines_.activate(activation_.rest, sums.c, rows_, unit_columns, sums.c_stride);
  }

  /// Part of a unit over a stretch of k, by the ordinary micro-kernel.
  void multiply_plainly(const UnitSums& unit, int64_t unit_column, Span rows, Span columns,
                        Span depth) const {
    Tile tile{.run_offsets = product_.a.run_offsets.data(),
              .runs = 1,
              .depth = depth.size() / b_.tiles.parts,
              .b_row_step = b_.row_step,
              .c_stride = unit.c_stride,
              .last_lanes = staged_run,
              .clamps = unit.clamps,
              .low = unit.low,
              .high = unit.high,
              .prefetch = reinterpret_cast<uintptr_t>(&unit),
              .repeats = 1};
    RowCursor cursor(product_.a, depth.begin, first_row_ + rows.begin);
    const EvenParts heights(rows.size(), routines_.tuning.tile_rows[columns.size() > staged_run]);
    for (int64_t number = 0; number < heights.count(); ++number) {
      std::generate_n(tile.a.begin(), heights.size(number), [&] { return cursor.next(); });
      for (int64_t column = columns.begin, end = 0; column < columns.end; column = end) {
        end = std::min(round_up(column + 1, panel_width), columns.end);
        const int64_t corner = (rows.begin + heights.first(number)) * unit.c_stride + column;
        tile.b = b_.at(depth.begin, unit_column + column);
        tile.c = unit.c + corner;
        tile.bias = unit.bias + column;
        tile.addend = unit.addend != nullptr ? unit.addend + corner : nullptr;
        b_.tiles.kernels[(end - column) / staged_run - 1][heights.size(number) - 1](tile);
      }
    }
  }

  const Routines& routines_;
  const Product& product_;
  const Blocking& blocking_;
  const RightSide b_;
  const SplitActivation activation_;
  WorkerMemory& memory_;
  const int64_t slab_;
  const int64_t first_row_;
  const int64_t rows_;
  const int64_t first_column_;
  const int64_t units_;
};

void multiply_whole_units(const Routines& routines, const Product& product, int64_t k,
                          const Resources& resources) {
  const Blocking blocking(product, k, resources.pool.size());
  const Workspace::Scope scope(resources.workspace);
  const auto workers = resources.workspace.take<WorkerMemory>(resources.pool.size());
  float* const staged =
      resources.workspace
          .take<float>(blocking.slabs_at_once * strassen_products * blocking.factor_size)
          .data();
  const int64_t ranges = blocking.ranges.count();
  for (int64_t slab = 0; slab < blocking.slabs.count(); slab += blocking.slabs_at_once) {
    const int64_t end = std::min(slab + blocking.slabs_at_once, blocking.slabs.count());
    const int64_t first_tile = blocking.slabs.first(slab);
    resources.pool.for_each(blocking.slabs.first(end) - first_tile, [&](int64_t tile, int) {
      stage_tile(routines, product, blocking, first_tile + tile, staged);
    });
    resources.pool.for_each((end - slab) * ranges, [&](int64_t task, int worker) {
      Task(routines, product, blocking, slab + task / ranges, task % ranges, workers[worker])
          .run(staged);
    });
  }
}

/// One product of a batch, from a column on.
Product part_of(const Routines& routines, Product product, BatchOffsets at, int64_t column) {
  product.batch = {};
  product.n -= column;
  product.a.data += at.a;
  product.b.data = RightSide(routines, product).at(0, column) + at.b;
  product.c += at.c + column;
  Epilogue& epilogue = product.epilogue;
  if (epilogue.bias != nullptr) epilogue.bias += (product.is_grouped ? at.c : 0) + column;
  if (epilogue.residual != nullptr) epilogue.residual += at.c + column;
  return product;
}

/// Whether at least `eighths` in 8 of a scattered sample are not zero.
template <class Element>
bool is_dense(int64_t rows, int64_t columns, int eighths, const Element& element) {
  constexpr int64_t samples = 32;
  int64_t missing = samples / 8 * eighths;
  for (int64_t i = 0; i < samples && missing > 0; ++i) {
    if (element(i * 7919 % rows, (i * 104729 + 1) % columns) != 0) --missing;
  }
  return missing == 0;
}

}  // namespace

bool suits_strassen(const Routines& routines, const Product& product) {
  if (product.make_b || product.a.run_offsets.size() != 1 ||
      product.b.layout == Layout::transposed || product.n < unit_columns)
    return false;
  const RightSide b(routines, product);
  if (b.tiles.multiply_strip == nullptr) return false;
  // An eighth is saved. Subtracting B costs about 3 rows, staging A 14 columns, and combining 18
  // steps of k. A shallow product gains too little to pay for what may have to be done again.
  const int64_t k = product.a.depth * b.tiles.parts;
  const auto share = [](float cost, int64_t size) { return cost / static_cast<float>(size); };
  const float overhead =
      share(3, product.m) + share(14, product.n / unit_columns * unit_columns) + share(18, k);
  if (product.m < least_rows || k <= longest_chain || overhead > 0.115F) return false;
  // With sparse operands, such as masks and filter banks, results are expected to be exact or to be
  // accurate however small.
  const BatchOffsets at = product.batch.empty() ? BatchOffsets() : product.batch[0];
  const auto of_a = [&](int64_t row, int64_t column) {
    return RowCursor(product.a, at.a + product.a.run_offsets[0], row).next()[column];
  };
  const auto of_b = [&](int64_t row, int64_t column) { return b.at(row, column)[at.b]; };
  return is_dense(product.m, k, 1, of_a) && is_dense(k, product.n, 6, of_b);
}

void multiply_strassen(const Routines& routines, const Product& product,
                       const Resources& resources) {
  const int64_t k = product.a.depth * RightSide(routines, product).tiles.parts;
  const int64_t whole = product.n / unit_columns * unit_columns;
  constexpr BatchOffsets single[1];
  for (const BatchOffsets& at : product.batch.empty() ? single : product.batch) {
    multiply_whole_units(routines, part_of(routines, product, at, 0), k, resources);
    if (whole < product.n) multiply(routines, part_of(routines, product, at, whole), resources);
  }
}

}  // namespace mi::kernels
