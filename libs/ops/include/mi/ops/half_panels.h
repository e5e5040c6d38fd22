// Many models are trained or published in float16 or bfloat16, and exported as float32. A Linear's
// packed weight can then be stored in 16 bits without loss, and a few rows take half the time.
#pragma once

#include "mi/graph/graph.h"

namespace mi {

/// Stores as halves each large packed weight that they hold exactly. Bodies stay as they are.
Status store_exact_halves(Graph& graph);

/// Undoes that, for code that reads packed weights itself.
Status restore_float_panels(Graph& graph);

}  // namespace mi
