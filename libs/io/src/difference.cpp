#include "mi/io/difference.h"

#include <cmath>
#include <map>

#include "mi/core/convert.h"
#include "mi/io/json_writer.h"
#include "mi/io/number_text.h"

namespace mi {
namespace {

/// How far an element is from the expected one, or 0 if it is near enough.
double mismatch(const Tensor& actual, int64_t index, const Tensor& expected, int64_t expected_index,
                const Tolerance& tolerance) {
  if (actual.dtype() == DataType::string) {
    const std::string_view wanted = expected.data<std::string_view>()[expected_index];
    return actual.data<std::string_view>()[index] == wanted ? 0 : 1;
  }
  const auto found = element_as<double>(actual, index);
  const auto wanted = element_as<double>(expected, expected_index);
  double error = std::abs(found - wanted);
  if (!is_floating(actual.dtype()) && !is_floating(expected.dtype())) {
    // Large integers can differ and still be the same double.
    const uint64_t gap =
        element_as<uint64_t>(actual, index) - element_as<uint64_t>(expected, expected_index);
    if (error < 0x1p32) error = static_cast<double>(std::min(gap, -gap));
    return error <= tolerance.absolute ? 0 : error;
  }
  if (found == wanted || (std::isnan(found) && std::isnan(wanted))) return 0;
  if (!std::isfinite(error)) return INFINITY;
  return error <= tolerance.absolute + tolerance.relative * std::abs(wanted) ? 0 : error;
}

Tolerance scaled_to(const Tensor& expected, Tolerance tolerance) {
  if (!tolerance.share_of_largest || !is_numeric(expected.dtype())) return tolerance;
  double largest = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double magnitude = std::abs(element_as<double>(expected, i));
    if (std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  tolerance.absolute = std::min(tolerance.absolute, *tolerance.share_of_largest * largest);
  return tolerance;
}

std::optional<std::string> compare_elements(const Tensor& actual, const Tensor& expected,
                                            const Tolerance& given) {
  if (identical(actual, expected)) return std::nullopt;
  const Tolerance tolerance = scaled_to(expected, given);
  int64_t differing = 0;
  int64_t worst = 0;
  double worst_error = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double error = mismatch(actual, i, expected, i, tolerance);
    if (error > 0) ++differing;
    if (error > worst_error) std::tie(worst, worst_error) = std::pair(i, error);
  }
  if (differing == 0) return std::nullopt;
  return fmt::format("{} of {} elements differ; the worst, at {}, is {} but should be {}",
                     differing, actual.size(), position_of(worst, actual.shape()),
                     element_text(actual, worst), element_text(expected, worst));
}

bool comparable(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  const bool numbers = is_numeric(actual.dtype()) && is_numeric(expected.dtype());
  return actual.shape() == expected.shape() &&
         (actual.dtype() == expected.dtype() || (numbers && tolerance.any_numeric_type));
}

std::map<std::string, int64_t> index_by_key(const Tensor& keys) {
  std::map<std::string, int64_t> indices;
  for (int64_t i = 0; i < keys.size(); ++i) {
    std::string key;
    append_json_element(key, keys, i);
    indices[key] = i;
  }
  return indices;
}

std::optional<std::string> compare_maps(const Tensor& actual, const Tensor& expected,
                                        const Tolerance& tolerance) {
  const Tensor& found = *actual.members()[1];
  const Tensor& wanted = *expected.members()[1];
  if (!comparable(found, wanted, tolerance)) {
    return fmt::format("its values are {} but should be {}", describe(found), describe(wanted));
  }
  const Tolerance scaled = scaled_to(wanted, tolerance);
  const std::map<std::string, int64_t> found_keys = index_by_key(*actual.members()[0]);
  for (const auto& [key, index] : index_by_key(*expected.members()[0])) {
    const auto entry = found_keys.find(key);
    if (entry == found_keys.end()) return fmt::format("the key {} is missing", key);
    if (is_container(found.dtype())) {
      const auto difference =
          find_difference(*found.members()[entry->second], *wanted.members()[index], tolerance);
      if (difference) return fmt::format("key {}: {}", key, *difference);
    } else if (mismatch(found, entry->second, wanted, index, scaled) > 0) {
      return fmt::format("the value of {} is {} but should be {}", key,
                         element_text(found, entry->second), element_text(wanted, index));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_difference(const Tensor& actual, const Tensor& expected,
                                           const Tolerance& tolerance) {
  if (!comparable(actual, expected, tolerance)) {
    return fmt::format("it is {} but should be {}", describe(actual), describe(expected));
  }
  if (actual.dtype() == DataType::map) return compare_maps(actual, expected, tolerance);
  if (!is_container(actual.dtype())) return compare_elements(actual, expected, tolerance);
  for (int64_t i = 0; i < actual.size(); ++i) {
    const auto difference =
        find_difference(*actual.members()[i], *expected.members()[i], tolerance);
    if (difference) return fmt::format("member {}: {}", i, *difference);
  }
  return std::nullopt;
}

}  // namespace mi
