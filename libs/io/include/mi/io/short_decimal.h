#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace mi {

/// Reads a number such as "-12.375" sooner than `from_chars` does, and gives the same
/// float. False for anything longer or stranger, which is no verdict on it.
inline bool parse_short_decimal(std::string_view text, float& value) {
  static constexpr double powers_of_ten[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                             1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  if (text.empty()) return false;
  // The sign of real data is a coin toss, so nothing branches on it.
  const uint32_t negative = text[0] == '-' ? 1 : 0;
  text.remove_prefix(negative);
  if (text.size() > std::size(powers_of_ten)) return false;

  int64_t digits = 0;
  const auto take_digits = [&] {
    size_t count = 0;
    for (; count < text.size() && text[count] >= '0' && text[count] <= '9'; ++count) {
      digits = 10 * digits + (text[count] - '0');
    }
    text.remove_prefix(count);
    return count;
  };
  if (take_digits() == 0) return false;
  size_t decimals = 0;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    decimals = take_digits();
  }
  if (!text.empty()) return false;

  // Both operands are exact, so the quotient is the nearest double. Rounding that again gives the
  // nearest float, unless it lies just halfway between two.
  const double nearest = static_cast<double>(digits) / powers_of_ten[decimals];
  constexpr uint64_t half_a_float = uint64_t{1} << 28;
  if (std::bit_cast<uint64_t>(nearest) % (2 * half_a_float) == half_a_float) return false;
  value =
      std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(nearest)) | negative << 31);
  return true;
}

}  // namespace mi
