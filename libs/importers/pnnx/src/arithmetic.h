#pragma once

#include "builder.h"

// PyTorch's element-wise functions, which appear both as operators and inside expressions.

namespace mi::pnnx {

/// Casts tensors to the type in which PyTorch would combine them.
Values promote(Builder& builder, const Values& operands);

/// `x` as float32 if it is not floating.
ValueId as_floating(Builder& builder, ValueId x);

/// Applies a function such as "add" or "rsqrt". An unknown one is unsupported.
ValueId apply_function(Builder& builder, std::string_view name, const Values& arguments);

}  // namespace mi::pnnx
