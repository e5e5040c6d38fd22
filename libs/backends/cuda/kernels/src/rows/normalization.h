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
      : team_(team), job_(job), parameters_(shared_memory<float>() + threads) {}

  MI_DEVICE void read(device::Floats array, int32_t row) {
    load_floats(array, x_, offsets_in(row));
  }

  MI_DEVICE void add(device::Floats array, int32_t row) {
    Quad other[vectors];
    load_floats(array, other, offsets_in(row));
    MI_UNROLL
    for (int i = 0; i < vectors * lanes; ++i) {
      x_[i / lanes].at[i % lanes] += other[i / lanes].at[i % lanes];
    }
  }

  /// All threads of the block call it together, once the parameters have been staged.
  MI_DEVICE void normalize() {
    const float mean = job_.subtracts_mean ? mean_of([](float x) { return x; }) : 0;
    const float variance = mean_of([&](float x) { return (x - mean) * (x - mean); });
    const float factor = rsqrtf(variance + job_.epsilon);
    for_each_vector([&](int i, int column) {
      const Quad scale = load<lanes>(parameters_ + column);
      const Quad bias =
          job_.bias != nullptr ? load<lanes>(parameters_ + job_.length + column) : Quad{};
      MI_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        x_[i].at[lane] = (x_[i].at[lane] - mean) * factor * scale.at[lane] + bias.at[lane];
      }
    });
  }

  MI_DEVICE void write(device::Floats array, int32_t row) const {
    store_floats(array, x_, offsets_in(row));
  }

 private:
  MI_DEVICE int column_of(int i) const { return (i * team_.size() + team_.member()) * lanes; }

  template <class Visit>
  MI_DEVICE void for_each_vector(const Visit& visit) const {
    MI_UNROLL
    for (int i = 0; i < vectors; ++i) {
      if (column_of(i) < job_.length) visit(i, column_of(i));
    }
  }

  MI_DEVICE auto offsets_in(int32_t row) const {
    return [this, row](int i) {
      return column_of(i) < job_.length ? row * job_.length + column_of(i) : -1;
    };
  }

  template <class Term>
  MI_DEVICE float mean_of(const Term& term) const {
    float total = 0;
    for_each_vector([&](int i, int) {
      const float(&x)[lanes] = x_[i].at;
      total += (term(x[0]) + term(x[1])) + (term(x[2]) + term(x[3]));
    });
    return team_.fold(total, [](float a, float b) { return a + b; }) / job_.length;
  }

  const Team& team_;
  const NormalizationJob& job_;
  const float* parameters_;
  Quad x_[vectors];
};

}  // namespace mi::cuda
