#include "mi/graph/dim.h"

#include <algorithm>
#include <atomic>

#include "dim_terms.h"
#include "mi/core/arithmetic.h"

namespace mi {
namespace {

using Factor = Dim::Factor;
using Term = Dim::Term;

// An expression past these sizes proves nothing useful, and would make inference quadratic.
constexpr size_t max_terms = 8;
constexpr size_t max_factors = 6;
constexpr size_t max_key_length = 400;

/// An unknown stands for a size. A result that may be negative is the difference of two.
Dim unknown_result(bool is_nonnegative) {
  return is_nonnegative ? Dim::unknown() : Dim::unknown() - Dim::unknown();
}

Dim unknown_result(const Dim& a, const Dim& b) {
  return unknown_result(a.is_provably_nonnegative() && b.is_provably_nonnegative());
}

std::string key_of(const std::vector<Term>& terms) {
  std::string key;
  for (const Term& term : terms) {
    key += fmt::format("+{}", term.coefficient);
    for (const Factor& factor : term.factors) {
      key += fmt::format("*{}{}:{}", static_cast<int>(factor.kind), factor.key.size(), factor.key);
    }
  }
  return key;
}

/// `term / divisor`, if that is exact whatever the factors stand for.
std::optional<Term> divide_exactly(Term term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const Factor& factor : divisor.factors) {
    const auto found = std::find(term.factors.begin(), term.factors.end(), factor);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

/// Empty if the term involves an unknown.
std::string text_of(const Term& term) {
  std::vector<std::string> parts;
  for (const Factor& factor : term.factors) {
    if (factor.text.empty()) return "";
    parts.push_back(factor.text);
  }
  if (parts.empty()) return std::to_string(term.coefficient);
  if (term.coefficient == 1) return join(parts, "*");
  if (term.coefficient == -1) return "-" + join(parts, "*");
  return fmt::format("{}*{}", term.coefficient, join(parts, "*"));
}

std::string call_text(std::string_view function, const Dim& a, char separator, const Dim& b) {
  const auto operand = [&](const Dim& dim) {
    const bool bare = separator == ',' || dim.is_number() || dim.symbol_name();
    return bare ? to_string(dim) : fmt::format("({})", dim);
  };
  if (to_string(a) == "?" || to_string(b) == "?") return "";
  return fmt::format("{}({}{}{})", function, operand(a), separator, operand(b));
}

/// Whether `part` is known to add nothing to `whole` where the two broadcast.
bool absorbs(const Dim& whole, const Dim& part) {
  if (whole == part) return true;
  // A table of positions sliced to the length n has min(n, size) rows. It broadcasts with n only
  // where that is n.
  const Factor* capped = Factor::of(part, Factor::Kind::minimum);
  if (capped != nullptr && capped->operands[0] == whole && capped->operands[1].is_number())
    return true;
  const Factor* symbol = Factor::of(whole, Factor::Kind::symbol);
  return symbol != nullptr && std::ranges::count(symbol->operands, part) > 0;
}

/// The sizes that `a` and `b` are broadcasts of, but for those that add nothing.
Dims broadcast_operands(const Dim& a, const Dim& b) {
  Dims all;
  for (const Dim& side : {a, b}) {
    const Factor* factor = Factor::of(side, Factor::Kind::broadcast);
    for (const Dim& next : factor != nullptr ? factor->operands : Dims{side}) {
      if (std::ranges::any_of(all, [&](const Dim& dim) { return absorbs(dim, next); })) continue;
      std::erase_if(all, [&](const Dim& dim) { return absorbs(next, dim); });
      all.push_back(next);
    }
  }
  return all;
}

/// It is shown as its operands are, if they all look alike, as the instances of one name do.
Factor broadcast_factor(Dims operands) {
  std::vector<std::string> keys;
  std::string text = to_string(operands.front());
  for (const Dim& operand : operands) {
    keys.push_back(key_of(Term::all_of(operand)));
    if (text == "?" || to_string(operand) != text) text.clear();
  }
  if (!text.empty() && Term::all_of(operands.front()).size() > 1) text = "(" + text + ")";
  std::ranges::sort(keys);
  return {Factor::Kind::broadcast, join(keys, ","), std::move(text), std::move(operands)};
}

}  // namespace

Dim Dim::unknown() {
  static std::atomic<uint64_t> serial = 0;
  return of_factor({Factor::Kind::unknown, std::to_string(serial++)});
}

Dim Dim::of_factor(Factor factor) {
  if (factor.key.size() > max_key_length) return unknown();
  return of_terms({{1, {std::move(factor)}}});
}

Dim Dim::of_terms(std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) {
    return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(),
                                        b.factors.end());
  });
  const bool nonnegative =
      std::ranges::all_of(terms, [](const Term& term) { return term.coefficient >= 0; });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.size() > max_factors) return unknown_result(nonnegative);
    if (merged.empty() || merged.back().factors != term.factors) {
      merged.push_back(std::move(term));
      continue;
    }
    int64_t& sum = merged.back().coefficient;
    if (__builtin_add_overflow(sum, term.coefficient, &sum)) return unknown_result(nonnegative);
  }

  Dim dim;
  if (!merged.empty() && merged.front().factors.empty()) {
    dim.constant_ = std::exchange(merged.front().coefficient, 0);
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (merged.size() > max_terms) return unknown_result(nonnegative);
  if (!merged.empty()) dim.terms_ = std::make_shared<std::vector<Term>>(std::move(merged));
  return dim;
}

std::vector<Term> Dim::all_terms() const {
  std::vector<Term> terms = terms_ ? *terms_ : std::vector<Term>();
  if (constant_ != 0) terms.push_back({constant_, {}});
  return terms;
}

const Factor* Dim::only_factor() const {
  if (!terms_ || constant_ != 0 || terms_->size() != 1) return nullptr;
  const Term& term = terms_->front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.data() : nullptr;
}

std::optional<std::string> Dim::symbol_name() const {
  const Factor* factor = Factor::of(*this, Factor::Kind::symbol);
  return factor != nullptr ? std::optional(factor->text) : std::nullopt;
}

bool Dim::operator==(const Dim& other) const {
  if (constant_ != other.constant_) return false;
  return terms_ == other.terms_ || (terms_ && other.terms_ && *terms_ == *other.terms_);
}

bool Dim::is_provably_nonnegative() const {
  const auto positive = [](const Term& term) { return term.coefficient > 0; };
  return constant_ >= 0 && (is_number() || std::ranges::all_of(*terms_, positive));
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) {
    int64_t sum = 0;
    return __builtin_add_overflow(a.number(), b.number(), &sum) ? unknown_result(a, b) : sum;
  }
  std::vector<Term> terms = a.all_terms();
  std::ranges::move(b.all_terms(), std::back_inserter(terms));
  return Dim::of_terms(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) {
    int64_t result = 0;
    return __builtin_mul_overflow(a.number(), b.number(), &result) ? unknown_result(a, b) : result;
  }
  std::vector<Term> terms;
  for (const Term& left : a.all_terms()) {
    for (const Term& right : b.all_terms()) {
      Term& term = terms.emplace_back();
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) {
        return unknown_result(a, b);
      }
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(),
                 right.factors.end(), std::back_inserter(term.factors));
    }
  }
  return Dim::of_terms(std::move(terms));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == -1) return a * -1;
  if (b == 0) return Dim::unknown();
  if (a.is_number() && b.is_number()) return floor_div(a.number(), b.number());
  if (a == b) return 1;
  if (!b.is_provably_nonnegative()) return unknown_result(a, b);

  // floor((q*b + r) / b) = q + floor(r / b): take out what divides exactly.
  const std::vector<Term> divisor = b.all_terms();
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (const Term& term : a.all_terms()) {
    if (b.is_number() && term.factors.empty()) {
      whole.push_back({floor_div(term.coefficient, b.number()), {}});
      const int64_t remainder = term.coefficient % b.number();
      rest.push_back({remainder < 0 ? remainder + b.number() : remainder, {}});
      continue;
    }
    const auto quotient = divisor.size() == 1 ? divide_exactly(term, divisor[0]) : std::nullopt;
    (quotient ? whole : rest).push_back(quotient.value_or(term));
  }
  const Dim remainder = Dim::of_terms(std::move(rest));
  if (remainder == 0 || (remainder.is_number() && b.is_number())) return Dim::of_terms(whole);
  if (!remainder.is_provably_nonnegative()) return unknown_result(a, b);

  // floor((floor(x / m) + c) / n) = floor((x + c*m) / (m*n)), so a chain of strides stays short.
  const Dim variable_part = remainder - remainder.constant_;
  const Factor* inner = Factor::of(variable_part, Factor::Kind::quotient);
  if (inner != nullptr && (inner->operands[1] * b).is_number()) {
    const Dim& m = inner->operands[1];
    return Dim::of_terms(whole) + floor_div(inner->operands[0] + m * remainder.constant_, m * b);
  }
  return Dim::of_terms(whole) +
         Dim::of_factor({Factor::Kind::quotient,
                         key_of(remainder.all_terms()) + "/" + key_of(divisor),
                         call_text("floor", remainder, '/', b),
                         {remainder, b}});
}

Dim min(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return std::min(a.number(), b.number());
  if ((b - a).is_provably_nonnegative()) return a;
  if ((a - b).is_provably_nonnegative()) return b;
  if (!a.is_provably_nonnegative() || !b.is_provably_nonnegative()) {
    // min(a, b) = min(a + n, b + n) - n, which helps when only the constants are negative.
    const Dim shift = Dim(std::min({a.constant_, b.constant_, int64_t{0}})) * -1;
    const bool helps = shift.is_number() && (a + shift).is_provably_nonnegative() &&
                       (b + shift).is_provably_nonnegative();
    return helps ? min(a + shift, b + shift) - shift : unknown_result(a, b);
  }
  const std::string a_key = key_of(a.all_terms());
  const std::string b_key = key_of(b.all_terms());
  if (a.is_number() || (!b.is_number() && b_key < a_key)) return min(b, a);
  return Dim::of_factor(
      {Factor::Kind::minimum, a_key + "," + b_key, call_text("min", a, ',', b), {a, b}});
}

bool may_equal(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return a.number() == b.number();
  if (a == b) return true;
  const Dim difference = a - b;
  return difference.is_number() ? difference.number() == 0 : answer_open_comparison(a, b);
}

std::optional<Dim> broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_number() && b.is_number()) return std::nullopt;
  if (a.is_number()) return a;
  if (b.is_number()) return b;
  if (absorbs(a, b)) return a;
  if (absorbs(b, a)) return b;
  Dims operands = broadcast_operands(a, b);
  if (operands.size() == 1) return operands.front();
  return Dim::of_factor(broadcast_factor(std::move(operands)));
}

std::string to_string(const Dim& dim) {
  if (dim.is_number()) return std::to_string(dim.number());
  std::string text;
  for (const Term& term : dim.all_terms()) {
    const std::string part = text_of(term);
    if (part.empty()) return "?";
    text += text.empty() || term.coefficient < 0 ? part : "+" + part;
  }
  return text;
}

}  // namespace mi
