// Attention a block of keys at a time, with a softmax that is corrected as it goes, so that scores
// never leave the cache and memory does not grow with the number of keys.
//
// Everything is transposed, with a query in each lane: scores = key query^T, and sums = value^T
// weights. Keys are then read where they lie, and the softmax runs down columns.
#include <algorithm>
#include <limits>

#include "even_parts.h"
#include "gemm/tile_stacks.h"
#include "mi/core/float_mode.h"
#include "vector_kernels.h"

namespace mi::kernels {
namespace {

constexpr int64_t most_block_keys = 128;

/// The queries of one tile's width, and what is known of their results. Each array has a row of
/// `width` floats for each element of a query or of a sum.
struct QueryGroup {
  int64_t first;
  int64_t count;
  int64_t width;
  /// The keys that any of them sees, and those that all of them see.
  KeyRange any_sees;
  KeyRange all_see;
  float* queries;
  float* sums;
  float* largest;
  float* totals;
};

class Head {
 public:
  Head(const Routines& routines, const HeadAttention& problem, Workspace& workspace)
      : routines_(routines),
        problem_(problem),
        blocks_(problem.keys, most_block_keys),
        // Off a multiple of 128 bytes, so that the rows do not crowd a few sets of L1.
        values_{workspace.take<float>(problem.value_size * (most_block_keys + panel_width)).data(),
                most_block_keys + panel_width} {
    const Tuning& tuning = routines.tuning;
    const EvenParts vectors(ceil_div(problem.queries, tuning.lanes), tuning.tile_vectors);
    groups_ = workspace.take<QueryGroup>(vectors.count());
    for (int64_t i = 0; i < vectors.count(); ++i) {
      groups_[i] =
          start(vectors.first(i) * tuning.lanes, vectors.size(i) * tuning.lanes, workspace);
    }
    scores_ = filled(workspace, blocks_.size(0) * groups_[0].width, 0);
  }

  void run() {
    for (int64_t block = 0; block < blocks_.count(); ++block) {
      const int64_t first = blocks_.first(block);
      const int64_t end = first + blocks_.size(block);
      bool has_values = false;
      for (const QueryGroup& group : groups_) {
        const KeyRange keys = {std::max(first, group.any_sees.begin),
                               std::min(end, group.any_sees.end)};
        if (keys.begin >= keys.end) continue;
        if (!std::exchange(has_values, true)) {
          routines_.transpose(end - first, problem_.value_size, problem_.value.row(first),
                              problem_.value.stride, values_.data, values_.stride);
        }
        add_keys(group, keys, {values_.data + (keys.begin - first), values_.stride});
      }
    }
    for (const QueryGroup& group : groups_) {
      finish(group);
    }
  }

 private:
  static float* filled(Workspace& workspace, int64_t count, float value) {
    float* const floats = workspace.take<float>(count).data();
    std::fill_n(floats, count, value);
    return floats;
  }

  QueryGroup start(int64_t first, int64_t width, Workspace& workspace) const {
    QueryGroup group{.first = first,
                     .count = std::min(width, problem_.queries - first),
                     .width = width,
                     .any_sees = {problem_.keys, 0},
                     .all_see = {0, problem_.keys},
                     .queries = filled(workspace, problem_.key_size * width, 0),
                     .sums = filled(workspace, problem_.value_size * width, 0),
                     // Finite, so that a block that is all masked has weights of zero and not NaN.
                     .largest = filled(workspace, width, std::numeric_limits<float>::lowest()),
                     .totals = filled(workspace, width, 0)};
    for (const auto [begin, end] : problem_.visible.subspan(first, group.count)) {
      group.any_sees = {std::min(group.any_sees.begin, begin), std::max(group.any_sees.end, end)};
      group.all_see = {std::max(group.all_see.begin, begin), std::min(group.all_see.end, end)};
    }
    routines_.transpose(group.count, problem_.key_size, problem_.query.row(first),
                        problem_.query.stride, group.queries, width);
    routines_.binary(Binary::multiply, {group.queries}, {&problem_.scale, true}, group.queries,
                     problem_.key_size * width);
    return group;
  }

  void add_keys(const QueryGroup& group, KeyRange keys, StridedRows<const float> values) {
    const int64_t count = keys.end - keys.begin;
    const StridedRows<const float>& bias = problem_.bias;
    if (bias.data != nullptr) {
      routines_.transpose(group.count, count, bias.row(group.first) + keys.begin, bias.stride,
                          scores_, group.width);
    }
    multiply(count, problem_.key_size, {problem_.key.row(keys.begin), problem_.key.stride},
             group.queries, {scores_, group.width}, bias.data != nullptr);
    if (keys.begin < group.all_see.begin || keys.end > group.all_see.end) hide_unseen(group, keys);
    routines_.advance_softmax({.queries = group.width,
                               .scores = scores_,
                               .keys = count,
                               .largest = group.largest,
                               .totals = group.totals,
                               .sums = group.sums,
                               .sum_rows = problem_.value_size});
    multiply(problem_.value_size, count, values, scores_, {group.sums, group.width}, true);
  }

  void hide_unseen(const QueryGroup& group, KeyRange keys) {
    for (int64_t query = 0; query < group.count; ++query) {
      const auto hide = [&](int64_t begin, int64_t end) {
        for (int64_t key = std::max(begin, keys.begin); key < std::min(end, keys.end); ++key) {
          scores_[(key - keys.begin) * group.width + query] =
              -std::numeric_limits<float>::infinity();
        }
      };
      hide(0, problem_.visible[group.first + query].begin);
      hide(problem_.visible[group.first + query].end, problem_.keys);
    }
  }

  /// c = a b, or c += a b, where the rows of b and c are a tile wide.
  void multiply(int64_t rows, int64_t depth, StridedRows<const float> a, const float* b,
                StridedRows<float> c, bool adds) const {
    Tile tile{.depth = depth,
              .b = b,
              .b_row_step = c.stride,
              .b_panel_step = panel_width,
              .c = c.data,
              .c_stride = c.stride,
              .addend = adds ? c.data : nullptr,
              .prefetch = reinterpret_cast<uintptr_t>(b)};
    multiply_stack(routines_, routines_.tiles, a, rows, c.stride / routines_.tuning.lanes, tile);
  }

  void finish(const QueryGroup& group) const {
    for (int64_t row = 0; row < problem_.value_size; ++row) {
      float* const sums = group.sums + row * group.width;
      routines_.binary(Binary::divide, {sums}, {group.totals}, sums, group.width);
    }
    routines_.transpose(problem_.value_size, group.count, group.sums, group.width,
                        problem_.output.row(group.first), problem_.output.stride);
  }

  const Routines& routines_;
  const HeadAttention& problem_;
  const EvenParts blocks_;
  /// One block's, transposed.
  const StridedRows<float> values_;
  std::span<QueryGroup> groups_;
  /// One block's for one group.
  float* scores_;
};

}  // namespace

void VectorKernels::attend(const HeadAttention& problem, Workspace& workspace) const {
  const FloatModeScope mode = flush_subnormals();
  const Workspace::Scope scope(workspace);
  Head(routines_, problem, workspace).run();
}

}  // namespace mi::kernels
