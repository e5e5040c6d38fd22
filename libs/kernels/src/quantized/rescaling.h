#pragma once

#include "quantized/quantization.h"

namespace mi::kernels {

/// Turns integer sums into a layer's outputs. Most layers only scale them, and take a loop that has
/// no tests for the rest.
template <class Isa, bool only_scales, bool gives_bytes>
class Rescaler {
 public:
  [[gnu::flatten, gnu::noinline]] static void run(const Rescaling& described, const Sums& sums) {
    Rescaler rescaler(described, sums);
    for (int64_t first = 0; first < sums.rows; first += rows) {
      rescaler.find_rows(first);
      int64_t column = 0;
      for (; column + 4 * Isa::lanes <= sums.columns; column += 4 * Isa::lanes) {
        rescaler.finish<4>(column, AllLanes<Isa>());
      }
      for_each_vector<Isa>(sums.columns - column,
                           [&](int64_t i, auto lanes) { rescaler.finish<1>(column + i, lanes); });
    }
  }

 private:
  using V = Vec<Isa>;
  static constexpr int rows = Isa::registers <= 16 ? 2 : 3;

  /// A sum's way out is a long chain of instructions, of which the CPU can overlap only a few by
  /// itself. So several sums take each step together.
  template <int vectors>
  struct Block {
    /// Sets each value to `step(value, its row, its column)`.
    template <class Step>
    MI_INLINE void take(const Step& step) {
      MI_UNROLL
      for (int i = 0; i < rows * vectors; ++i) {
        V& value = values[i % rows][i / rows];
        value = loaded_once(step(value, i % rows, column + i / rows * Isa::lanes));
      }
    }

    int64_t column;
    V values[rows][vectors];
  };

  MI_INLINE Rescaler(const Rescaling& r, const Sums& sums)
      : r_(r),
        sums_(sums),
        offsets_(r.offsets != nullptr ? r.offsets + sums.first_column : nullptr),
        scales_(r.scales + sums.first_column),
        biases_(r.biases + sums.first_column) {}

  MI_INLINE void find_rows(int64_t first) {
    MI_UNROLL
    for (int i = 0; i < rows; ++i) {
      // Past the end, the last row is done again.
      const int64_t row = first + i < sums_.rows ? first + i : sums_.rows - 1;
      numbers_[i] = sums_.first_row + row;
      starts_[i] = sums_.data + row * sums_.stride;
      places_[i] = numbers_[i] * r_.stride + sums_.first_column;
    }
  }

  template <int vectors, class Lanes>
  MI_INLINE void finish(int64_t column, Lanes lanes) const {
    Block<vectors> block{column};
    block.take([&](V, int row, int64_t at) { return lanes.load(starts_[row] + at); });
    subtract_zero_points(block, lanes);
    block.take([&](V sum, int, int64_t) { return to_floats<Isa>(as<Ints<Isa>>(sum)); });
    scale(block, lanes);
    if constexpr (!only_scales) round_and_add(block, lanes);
    if constexpr (gives_bytes) {
      store_as_bytes(block, lanes);
    } else {
      store_as_floats(block, lanes);
    }
  }

  template <class Block, class Lanes>
  MI_INLINE void subtract_zero_points(Block& block, Lanes lanes) const {
    const auto subtract = [&](const int32_t* by_column, const auto& factor_of_row) {
      block.take([&](V sum, int row, int64_t at) {
        return as<V>(as<Bits<Isa>>(sum) - load_integers<Isa>(by_column + at, lanes) *
                                              static_cast<uint32_t>(factor_of_row(row)));
      });
    };
    if (r_.inputs != nullptr) {
      subtract(offsets_,
               [&](int row) { return r_.inputs[numbers_[row]].zero_point - r_.byte_offset; });
    } else if (offsets_ != nullptr) {
      subtract(offsets_, [](int) { return 1; });
    }
    if (only_scales || r_.row_sums == nullptr) return;
    const int32_t* const row_sums = r_.row_sums + sums_.first_column / r_.group_columns * r_.rows;
    subtract(r_.weight_zero_points + sums_.first_column,
             [&](int row) { return row_sums[numbers_[row]]; });
  }

  template <class Block, class Lanes>
  MI_INLINE void scale(Block& block, Lanes lanes) const {
    const auto scale_by = [&](const auto& factor_of_row) {
      block.take([&](V sum, int row, int64_t at) {
        return Isa::fma(sum, lanes.load(scales_ + at) * factor_of_row(row),
                        lanes.load(biases_ + at));
      });
    };
    if (r_.inputs == nullptr) return scale_by([](int) { return 1.0F; });
    scale_by([&](int row) { return r_.inputs[numbers_[row]].scale; });
  }

  template <class Block, class Lanes>
  MI_INLINE void round_and_add(Block& block, Lanes lanes) const {
    if (r_.rounds) {
      const Steps<Isa> steps(r_.rounding);
      block.take([&](V y, int, int64_t) { return steps.clamped(y); });
      block.take([&](V y, int, int64_t) { return Steps<Isa>::whole(y); });
    }
    const V step = splat<Isa>(r_.rounding.scale);
    const V residual_step = splat<Isa>(r_.residual_step);
    if (const uint8_t* const bytes = r_.residual_bytes) {
      const V of_byte_zero = splat<Isa>(r_.residual_of_byte_zero);
      block.take([&](V y, int row, int64_t at) {
        const V residual = to_floats<Isa>(load_bytes(bytes + places_[row] + at, lanes));
        return Isa::fma(y, step, Isa::fma(residual, residual_step, of_byte_zero));
      });
    } else if (const float* const floats = r_.residual_floats) {
      block.take([&](V y, int row, int64_t at) {
        return Isa::fma(y, step, lanes.load(floats + places_[row] + at) * residual_step);
      });
    } else {
      block.take([&](V y, int, int64_t) { return y * step; });
    }
  }

  template <class Block, class Lanes>
  MI_INLINE void store_as_floats(Block& block, Lanes lanes) const {
    block.take([&](V y, int, int64_t) { return clamp<Isa>(y, r_.low, r_.high); });
    float* const output = r_.output_floats;
    block.take([&](V y, int row, int64_t at) {
      lanes.store((output != nullptr ? output + places_[row] : starts_[row]) + at, y);
      return y;
    });
  }

  template <int vectors, class Lanes>
  MI_INLINE void store_as_bytes(Block<vectors>& block, Lanes lanes) const {
    const int32_t zero_point = r_.output_zero_point;
    constexpr bool packs = vectors == 4 && saturates<Isa>;
    if (!packs || r_.clamps_bytes)
      block.take([&](V y, int, int64_t) { return Isa::max(y, splat<Isa>(r_.low)); });
    block.take([&](V y, int, int64_t) { return Isa::min(splat<Isa>(r_.high), y); });
    uint8_t* const output = r_.output_bytes;
    if constexpr (packs) {
      MI_UNROLL
      for (int row = 0; row < rows; ++row) {
        const V bytes = Isa::saturated(block.values[row], zero_point);
        std::memcpy(output + places_[row] + block.column, &bytes, sizeof bytes);
      }
    } else {
      const Steps<Isa> steps({1, zero_point});
      block.take([&](V y, int row, int64_t at) {
        store_bytes(output + places_[row] + at, steps.byte_of(y), lanes);
        return y;
      });
    }
  }

  // Copies, which the stores cannot alias.
  const Rescaling r_;
  const Sums sums_;
  // From the first column of the sums on.
  const int32_t* const offsets_;
  const float* const scales_;
  const float* const biases_;
  // Of each row at hand: its number in the layer, its sums, and its offset in the output.
  int64_t numbers_[rows];
  float* starts_[rows];
  int64_t places_[rows];
};

template <class Isa>
void rescale(const Rescaling& r, const Sums& sums) {
  const bool only_scales = r.row_sums == nullptr && !r.rounds && r.residual_floats == nullptr &&
                           r.residual_bytes == nullptr;
  if (r.output_bytes != nullptr) {
    return (only_scales ? Rescaler<Isa, true, true>::run : Rescaler<Isa, false, true>::run)(r,
                                                                                            sums);
  }
  (only_scales ? Rescaler<Isa, true, false>::run : Rescaler<Isa, false, false>::run)(r, sums);
}

}  // namespace mi::kernels
