// Arithmetic on the contents of small integer tensors, for shape rules.
//
// A `Dim` was made to be a size, and its unknowns are never negative. Contents may be, so what
// cannot be proven of them becomes `any_integer()`.
#pragma once

#include <optional>
#include <span>

#include "mi/core/function_ref.h"
#include "mi/kernels/formulas.h"
#include "mi/ops/inference.h"

namespace mi {

bool involves_unknown(const Dim& value);

/// An unknown of either sign.
Dim any_integer();

/// `value` as the size of an axis, which it is if the node runs at all.
Dim as_size(const Dim& value);

/// Sizes of which only the number is known.
Dims unknown_sizes(int64_t rank);

/// Of two sizes that have to be equal, the one that says more, or else the second: a cache and its
/// new entries then share the sizes of those.
Dim better_known(const Dim& a, const Dim& b);

Dim smaller(const Dim& a, const Dim& b);
Dim larger(const Dim& a, const Dim& b);
Dim floor_quotient(const Dim& a, const Dim& b);
Dim truncated_quotient(const Dim& a, const Dim& b);

/// Combines one or more values from left to right.
Dim fold_symbols(kernels::Binary function, const Dims& values);

/// 1 or 0 where that is proven, and otherwise an unknown.
Dim is_less(const Dim& a, const Dim& b);
Dim is_equal(const Dim& a, const Dim& b);
Dim is_zero(const Dim& value);

/// The contents of an integer or boolean input, if they happen to be known. Unlike
/// `Inference::symbols` it does not ask binding to compute them.
std::optional<Dims> known_contents(const Fact& fact);

/// An input that lists sizes, axes or positions, with `any_integer()` for what is not known yet.
/// Nothing if not even its length is known.
Result<std::optional<Dims>> list_input(Inference& node, size_t input, std::string_view name);

/// Counts the axes from the front. Refuses one that is out of range or listed twice.
Result<std::vector<int64_t>> checked_axes(std::span<const int64_t> axes, int64_t rank);

/// 0, 1, ... `count` - 1.
std::vector<int64_t> first_axes(int64_t count);

/// Refuses an input that is there and provably is not one element.
Status check_single(const Inference& node, size_t input, std::string_view name);

/// `infer_broadcast`, which also takes symbolic contents through `formula`. That gets an element
/// of each input.
Status infer_elementwise(Inference& node, FunctionRef<Dim(const Dims&)> formula);

}  // namespace mi
