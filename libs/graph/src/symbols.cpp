#include "mi/graph/symbols.h"

#include <algorithm>
#include <charconv>

#include "dim_terms.h"

namespace mi {
namespace {

using Factor = Dim::Factor;
using Term = Dim::Term;
using Kind = Factor::Kind;

// The first letter of a symbol's key.
constexpr char by_name = 'a';
constexpr char by_number = 'n';

void add_symbols(const Dim& dim, Dims& symbols) {
  for (const Term& term : Term::all_of(dim)) {
    for (const Factor& factor : term.factors) {
      if (factor.kind != Kind::symbol) {
        std::ranges::for_each(factor.operands, [&](const Dim& x) { add_symbols(x, symbols); });
      } else if (std::ranges::count(symbols, factor.as_dim()) == 0) {
        symbols.push_back(factor.as_dim());
      }
    }
  }
}

Dim substituted(const Factor& factor, FunctionRef<Dim(const Dim&)> replacement) {
  if (factor.kind == Kind::symbol) return replacement(factor.as_dim());
  if (factor.kind == Kind::unknown) return factor.as_dim();
  Dim result = substituted(factor.operands.front(), replacement);
  for (const Dim& operand : std::span(factor.operands).subspan(1)) {
    const Dim next = substituted(operand, replacement);
    if (factor.kind == Kind::quotient) {
      result = floor_div(result, next);
    } else if (factor.kind == Kind::minimum) {
      result = min(result, next);
    } else {
      const std::optional<Dim> both = broadcast(result, next);
      if (!both) return Dim::unknown();
      result = *both;
    }
  }
  return result;
}

}  // namespace

Dim Dim::symbol(std::string name) { return symbol_instance(std::move(name), 0); }

Dim symbol_instance(std::string name, uint32_t instance) {
  std::string key = instance == 0 ? by_name + name : by_number + std::to_string(instance);
  return Factor{Kind::symbol, std::move(key), std::move(name)}.as_dim();
}

uint32_t instance_of(const Dim& symbol) {
  const Factor* factor = Factor::of(symbol, Kind::symbol);
  uint32_t instance = 0;
  if (factor != nullptr && factor->key.front() == by_number)
    std::from_chars(factor->key.data() + 1, factor->key.data() + factor->key.size(), instance);
  return instance;
}

bool SymbolOrder::operator()(const Dim& a, const Dim& b) const {
  return *Factor::of(a, Kind::symbol) < *Factor::of(b, Kind::symbol);
}

Dims symbols_in(const Dim& dim) {
  Dims symbols;
  add_symbols(dim, symbols);
  return symbols;
}

Dim substituted(const Dim& dim, FunctionRef<Dim(const Dim& symbol)> replacement) {
  Dim sum = 0;
  for (const Term& term : Term::all_of(dim)) {
    Dim part = term.coefficient;
    for (const Factor& factor : term.factors) {
      part = part * substituted(factor, replacement);
    }
    sum = sum + part;
  }
  return sum;
}

}  // namespace mi
