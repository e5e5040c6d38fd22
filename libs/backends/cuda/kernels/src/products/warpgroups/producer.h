#pragma once

// The warpgroup that copies operands into the stages, in chunks of 16 bytes. It then converts the
// floats of A where they lie: to a high and a low TF32 part, or to bfloat16.

#include "products/warpgroups/ring.h"

namespace mi::cuda::warpgroups {

template <Format format, class Fixed>
class Producer {
 public:
  MI_DEVICE explicit Producer(const Job& job) : job_(job), share_(job) {}

  MI_DEVICE void run() {
    enter(share_.first_tile);
    int early_steps = job_.has_constant_b ? copy_first_weights() : 0;
    wait_for_previous_kernel();
    // A stage is converted this many steps after its copies have been started.
    const int lag = greater(job_.stages - 2, 1);
    int unconverted = 0;
    MI_NO_UNROLL
    for (int number = share_.first_tile; true; enter(number)) {
      MI_NO_UNROLL
      for (int step = share_.first_step; step < share_.first_step + share_.steps; ++step) {
        filling_.wait_for_last_round(filling_.gates(job_).emptied);
        copy_step(step, --early_steps < 0);
        if (!has_floats() || ++unconverted <= lag) continue;
        convert_step();
        --unconverted;
      }
      number += job_.clusters;
      if (number >= job_.tiles) break;
    }
    MI_NO_UNROLL
    for (; unconverted > 0; --unconverted) {
      convert_step();
    }
    commit_copies();
    wait_for_copies<0>();
  }

 private:
  /// Eight threads share a row of A, so the warpgroup takes 16 rows at once.
  static constexpr int sweeps = Fixed::rows / 16;
  static constexpr int sweep_words = 16 * step_words;
  static constexpr int panels = Fixed::columns / 16;

  /// The offset of a row's window. `taps` has a bit for each of the window's rows, and then for
  /// each of its columns, that lies in the image.
  struct Window {
    uint32_t offset;
    uint32_t taps;
  };

  MI_DEVICE bool has_floats() const { return format == Format::float32 || !job_.is_narrow.a; }
  MI_DEVICE static int own_row() { return thread_index() >> 3; }
  MI_DEVICE static int own_chunk() { return thread_index() & 7; }
  MI_DEVICE static int own_b_row() { return thread_index() >> 2; }
  MI_DEVICE static int own_b_column() { return 4 * (thread_index() & 3); }

  MI_DEVICE static uint32_t taps_inside(const ProductJob::Axis& axis, int32_t first) {
    uint32_t taps = 0;
    MI_NO_UNROLL
    for (uint32_t tap = 0; tap < axis.kernel.value; ++tap) {
      if (first + tap * axis.dilation < static_cast<uint32_t>(axis.input)) taps |= 1U << tap;
    }
    return taps;
  }

  MI_DEVICE Window window_of(const BatchOffsets& batch, int row) const {
    const Place place = place_of_row(job_, batch, row);
    const uint32_t taps = taps_inside(job_.axes[1], place.at[1]) |
                          taps_inside(job_.axes[2], place.at[2]) << job_.axes[1].kernel.value;
    return {place.offset, row < job_.rows ? taps : 0};
  }

  /// The threads of a row share the work of finding their windows.
  MI_DEVICE void enter(int number) {
    const TilePlace place = place_of_tile<Fixed>(job_, number);
    MI_UNROLL
    for (int first = 0; first < sweeps; first += 8) {
      const Window found =
          window_of(place.batch, place.first_row + own_row() + 16 * (first + own_chunk()));
      MI_UNROLL
      for (int i = first; i < lesser(first + 8, sweeps); ++i) {
        windows_[i] = shuffle(found, (lane_index() & ~7) + i - first);
      }
    }
    term_ = share_.first_step * step_depth(format) + own_chunk() * (has_floats() ? 4 : 8);
    locate_term();
    columns_left_ = job_.n - place.first_column - own_b_column();
    b_offset_ = place.batch.b + place.first_column / 16 * job_.b_layout.panel + own_b_column();
  }

  /// Fills the stages with weights, and asks for the rest, while the previous kernel still runs.
  MI_DEVICE int copy_first_weights() const {
    const int count = lesser(share_.steps, job_.stages);
    MI_NO_UNROLL
    for (int i = 0; i < count; ++i) {
      copy_weights(share_.first_step + i, shared_memory<uint32_t>() + i * job_.stage_words);
    }
    if (share_.first_tile >= static_cast<int>(job_.column_tiles.value)) return count;
    // A step of a panel is 16 lines of the cache, and each thread asks for one.
    MI_NO_UNROLL
    for (int i = count * panels + thread_index() / 16; i < share_.steps * panels; i += 8) {
      const int row = (share_.first_step + i / panels) * step_words + thread_index() % 16 * 2;
      if (has_weights(i % panels, row)) prefetch_to_l2(weights(i % panels, row));
    }
    return count;
  }

  MI_DEVICE bool has_weights(int panel, int row) const {
    return 16 * panel < columns_left_ && row < job_.depth / (step_depth(format) / step_words);
  }

  MI_DEVICE const uint32_t* weights(int panel, int row) const {
    return static_cast<const uint32_t*>(job_.b) +
           (b_offset_ + panel * static_cast<uint32_t>(job_.b_layout.panel) +
            row * job_.b_layout.row);
  }

  MI_DEVICE void copy_weights(int step, uint32_t* to) const {
    const int row = step * step_words + own_b_row();
    MI_UNROLL
    for (int panel = 0; panel < panels; ++panel) {
      copy_async<16>(to + weight_index(panel, own_b_row(), own_b_column()), weights(panel, row),
                     has_weights(panel, row));
    }
  }

  /// Finds the tap and the channel of `term_`.
  MI_DEVICE void locate_term() {
    uint32_t tap_row = term_;
    const int channel = take_coordinate(tap_row, job_.inner_depth);
    const int tap_column = take_coordinate(tap_row, job_.axes[2].kernel);
    const int32_t at[] = {0, static_cast<int32_t>(tap_row) * job_.axes[1].dilation,
                          tap_column * job_.axes[2].dilation};
    tap_offset_ = pixel_offset(job_, at) + channel - term_;
    tap_end_ = term_ - channel + job_.inner_depth.value;
    rows_inside_ = 0;
    if (term_ >= job_.depth) return;
    const uint32_t tap = 1U << tap_row | 1U << job_.axes[1].kernel.value << tap_column;
    MI_UNROLL
    for (int i = 0; i < sweeps; ++i) {
      if ((windows_[i].taps & tap) == tap) rows_inside_ |= 1U << i;
    }
  }

  /// The next 128 bytes of each row.
  template <class Element>
  MI_DEVICE void copy_rows(uint32_t* to) {
    if (term_ >= tap_end_) locate_term();
    const uint32_t offset = tap_offset_ + term_;
    MI_UNROLL
    for (int i = 0; i < sweeps; ++i) {
      copy_async<16>(to + swizzled_index(own_row(), own_chunk()) + i * sweep_words,
                     static_cast<const Element*>(job_.a) + (windows_[i].offset + offset),
                     (rows_inside_ >> i & 1) != 0);
    }
    term_ += 4 * step_words / sizeof(Element);
  }

  MI_DEVICE void copy_step(int step, bool needs_weights) {
    uint32_t* const a = filling_.words(job_) + Fixed::b_words;
    if (!has_floats()) {
      copy_rows<Bf16>(a);
    } else {
      MI_NO_UNROLL
      for (int half = 0; half < step_depth(format) / step_words; ++half) {
        copy_rows<float>(a + half * Fixed::a_words);
      }
    }
    if (needs_weights) copy_weights(step, filling_.words(job_));
    Gates& gates = filling_.gates(job_);
    arrive_when_copied(has_floats() ? gates.landed : gates.filled);
    filling_.advance(job_);
  }

  MI_DEVICE void convert_step() {
    converting_.wait_for(converting_.gates(job_).landed);
    uint32_t* const a = converting_.words(job_) + Fixed::b_words;
    format == Format::float32 ? split_floats(a) : round_floats(a);
    arrive(converting_.gates(job_).filled);
    converting_.advance(job_);
  }

  /// The high parts take the place of the floats, and the low parts follow.
  MI_DEVICE static void split_floats(uint32_t* a) {
    uint32_t* const own = a + swizzled_index(own_row(), own_chunk());
    Floats x[sweeps];
    MI_UNROLL
    for (int i = 0; i < sweeps; ++i) {
      x[i] = bit_cast<Floats>(load<4>(own + i * sweep_words));
    }
    MI_UNROLL
    for (int i = 0; i < sweeps; ++i) {
      const Split parts[] = {Split(x[i].at[0]), Split(x[i].at[1]), Split(x[i].at[2]),
                             Split(x[i].at[3])};
      store<4>(own + i * sweep_words, {parts[0].high, parts[1].high, parts[2].high, parts[3].high});
      store<4>(own + i * sweep_words + Fixed::a_words,
               {parts[0].low, parts[1].low, parts[2].low, parts[3].low});
    }
  }

  /// Two tiles of floats become one of bfloat16, in the place of the first.
  MI_DEVICE static void round_floats(uint32_t* a) {
    MI_UNROLL
    for (int i = 0; i < sweeps; ++i, a += sweep_words) {
      const uint32_t* const own = a + swizzled_index(own_row(), own_chunk());
      const Floats halves[] = {bit_cast<Floats>(load<4>(own)),
                               bit_cast<Floats>(load<4>(own + Fixed::a_words))};
      sync_warp();
      MI_UNROLL
      for (int half = 0; half < 2; ++half) {
        const auto& x = halves[half].at;
        store<2>(a + swizzled_index(own_row(), 4 * half + own_chunk() / 2) + own_chunk() % 2 * 2,
                 {to_bf16_pair(x[0], x[1]), to_bf16_pair(x[2], x[3])});
      }
    }
  }

  const Job& job_;
  Share share_;
  Cursor filling_;
  Cursor converting_;
  Window windows_[sweeps];
  /// The first of the thread's next chunk. The three after it hold for all terms of its tap.
  int32_t term_;
  int32_t tap_end_;
  uint32_t tap_offset_;
  /// A bit for each of the windows.
  uint32_t rows_inside_;
  /// Both are for this thread's first four columns.
  int32_t columns_left_;
  uint32_t b_offset_;
};

}  // namespace mi::cuda::warpgroups
