#include "gemm/strassen/task.h"

#include <algorithm>

#include "epilogue.h"

namespace mi::kernels {
namespace {

alignas(buffer_alignment) constexpr std::array<float, unit_columns> zeros{};

enum Quarter { b11, b12, b21, b22, nothing };
/// The right factor of each product is the first less the second.
constexpr std::array<std::array<Quarter, 2>, strassen_products> right_factors{
    {{b11, nothing}, {b22, nothing}, {b22, b12}, {b11, b12}, {b21, b11}, {b21, b22}, {b11, b22}}};

struct Span {
  int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

/// Some columns of B, in rows of floats or of words.
struct RightSide {
  /// Row `k` counts floats of A.
  const float* at(int64_t k, int64_t column) const {
    column -= columns.begin;
    return data + k / parts * row_step + column / panel_width * panel_step + column % panel_width;
  }

  const float* data;
  Span columns;
  bool is_plain;
  int64_t row_step;
  int64_t panel_step;
  int parts;
};

/// Whether some column of a vector is far smaller than its partner.
bool is_dwarfed(const MeasuredPanel& own, const MeasuredPanel& partners, int64_t first) {
  bool any = false;
  for (int64_t i = first; i < first + staged_run; ++i) {
    any |= partners.peaks[i] > most_unevenness * own.peaks[i] &&
           partners.levels[i] > most_unevenness * own.levels[i];
  }
  return any;
}

class Task {
 public:
  Task(const Routines& routines, const Product& product, const StrassenBlocking& blocking,
       int64_t slab, int64_t range, StrassenMemory& memory)
      : routines_(routines),
        product_(product),
        blocking_(blocking),
        tiles_(product.tiles_of(routines)),
        activation_(product.epilogue.activation),
        memory_(memory),
        slab_(slab),
        first_row_(2 * blocking.first_pair(slab)),
        rows_(std::min(2 * blocking.pairs(slab), product.m - first_row_)),
        first_column_(blocking.ranges.first(range) * unit_columns),
        units_(blocking.ranges.size(range)),
        b_(find_b()) {}

  void run(const StagedSlabs& staged) {
    const int64_t tiles = blocking_.slabs.size(slab_);
    StripProduct strip{.tiles = tiles,
                       .tall_tiles = blocking_.pairs(slab_) - tiles * (tile_pairs - 1),
                       .next = terms_of({})};
    for (Step step; step.first_unit == 0; step = after(step)) {
      strip.a = staged.factors + blocking_.staged_offset(slab_, step.block) +
                step.product * blocking_.factor_size;
      strip.depth = blocking_.half_depth(step.block);
      strip.terms = std::exchange(strip.next, terms_of(after(step)));
      strip.difference = place_for_difference(step);
      strip.output = output_to_fetch(step);
      strip.sums = memory_.sums[step.unit][step.product].data();
      strip.adds_to_sums = step.block > 0;
      tiles_.multiply_strip(strip);
      measure(step, strip);
    }
    for (int64_t unit = 0; unit < units_; ++unit) {
      finish(unit, staged.rows + blocking_.measured_offset(slab_));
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

  RightSide find_b() const {
    const Matrix& b = product_.b;
    const int64_t panel_size = product_.a.depth * panel_width;
    if (!needs_panels(product_)) {
      const bool is_plain = b.layout == Layout::plain;
      return {b.data,
              {0, product_.n},
              is_plain,
              is_plain ? b.stride : panel_width,
              is_plain ? panel_width : panel_size,
              tiles_.parts};
    }
    const Span columns{first_column_, first_column_ + units_ * unit_columns};
    if (product_.make_b) {
      (*product_.make_b)({0, blocking_.k, columns.begin, columns.size(), memory_.panels});
    } else {
      routines_.pack({b.data + columns.begin * b.stride, b.stride, b.layout}, blocking_.k,
                     columns.size(), memory_.panels);
    }
    return {memory_.panels, columns, false, panel_width, panel_size, 1};
  }

  Step after(Step step) const {
    if (step.unit + 1 < units_) return {step.unit + 1, step.product, step.block};
    if (step.product + 1 < strassen_products) return {0, step.product + 1, step.block};
    if (step.block + 1 < blocking_.blocks.count()) return {.block = step.block + 1};
    return {.first_unit = units_};
  }

  std::array<Strip, 2> terms_of(Step step) const {
    int64_t column = first_column_ + (step.first_unit + step.unit) * unit_columns;
    if (column + unit_columns > b_.columns.end) column = b_.columns.begin;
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
    if (right_factors[step.product][1] != nothing || tiles_.parts > 1)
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

  void measure(Step step, const StripProduct& strip) {
    const StrassenRoutines& routines = routines_.strassen;
    const float* const factor =
        strip.difference != nullptr ? strip.difference : strip.terms[0].data;
    auto& [left, right] = memory_.measured[step.unit];
    if (step.product == 2) routines.measure_difference(factor, strip.depth, right);
    if (step.product == 4) routines.measure_difference(factor, strip.depth, left);
    if (step.product > 1) return;
    MeasuredPanel& panel = step.product == 0 ? left : right;
    if (step.block == 0) routines.start_panel(factor, panel);
    routines.measure_quarter(factor, strip.depth, panel);
  }

  void finish(int64_t unit, const MeasuredRow* rows) {
    const int64_t column = first_column_ + unit * unit_columns;
    const int64_t corner = first_row_ * product_.c_stride + column;
    const Epilogue& epilogue = product_.epilogue;
    UnitSums sums{
        .sums = memory_.sums[unit][0].data(),
        .product_step = std::ssize(memory_.sums[unit][0]),
        .rows = rows_,
        .a = rows,
        .depth = blocking_.whole_depth(),
        .b = {{{b_.at(0, column), b_.row_step}, {b_.at(0, column + panel_width), b_.row_step}}},
        .parts = b_.parts,
        .panels = memory_.measured[unit].data(),
        .plain_sums = memory_.plain_sums.data(),
        .c = product_.c + corner,
        .c_stride = product_.c_stride,
        .bias = epilogue.bias != nullptr ? epilogue.bias + column : zeros.data(),
        .addend = epilogue.residual != nullptr ? epilogue.residual + corner : nullptr,
        .clamps = activation_.clamps,
        .low = activation_.low,
        .high = activation_.high};
    for (int64_t first = 0; first < unit_columns; first += staged_run) {
      const int64_t side = first / panel_width;
      if (!is_dwarfed(sums.panels[side], sums.panels[1 - side], first % panel_width)) continue;
      sums.is_plain[first / staged_run] = true;
      multiply_plainly({column + first, column + first + staged_run}, {0, sums.depth}, nullptr,
                       &memory_.plain_sums[first], unit_columns);
    }
    if (sums.depth < blocking_.k) {
      for (const int64_t first : {int64_t{0}, panel_width}) {
        multiply_plainly({column + first, column + first + panel_width}, {sums.depth, blocking_.k},
                         sums.addend != nullptr ? sums.addend + first : nullptr, sums.c + first,
                         sums.c_stride);
      }
      sums.addend = sums.c;
    }
    routines_.strassen.combine(sums);
    if (activation_.has_rest())
      routines_.activate(activation_.rest, sums.c, rows_, unit_columns, sums.c_stride);
  }

  /// The slab times some columns of one panel, over a stretch of k, by the ordinary micro-kernel.
  void multiply_plainly(Span columns, Span depth, const float* addend, float* c,
                        int64_t c_stride) const {
    const int64_t vectors = columns.size() / staged_run;
    Tile tile{.run_offsets = product_.a.run_offsets.data(),
              .runs = 1,
              .depth = depth.size() / tiles_.parts,
              .b = b_.at(depth.begin, columns.begin),
              .b_row_step = b_.row_step,
              .c_stride = c_stride,
              .last_lanes = staged_run,
              .prefetch = reinterpret_cast<uintptr_t>(c),
              .repeats = 1};
    RowCursor cursor(product_.a, depth.begin, first_row_);
    const EvenParts heights(rows_, routines_.tuning.tile_rows[vectors - 1]);
    for (int64_t number = 0; number < heights.count(); ++number) {
      std::generate_n(tile.a.begin(), heights.size(number), [&] { return cursor.next(); });
      const int64_t corner = heights.first(number) * c_stride;
      tile.c = c + corner;
      tile.addend = addend != nullptr ? addend + corner : nullptr;
      tiles_.kernels[vectors - 1][heights.size(number) - 1](tile);
    }
  }

  const Routines& routines_;
  const Product& product_;
  const StrassenBlocking& blocking_;
  const Tiles& tiles_;
  const SplitActivation activation_;
  StrassenMemory& memory_;
  const int64_t slab_;
  const int64_t first_row_;
  const int64_t rows_;
  const int64_t first_column_;
  const int64_t units_;
  const RightSide b_;
};

}  // namespace

void run_strassen_task(const Routines& routines, const Product& product,
                       const StrassenBlocking& blocking, int64_t slab, int64_t range,
                       const StagedSlabs& staged, StrassenMemory& memory) {
  Task(routines, product, blocking, slab, range, memory).run(staged);
}

}  // namespace mi::kernels
