#pragma once

#include "bind/segment.h"

namespace mi {

/// A program's first segment as a `Plan`, with the steps that are expected after it.
Plan forecast(const Program& program, const Segment& first, const Backend& backend);

}  // namespace mi
