#include "shape/symbolic.h"

#include <algorithm>
#include <numeric>

#include "mi/core/convert.h"
#include "mi/kernels/kernel_set.h"
#include "mi/ops/broadcasting.h"

namespace mi {
namespace {

/// A difference that overflows is an unknown, whose sign proves nothing.
bool subtracts_exactly(const Dim& a, const Dim& b) { return a - b + b == a; }

bool are_nonnegative(const Dim& a, const Dim& b) {
  return a.is_provably_nonnegative() && b.is_provably_nonnegative();
}

Dim combine_symbols(kernels::Binary function, const Dim& a, const Dim& b) {
  using kernels::Binary;
  switch (function) {
    case Binary::add: return a + b;
    case Binary::subtract: return a - b;
    case Binary::multiply: return a * b;
    case Binary::divide: return truncated_quotient(a, b);
    case Binary::min: return smaller(a, b);
    default: return larger(a, b);
  }
}

}  // namespace

bool involves_unknown(const Dim& value) { return !value.is_number() && to_string(value) == "?"; }

Dim any_integer() {
  const Dim positive_part = Dim::unknown();
  return positive_part - Dim::unknown();
}

Dim as_size(const Dim& value) {
  return !value.is_provably_nonnegative() && involves_unknown(value) ? Dim::unknown() : value;
}

Dims unknown_sizes(int64_t rank) {
  Dims sizes(rank);
  std::ranges::generate(sizes, Dim::unknown);
  return sizes;
}

Dim better_known(const Dim& a, const Dim& b) {
  return a.is_number() || involves_unknown(b) ? a : b;
}

Dim smaller(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return min(a, b);
  if (!subtracts_exactly(a, b) || !subtracts_exactly(b, a)) return any_integer();
  Dim result = min(a, b);
  if (are_nonnegative(a, b) || result == a || result == b) return result;
  return involves_unknown(result) ? any_integer() : result;
}

Dim larger(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return std::max(a.number(), b.number());
  const Dim other = smaller(a, b);
  if (other == a) return b;
  return other == b ? a : a + b - other;
}

Dim floor_quotient(const Dim& a, const Dim& b) {
  Dim result = floor_div(a, b);
  return are_nonnegative(a, b) || !involves_unknown(result) ? result : any_integer();
}

Dim truncated_quotient(const Dim& a, const Dim& b) {
  if (are_nonnegative(a, b)) return floor_div(a, b);
  const Dim minus_a = a * -1;
  const Dim minus_b = b * -1;
  if (involves_unknown(minus_a) || involves_unknown(minus_b)) return any_integer();
  if (are_nonnegative(minus_a, minus_b)) return floor_div(minus_a, minus_b);
  if (are_nonnegative(minus_a, b)) return floor_div(minus_a, b) * -1;
  if (are_nonnegative(a, minus_b)) return floor_div(a, minus_b) * -1;
  const Dim quotient = floor_quotient(a, b);
  return quotient * b == a ? quotient : any_integer();
}

Dim fold_symbols(kernels::Binary function, const Dims& values) {
  Dim result = values.front();
  for (const Dim& value : std::span(values).subspan(1)) {
    result = combine_symbols(function, result, value);
  }
  return result;
}

Dim is_less(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return a.number() < b.number() ? 1 : 0;
  const auto is_proven = [](const Dim& left, const Dim& right) {
    return (right - left).is_provably_nonnegative() && subtracts_exactly(right, left);
  };
  if (is_proven(b, a)) return 0;
  return is_proven(a + 1, b) ? Dim(1) : Dim::unknown();
}

Dim is_equal(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  return is_less(a, b) == 1 || is_less(b, a) == 1 ? Dim(0) : Dim::unknown();
}

Dim is_zero(const Dim& value) { return is_equal(value, 0); }

std::optional<Dims> known_contents(const Fact& fact) {
  const DataType dtype = fact.type.dtype;
  // The upper half of uint64 does not fit in a Dim.
  if (dtype == DataType::uint64 || (!is_integer(dtype) && dtype != DataType::boolean)) {
    return std::nullopt;
  }
  if (!fact.data.defined() || fact.data.size() > max_tracked_elements) return fact.symbols;
  return to_dims(elements_as<int64_t>(fact.data));
}

Result<std::optional<Dims>> list_input(Inference& node, size_t input, std::string_view name) {
  const Dim length = node.type(input).shape ? product(node.shape(input)) : Dim::unknown();
  if (node.type(input).shape &&
      (node.rank(input) > 1 || (length.is_number() && length.number() > int64_t{2} * max_rank))) {
    return invalid("\"{}\" must list a number for each axis, but has shape {}", name,
                   node.shape(input));
  }
  if (length == 0) return std::optional(Dims());
  std::optional<Dims> contents = node.symbols(input);
  if (!contents && length.is_number()) {
    std::ranges::generate(contents.emplace(length.number()), any_integer);
  }
  return contents;
}

Result<std::vector<int64_t>> checked_axes(std::span<const int64_t> axes, int64_t rank) {
  std::vector<int64_t> checked;
  for (const int64_t axis : axes) {
    MI_ASSIGN(const int64_t position, checked_axis(axis, rank));
    if (std::ranges::count(checked, position) > 0) {
      return invalid("axis {} is listed twice", position);
    }
    checked.push_back(position);
  }
  return checked;
}

std::vector<int64_t> first_axes(int64_t count) {
  std::vector<int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Status check_single(const Inference& node, size_t input, std::string_view name) {
  if (!node.has_input(input) || may_equal(product(node.shape(input)), 1)) return {};
  return invalid("\"{}\" must be one value, but has shape {}", name, node.shape(input));
}

Status infer_elementwise(Inference& node, FunctionRef<Dim(const Dims&)> formula) {
  MI_TRY(infer_broadcast(node));
  bool is_symbolic = false;
  for (size_t input = 0; input < node.input_count(); ++input) {
    is_symbolic |= node.fact(input).symbols.has_value();
  }
  if (!is_symbolic) return {};

  std::vector<Dims> contents;
  Dims sizes;
  for (size_t input = 0; input < node.input_count(); ++input) {
    std::optional<Dims> known = known_contents(node.fact(input));
    if (!known) return {};
    contents.push_back(*std::move(known));
    MI_ASSIGN(sizes, broadcast(sizes, node.shape(input)));
  }
  MI_ASSIGN(const Shape shape, Shape::checked(numbers_of(sizes).value()));
  if (shape.element_count() > max_tracked_elements) return {};

  Dims results(shape.element_count());
  Dims operands(contents.size());
  Shape index = Shape::filled(shape.rank(), 0);
  for (Dim& result : results) {
    for (size_t input = 0; input < operands.size(); ++input) {
      const Shape strides = broadcast_strides(Shape(*numbers_of(node.shape(input))), shape.rank());
      operands[input] = contents[input][std::inner_product(index.begin(), index.end(),
                                                           strides.begin(), int64_t{0})];
    }
    result = formula(operands);
    advance(index, shape);
  }
  node.set_symbols(0, std::move(results));
  return {};
}

}  // namespace mi
