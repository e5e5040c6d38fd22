// Inference on numbers, which binding a segment and stretching one share.
#pragma once

#include "bind/segment.h"

namespace mi {

/// What becomes of an instruction at one set of shapes.
enum class Treatment { constant, view, step };

/// Runs the shape rule on the segment's values, giving it the contents that it asks for until the
/// outputs are concrete. Nothing if it needs contents that the segment has yet to compute.
Result<std::optional<Inferred>> infer_with_numbers(const Instruction& instruction, Segment& segment,
                                                   std::span<const Tensor> values);

/// Whether the node can be switched or watched, and so is neither worked out nor fused.
bool needs_own_step(const Instruction& instruction, std::span<const Switch> switches);

Treatment treatment_of(const Instruction& instruction, const Inferred& inferred,
                       std::span<const Switch> switches);

/// Needs a concrete type.
Shape shape_of(const Type& type);

int64_t flops_of(const Inferred& inferred);

int64_t operand_bytes(const BoundNode& bound);

}  // namespace mi
