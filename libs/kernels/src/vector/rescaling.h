#pragma once

#include "vector/quantization.h"

namespace mi::kernels {

/// Turns integer sums into a layer's outputs. Most layers only scale them, and take a loop that has
/// no tests for the rest. Results are counted in steps of the output from the start.
template <class Isa, bool only_scales, bool gives_bytes>
class Rescaler {
 public:
  [[gnu::flatten, gnu::noinline]] static void run(const Rescaling& described) {
    const Rescaler rescaler(described);
    int64_t column = 0;
    for (; column + 2 * Isa::lanes <= described.columns; column += 2 * Isa::lanes) {
      rescaler.go_down<2>(column, AllLanes<Isa>());
    }
    for_each_vector<Isa>(described.columns - column,
                         [&](int64_t i, auto lanes) { rescaler.go_down<1>(column + i, lanes); });
  }

 private:
  using V = Vec<Isa>;
  static constexpr int rows = 3;

  /// A sum's way out is a chain of some twenty instructions, of which the CPU can overlap only a
  /// few by itself. So several sums take each step together.
  template <int vectors>
  struct Block {
    /// Sets each value to `step(value, its row, its vector)`.
    template <class Step>
    MI_INLINE void take(const Step& step) {
      MI_UNROLL
      for (int i = 0; i < rows * vectors; ++i) {
        V& value = values[i / vectors][i % vectors];
        value = loaded_once(step(value, numbers[i / vectors], i % vectors));
      }
    }

    int64_t numbers[rows];
    V values[rows][vectors];
  };

  /// `(sum - offset) * scale`
  struct Scaling {
    Bits<Isa> offset;
    V scale;
  };

  MI_INLINE explicit Rescaler(const Rescaling& r)
      : r_(r),
        per_output_step_(gives_bytes ? 1 / r.output.quantization.scale : 1),
        per_first_step_(r.rounding != nullptr ? 1 / r.rounding->scale : per_output_step_),
        rounding_step_(r.rounding != nullptr ? r.rounding->scale * per_output_step_ : 1),
        rounding_(r.rounding != nullptr ? *r.rounding : Quantization()),
        output_(r.output.quantization, r.low, r.high) {}

  /// Down the columns, so that what belongs to them stays in registers.
  template <int vectors, class Lanes>
  MI_INLINE void go_down(int64_t column, Lanes lanes) const {
    const auto place = [&](int v) { return column + v * Isa::lanes; };
    const auto scaling = [&](Quantization input, int v) -> Scaling {
      return {load_integers<Isa>(r_.weights.sums + place(v), lanes) *
                  static_cast<uint32_t>(input.zero_point - r_.byte_offset),
              lanes.load(r_.weights.scales + place(v)) * (input.scale * per_first_step_)};
    };
    Scaling shared[vectors];
    V biases[vectors];
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      shared[v] = scaling(r_.inputs[0], v);
      biases[v] = lanes.load(r_.bias + place(v)) * per_first_step_;
    }
    const auto scaled = [&](V sum, Scaling how, int v) {
      return Isa::fma(to_floats<Isa>(as<Ints<Isa>>(as<Bits<Isa>>(sum) - how.offset)), how.scale,
                      biases[v]);
    };
    for (int64_t first = 0; first < r_.rows; first += rows) {
      Block<vectors> block{};
      MI_UNROLL
      for (int i = 0; i < rows; ++i) {
        // Past the end, the last row is done again.
        block.numbers[i] = first + i < r_.rows ? first + i : r_.rows - 1;
      }
      load_sums(block, column, lanes);
      if (r_.input_step == 0) {
        block.take([&](V sum, int64_t, int v) { return scaled(sum, shared[v], v); });
      } else {
        block.take(
            [&](V sum, int64_t row, int v) { return scaled(sum, scaling(r_.inputs[row], v), v); });
      }
      if constexpr (!only_scales) round_and_add(block, column, lanes);
      store_results(block, column, lanes);
    }
  }

  template <class Block, class Lanes>
  MI_INLINE void load_sums(Block& block, int64_t column, Lanes lanes) const {
    block.take([&](V, int64_t row, int v) {
      return lanes.load(r_.sums + row * r_.sums_stride + column + v * Isa::lanes);
    });
    if (only_scales || r_.row_sums == nullptr) return;
    block.take([&](V sum, int64_t row, int v) {
      const Bits<Isa> zero_points =
          load_integers<Isa>(r_.weights.zero_points + column + v * Isa::lanes, lanes);
      return as<V>(as<Bits<Isa>>(sum) - zero_points * static_cast<uint32_t>(r_.row_sums[row]));
    });
  }

  template <class Block, class Lanes>
  MI_INLINE void round_and_add(Block& block, int64_t column, Lanes lanes) const {
    if (r_.rounding != nullptr) {
      block.take([&](V y, int64_t, int) { return rounding_.clamped(y); });
      block.take([&](V y, int64_t, int) { return Steps<Isa>::whole(y); });
      block.take([&](V y, int64_t, int) { return y * rounding_step_; });
    }
    const auto at = [&](int64_t row, int v) {
      return row * r_.residual_stride + column + v * Isa::lanes;
    };
    if (r_.residual.floats != nullptr) {
      block.take([&](V y, int64_t row, int v) {
        return fma<Isa>(per_output_step_, lanes.load(r_.residual.floats + at(row, v)), y);
      });
    }
    if (r_.residual.bytes != nullptr) {
      const Quantization how = r_.residual.quantization;
      block.take([&](V y, int64_t row, int v) {
        const Ints<Isa> steps = load_bytes(r_.residual.bytes + at(row, v), lanes) - how.zero_point;
        return fma<Isa>(how.scale * per_output_step_, to_floats<Isa>(steps), y);
      });
    }
  }

  template <int vectors, class Lanes>
  MI_INLINE void store_results(Block<vectors>& block, int64_t column, Lanes lanes) const {
    if constexpr (gives_bytes) {
      block.take([&](V y, int64_t, int) { return output_.clamped(y); });
      block.take([&](V y, int64_t, int) { return as<V>(output_.byte_of(y)); });
    } else {
      block.take([&](V y, int64_t, int) { return clamp<Isa>(y, r_.low, r_.high); });
    }
    MI_UNROLL
    for (int i = 0; i < rows; ++i) {
      const int64_t at = block.numbers[i] * r_.output_stride + column;
      const V* const row = block.values[i];
      if constexpr (!gives_bytes) {
        lanes.store(r_.output.floats + at, row[0]);
        if constexpr (vectors == 2) lanes.store(r_.output.floats + at + Isa::lanes, row[1]);
      } else if constexpr (vectors == 2) {
        store_byte_pair<Isa>(r_.output.bytes + at, as<Bits<Isa>>(row[0]), as<Bits<Isa>>(row[1]));
      } else {
        store_bytes(r_.output.bytes + at, as<Bits<Isa>>(row[0]), lanes);
      }
    }
  }

  /// A copy, which the stores cannot alias.
  const Rescaling r_;
  const float per_output_step_;
  const float per_first_step_;
  const float rounding_step_;
  const Steps<Isa> rounding_;
  const Steps<Isa> output_;
};

template <class Isa>
void rescale(const Rescaling& r) {
  const bool only_scales = r.row_sums == nullptr && r.rounding == nullptr &&
                           r.residual.floats == nullptr && r.residual.bytes == nullptr;
  if (r.output.bytes != nullptr) {
    return only_scales ? Rescaler<Isa, true, true>::run(r) : Rescaler<Isa, false, true>::run(r);
  }
  return only_scales ? Rescaler<Isa, true, false>::run(r) : Rescaler<Isa, false, false>::run(r);
}

}  // namespace mi::kernels
