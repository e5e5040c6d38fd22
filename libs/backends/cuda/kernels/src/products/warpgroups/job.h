#pragma once

// The product on Hopper's warpgroup instructions: its tiles, its job and its shared memory.
//
// It computes the transpose of C. So the weights are the operand that comes from registers, which
// takes them as the file has them, and the rows of A are the operand whose count is free.

#include "products/operands.h"

namespace mi::cuda::warpgroups {

/// A step of the main loop takes this many words from each row of A, and from each column of B.
inline constexpr int step_words = 32;
inline constexpr int group_threads = 4 * warp_size;
inline constexpr int group_columns = 64;

/// A block's share of C. One warpgroup, the producer, fills the stages. Each of the others, the
/// consumers, has 64 columns.
struct Tile {
  /// In nanoseconds. They are a least-squares fit to the times of all tiles and splits on 100
  /// layers of CNNs and transformers, on an H200.
  struct Costs {
    int launch;
    /// Of a block that has its multiprocessor to itself, and of one that shares it.
    int step;
    int shared_step;
    int finish;
  };

  int rows;
  int consumers;
  /// Blocks that share a multiprocessor.
  int resident;
  /// Whether a consumer has the registers to read the next step's weights during a product.
  bool reads_ahead;
  Costs costs;

  constexpr int columns() const { return consumers * group_columns; }
  constexpr int threads() const { return (1 + consumers) * group_threads; }
  /// A thread's sums come in fragments of two rows by two columns.
  constexpr int fragments() const { return rows / 8; }
  constexpr int a_words() const { return rows * step_words; }
  constexpr int b_words() const { return columns() * step_words; }
};

inline constexpr Tile float32_tiles[] = {
    {128, 2, 1, false, {2130, 1135, 1135, 1740}},  //
    {96, 2, 1, true, {1860, 1040, 1040, 1280}},    //
    {64, 2, 1, true, {1260, 800, 800, 1000}},      //
    {64, 1, 2, false, {1650, 480, 400, 430}},      //
    {32, 1, 2, true, {1010, 415, 340, 350}},
};

inline constexpr Tile bfloat16_tiles[] = {
    {192, 2, 1, true, {860, 620, 620, 2640}},   //
    {160, 2, 1, true, {1140, 540, 540, 2190}},  //
    {128, 2, 1, true, {1000, 460, 460, 1780}},  //
    {64, 2, 2, false, {1060, 360, 315, 680}},   //
    {128, 1, 2, true, {1820, 340, 290, 710}},   //
    {64, 1, 2, true, {1310, 245, 200, 550}},    //
    {32, 1, 2, true, {1200, 215, 160, 435}},
};

constexpr std::span<const Tile> tiles_of(Format format) {
  if (format == Format::float32) return float32_tiles;
  return bfloat16_tiles;
}

using Activation = kernels::Unary::Kind;

template <Activation... kinds>
struct Activations {
  static constexpr bool have(Activation kind) {
    return kind == Activation::identity || ((kind == kinds) || ...);
  }
};

/// Each is compiled for all of a thread's sums, since a call would spill those. Layers with other
/// activations are rare and small.
using InlineActivations =
    Activations<Activation::relu, Activation::clip, Activation::leaky_relu, Activation::silu,
                Activation::hard_swish, Activation::gelu, Activation::gelu_tanh>;

/// A tile's numbers as constants, which device code may use with any release of nvcc.
template <Format format, int number>
struct FixedTile {
  static constexpr Tile tile = tiles_of(format)[number];
  static constexpr int rows = tile.rows;
  static constexpr int columns = tile.columns();
  static constexpr int consumers = tile.consumers;
  static constexpr int resident = tile.resident;
  static constexpr bool reads_ahead = tile.reads_ahead;
  /// Three warpgroups start with 168 or 80 registers each, and the producer needs fewer.
  static constexpr bool moves_registers = consumers > 1;
  static constexpr int producer_registers = resident == 1 ? 88 : 56;
  static constexpr int consumer_registers = resident == 1 ? 208 : 88;
  static constexpr int fragments = tile.fragments();
  static constexpr int a_words = tile.a_words();
  static constexpr int b_words = tile.b_words();
};

inline constexpr int most_stages = 12;
/// Each stage has three gates of 8 bytes.
inline constexpr int gate_words = 3 * 2 * most_stages;

constexpr int step_depth(Format format) { return step_words * (format == Format::float32 ? 1 : 2); }

/// A longer float32 sum goes by parts of half this length, which are added in C. It then rounds no
/// worse than the CPU's sums, which go by cache blocks.
inline constexpr int most_steps_in_one_sum = 64;

struct Job : ProductJob {
  /// The blocks of a cluster split the sums of one tile.
  Divisor splits;
  Divisor column_tiles;
  Divisor row_tiles;
  /// Each cluster takes every so many tiles.
  int32_t clusters;
  int32_t tiles;
  int32_t steps;
  int32_t steps_per_split;
  int32_t steps_per_part;
  int32_t stages;
  /// A stage has B's words and then A's. If A has floats, it has room for twice as many of those.
  int32_t stage_words;
  /// After the stages: where a block gets the other blocks' sums, and then the gates.
  int32_t inbox_at;
  int32_t gates_at;
  int32_t c_row_stride;
};

struct TilePlace {
  int32_t first_row;
  int32_t first_column;
  BatchOffsets batch;
};

template <class Fixed>
MI_DEVICE TilePlace place_of_tile(const Job& job, uint32_t number) {
  const int32_t column = take_coordinate(number, job.column_tiles);
  const int32_t row = take_coordinate(number, job.row_tiles);
  return {row * Fixed::rows, column * Fixed::columns, batch_offsets(job, number)};
}

/// What one block does of each of its tiles.
struct Share {
  MI_DEVICE explicit Share(const Job& job) {
    uint32_t rest = block_x();
    split = take_coordinate(rest, job.splits);
    first_tile = rest;
    first_step = split * job.steps_per_split;
    steps = lesser(job.steps_per_split, job.steps - first_step);
  }

  int32_t split;
  int32_t first_tile;
  int32_t first_step;
  int32_t steps;
};

/// Where four words of a step's weights lie. A panel of 16 columns has a row for each word of the
/// step. Every other pair of rows swaps its halves, against bank conflicts.
MI_DEVICE int weight_index(int panel, int row, int column) {
  return (panel * step_words + row) * 16 + (column ^ (row & 2) << 2);
}

void launch(const Job& job, int tile, int shared_bytes, const Launcher& launcher);

}  // namespace mi::cuda::warpgroups
