#pragma once

#include "bind/segment.h"

namespace mi {

/// How many bytes stretching may add to the arena of a segment that has just been bound.
int64_t allowance_to_stretch(const Segment& segment);

/// Whether it is a device's segment that was bound for values no larger than these. Stretching may
/// then also shrink it, which spares each sequence of a decoder a plan and a capture of its own.
bool can_rewind(const Segment& segment, std::span<const Tensor> values);

/// Fits a segment to values that have grown, by running again only the shape rules that the change
/// reaches: in a decoder, those of the mask and of attention. False if the segment would need other
/// steps or much more memory, or if a rule refuses; it is then spoiled.
bool stretch_segment(Segment& segment, const Program& program, std::span<const Tensor> values,
                     std::span<const Switch> switches);

}  // namespace mi
