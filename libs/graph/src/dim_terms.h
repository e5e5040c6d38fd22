// The parts of a `Dim`.
#pragma once

#include "mi/graph/dim.h"

namespace mi {

/// What a polynomial treats as a variable. Every factor stands for a number that is not negative.
struct Dim::Factor {
  enum class Kind { symbol, unknown, quotient, minimum, broadcast };

  Kind kind;
  /// Tells the factor from others of its kind.
  std::string key;
  /// What people see. Empty if the factor involves an unknown.
  std::string text;
  /// For a symbol, the sizes that are known to be either 1 or the same as it.
  Dims operands;

  /// Null unless `dim` is one bare factor of this kind.
  static const Factor* of(const Dim& dim, Kind kind) {
    const Factor* factor = dim.only_factor();
    return factor != nullptr && factor->kind == kind ? factor : nullptr;
  }

  Dim as_dim() const;

  bool operator==(const Factor& other) const { return kind == other.kind && key == other.key; }
  bool operator<(const Factor& other) const {
    if (kind != other.kind) return kind < other.kind;
    return kind == Kind::symbol && text != other.text ? text < other.text : key < other.key;
  }
};

struct Dim::Term {
  int64_t coefficient;
  /// Sorted. Empty for the constant term.
  std::vector<Factor> factors;

  static std::vector<Term> all_of(const Dim& dim) { return dim.all_terms(); }

  bool operator==(const Term&) const = default;
};

inline Dim Dim::Factor::as_dim() const { return of_terms({{1, {*this}}}); }

/// What `may_equal` says of two sizes whose difference is no number. See `needed_equations`.
bool answer_open_comparison(const Dim& a, const Dim& b);

}  // namespace mi
