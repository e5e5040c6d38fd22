// The numbers that suit each family of CPUs. docs/gemm.md explains the loops that they steer, and
// how to retune them. Sizes count floats.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <limits>

namespace mi::kernels {

inline constexpr int max_tile_vectors = 8;

/// The sizes from `least` to `most`. The default holds all.
struct Sizes {
  constexpr bool holds(int64_t size) const { return size >= least && size <= most; }

  int64_t least = 0;
  int64_t most = std::numeric_limits<int64_t>::max();
};

constexpr Sizes from(int64_t least) { return {.least = least}; }
constexpr Sizes above(int64_t size) { return {.least = size + 1}; }
constexpr Sizes up_to(int64_t most) { return {.most = most}; }

/// A few rules, of which the first that fits a product applies.
template <class Rule>
class Rules {
 public:
  constexpr Rules(std::initializer_list<Rule> rules = {}) : count_(rules.size()) {
    std::copy(rules.begin(), rules.end(), rules_.begin());
  }

  constexpr const Rule* begin() const { return rules_.data(); }
  constexpr const Rule* end() const { return rules_.data() + count_; }

 private:
  std::array<Rule, 5> rules_{};
  size_t count_;
};

/// Products whose plain B is worth copying into panels.
struct PackingRule {
  Sizes rows;
  Sizes size_of_b;
};

/// How many rows of a plain B make a block. Each is a place that memory has to read from at once.
struct DepthRule {
  Sizes rows;
  Sizes size_of_b;
  int64_t depth;
};

/// Products whose A is so large that the tiles prefetch it in the place of B.
struct PrefetchRule {
  Sizes columns;
  Sizes depth;
  Sizes size_of_a;
  /// With fewer tiles than rows, each tile has to fetch several rows as one stretch.
  bool needs_dense_a = false;
};

/// Products whose plain B is swept: its shallow blocks are cut wide, so that each row is a long
/// stretch for the hardware's prefetcher.
struct SweepRule {
  Sizes rows;
  Sizes block_depth;
  bool needs_more_columns_than_rows = false;
  /// Whether threads may share a block by rows.
  bool shares_rows = false;
};

/// When the paired product pays. The default is never.
struct PairingRule {
  int64_t least_columns = 0;
  /// The largest share of the work that staging may be.
  float most_overhead = 0;
};

struct Tuning {
  // Registers. `routines_for` takes these from the instruction set.

  /// Floats in a vector.
  int lanes;
  /// The width of the usual tile.
  int tile_vectors;
  /// The most rows that the registers hold, by the tile's vectors less one. May be 0.
  std::array<int, max_tile_vectors> tile_rows;

  // L1.

  /// A product of few columns goes by dot products. This much of A is read again for further
  /// columns, and B may have this size if it has to be transposed.
  int64_t dots_size_of_a = 2 << 10;
  int64_t dots_size_of_b = 9 << 10;
  /// So many sums may wait in memory for further terms, or for their activation.
  int64_t size_of_sums = 6 << 10;

  // L2.

  /// A block of B has about this many floats, which is half of L2, and at most this many rows.
  int64_t block_size;
  int64_t block_depth = block_size / 64;
  /// How many times as wide a packed block may be under a tall A, where L2 has room.
  int64_t tall_block_factor = 1;
  /// Whether a stack of tiles may be as tall as L2 allows, rather than L1. Narrow tiles lose more
  /// to a call of the micro-kernel than to reading from L2.
  bool stacks_fill_l2 = false;
  Rules<PackingRule> packing;
  /// Under more rows, a plain B is also packed if its vectors would straddle cache lines.
  int64_t most_rows_if_ragged = 64;

  // L3 and memory.

  Rules<DepthRule> depth_when_packed;
  Rules<DepthRule> depth_in_place;
  Rules<SweepRule> sweeping;
  Rules<PrefetchRule> prefetching_a;
  /// Whether a prefetch costs so much, even of a line in cache, that tiles issue one in four.
  bool prefetches_seldom = false;

  // Arithmetic.

  /// The multiply-adds that make a task worth handing to a thread: a few microseconds.
  int64_t least_task = 1 << 17;
  PairingRule pairing;
};

/// From this many rows of A, reading B no longer sets the pace.
inline constexpr int64_t many_rows = 512;

/// The size of a block for an L2 of so many bytes.
constexpr int64_t half_of_l2(int64_t bytes) { return bytes / 2 / int64_t{sizeof(float)}; }

/// AVX2 and NEON, whose tiles are one cache line wide. Fitted on Zen 3.
constexpr Tuning narrow_tuning(int64_t block = half_of_l2(256 << 10)) {
  constexpr int64_t half_of_l1 = 4096;
  const Sizes past_l3 = from(33 * block);
  return {
      .block_size = block,
      .stacks_fill_l2 = true,
      // A strip of one cache line a row does not stay in L1, unless all of B does.
      .packing = {{.rows = above(64)}, {.rows = above(6), .size_of_b = above(half_of_l1)}},
      .depth_when_packed = {{.rows = up_to(12), .size_of_b = past_l3, .depth = 16},
                            {.rows = up_to(40), .size_of_b = past_l3, .depth = 24},
                            {.rows = up_to(40), .depth = 128}},
      .depth_in_place = {{.rows = up_to(2), .depth = 8},
                         {.size_of_b = from(129 * block), .depth = 8},
                         {.rows = up_to(3), .depth = 16},
                         {.rows = up_to(16), .size_of_b = from(block), .depth = 32},
                         {.depth = 128}},
      .sweeping = {{.block_depth = up_to(32)}},
      .prefetching_a = {{.columns = from(128), .size_of_a = above(4 * block)},
                        {.columns = from(48),
                         .depth = {65, block / 64},
                         .size_of_a = above(4 * block),
                         .needs_dense_a = true}},
  };
}

/// AVX-512 on any CPU without a table of its own, such as Skylake. Fitted on Zen 4.
constexpr Tuning avx512_tuning(int64_t block = half_of_l2(1 << 20)) {
  return {
      .block_size = block,
      .packing = {{.rows = above(many_rows), .size_of_b = above(block)}},
      .depth_in_place = {{.rows = up_to(1), .depth = 16}, {.depth = 128}},
  };
}

/// Zen 4 takes two turns for each vector, so it has time for the paired product's instructions.
constexpr Tuning zen4_tuning(int64_t block = half_of_l2(1 << 20)) {
  Tuning tuning = avx512_tuning(block);
  tuning.pairing = {.least_columns = 64, .most_overhead = 0.3F};
  return tuning;
}

constexpr Tuning zen5_tuning() {
  Tuning tuning = avx512_tuning();
  tuning.most_rows_if_ragged = 128;
  tuning.sweeping = {
      {.rows = up_to(16), .needs_more_columns_than_rows = true, .shares_rows = true}};
  tuning.pairing = {.least_columns = 128, .most_overhead = 0.22F};
  return tuning;
}

/// Intel's Xeons with AMX. They have 2 MiB of L2, and wait far longer for L3 than AMD's cores do.
constexpr Tuning sapphire_rapids_tuning(int64_t block = half_of_l2(1 << 20)) {
  const Sizes past_l2 = from(9 * block);
  return {
      .block_size = block,
      .tall_block_factor = 2,
      .packing = {{.rows = above(128), .size_of_b = above(4 * block)},
                  {.rows = above(many_rows), .size_of_b = above(block)}},
      .depth_when_packed = {{.rows = {2, many_rows}, .size_of_b = past_l2, .depth = 128}},
      .depth_in_place = {{.rows = up_to(1), .depth = 16},
                         {.rows = up_to(16), .size_of_b = past_l2, .depth = 32},
                         {.rows = up_to(many_rows), .size_of_b = past_l2, .depth = 64},
                         {.depth = 128}},
      .sweeping = {{.rows = up_to(many_rows),
                    .needs_more_columns_than_rows = true,
                    .shares_rows = true}},
      .prefetching_a = {{.columns = up_to(64),
                         .size_of_a = above(2 * block),
                         .needs_dense_a = true}},
      .prefetches_seldom = true,
      .least_task = 1 << 18,
  };
}

}  // namespace mi::kernels
