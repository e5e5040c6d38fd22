#pragma once

#include <limits>

#include "elementwise/maths.h"
#include "gemm/micro_kernel.h"
#include "gemm/nonzero_terms.h"
#include "gemm/own_terms.h"
#include "quantized/word_arithmetic.h"

namespace mi::kernels {

/// Whether `size >= needed` in every lane. Not if either is NaN, or both are infinite.
template <class Isa>
MI_INLINE bool suffices(Vec<Isa> size, Vec<Isa> needed) {
  const auto holds = size - needed >= 0;
  if constexpr (finds_zeros<Isa>) {
    return Isa::zero_lanes(as<Bits<Isa>>(holds)) == 0;
  } else {
    const Vec<Isa> failures = holds ? Vec<Isa>{} : splat<Isa>(1);
    return fold_lanes<Isa>(failures, [](auto a, auto b) { return a + b; }) == 0;
  }
}

/// `needed`, but zero in the lanes where `size` suffices.
template <class Isa>
MI_INLINE Vec<Isa> in_doubt(Vec<Isa> size, Vec<Isa> needed) {
  return size - needed >= 0 ? Vec<Isa>{} : needed;
}

/// Of two absolute values. As integers they compare in one cycle, and NaN is the largest.
template <class Isa>
MI_INLINE Vec<Isa> larger_size(Vec<Isa> a, Vec<Isa> b) {
  const auto first = as<Bits<Isa>>(a);
  const auto second = as<Bits<Isa>>(b);
  return as<Vec<Isa>>(first > second ? first : second);
}

/// An upper bound on the square root of `count` squares, some of which may have underflowed.
template <class Isa>
MI_INLINE Vec<Isa> norm_from(Vec<Isa> squares, int64_t count) {
  return Isa::sqrt(squares + static_cast<float>(count) * std::numeric_limits<float>::min());
}

/// Adds up a vector of results and their sizes, a few terms at a time.
template <class Isa, class Arithmetic>
class TermWalker {
 public:
  using V = Vec<Isa>;

  [[gnu::flatten]] static V settle(const OwnTerms& terms, V sum, V needed) {
    const int64_t runs = std::ssize(terms.a);
    V total{};
    V size{};
    // From the middle, since a window's outer taps may lie in the padding.
    for (int64_t left = runs, run = runs / 2; left > 0;
         --left, run = run + 1 < runs ? run + 1 : 0) {
      const float* const b = terms.b + run * terms.depth / parts * terms.b_row_step;
      for (int64_t chain = 0; chain < terms.depth; chain += longest_chain) {
        TermWalker walker(terms.a[run] + chain, b + chain / parts * terms.b_row_step,
                          terms.b_row_step);
        int64_t count = std::min(longest_chain, terms.depth - chain);
        for (; count >= stride; count -= stride) {
          walker.template add<stride>();
          if (suffices<Isa>(size + total_of(walker.sizes_), needed)) return sum;
        }
        for (; count > 0; count -= parts) {
          walker.template add<parts>();
        }
        total += total_of(walker.sums_);
        size += total_of(walker.sizes_);
      }
    }
    return total;
  }

 private:
  static constexpr int parts = Arithmetic::parts;
  /// How many terms are added between two looks at the sizes.
  static constexpr int stride = 16;
  using Chains = std::array<V, 4>;

  MI_INLINE TermWalker(const float* a, const float* b, int64_t b_row_step)
      : a_(a), b_(b), b_row_step_(b_row_step) {}

  MI_INLINE static V total_of(const Chains& v) { return v[0] + v[1] + (v[2] + v[3]); }

  template <int count>
  MI_INLINE void add() {
    MI_UNROLL
    for (int k = 0; k < count; ++k) {
      const V b = Arithmetic::part_of_b(load<Isa>(b_ + k / parts * b_row_step_), k % parts);
      const V term = broadcast<Isa>(a_ + k) * b;
      sums_[k % 4] += term;
      sizes_[k % 4] += Maths<Isa>::abs(term);
    }
    a_ += count;
    b_ += count / parts * b_row_step_;
  }

  const float* a_;
  const float* b_;
  int64_t b_row_step_;
  Chains sums_{};
  Chains sizes_{};
};

/// `sum` if its terms have the size `needed`, or else their ordinary sum.
template <class Isa>
[[gnu::noinline]] Vec<Isa> settle(const OwnTerms& terms, Vec<Isa> sum, Vec<Isa> needed) {
  return terms.parts == 1 ? TermWalker<Isa, FloatArithmetic<Isa>>::settle(terms, sum, needed)
                          : TermWalker<Isa, Bf16Widened<Isa>>::settle(terms, sum, needed);
}

}  // namespace mi::kernels
