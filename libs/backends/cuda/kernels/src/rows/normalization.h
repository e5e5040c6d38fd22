// The steps of LayerNorm and RMSNorm, for the kernels that end with one.
#pragma once

#include <bit>

#include "common/stored_floats.h"
#include "rows/team.h"

namespace mi::cuda {

/// The smallest team whose members hold a row in `vectors` each.
inline int32_t team_holding(int32_t length, int vectors) {
  return std::bit_ceil<uint32_t>(ceil_div(length, vectors * NormalizationJob::lanes));
}

/// Its members hold up to 3 vectors each where they can, and else up to 6.
inline int32_t team_within_warp(int32_t length) {
  return lesser(team_holding(length, 3), warp_size);
}

// Shared memory has a float for each thread, for `Team::fold`, and then the scale and the bias.

/// Rows that need more vectors than this read their parameters from global memory.
inline constexpr int most_staged_vectors = 6;

MI_HOST_DEVICE int normalization_shared_floats(const NormalizationJob& job, int threads) {
  return threads + (job.bias != nullptr ? 2 : 1) * job.length;
}

/// The caller waits for the copies.
MI_DEVICE void stage_parameters(const NormalizationJob& job, int threads) {
  constexpr int lanes = NormalizationJob::lanes;
  float* const scale = shared_memory<float>() + threads;
  MI_NO_UNROLL
  for (int column = thread_index() * lanes; column < job.length; column += threads * lanes) {
    copy_async<16>(scale + column, job.scale + column);
    if (job.bias != nullptr) copy_async<16>(scale + job.length + column, job.bias + column);
  }
  commit_copies();
}

/// The elements of a row that one member of its team holds.
template <int vectors>
class RowShare {
 public:
  static constexpr int lanes = NormalizationJob::lanes;
  using Quad = Vector<float, lanes>;

  MI_DEVICE RowShare(const Team& team, const NormalizationJob& job, int threads)
      : team_(team),
        job_(job),
        scale_(vectors <= most_staged_vectors ? shared_memory<float>() + threads : job.scale),
        bias_(vectors <= most_staged_vectors ? scale_ + job.length : job.bias),
        count_(ceil_div(job.length / lanes - team.member(), team.size())),
        inverse_length_(1.0F / job.length) {}

  /// A negative row is one of zeros.
  MI_DEVICE void read(device::Floats array, int32_t row) { load_floats(array, places_in(row), x_); }

  MI_DEVICE void add(device::Floats array, int32_t row) {
    Quad other[vectors];
    load_floats(array, places_in(row), other);
    MI_UNROLL
    for (int i = 0; i < vectors * lanes; ++i) {
      x_[i / lanes].at[i % lanes] += other[i / lanes].at[i % lanes];
    }
  }

  /// All threads of the block call it together, once the parameters have been staged.
  MI_DEVICE void normalize() {
    if (job_.subtracts_mean) {
      const float mean = mean_of([](float x) { return x; });
      MI_UNROLL
      for (int i = 0; i < vectors * lanes; ++i) {
        x_[i / lanes].at[i % lanes] -= mean;
      }
    }
    const float factor = rsqrtf(mean_of([](float x) { return x * x; }) + job_.epsilon);
    MI_UNROLL
    for (int i = 0; i < vectors; ++i) {
      const int column = i < count_ ? places_in(0).first + i * places_in(0).step : 0;
      const Quad scale = load<lanes>(scale_ + column);
      const Quad bias = job_.bias != nullptr ? load<lanes>(bias_ + column) : Quad{};
      MI_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        x_[i].at[lane] = x_[i].at[lane] * factor * scale.at[lane] + bias.at[lane];
      }
    }
  }

  MI_DEVICE void write(device::Floats array, int32_t row) const {
    store_floats(array, places_in(row), x_);
  }

 private:
  MI_DEVICE Places places_in(int32_t row) const {
    return {row * job_.length + team_.member() * lanes, team_.size() * lanes, row < 0 ? 0 : count_};
  }

  template <class Term>
  MI_DEVICE float mean_of(const Term& term) const {
    float total = 0;
    MI_UNROLL
    for (int i = 0; i < vectors; ++i) {
      const float(&x)[lanes] = x_[i].at;
      const float sum = (term(x[0]) + term(x[1])) + (term(x[2]) + term(x[3]));
      total += i < count_ ? sum : 0;
    }
    return team_.fold(total, [](float a, float b) { return a + b; }) * inverse_length_;
  }

  const Team& team_;
  const NormalizationJob& job_;
  const float* scale_;
  const float* bias_;
  /// Of the vectors that it holds.
  int count_;
  float inverse_length_;
  Quad x_[vectors];
};

}  // namespace mi::cuda
