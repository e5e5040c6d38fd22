#pragma once

// A consumer thread's elements of C. It has two neighbouring columns. Fragment f has the rows
// 8f + 2t and 8f + 2t + 1: first those of one column, and then those of the other.

#include "activation.h"
#include "common/stored_floats.h"
#include "products/warpgroups/job.h"

namespace mi::cuda::warpgroups {

/// Among the consumers.
MI_DEVICE int consumer_thread() { return thread_index() - group_threads; }
MI_DEVICE int consumer_warp() { return warp_index() - group_threads / warp_size; }

template <int count>
using Fragments = float[count][4];

template <int count, class Function>
MI_DEVICE void transform(Fragments<count>& sums, const Function& function) {
  MI_UNROLL
  for (int i = 0; i < 4 * count; ++i) {
    sums[i / 4][i % 4] = function(sums[i / 4][i % 4]);
  }
}

template <int count, Activation... kinds>
MI_DEVICE void activate_all(Fragments<count>& sums, kernels::Unary function,
                            Activations<kinds...> /*list*/) {
  const auto apply_if = [&](Activation kind) {
    if (function.kind != kind) return;
    transform(sums, [&](float x) { return activate({kind, function.alpha, function.beta}, x); });
  };
  (apply_if(kinds), ...);
}

class Results {
 public:
  /// For the fragments from `first`.
  MI_DEVICE Results(const Job& job, const TilePlace& place, int first = 0)
      : job_(job),
        row_(place.first_row + 8 * first + 2 * lane_in_row()),
        column_(place.first_column + 16 * consumer_warp() + 2 * lane_row()),
        batch_(place.batch),
        rows_left_(column_ < job.n ? job.rows - row_ : 0) {}

  MI_DEVICE void prefetch_bias() const {
    if (job_.bias.data != nullptr && rows_left_ > 0) prefetch_to_l2(bias());
  }

  /// Sets the sums to the residual, or to zero.
  template <int count>
  MI_DEVICE void start(Fragments<count>& sums, bool with_residual) const {
    transform(sums, [](float) { return 0.0F; });
    if (!with_residual || job_.residual == nullptr) return;
    if (!job_.is_narrow.residual) {
      return for_each_pair(sums, static_cast<const float*>(job_.residual),
                           [](bool exists, const float* from, float& first, float& second) {
                             load_if(exists, from, first);
                             load_if(exists, from + 1, second);
                           });
    }
    // All reads are under way before the first is used.
    for_each_pair(sums, static_cast<const Bf16*>(job_.residual),
                  [](bool exists, const Bf16* from, float& first, float& /*second*/) {
                    load_if(exists, reinterpret_cast<const float*>(from), first);
                  });
    MI_UNROLL
    for (int i = 0; i < 2 * count; ++i) {
      const Vector<float, 2> pair = unpack<2>(bit_cast<Packed<Bf16, 2>>(sums[i / 2][i % 2]));
      sums[i / 2][i % 2] = pair.at[0];
      sums[i / 2][2 + i % 2] = pair.at[1];
    }
  }

  /// Adds what `write` has left in C, which must have floats.
  template <int count>
  MI_DEVICE void add_written(Fragments<count>& sums) const {
    for_each_pair(sums, static_cast<const float*>(job_.c),
                  [](bool exists, const float* from, float& first, float& second) {
                    const Vector<float, 2> pair = exists ? load<2>(from) : Vector<float, 2>{};
                    first += pair.at[0];
                    second += pair.at[1];
                  });
  }

  MI_DEVICE Vector<float, 2> read_bias() const {
    if (job_.bias.data == nullptr || rows_left_ <= 0) return {};
    return {bias()[0], bias()[1]};
  }

  template <int count>
  MI_DEVICE void finish(Fragments<count>& sums, const Vector<float, 2>& bias) const {
    MI_UNROLL
    for (int i = 0; i < 4 * count; ++i) {
      sums[i / 4][i % 4] += bias.at[i % 4 / 2];
    }
    activate_all(sums, job_.activation, InlineActivations());
  }

  template <int count>
  MI_DEVICE void write(Fragments<count>& sums) const {
    if (job_.is_narrow.c) {
      for_each_pair(
          sums, static_cast<Bf16*>(job_.c), [](bool exists, Bf16* to, float first, float second) {
            store_if(exists, reinterpret_cast<uint32_t*>(to), to_bf16_pair(first, second));
          });
    } else {
      for_each_pair(sums, static_cast<float*>(job_.c),
                    [](bool exists, float* to, float first, float second) {
                      store_if(exists, to, first, second);
                    });
    }
  }

  /// Splitting a float turns a huge one into NaN, so a sum that is not finite is done again.
  MI_DEVICE void sum_again(Fragments<1>& sums) const {
    start(sums, true);
    MI_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (i % 2 < rows_left_)
        sums[0][i] += sum_plainly(job_, batch_, row_ + i % 2, column_ + i / 2);
    }
  }

 private:
  MI_DEVICE const float* bias() const { return job_.bias.data + batch_.channel + column_; }

  /// Calls `visit(exists, address, first, second)` for each row, in an array laid out like C.
  template <int count, class T, class Visit>
  MI_DEVICE void for_each_pair(Fragments<count>& sums, T* array, const Visit& visit) const {
    const uint32_t stride = computed_here(job_.c_row_stride);
    const int32_t rows_left = computed_here(rows_left_);
    const uint32_t first = batch_.c + row_ * stride + column_;
    MI_UNROLL
    for (int i = 0; i < 2 * count; ++i) {
      const int row = i / 2 * 8 + i % 2;
      visit(row < rows_left, array + (first + row * stride), sums[i / 2][i % 2],
            sums[i / 2][2 + i % 2]);
    }
  }

  const Job& job_;
  int32_t row_;
  int32_t column_;
  BatchOffsets batch_;
  int32_t rows_left_;
};

}  // namespace mi::cuda::warpgroups
