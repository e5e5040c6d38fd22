#pragma once

#include <cstdint>

namespace mi::kernels {

/// With a packed B, a product of up to this many rows gives each row the bits that it gets alone,
/// on every CPU. A larger product may use a method that sums in another order.
inline constexpr int64_t most_rows_summed_alike = 32;

}  // namespace mi::kernels
