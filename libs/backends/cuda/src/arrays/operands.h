// What the lowerings ask of their operands. An error declines the node.
#pragma once

#include <vector>

#include "lowering.h"
#include "mi/cuda/element.h"

namespace mi::cuda {

/// An integer of fewer than 8 bits is read as the byte that holds it.
Result<Element> element_of(DataType dtype);

/// For the kernels that compute in float32 or in int64.
Result<Element> float32_or_integer(DataType dtype);

/// Refuses a node that has an operand of another type.
Status expect_float32(const Node& node);

/// The bytes of one element, for code that only moves them.
Result<int64_t> moved_bytes(const Operand& operand);

/// The contents of an input that must be known now. One that is left out has none.
Result<std::vector<int64_t>> known_integers(const Operand& input);

/// An attribute that names an axis of input 0, counted from the front.
int64_t axis_of(const Node& node, std::string_view attribute = "axis");

/// The first element of a tensor, repeated to fill 8 bytes.
uint64_t pattern_of(const Tensor& value);

/// The CPU's error for an index that a kernel finds out of range.
FaultSlot index_fault(Step& step, const Node& node);
/// The same for a position that RoPE's tables lack. It is raised with the count of their rows.
FaultSlot position_fault(Step& step, const Node& node);

}  // namespace mi::cuda
