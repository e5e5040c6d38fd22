#include "mi/graph/equations.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "dim_terms.h"

namespace mi {
namespace {

using Factor = Dim::Factor;
using Term = Dim::Term;
using Kind = Factor::Kind;

/// Takes the place of `may_equal`'s usual yes, on this thread and while it lives.
class Inquiry {
 public:
  Inquiry() : outer_(std::exchange(current, this)) {}
  Inquiry(const Inquiry&) = delete;
  Inquiry& operator=(const Inquiry&) = delete;
  ~Inquiry() { current = outer_; }

  bool answer(const Equation& comparison) {
    if (denied) return comparison != *denied;
    // Each costs a run of the check, so a node with thousands of inputs must not have them all.
    constexpr size_t most_asked = 16;
    if (asked.size() < most_asked && std::ranges::count(asked, comparison) == 0)
      asked.push_back(comparison);
    return true;
  }

  static inline thread_local Inquiry* current = nullptr;
  std::vector<Equation> asked;
  std::optional<Equation> denied;

 private:
  Inquiry* outer_;
};

/// An equation between two products that have positive coefficients and no common factor.
struct Products {
  Term left;
  Term right;

  static std::optional<Products> of(const Equation& equation) {
    std::vector<Term> terms = Term::all_of(equation.left - equation.right);
    if (terms.size() != 2) return std::nullopt;
    if (terms[0].coefficient < 0) std::swap(terms[0], terms[1]);
    if (terms[0].coefficient < 0 || terms[1].coefficient > 0 || terms[1].coefficient == INT64_MIN)
      return std::nullopt;
    Products products{terms[0], {-terms[1].coefficient, terms[1].factors}};
    std::erase_if(products.left.factors, [&](const Factor& factor) {
      std::vector<Factor>& others = products.right.factors;
      const auto same = std::find(others.begin(), others.end(), factor);
      if (same == others.end()) return false;
      others.erase(same);
      return true;
    });
    return products;
  }

  std::array<Products, 2> both_ways() const { return {*this, Products{right, left}}; }

  /// The equation with the quotient at `index` on the left multiplied out, as if it were exact.
  Equation without_quotient(size_t index) const {
    const Dims& operands = left.factors[index].operands;
    Equation equation{operands[0] * left.coefficient, operands[1] * right.coefficient};
    for (size_t other = 0; other < left.factors.size(); ++other) {
      if (other != index) equation.left = equation.left * left.factors[other].as_dim();
    }
    for (const Factor& factor : right.factors) {
      equation.right = equation.right * factor.as_dim();
    }
    return equation;
  }
};

/// Calls `visit` with each quotient of an equation and the equation without it, until it says true.
bool any_quotient(const Equation& equation,
                  FunctionRef<bool(const Factor&, const Equation&)> visit) {
  const std::optional<Products> products = Products::of(equation);
  if (!products) return false;
  for (const Products& way : products->both_ways()) {
    for (size_t index = 0; index < way.left.factors.size(); ++index) {
      const Factor& factor = way.left.factors[index];
      if (factor.kind == Kind::quotient && visit(factor, way.without_quotient(index))) return true;
    }
  }
  return false;
}

/// Those that an equation says leave no remainder, as Reshape's says of its -1.
std::set<Factor> exact_quotients(std::span<const Equation> equations) {
  std::set<Factor> exact;
  for (const Equation& equation : equations) {
    any_quotient(equation, [&](const Factor& quotient, const Equation& rest) {
      if (rest.left == rest.right) exact.insert(quotient);
      return false;
    });
  }
  return exact;
}

Equation without_quotients(Equation equation, const std::set<Factor>& exact) {
  const auto multiply_out = [&](const Factor& quotient, const Equation& rest) {
    if (exact.contains(quotient)) equation = rest;
    return exact.contains(quotient);
  };
  while (any_quotient(equation, multiply_out)) {
  }
  return equation;
}

/// Such as the length of a cache and its new entries. That is not 1, and so cannot be repeated.
bool is_sum_of_symbols(const Dim& dim) {
  const std::vector<Term> terms = Term::all_of(dim);
  return terms.size() > 1 && std::ranges::all_of(terms, [](const Term& term) {
           return term.coefficient > 0 && term.factors.size() == 1 &&
                  term.factors[0].kind == Kind::symbol;
         });
}

/// The sums that broadcast together within an equation are equal.
std::vector<Equation> sums_in_broadcasts(const Equation& equation) {
  std::vector<Equation> found;
  for (const Term& term : Term::all_of(equation.left - equation.right)) {
    for (const Factor& factor : term.factors) {
      if (factor.kind != Kind::broadcast) continue;
      Dims sums;
      std::ranges::copy_if(factor.operands, std::back_inserter(sums), is_sum_of_symbols);
      for (size_t i = 1; i < sums.size(); ++i) {
        found.push_back({sums[0], sums[i]});
      }
    }
  }
  return found;
}

/// 4*n = 12, or n = n for two instances of a name.
std::vector<Equation> solve_for_symbol(const Term& left, const Term& right) {
  if (left.factors.size() != 1 || left.factors[0].kind != Kind::symbol) return {};
  const Dim symbol = left.factors[0].as_dim();
  if (right.factors.empty() && right.coefficient % left.coefficient == 0)
    return {{symbol, right.coefficient / left.coefficient}};
  if (right.factors.size() != 1 || right.coefficient != left.coefficient) return {};
  const Dim other = right.factors[0].as_dim();
  if (other.symbol_name() != symbol.symbol_name() || instance_of(other) > instance_of(symbol))
    return {};
  return {{symbol, other}};
}

/// A broadcast is a multiple of each of its operands. So broadcast(a, b) * broadcast(c, d) = a * c
/// proves that b adds nothing to a, nor d to c.
std::vector<Equation> solve_for_broadcasts(const Term& left, Term right) {
  if (left.coefficient != right.coefficient || left.factors.size() != right.factors.size())
    return {};
  std::vector<Equation> solutions;
  for (const Factor& whole : left.factors) {
    const auto part = std::ranges::find_if(right.factors, [&](const Factor& factor) {
      return factor.kind == Kind::symbol && std::ranges::count(whole.operands, factor.as_dim()) > 0;
    });
    if (whole.kind != Kind::broadcast || part == right.factors.end()) return {};
    const Dim symbol = part->as_dim();
    std::ranges::remove_copy(whole.operands, std::back_inserter(part->operands), symbol);
    solutions.push_back({symbol, part->as_dim()});
    right.factors.erase(part);
  }
  return solutions;
}

}  // namespace

bool answer_open_comparison(const Dim& a, const Dim& b) {
  return Inquiry::current == nullptr || Inquiry::current->answer({a, b});
}

std::vector<Equation> needed_equations(FunctionRef<bool()> check) {
  Inquiry inquiry;
  if (!check()) return {};
  std::vector<Equation> needed;
  for (const Equation& comparison : inquiry.asked) {
    inquiry.denied = comparison;
    if (!check()) needed.push_back(comparison);
  }
  return needed;
}

Solutions::Solutions(std::span<const Equation> equations) {
  const std::set<Factor> exact = exact_quotients(equations);
  for (const Equation& equation : equations) {
    solve(without_quotients(equation, exact));
    for (const Equation& sums : sums_in_broadcasts(equation)) {
      solve(sums);
    }
  }
}

Dim Solutions::operator()(Dim symbol) const {
  while (!symbol.is_number()) {
    const auto found = values_.find(symbol);
    if (found == values_.end() || std::exchange(symbol, found->second) == found->second) break;
  }
  return symbol;
}

void Solutions::solve(const Equation& equation) {
  const std::optional<Products> products =
      Products::of({substituted(equation.left, *this), substituted(equation.right, *this)});
  if (!products) return;
  for (const auto& [left, right] : products->both_ways()) {
    std::vector<Equation> found = solve_for_symbol(left, right);
    if (found.empty()) found = solve_for_broadcasts(left, right);
    for (const auto& [symbol, value] : found) {
      values_.insert_or_assign(symbol, value);
    }
  }
}

}  // namespace mi
