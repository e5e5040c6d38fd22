#pragma once

#include "elementwise/elementwise.h"
#include "mi/kernels/expression.h"

namespace mi::kernels {

/// As many vectors as leave registers for a second operand, so that they share the cost of finding
/// out what each term does.
template <class Isa>
struct VectorGroup {
  using V = Vec<Isa>;
  static constexpr int vectors = Isa::registers / 4;
  static constexpr int64_t floats = vectors * Isa::lanes;

  /// Calls `visit(vector, offset, lanes)` for each vector that has some of `count` elements.
  template <class Visit>
  MI_INLINE void for_each(int64_t count, const Visit& visit) {
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const int64_t left = count - v * Isa::lanes;
      if (left >= Isa::lanes) {
        visit(at[v], v * Isa::lanes, AllLanes<Isa>());
      } else if (left > 0) {
        visit(at[v], v * Isa::lanes, FirstLanes<Isa>{static_cast<int>(left)});
      }
    }
  }

  MI_INLINE void fill(float value) {
    for_each(floats, [&](V& vector, int, auto) { vector = splat<Isa>(value); });
  }

  MI_INLINE void load(const float* x, int64_t count) {
    const auto take = [&](V& vector, int offset, auto lanes) { vector = lanes.load(x + offset); };
    if (count >= floats) return for_each(floats, take);
    fill(0);
    for_each(count, take);
  }

  MI_INLINE void store(float* y, int64_t count) {
    const auto put = [&](V& vector, int offset, auto lanes) { lanes.store(y + offset, vector); };
    count >= floats ? for_each(floats, put) : for_each(count, put);
  }

  /// this = function(a, b)
  template <class Function>
  MI_INLINE void combine(const VectorGroup& a, const VectorGroup& b, const Function& function) {
    MI_UNROLL
    for (int v = 0; v < vectors; ++v) {
      at[v] = function(a.at[v], b.at[v]);
    }
  }

  V at[vectors];
};

template <class Isa>
[[gnu::flatten]] void expression(std::span<const Term> terms, const Operand* operands, float* y,
                                 int64_t count) {
  using Group = VectorGroup<Isa>;
  using V = Vec<Isa>;
  alignas(V) float saved[Term::max_saved][Group::floats];
  for (int64_t first = 0; first < count; first += Group::floats) {
    Group value;
    value.fill(0);
    for (const Term& term : terms) {
      if (term.kind == Term::Kind::unary) {
        with_unary<Isa>(term.unary, [&](auto apply) {
          value.combine(value, value, [&](V x, V) { return apply(x); });
        });
      } else {
        Group source;
        if (term.source_is_saved) {
          source.load(saved[term.source], Group::floats);
        } else if (const Operand operand = operands[term.source]; operand.repeats) {
          source.fill(*operand.data);
        } else {
          source.load(operand.data + first, count - first);
        }
        if (term.kind == Term::Kind::load) {
          value.combine(source, source, [](V x, V) { return x; });
        } else {
          with_binary<Isa>(term.binary, [&](auto apply) {
            term.kind == Term::Kind::binary ? value.combine(value, source, apply)
                                            : value.combine(source, value, apply);
          });
        }
      }
      if (term.saved_as >= 0) value.store(saved[term.saved_as], Group::floats);
    }
    value.store(y + first, count - first);
  }
}

}  // namespace mi::kernels
