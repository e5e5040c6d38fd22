#pragma once

// How the rows of A reach shared memory. A thread copies, normalises and rounds the same quads.

#include "matrix_vector/job.h"

namespace mi::cuda {

/// Its rows are those of the block.
class InputRows {
 public:
  /// `offset` is that of A in its batch.
  MI_DEVICE InputRows(const VectorJob& job, int32_t offset)
      : job_(job),
        norm_(job.normalization),
        shared_(kept_shared(shared_memory<float>())),
        first_(kept(4 * thread_index())),
        a_(kept(job.a + offset + job.a_rows[block_z()])),
        writes_y_(kept<int>(block_x() == 0 && norm_.y != nullptr) != 0) {}

  MI_DEVICE void fetch_parameters() const {
    if (norm_.scale == nullptr) return;
    for_each_quad(job_.k, [&](int i) {
      copy_async<16>(shared_ + job_.shared.norm_scale + i, norm_.scale + i);
      if (norm_.bias != nullptr)
        copy_async<16>(shared_ + job_.shared.norm_bias + i, norm_.bias + i);
    });
  }

  MI_DEVICE void fetch(int row) const {
    const float* const source = row == 0 ? a_ : a_ + job_.a_rows[row];
    if (job_.is_a_aligned) {
      return for_each_quad(job_.k, [&](int i) { copy_async<16>(x(row) + i, source + i); });
    }
    for_each_quad(job_.padded_k, [&](int first) {
      MI_NO_UNROLL
      for (int i = first; i < first + 4; ++i) {
        copy_async<4>(x(row) + i, source + (i < job_.k ? i : 0), i < job_.k);
      }
    });
  }

  /// Once its copies have arrived.
  template <bool rounds_to_bfloat16>
  MI_DEVICE void prepare(int row) const {
    const auto put = [&](int i, Floats quad) {
      MI_UNROLL
      for (float& element : quad.at) {
        if (rounds_to_bfloat16) element = to_float(to_bf16(element));
      }
      store(x(row) + i, quad);
    };
    if (norm_.scale != nullptr) {
      normalize(row, put);
    } else if (rounds_to_bfloat16) {
      for_each_quad(job_.k, [&](int i) { put(i, load<4>(x(row) + i)); });
    }
  }

 private:
  MI_DEVICE float* x(int row) const { return shared_ + job_.shared.x + row * job_.padded_k; }

  template <class Visit>
  MI_DEVICE void for_each_quad(int end, const Visit& visit) const {
    MI_NO_UNROLL
    for (int i = first_; i < end; i += 4 * VectorJob::threads) {
      visit(i);
    }
  }

  /// Of a function of the row's elements. Each `pass` has room of its own in shared memory.
  template <class Function>
  MI_DEVICE float average(int row, int pass, const Function& function) const {
    float sum = 0;
    for_each_quad(job_.k, [&](int i) {
      const auto [a, b, c, d] = load<4>(x(row) + i).at;
      sum += (function(a) + function(b)) + (function(c) + function(d));
    });
    float* const of_warps = shared_ + job_.shared.statistics + (2 * row + pass) * VectorJob::warps;
    sum = sum_of_lanes(sum);
    if (lane_index() == 0) of_warps[warp_index()] = sum;
    sync_block();
    static_assert(VectorJob::warps == 8);
    const auto [a, b, c, d] = load<4>(of_warps).at;
    const auto [e, f, g, h] = load<4>(of_warps + 4).at;
    return (((a + b) + (c + d)) + ((e + f) + (g + h))) * job_.inverse_k;
  }

  template <class Put>
  MI_DEVICE void normalize(int row, const Put& put) const {
    const float mean = norm_.subtracts_mean ? average(row, 0, [](float x) { return x; }) : 0;
    const float variance = average(row, 1, [&](float x) { return (x - mean) * (x - mean); });
    const float factor = rsqrtf(variance + norm_.epsilon);
    for_each_quad(job_.k, [&](int first) {
      Floats quad = load<4>(x(row) + first);
      const Floats scale = load<4>(shared_ + job_.shared.norm_scale + first);
      const Floats bias =
          norm_.bias != nullptr ? load<4>(shared_ + job_.shared.norm_bias + first) : Floats{};
      MI_UNROLL
      for (int i = 0; i < 4; ++i) {
        quad.at[i] = (quad.at[i] - mean) * factor * scale.at[i] + bias.at[i];
      }
      put(first, quad);
      if (writes_y_) store(norm_.y + (block_z() + row) * job_.k + first, quad);
    });
  }

  const VectorJob& job_;
  const VectorProduct::Normalization& norm_;
  float* shared_;
  /// The start of the thread's first quad in a row.
  int first_;
  const float* a_;
  bool writes_y_;
};

}  // namespace mi::cuda
