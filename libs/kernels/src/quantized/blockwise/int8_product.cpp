#include <algorithm>

#include "even_parts.h"
#include "mi/core/cpu.h"
#include "mi/core/float_mode.h"
#include "quantized/blockwise/int8_reference.h"
#include "quantized/blockwise/int8_routines.h"
#include "quantized/blockwise/loads.h"
#include "vector_kernels.h"

namespace mi::kernels {
namespace {

/// The rounded rows that a task reads for each of its panels stay within this much of L2.
constexpr int64_t most_row_block_bytes = 256 << 10;
/// But fewer tiles than this would wait for the weights, which each block of rows reads again.
constexpr int64_t least_row_block_tiles = 4;
/// The bytes of weights in a task. Each thread gets several, so that all end together, but between
/// two of them the stream from memory falters.
constexpr int64_t least_task_bytes = 8 << 10;
constexpr int64_t most_task_bytes = 64 << 10;
constexpr int64_t tasks_for_each_thread = 8;

class BlockedInt8Product {
 public:
  BlockedInt8Product(const Int8BlockwiseProduct& problem, const Routines& routines,
                     const Int8BlockwiseRoutines& own, const Resources& resources)
      : problem_(problem),
        product_(problem.product),
        routines_(routines),
        own_(own),
        resources_(resources),
        group_size_(problem.group_size()),
        blocks_(ceil_div(product_.k, product_.b.block_size)),
        groups_in_block_(product_.b.block_size / group_size_),
        row_groups_(blocks_ * groups_in_block_),
        tiles_(product_.m, own.rows),
        a_(resources.workspace.take<Int8Group>(product_.m * row_groups_).data()) {}

  void run() const {
    prefetch_start(problem_.gate ? problem_.gate->b : product_.b);
    round_rows();
    const int64_t tile_bytes = own_.rows * row_groups_ * int64_t{sizeof(Int8Group)};
    const EvenParts row_blocks(tiles_.count(),
                               std::max(most_row_block_bytes / tile_bytes, least_row_block_tiles));
    const int64_t width = task_columns();
    const int64_t ranges = ceil_div(product_.n, width);
    resources_.pool.for_each(row_blocks.count() * ranges, [&](int64_t task, int /*worker*/) {
      const int64_t block = task / ranges;
      const int64_t column = task % ranges * width;
      run_task({row_blocks.first(block), row_blocks.first(block + 1), column,
                std::min(column + width, product_.n)});
    });
  }

 private:
  struct Task {
    int64_t first_tile;
    int64_t end_tile;
    int64_t first_column;
    int64_t end_column;
  };

  /// Keeps the memory busy while the rows are rounded.
  MI_INLINE static void prefetch_start(const BlockwiseMatrix& b) {
    for (int64_t offset = 0; offset < weights_ahead; offset += buffer_alignment) {
      prefetch_to_l1(reinterpret_cast<uintptr_t>(b.words) + offset);
    }
    const uintptr_t end = address_of_scales(b, scales_ahead(b.bits));
    for (uintptr_t line = address_of_scales(b, 0); line < end; line += buffer_alignment) {
      prefetch_to_l1(line);
    }
  }

  int64_t task_columns() const {
    if (resources_.pool.size() == 1 && tiles_.count() == 1) return product_.n;
    const int64_t column_bytes = ceil_div(product_.k * product_.b.bits, 8);
    const int64_t tasks = resources_.pool.size() * tasks_for_each_thread;
    const int64_t bytes =
        std::clamp(product_.n * column_bytes / tasks, least_task_bytes, most_task_bytes);
    return round_up(ceil_div(bytes, column_bytes), panel_width);
  }

  void round_rows() const {
    const int64_t k = product_.k;
    const int64_t stride = problem_.normalization ? round_up(k, panel_width) : 0;
    const int64_t workers = tiles_.count() > 1 ? resources_.pool.size() : 1;
    float* const normalized = resources_.workspace.take<float>(workers * stride).data();
    resources_.pool.for_each(tiles_.count(), [&](int64_t tile, int worker) {
      const int64_t first = tiles_.first(tile);
      for (int64_t row = 0; row < tiles_.size(tile); ++row) {
        const float* a = product_.a + (first + row) * k;
        if (problem_.normalization) {
          routines_.normalize(*problem_.normalization, a, normalized + worker * stride, k);
          a = normalized + worker * stride;
        }
        own_.round_row(
            {a, k, group_size_, row_groups_, a_ + first * row_groups_ + row, tiles_.size(tile)});
      }
    });
  }

  /// A gate's results wait in C, which is still in cache when the other product multiplies them.
  void run_task(const Task& task) const {
    const auto& gate = problem_.gate;
    if (gate) multiply(task, gate->b, {gate->bias, nullptr, gate->activation}, false);
    multiply(task, product_.b, product_.epilogue, gate.has_value());
  }

  void multiply(const Task& task, const BlockwiseMatrix& b, const Epilogue& epilogue,
                bool is_gated) const {
    const int64_t n = product_.n;
    const auto& kernels =
        b.zero_points != nullptr ? own_.with_stored_zero_points : own_.with_default_zero_points;
    Int8BlockwiseTile tile{.group_size = group_size_,
                           .groups_in_block = groups_in_block_,
                           .b = b,
                           .blocks = blocks_,
                           .first_column = task.first_column,
                           .n = n,
                           .bias = epilogue.bias};
    // Several tiles share each panel while it is in L1.
    const int64_t step = tiles_.count() > 1 ? panel_width : task.end_column - task.first_column;
    for (; tile.first_column < task.end_column; tile.first_column += step) {
      tile.end_column = tile.first_column + step;
      for (int64_t number = task.first_tile; number < task.end_tile; ++number) {
        const int64_t row = tiles_.first(number);
        tile.a = a_ + row * row_groups_;
        tile.c = product_.c + row * n;
        tile.residual = epilogue.residual != nullptr ? epilogue.residual + row * n : nullptr;
        tile.factors = is_gated ? tile.c : nullptr;
        kernels[tiles_.size(number) - 1](tile);
      }
    }
    if (epilogue.activation.kind == Unary::Kind::identity) return;
    const int64_t row = tiles_.first(task.first_tile);
    routines_.activate(epilogue.activation, product_.c + row * n + task.first_column,
                       tiles_.first(task.end_tile) - row, task.end_column - task.first_column, n);
  }

  const Int8BlockwiseProduct& problem_;
  const BlockwiseProduct& product_;
  const Routines& routines_;
  const Int8BlockwiseRoutines& own_;
  const Resources& resources_;
  const int64_t group_size_;
  const int64_t blocks_;
  const int64_t groups_in_block_;
  const int64_t row_groups_;
  /// Of the rows.
  const EvenParts tiles_;
  /// [tile][group][row of the tile]
  Int8Group* const a_;
};

[[maybe_unused]] const Int8BlockwiseTable& table_for([[maybe_unused]] const Routines& routines) {
  static const CpuFeatures cpu = cpu_features();
#if defined(__x86_64__)
  const bool has_dot = routines.name == avx512_routines.name && cpu.avx512_vnni;
  return has_dot ? vnni_int8_blockwise : avx2_int8_blockwise;
#else
  return cpu.neon_dot_product ? neon_dot_int8_blockwise : neon_int8_blockwise;
#endif
}

}  // namespace

void multiply(const Int8BlockwiseProduct& problem, const Routines& routines,
              const Int8BlockwiseTable& table, const Resources& resources) {
  if (problem.product.m == 0 || problem.product.n == 0) return;
  const FloatModeScope mode = flush_subnormals();
  const Workspace::Scope scope(resources.workspace);
  BlockedInt8Product(problem, routines, table[problem.product.b.bits == 4 ? 0 : 1], resources)
      .run();
}

void multiply(const Int8BlockwiseProduct& problem, [[maybe_unused]] const KernelSet& set,
              const Resources& resources) {
#if defined(__x86_64__) || defined(__aarch64__)
  if (const auto* const vectors = dynamic_cast<const VectorKernels*>(&set))
    return multiply(problem, vectors->routines(), table_for(vectors->routines()), resources);
#endif
  multiply_for_reference(problem, resources);
}

}  // namespace mi::kernels
