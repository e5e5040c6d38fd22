#pragma once

// How the rows of A reach shared memory. A thread copies, normalises and rounds the same quads.

#include "matrix_vector/job.h"

namespace mi::cuda {

class InputRows {
 public:
  MI_DEVICE explicit InputRows(const VectorJob& job) : job_(job), norm_(job.normalization) {}

  MI_DEVICE float* row(int number) const {
    return shared_memory<float>() + job_.shared.x + number * job_.padded_k;
  }

  MI_DEVICE void fetch_parameters() const {
    if (norm_.scale == nullptr) return;
    for_each_quad([&](int i) {
      if (i >= job_.k) return;
      copy_async<16>(shared_memory<float>() + job_.shared.norm_scale + i, norm_.scale + i);
      if (norm_.bias == nullptr) return;
      copy_async<16>(shared_memory<float>() + job_.shared.norm_bias + i, norm_.bias + i);
    });
  }

  MI_DEVICE void fetch(int number, const float* source) const {
    for_each_quad([&](int i) {
      if (job_.is_a_aligned) {
        return copy_async<16>(row(number) + i, source + (i < job_.k ? i : 0), i < job_.k);
      }
      MI_NO_UNROLL
      for (int j = i; j < i + 4; ++j) {
        copy_async<4>(row(number) + j, source + (j < job_.k ? j : 0), j < job_.k);
      }
    });
  }

  /// Once its copies have arrived. `y` is null, or gets the normalised row.
  template <bool rounds_to_bfloat16>
  MI_DEVICE void prepare(int number, float* y) const {
    if (norm_.scale == nullptr && !rounds_to_bfloat16) return;
    float mean = 0;
    float factor = 1;
    if (norm_.scale != nullptr) {
      if (norm_.subtracts_mean) mean = average(number, 0, [](float x) { return x; });
      const float variance = average(number, 1, [&](float x) { return (x - mean) * (x - mean); });
      factor = rsqrtf(variance + norm_.epsilon);
    }
    for_each_quad([&](int i) {
      if (i >= job_.k) return;
      Floats x = load<4>(row(number) + i);
      if (norm_.scale != nullptr) x = normalized(x, i, mean, factor);
      if (y != nullptr) store(y + i, x);
      MI_UNROLL
      for (float& element : x.at) {
        if (rounds_to_bfloat16) element = to_float(to_bf16(element));
      }
      store(row(number) + i, x);
    });
  }

 private:
  template <class Visit>
  MI_DEVICE void for_each_quad(const Visit& visit) const {
    const int end = job_.padded_k;
    MI_NO_UNROLL
    for (int i = 4 * thread_index(); i < end; i += 4 * VectorJob::threads) {
      visit(i);
    }
  }

  /// Of a function of the row's elements. Each `pass` has room of its own in shared memory.
  template <class Function>
  MI_DEVICE float average(int number, int pass, const Function& function) const {
    float sum = 0;
    for_each_quad([&](int i) {
      if (i >= job_.k) return;
      const auto [a, b, c, d] = load<4>(row(number) + i).at;
      sum += (function(a) + function(b)) + (function(c) + function(d));
    });
    sum = sum_of_lanes(sum);
    float* const of_warps =
        shared_memory<float>() + job_.shared.statistics + (2 * number + pass) * VectorJob::warps;
    if (lane_index() == 0) of_warps[warp_index()] = sum;
    sync_block();
    sum = 0;
    MI_UNROLL
    for (int warp = 0; warp < VectorJob::warps; warp += 4) {
      const auto [a, b, c, d] = load<4>(of_warps + warp).at;
      sum += (a + b) + (c + d);
    }
    return sum * job_.inverse_k;
  }

  MI_DEVICE Floats normalized(Floats x, int first, float mean, float factor) const {
    const float* const shared = shared_memory<float>() + first;
    const Floats scale = load<4>(shared + job_.shared.norm_scale);
    const Floats bias = norm_.bias != nullptr ? load<4>(shared + job_.shared.norm_bias) : Floats{};
    MI_UNROLL
    for (int i = 0; i < 4; ++i) {
      x.at[i] = (x.at[i] - mean) * factor * scale.at[i] + bias.at[i];
    }
    return x;
  }

  const VectorJob& job_;
  const VectorProduct::Normalization& norm_;
};

}  // namespace mi::cuda
