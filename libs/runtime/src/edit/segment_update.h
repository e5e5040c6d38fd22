#pragma once

#include "bind/segment.h"

namespace mi {

/// Whether an edited program has the same instructions, with constants in the same places.
bool has_same_instructions(const Program& program, const Program& edited);

/// Points a segment at such a program, and keeps its steps, branches and memory. False if binding
/// would now give another segment; this one is then of no more use.
bool update_segment(Segment& segment, const Program& edited);

}  // namespace mi
