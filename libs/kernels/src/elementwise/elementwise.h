#pragma once

#include "elementwise/maths.h"
#include "routines.h"

namespace mi::kernels {

/// Calls `use` with the vector form of a unary function.
template <class Isa, class Use>
MI_INLINE void with_unary(Unary function, const Use& use) {
  using V = Vec<Isa>;
  using M = Maths<Isa>;
  const float alpha = function.alpha;
  const float beta = function.beta;
  switch (function.kind) {
    case Unary::Kind::identity: return use([](V x) { return x; });
    case Unary::Kind::relu: return use([](V x) { return Isa::max(V{}, x); });
    case Unary::Kind::clip: return use([=](V x) { return clamp<Isa>(x, alpha, beta); });
    case Unary::Kind::leaky_relu: return use([=](V x) { return x < 0 ? alpha * x : x; });
    case Unary::Kind::sigmoid: return use([](V x) { return M::sigmoid(x); });
    case Unary::Kind::hard_sigmoid:
      return use([=](V x) { return clamp<Isa>(alpha * x + beta, 0, 1); });
    case Unary::Kind::silu: return use([](V x) { return x * M::sigmoid(x); });
    case Unary::Kind::hard_swish:
      return use([](V x) { return x * clamp<Isa>(x * (1.0F / 6) + 0.5F, 0, 1); });
    case Unary::Kind::gelu: return use([](V x) { return M::gelu(x); });
    case Unary::Kind::gelu_tanh: return use([](V x) { return M::gelu_tanh(x); });
    case Unary::Kind::tanh: return use([](V x) { return M::tanh(x); });
    case Unary::Kind::erf: return use([](V x) { return M::erf(x); });
    case Unary::Kind::exp: return use([](V x) { return M::exp(x); });
    case Unary::Kind::sqrt: return use([](V x) { return Isa::sqrt(x); });
  }
}

template <class Isa, class Use>
MI_INLINE void with_binary(Binary function, const Use& use) {
  using V = Vec<Isa>;
  // NOLINTBEGIN(misc-redundant-expression): a != a finds NaN
  switch (function) {
    case Binary::add: return use([](V a, V b) { return a + b; });
    case Binary::subtract: return use([](V a, V b) { return a - b; });
    case Binary::multiply: return use([](V a, V b) { return a * b; });
    case Binary::divide: return use([](V a, V b) { return a / b; });
    case Binary::min: return use([](V a, V b) { return a != a ? a : Isa::min(a, b); });
    case Binary::max: return use([](V a, V b) { return a != a ? a : Isa::max(a, b); });
  }
  // NOLINTEND(misc-redundant-expression)
}

/// Does as many of the first columns as make whole groups of vectors, and says how many.
template <class Isa>
[[gnu::flatten, gnu::noinline]] int64_t gelu_in_groups(const float* x, float* y, int64_t rows,
                                                       int64_t columns, int64_t stride) {
  constexpr int vectors = 4;
  columns -= columns % (vectors * Isa::lanes);
  for (int64_t row = 0; row < rows; ++row, x += stride, y += stride) {
    for (int64_t first = 0; first < columns; first += vectors * Isa::lanes) {
      Vec<Isa> group[vectors];
      MI_UNROLL
      for (int v = 0; v < vectors; ++v) {
        group[v] = load<Isa>(x + first + v * Isa::lanes);
      }
      Maths<Isa>::gelu(group);
      MI_UNROLL
      for (int v = 0; v < vectors; ++v) {
        store<Isa>(y + first + v * Isa::lanes, group[v]);
      }
    }
  }
  return columns;
}

template <class Isa>
[[gnu::flatten, gnu::noinline]] void unary_rows(Unary function, const float* x, float* y,
                                                int64_t rows, int64_t columns, int64_t stride) {
  if (function.kind == Unary::Kind::gelu) {
    const int64_t done = gelu_in_groups<Isa>(x, y, rows, columns, stride);
    x += done;
    y += done;
    columns -= done;
  }
  if (columns == 0) return;
  with_unary<Isa>(function, [&](auto apply) {
    for (int64_t row = 0; row < rows; ++row, x += stride, y += stride) {
      for_each_vector<Isa>(
          columns, [&](int64_t i, auto lanes) { lanes.store(y + i, apply(lanes.load(x + i))); });
    }
  });
}

template <class Isa>
void unary(Unary function, const float* x, float* y, int64_t count) {
  unary_rows<Isa>(function, x, y, 1, count, 0);
}

template <class Isa>
void activate(Unary function, float* y, int64_t rows, int64_t columns, int64_t stride) {
  unary_rows<Isa>(function, y, y, rows, columns, stride);
}

template <class Isa>
[[gnu::flatten]] void binary(Binary function, Operand a, Operand b, float* y, int64_t count) {
  if (count == 0) return;
  const Vec<Isa> a_first = splat<Isa>(*a.data);
  const Vec<Isa> b_first = splat<Isa>(*b.data);
  with_binary<Isa>(function, [&](auto apply) {
    for_each_vector<Isa>(count, [&](int64_t i, auto lanes) {
      lanes.store(y + i, apply(a.repeats ? a_first : lanes.load(a.data + i),
                               b.repeats ? b_first : lanes.load(b.data + i)));
    });
  });
}

template <class Isa>
[[gnu::flatten]] void multiply_add(const float* a, const float* b, float* y, int64_t count) {
  for_each_vector<Isa>(count, [&](int64_t i, auto lanes) {
    lanes.store(y + i, Isa::fma(lanes.load(a + i), lanes.load(b + i), lanes.load(y + i)));
  });
}

template <class Isa>
[[gnu::flatten]] void fold_rows(Binary function, std::span<const float* const> rows, float* y,
                                int64_t count) {
  with_binary<Isa>(function, [&](auto fold) {
    // Several vectors at a time while there are enough, so that their latencies overlap.
    constexpr int chains = 4;
    int64_t done = 0;
    for (; done + chains * Isa::lanes <= count; done += chains * Isa::lanes) {
      Vec<Isa> folded[chains];
      MI_UNROLL
      for (int chain = 0; chain < chains; ++chain) {
        folded[chain] = load<Isa>(rows[0] + done + chain * Isa::lanes);
      }
      for (size_t row = 1; row < rows.size(); ++row) {
        MI_UNROLL
        for (int chain = 0; chain < chains; ++chain) {
          folded[chain] = fold(folded[chain], load<Isa>(rows[row] + done + chain * Isa::lanes));
        }
      }
      MI_UNROLL
      for (int chain = 0; chain < chains; ++chain) {
        store<Isa>(y + done + chain * Isa::lanes, folded[chain]);
      }
    }
    for_each_vector<Isa>(count - done, [&](int64_t i, auto lanes) {
      i += done;
      Vec<Isa> folded = lanes.load(rows[0] + i);
      for (size_t row = 1; row < rows.size(); ++row) {
        folded = fold(folded, lanes.load(rows[row] + i));
      }
      lanes.store(y + i, folded);
    });
  });
}

}  // namespace mi::kernels
