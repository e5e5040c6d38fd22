// Finding what sizes have to be equal, and what follows from that for their symbols.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "mi/graph/symbols.h"

namespace mi {

struct Equation {
  Dim left;
  Dim right;

  bool operator==(const Equation&) const = default;
};

/// What has to hold for `check` to pass once the sizes are numbers. `check` runs again for each
/// comparison that `may_equal` has left open, with that one answered by no.
std::vector<Equation> needed_equations(FunctionRef<bool()> check);

/// What equations prove of symbols. Symbols of size zero are left aside, as they satisfy nearly any
/// equation between products.
class Solutions {
 public:
  explicit Solutions(std::span<const Equation> equations);

  /// A number, another instance of its name, or the same symbol, perhaps with more known of what
  /// broadcasts to it.
  Dim operator()(Dim symbol) const;

  const std::map<Dim, Dim, SymbolOrder>& values() const { return values_; }

 private:
  void solve(const Equation& equation);

  std::map<Dim, Dim, SymbolOrder> values_;
};

}  // namespace mi
