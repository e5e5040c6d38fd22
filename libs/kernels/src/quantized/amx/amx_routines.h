#pragma once

#include <cstdint>
#include <span>

namespace mi::kernels {

// Products of words on Intel's AMX. Each of its eight registers holds up to 16 rows of 16 words,
// and one instruction multiplies two of them. For B that is 16 rows of a panel, just as they lie.

/// The most rows in a register, and the words of depth that one step takes.
inline constexpr int64_t amx_size = 16;
/// The rows and columns of a square: the sums that four registers hold.
inline constexpr int64_t amx_square = 2 * amx_size;
/// The words in a register.
inline constexpr int64_t amx_register = amx_size * amx_size;

struct Tile;

/// Some rows of A times some panels of B, over the whole depth.
struct AmxBlock {
  int64_t rows;
  int64_t columns;
  int64_t whole_steps;
  /// Each row is padded with zeros to whole steps.
  const float* a;
  int64_t a_stride;
  const float* b;
  int64_t b_panel_step;
  /// Null, or one more step for each panel: its last rows, padded with zeros.
  const float* ends_of_b;
  /// Memory to pull into L2, evenly along the way.
  struct Prefetch {
    uintptr_t address;
    int64_t bytes;
  } prefetch;
};

/// Rows of A whose runs are to be joined, and padded with zeros to whole steps.
struct AmxStaging {
  const float* first;
  int64_t count;
  int64_t stride;
  /// As in `Tile`.
  std::span<const int64_t> runs;
  int64_t depth;
  float* staged;
  int64_t staged_stride;
};

struct AmxRoutines {
  /// The tile says what becomes of the sums, as if the whole block were one tile.
  void (*multiply)(const AmxBlock&, const Tile&) = nullptr;
  void (*stage)(const AmxStaging&) = nullptr;
  /// Fewer rows wait for memory, and the micro-kernel reads more panels at a time.
  int64_t least_rows = 0;
};

}  // namespace mi::kernels
