#pragma once

#include "mi/core/status.h"

namespace mi::blas {

/// OpenBLAS takes a large buffer for each of its threads and each of its callers, and tries for
/// ever if it is refused one. So under a limit on memory this takes them all now, or fails.
Status reserve_buffers(int threads);

}  // namespace mi::blas
