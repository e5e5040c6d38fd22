#pragma once

#include <cstdint>
#include <random>
#include <span>

namespace mi::testing {

/// Fills a row-major matrix with noise, and then gives it up to three traits that real data has at
/// its worst: zeros, sentinels, unlike scales, terms that cancel or pile up, infinities and NaN.
void fill_wildly(std::span<float> matrix, int64_t columns, std::mt19937& random);

/// The largest error of a result, as a share of the sum of its own terms' absolute values. It is
/// infinite if a result lacks a NaN that it should have, or is not finite although its terms are.
double worst_error(std::span<const float> results, std::span<const float> expected,
                   std::span<const float> sizes);

}  // namespace mi::testing
