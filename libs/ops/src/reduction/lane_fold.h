#pragma once

#include <algorithm>
#include <cstdint>

namespace mi {

/// Folds `term(i)` for each `i` below `count`, in chains that can lie side by side in vectors. The
/// order depends only on the count.
template <class T, class Fold, class Term>
T fold_in_lanes(int64_t count, T identity, const Fold& fold, const Term& term) {
  // Each group of chains is one of the widest vectors, and stays in a register.
  constexpr int lanes = 64 / sizeof(T);
  constexpr int groups = 4;
  const auto advance = [&](T(&chains)[lanes], const auto& next) {
#pragma GCC unroll 1  // Unrolled, it would no longer be a loop for GCC to vectorise.
    for (int lane = 0; lane < lanes; ++lane) {
      chains[lane] = fold(chains[lane], next(lane));
    }
  };
  T result = identity;
  int64_t done = 0;
  if (count >= 2 * lanes) {
    T chains[groups][lanes];
    std::fill_n(chains[0], lanes, identity);
    if (count >= 2 * groups * lanes) {
#pragma GCC unroll 4
      for (int group = 1; group < groups; ++group) {
        std::fill_n(chains[group], lanes, identity);
      }
      while (done + groups * lanes <= count) {
#pragma GCC unroll 4
        for (int group = 0; group < groups; ++group, done += lanes) {
          advance(chains[group], [&](int lane) { return term(done + lane); });
        }
      }
#pragma GCC unroll 4
      for (int group = 1; group < groups; ++group) {
        advance(chains[0], [&](int lane) { return chains[group][lane]; });
      }
    }
    for (; done + lanes <= count; done += lanes) {
      advance(chains[0], [&](int lane) { return term(done + lane); });
    }
    for (int lane = 0; lane < lanes / 2; ++lane) {
      result = fold(result, fold(chains[0][lane], chains[0][lane + lanes / 2]));
    }
  }
  for (; done < count; ++done) {
    result = fold(result, term(done));
  }
  return result;
}

}  // namespace mi
