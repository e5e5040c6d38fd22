#pragma once

#include <bit>

#include "isa/simd.h"
#include "routines.h"

// For these routines an `Isa` also supplies:
//   zero_lanes(bits)     a bit for each lane that is zero

namespace mi::kernels {

template <class Isa>
concept finds_zeros = requires(typename Isa::Bits bits) {
  Isa::zero_lanes(bits);
};

/// With few registers a term is so little work that the loop's own instructions count.
template <class Isa>
constexpr int terms_at_once = Isa::registers <= 16 ? most_terms_at_once : 1;

/// For each byte, the places of its clear bits, a byte each.
inline constexpr std::array<uint64_t, 256> places_of_clear_bits = [] {
  std::array<uint64_t, 256> table{};
  for (unsigned bits = 0; bits < table.size(); ++bits) {
    for (int place = 7; place >= 0; --place) {
      if ((bits >> place & 1U) == 0) table[bits] = table[bits] << 8U | place;
    }
  }
  return table;
}();

template <class Isa>
[[gnu::flatten]] void list_terms(std::span<const float* const> rows, int64_t offset, int64_t length,
                                 Terms& terms) {
  using Bits = typename Isa::Bits;
  // A short tile repeats its last row.
  const float* starts[most_listed_rows];
  MI_UNROLL
  for (size_t row = 0; row < most_listed_rows; ++row) {
    starts[row] = rows[std::min(row, rows.size() - 1)] + offset;
  }
  // In two passes, so that no load has to wait for the address of a store.
  uint8_t zeros[longest_chain / 8];
  for_each_vector<Isa>(length, [&](uint64_t k, auto lanes) {
    Bits any{};
    MI_UNROLL
    for (const float* start : starts) {
      any |= reinterpret_cast<Bits>(lanes.load(start + k));
    }
    const unsigned bits = Isa::zero_lanes(any);
    std::memcpy(zeros + k / 8, &bits, Isa::lanes / 8);
  });
  uint64_t places[longest_chain / 8];
  const int64_t bytes = (length + 7) / 8;
  for (int64_t i = 0; i < bytes; ++i) {
    places[i] = places_of_clear_bits[zeros[i]] + i * 0x0808080808080808U;
  }
  uint8_t* next = terms.places.data();
  for (int64_t i = 0; i < bytes; ++i) {
    std::memcpy(next, &places[i], sizeof places[i]);
    next += 8 - __builtin_popcount(zeros[i]);
  }
  terms.count = next - terms.places.data();
  if constexpr (terms_at_once < Isa >> 1) {
    // The first zero fills up the last turn.
    int64_t byte = 0;
    while (byte + 1 < bytes && zeros[byte] == 0) {
      ++byte;
    }
    std::memset(next, 8 * byte + __builtin_ctz(zeros[byte] | 256U), terms_at_once<Isa>);
    terms.count = (terms.count + terms_at_once<Isa> - 1) & -terms_at_once<Isa>;
  }
}

/// Whether some whole rows of panels hold no infinity or NaN.
template <class Isa, class Arithmetic>
[[gnu::flatten]] bool are_finite(const float* words, int64_t rows) {
  Vec<Isa> sums[8] = {};
  const auto add = [&](int sum, int64_t i) {
    sums[sum] = Arithmetic::multiply_add(Vec<Isa>{}, load<Isa>(words + i), sums[sum]);
  };
  int64_t i = 0;
  for (; i + 8 * Isa::lanes <= rows * panel_width; i += 8 * Isa::lanes) {
    MI_UNROLL
    for (int sum = 0; sum < 8; ++sum) {
      add(sum, i + sum * Isa::lanes);
    }
  }
  for (; i < rows * panel_width; i += Isa::lanes) {
    add(0, i);
  }
  MI_UNROLL
  for (int sum = 1; sum < 8; ++sum) {
    sums[0] += sums[sum];
  }
  return Isa::zero_lanes(reinterpret_cast<typename Isa::Bits>(sums[0])) == (1U << Isa::lanes) - 1;
}

}  // namespace mi::kernels
