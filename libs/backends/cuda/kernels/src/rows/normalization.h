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

// Shared memory has a float for each thread, for `Team::fold`, and then the scale and the bias.

MI_HOST_DEVICE int normalization_shared_bytes(const NormalizationJob& job, int threads) {
  return (threads + (job.bias != nullptr ? 2 : 1) * job.length) * sizeof(float);
}

/// The caller waits for the copies.
template <int threads>
MI_DEVICE void stage_parameters(const NormalizationJob& job) {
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
template <int vectors, int threads>
class RowShare {
 public:
  static constexpr int lanes = NormalizationJob::lanes;
  using Quad = Vector<float, lanes>;

  MI_DEVICE RowShare(const Team& team, const NormalizationJob& job) : team_(team), job_(job) {}

  MI_DEVICE void read(device::Floats array, int32_t row) { read_into(x_, array, row); }

  MI_DEVICE void add(device::Floats array, int32_t row) {
    Quad other[vectors];
    read_into(other, array, row);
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
    const float* const parameters = shared_memory<float>() + threads;
    for_each_vector([&](int i, int column) {
      const Quad scale = load<lanes>(parameters + column);
      const Quad bias =
          job_.bias != nullptr ? load<lanes>(parameters + job_.length + column) : Quad{};
      MI_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        x_[i].at[lane] = (x_[i].at[lane] - mean) * factor * scale.at[lane] + bias.at[lane];
      }
    });
  }

  MI_DEVICE void write(device::Floats array, int32_t row) const {
    for_each_vector(
        [&](int i, int column) { store_floats(array, row * job_.length + column, x_[i]); });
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

  MI_DEVICE void read_into(Quad (&x)[vectors], device::Floats array, int32_t row) const {
    load_floats(array, x, [&](int i) {
      return column_of(i) < job_.length ? row * job_.length + column_of(i) : -1;
    });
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
  Quad x_[vectors];
};

}  // namespace mi::cuda
